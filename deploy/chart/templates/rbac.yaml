{{- /* The rules are gathered by namespace, where * stands for the whole cluster. */ -}}
{{- $watched := .Values.config.namespace | default (list "*") -}}
{{- $rules := dict "*" (include "berth.clusterRules" . | fromYamlArray) -}}
{{- $grants := list (list .Release.Namespace (include "berth.leaseRules" . | fromYamlArray)) -}}
{{- range $watched -}}
  {{- $grants = append $grants (list . (include "berth.watchedRules" $ | fromYamlArray)) -}}
{{- end -}}
{{- range include "berth.readable" . | fromYamlArray -}}
  {{- $rule := dict "apiGroups" (list "") "resources" (list .resource) "verbs" .verbs -}}
  {{- if ne (base .id) "*" -}}
    {{- $_ := set $rule "resourceNames" (list (base .id)) -}}
  {{- end -}}
  {{- range eq (dir .id) "*" | ternary $watched (list (dir .id)) -}}
    {{- $grants = append $grants (list . (list $rule)) -}}
  {{- end -}}
{{- end -}}
{{- range $grants -}}
  {{- $_ := set $rules (first .) (concat (get $rules (first .) | default list) (last .)) -}}
{{- end -}}

{{- range $namespace, $own := $rules }}
{{- $kind := eq $namespace "*" | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "berth.name" $ }}
  {{- if eq $kind "Role" }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
rules:
  {{- range $own }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    {{- with .resourceNames }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: {{ toJson .verbs }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "berth.name" $ }}
  {{- if eq $kind "Role" }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "berth.name" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "berth.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
