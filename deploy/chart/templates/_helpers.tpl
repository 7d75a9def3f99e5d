{{- define "berth.id" -}}
{{ get .Values.config "controller-id" | default "berth" }}
{{- end }}

{{/*
Objects are named after the controller id and not the release. So Helm refuses a second release with the same id,
whose Lease could be in another namespace, and which would then lead too.
*/}}
{{- define "berth.name" -}}
{{- $id := include "berth.id" . -}}
{{ eq $id "berth" | ternary "berth" (printf "berth-%s" $id) }}
{{- end }}

{{- define "berth.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "berth.name" .) }}
{{- end }}

{{- define "berth.ingressClass" -}}
{{ .Values.ingressClass.name | default (include "berth.id" .) }}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ include "berth.id" . | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "berth.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "image.repository is required: no image is published, so build one as docs/install.md shows" $image.repository -}}
{{- if $image.digest -}}
{{ $repository }}@{{ $image.digest }}
{{- else -}}
{{ $repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* With the flags' own defaults, a second installation would claim the first one's classes. */}}
{{- define "berth.config" -}}
{{- $id := include "berth.id" . -}}
{{- $config := deepCopy .Values.config -}}
{{- if not (get $config "ingress-class") -}}
{{- $_ := set $config "ingress-class" (list (include "berth.ingressClass" .)) -}}
{{- end -}}
{{- if and (ne $id "berth") (not (get $config "load-balancer-class")) -}}
{{- $_ := set $config "load-balancer-class" (list (printf "berth.dev/nlb-%s" $id)) -}}
{{- end -}}
{{ toYaml $config }}
{{- end }}
