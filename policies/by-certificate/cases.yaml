# berth policy test builtin:by-certificate cases.yaml
cases:
  - name: Ingresses that name one certificate share, under a name made from it
    options: {clusterId: prod}
    ingresses:
      - name: shop/web
        annotations: &one
          alb.ingress.kubernetes.io/certificate-arn: arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111
      - {name: blog/web, annotations: *one}
      - name: shop/api
        annotations:
          alb.ingress.kubernetes.io/certificate-arn: arn:aws:acm:us-east-1:123456789012:certificate/22222222-2222-2222-2222-222222222222
    expect:
      groups:
        arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111: [shop/web, blog/web]
        arn:aws:acm:us-east-1:123456789012:certificate/22222222-2222-2222-2222-222222222222: [shop/api]
      loadBalancers:
        prod-a474ee0: [shop/web, blog/web]
        prod-6e2ead6: [shop/api]

  - name: a named group and a wish to be alone come before the certificate
    options: {clusterId: prod}
    ingresses:
      - {name: shop/web, annotations: *one}
      - {name: shop/api, annotations: {<<: *one, alb.ingress.kubernetes.io/group.name: edge}}
      - {name: shop/admin, annotations: {<<: *one, zalando.org/aws-load-balancer-shared: "false"}}
    expect:
      loadBalancers:
        prod-a474ee0: [shop/web]
        prod-70f1283: [shop/api]
        prod-47879a6: [shop/admin]

  - name: without a certificate an Ingress follows the oldest that has its host, or is alone
    ingresses:
      - {name: shop/web, hosts: [shop.example.com]}
      - {name: shop/api, hosts: [shop.example.com]}
      - {name: shop/admin}
    expect:
      groups:
        Ingress/shop/web: [shop/web, shop/api]
        Ingress/shop/admin: [shop/admin]

  - name: a public and an internal Ingress with one certificate go to siblings
    options: {clusterId: prod}
    ingresses:
      - {name: shop/web, annotations: {<<: *one, alb.ingress.kubernetes.io/scheme: internet-facing}}
      - {name: shop/admin, annotations: *one}
    expect:
      loadBalancers:
        prod-a474ee0: [shop/web]
        prod-cd2f8ee: [shop/admin]

  - name: a name has the last 24 characters of a long cluster id
    options: {clusterId: "aws:123456789012:eu-central-1:kube_1"}
    ingresses:
      - {name: shop/web, annotations: *one}
    expect:
      loadBalancers:
        9012-eu-central-1-kube-1-a474ee0: [shop/web]
      retire:
        - {after: 4m 59s, verdict: keep}
        - {after: 5m, verdict: delete}

  - name: an empty load balancer can go at once
    settings: {keepEmptySeconds: 0}
    ingresses:
      - {name: shop/web}
    expect:
      retire:
        - {after: 0s, verdict: delete}

  - name: a misspelt setting stops the policy from loading
    settings: {keepEmpty: 0}
    expect:
      settingsError: keepEmpty

  - name: a Service is alone whatever its certificate, unless it names a group
    ingresses:
      - {name: shop/web, annotations: *one}
    manifests:
      - &service
        apiVersion: v1
        kind: Service
        metadata:
          namespace: shop
          name: web
          annotations:
            service.beta.kubernetes.io/aws-load-balancer-ssl-cert: arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111
        spec: {type: LoadBalancer, loadBalancerClass: berth.dev/nlb, ports: [{port: 443}]}
      - <<: *service
        metadata: {namespace: shop, name: one, annotations: &data {berth.dev/group: data}}
      - <<: *service
        metadata: {namespace: shop, name: two, annotations: *data}
        spec: {type: LoadBalancer, loadBalancerClass: berth.dev/nlb, ports: [{port: 5432}]}
    expect:
      groups:
        arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111: [shop/web]
        Service/shop/web: [Service/shop/web]
        group/data: [Service/shop/one, Service/shop/two]
      loadBalancerCount: 3
