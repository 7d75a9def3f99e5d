# Read docs/migrating.md before you install these values.
config:
  ingress-class: [alb]
  load-balancer-class: [service.k8s.aws/nlb]
  policy: builtin:per-ingress
ingressClass:
  create: false
