# As much of what records, tags and snapshots can hold as a few claims can show.
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: login}
stringData: {clientID: shop, clientSecret: not-in-any-fixture}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: shop
  labels: {team: shop}
  annotations:
    alb.ingress.kubernetes.io/certificate-arn: CERTIFICATE
    alb.ingress.kubernetes.io/listen-ports: '[{"HTTP": 80}, {"HTTPS": 443}]'
    alb.ingress.kubernetes.io/ssl-redirect: "443"
    alb.ingress.kubernetes.io/inbound-cidrs: 10.0.0.0/8
    alb.ingress.kubernetes.io/tags: team=shop
    alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=120
    alb.ingress.kubernetes.io/healthcheck-path: /healthz
    alb.ingress.kubernetes.io/target-group-attributes: deregistration_delay.timeout_seconds=30
    alb.ingress.kubernetes.io/actions.release: |
      {"type": "forward", "forwardConfig": {"targetGroups": [
        {"serviceName": "web", "servicePort": 80, "weight": 90},
        {"serviceName": "next", "servicePort": 80, "weight": 10}]}}
    alb.ingress.kubernetes.io/actions.gone: |
      {"type": "fixed-response", "fixedResponseConfig": {"statusCode": "410", "contentType": "text/plain"}}
    alb.ingress.kubernetes.io/conditions.next: |
      [{"field": "http-header", "httpHeaderConfig": {"httpHeaderName": "X-Beta", "values": ["yes"]}}]
    alb.ingress.kubernetes.io/transforms.next: |
      [{"type": "url-rewrite", "urlRewriteConfig": {"rewrites": [{"regex": "^/beta/(.+)$", "replace": "/$1"}]}}]
spec:
  ingressClassName: berth
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: release, port: {name: use-annotation}}}}
          - {path: /old, pathType: Exact, backend: {service: {name: gone, port: {name: use-annotation}}}}
          - {path: /beta, pathType: Prefix, backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: staff
  annotations:
    alb.ingress.kubernetes.io/certificate-arn: CERTIFICATE
    alb.ingress.kubernetes.io/group.name: staff
    alb.ingress.kubernetes.io/auth-type: oidc
    alb.ingress.kubernetes.io/auth-idp-oidc: |
      {"issuer": "https://id.example.com", "authorizationEndpoint": "https://id.example.com/authorize",
       "tokenEndpoint": "https://id.example.com/token", "userInfoEndpoint": "https://id.example.com/me",
       "secretName": "login"}
    berth.dev/move-drain: 30d
spec:
  ingressClassName: berth
  rules:
    - host: staff.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: database}
spec:
  type: LoadBalancer
  loadBalancerClass: berth.dev/nlb
  loadBalancerSourceRanges: [10.0.0.0/8]
  selector: {app: database}
  ports:
    - {name: sql, port: 5432}
