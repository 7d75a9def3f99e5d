# What ingress-nginx's two AWS manifests ask of their Service, with the class added.
apiVersion: v1
kind: Service
metadata:
  namespace: edge
  name: passes
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-backend-protocol: tcp
    service.beta.kubernetes.io/aws-load-balancer-cross-zone-load-balancing-enabled: "true"
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
spec:
  type: LoadBalancer
  loadBalancerClass: berth.dev/nlb
  externalTrafficPolicy: Local
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  selector: {app: passes}
  ports:
    - {name: http, port: 80, protocol: TCP, appProtocol: http, targetPort: http}
    - {name: https, port: 443, protocol: TCP, appProtocol: https, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  namespace: edge
  name: ends
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout: "60"
    service.beta.kubernetes.io/aws-load-balancer-cross-zone-load-balancing-enabled: "true"
    service.beta.kubernetes.io/aws-load-balancer-ssl-cert: arn:aws:acm:us-west-2:XXXXXXXX:certificate/XXXXXX-XXXXXXX
    service.beta.kubernetes.io/aws-load-balancer-ssl-ports: https
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
spec:
  type: LoadBalancer
  loadBalancerClass: berth.dev/nlb
  externalTrafficPolicy: Local
  selector: {app: ends}
  ports:
    - {name: http, port: 80, protocol: TCP, appProtocol: http, targetPort: tohttps}
    - {name: https, port: 443, protocol: TCP, appProtocol: https, targetPort: http}
