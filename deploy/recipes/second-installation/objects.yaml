# An Ingress of an installation that watches one namespace, beside another that watches them all.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: payments
spec:
  ingressClassName: payments
  rules:
    - host: pay.internal.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {number: 80}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: payments
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
