# The role also needs deploy/iam/import-tls-secrets.json and route53.json.
config:
  import-tls-secrets: true
  route53-zone: [example.com]
rbac:
  secrets: [shop/web-tls]
