{{/* What Berth needs of objects that are in no namespace. */}}
{{- define "berth.clusterRules" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- with .Values.config.namespace }}
  resourceNames: {{ toJson . }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
  resourceNames: [kube-system]
{{- end }}
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [list, watch]
- apiGroups: [elbv2.k8s.aws]
  resources: [ingressclassparams]
  verbs: [list, watch]
- apiGroups: [berth.dev]
  resources: [loadbalancerpolicies]
  verbs: [get, list, watch]
- apiGroups: [berth.dev]
  resources: [managedloadbalancers]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [berth.dev]
  resources: [loadbalancerpolicies/status]
  verbs: [update]
- apiGroups: [berth.dev]
  resources: [berthinstallations]
  verbs: [create]
- apiGroups: [berth.dev]
  resources: [berthinstallations]
  verbs: [get, list, watch, patch, delete]
  resourceNames: [{{ include "berth.id" . | quote }}]
- apiGroups: [berth.dev]
  resources: [berthinstallations/status]
  verbs: [update]
  resourceNames: [{{ include "berth.id" . | quote }}]
{{- end }}

{{/* What it needs in each namespace that it watches. */}}
{{- define "berth.watchedRules" -}}
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list, watch, patch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/status, services/status]
  verbs: [patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
- apiGroups: [berth.dev]
  resources: [placements]
  verbs: [get, list, watch, create, update, patch, delete]
{{- end }}

{{/* RBAC cannot limit a create to a name. */}}
{{- define "berth.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, update]
  resourceNames: [{{ include "berth.id" . }}.berth.dev]
{{- end }}

{{/* The Secrets and ConfigMaps that it may read, each with an id of the form NAMESPACE/NAME. */}}
{{- define "berth.readable" -}}
{{- $secrets := .Values.rbac.secrets -}}
{{- $configMaps := .Values.rbac.configMaps -}}
{{- if and (get .Values.config "import-tls-secrets") (not $secrets) -}}
{{- fail "config.import-tls-secrets needs rbac.secrets to say which Secrets Berth may read, such as [shop/web-tls] or [\"*/*\"]" -}}
{{- end -}}
{{- with get .Values.config "policy-pull-secret" -}}
{{- $secrets = append $secrets . -}}
{{- end -}}
{{- $policy := get .Values.config "policy" -}}
{{- if hasPrefix "configmap://" $policy -}}
{{- $configMaps = append $configMaps (trimPrefix "configmap://" $policy | dir) -}}
{{- end -}}
{{- range uniq $secrets }}
- {id: {{ quote . }}, resource: secrets, verbs: [get]}
{{- end }}
{{- range uniq $configMaps }}
- {id: {{ quote . }}, resource: configmaps, verbs: [get, list, watch]}
{{- end }}
{{- end }}
