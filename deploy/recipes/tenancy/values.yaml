config:
  policy: builtin:tenancy
  policy-settings:
    tenantLabel: team
    publicNamespaces: [shop]
    costTags: {Team: team}
