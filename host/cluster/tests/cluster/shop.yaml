apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    team: sales
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: berth
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
spec:
  controller: berth.dev/berth
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations:
    alb.ingress.kubernetes.io/healthcheck-path: /healthz
    example.com/owner: sales
spec:
  selector:
    app: web
  ports:
    - name: http
      port: 80
    - name: admin
      port: 81
      targetPort: admin
    - name: dns
      port: 53
      protocol: UDP
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
  annotations:
    alb.ingress.kubernetes.io/scheme: internet-facing
    kubectl.kubernetes.io/last-applied-configuration: "{}"
spec:
  ingressClassName: berth
  tls:
    - hosts: [shop.example.com]
  defaultBackend:
    resource:
      kind: Bucket
      name: assets
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /cart
            pathType: Prefix
            backend:
              service:
                name: web
                port:
                  number: 80
