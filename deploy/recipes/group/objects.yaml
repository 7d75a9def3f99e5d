# Two namespaces share one load balancer and its DNS name, by naming a group.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
  annotations:
    alb.ingress.kubernetes.io/group.name: staff
spec:
  ingressClassName: berth
  rules:
    - host: shop.internal.example.com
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
  namespace: shop
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: blog
  annotations:
    alb.ingress.kubernetes.io/group.name: staff
spec:
  ingressClassName: berth
  rules:
    - host: blog.internal.example.com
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
  namespace: blog
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
