{{- if .Values.readinessGate.inject }}
{{- $version := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if not $version }}
{{- fail "readinessGate.inject needs MutatingAdmissionPolicy, which this cluster does not serve. With `helm template`, pass --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}
{{- end }}
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "berth.name" . }}-readiness-gate
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    namespaceSelector:
      matchLabels:
        berth.dev/readiness-gate: {{ include "berth.id" . | quote }}
      {{- with .Values.config.namespace }}
      # Nothing would open the gate in a namespace that is not watched.
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
      {{- end }}
    objectSelector:
      matchExpressions:
        - key: app.kubernetes.io/name
          operator: NotIn
          values: [berth]
  matchConditions:
    - name: lacks-the-gate
      expression: >-
        !has(object.spec.readinessGates) ||
        object.spec.readinessGates.all(gate, gate.conditionType != "berth.dev/target-health")
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.readinessGates) ? [] : [JSONPatch{op: "add", path: "/spec/readinessGates", value: []}]) +
          [JSONPatch{op: "add", path: "/spec/readinessGates/-", value: {"conditionType": "berth.dev/target-health"}}]
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "berth.name" . }}-readiness-gate
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: {{ include "berth.name" . }}-readiness-gate
{{- end }}
