# docs/install.md explains these.

image:
  # Required. No image is published: build one with `make image` or the Dockerfile.
  repository: ""
  # The chart's appVersion if empty. A digest beats the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# The file that --config names: the flags of `berth run`, without their dashes (docs/flags.md). For example:
#   cluster-id: prod
#   vpc-id: vpc-0123456789abcdef0
#   namespace: [shop, blog]
#   policy: builtin:by-namespace
#   log-format: json
# The roles follow `namespace`, `policy` and `policy-pull-secret`, and the objects' names follow `controller-id`.
config: {}

aws:
  # Needed unless EKS injects it, or the pod can reach instance metadata.
  region: ""
  # The role for IRSA. Leave it empty for EKS Pod Identity or the node's role.
  roleArn: ""

serviceAccount:
  create: true
  # As the other objects are named, if empty.
  name: ""
  annotations: {}

# What Berth may read besides its own policy, as NAMESPACE/NAME. A NAMESPACE of * is every one that it watches, and a
# NAME of * is any.
rbac:
  # For OIDC, import-tls-secrets, and the pullSecret of a LoadBalancerPolicy.
  secrets: []
  # For a LoadBalancerPolicy whose source is a ConfigMap.
  configMaps: []

ingressClass:
  create: true
  # The controller id if empty.
  name: ""
  # Whether Ingresses without a class get this one.
  default: false

readinessGate:
  # Adds Berth's readiness gate to new pods in namespaces that have the label berth.dev/readiness-gate=<controller id>.
  # The cluster must serve MutatingAdmissionPolicy.
  inject: false

# Where /healthz, /readyz and /metrics are served. A cluster with IPv6 pods needs the address "::".
http:
  address: 0.0.0.0
  port: 8080

serviceMonitor:
  # Needs the Prometheus Operator's CRDs.
  create: false
  interval: 30s
  labels: {}

replicas: 2
disruptionBudget:
  create: true
  maxUnavailable: 1

# Memory grows with the cluster (docs/benchmarks.md), so there is no limit unless you set one.
resources:
  requests:
    cpu: 100m
    memory: 256Mi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}

# As in a pod. Mount a policy's file without subPath, or it is never updated.
env: []
volumes: []
volumeMounts: []
