# berth policy test builtin:per-ingress cases.yaml
cases:
  - name: neither a host nor a certificate makes Ingresses share
    options: {clusterId: prod}
    ingresses:
      - name: shop/web
        hosts: [shop.example.com]
        annotations: &certificate
          alb.ingress.kubernetes.io/certificate-arn: arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111
      - {name: shop/api, hosts: [shop.example.com], annotations: *certificate}
    expect:
      loadBalancers:
        prod-e8ccf08: [shop/web]
        prod-d2e693f: [shop/api]
      retire:
        - {after: 4m 59s, verdict: keep}
        - {after: 5m, verdict: delete}

  - name: a named group shares
    ingresses: &edge
      - {name: shop/web, annotations: {alb.ingress.kubernetes.io/group.name: edge}}
      - {name: blog/web, annotations: {alb.ingress.kubernetes.io/group.name: edge}}
    expect:
      groups:
        group/edge: [shop/web, blog/web]
      loadBalancerCount: 1

  - name: ignoreGroups keeps even a named group apart
    settings: {ignoreGroups: true}
    ingresses: *edge
    expect:
      groups:
        Ingress/shop/web: [shop/web]
        Ingress/blog/web: [blog/web]

  - name: a setting of the wrong type stops the policy from loading
    settings: {ignoreGroups: "yes"}
    expect:
      settingsError: ignoreGroups
