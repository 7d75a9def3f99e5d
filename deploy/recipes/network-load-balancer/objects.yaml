# An internal Network Load Balancer that sends TCP straight to the pods.
apiVersion: v1
kind: Service
metadata:
  name: db
  namespace: shop
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
spec:
  type: LoadBalancer
  loadBalancerClass: berth.dev/nlb
  loadBalancerSourceRanges: [10.0.0.0/8]
  selector: {app: db}
  ports:
    - port: 5432
