# A tenth of the requests go to the next version.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
  annotations:
    alb.ingress.kubernetes.io/actions.release: |
      {"type": "forward", "forwardConfig": {"targetGroups": [
        {"serviceName": "stable", "servicePort": 80, "weight": 90},
        {"serviceName": "next", "servicePort": 80, "weight": 10}]}}
spec:
  ingressClassName: berth
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: release, port: {name: use-annotation}}
---
apiVersion: v1
kind: Service
metadata:
  name: stable
  namespace: shop
spec:
  selector: {app: stable}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: next
  namespace: shop
spec:
  selector: {app: next}
  ports:
    - {port: 80, targetPort: 8080}
