# berth policy test builtin:pack cases.yaml
cases:
  - name: one load balancer holds many namespaces and certificates
    options: {clusterId: prod}
    ingresses: &five
      - {name: shop/web, tls: true}
      - {name: shop/api, tls: true}
      - {name: blog/web, tls: true}
      - {name: wiki/web, tls: true}
      - {name: docs/web, tls: true}
    expect:
      loadBalancers:
        prod-b6c7a53: [shop/web, shop/api, blog/web, wiki/web, docs/web]
      retire:
        - {after: 4m 59s, verdict: keep}
        - {after: 5m, verdict: delete}

  # One of the three target groups stays free for replacements.
  - name: each load balancer is filled, oldest first, before the next is started
    options: {clusterId: prod, quotas: {target-groups: 3}}
    ingresses: *five
    expect:
      loadBalancers:
        prod-b6c7a53: [shop/web, shop/api]
        prod-65d50bc: [blog/web, wiki/web]
        prod-04eb2f2: [docs/web]

  # Likewise one of three certificates. The listener's default does not count, so three Ingresses fit.
  - name: the quota of certificates counts too
    options: {clusterId: prod, quotas: {certificates: 3}}
    ingresses: *five
    expect:
      loadBalancers:
        prod-b6c7a53: [shop/web, shop/api, blog/web]
        prod-65d50bc: [wiki/web, docs/web]
      refused: {}

  - name: public and internal Ingresses are packed apart
    options: {clusterId: prod}
    ingresses:
      - {name: shop/web, annotations: &public {alb.ingress.kubernetes.io/scheme: internet-facing}}
      - {name: shop/admin}
      - {name: blog/web, annotations: *public}
      - {name: blog/admin}
    expect:
      loadBalancers:
        prod-b6c7a53: [shop/web, blog/web]
        prod-65d50bc: [shop/admin, blog/admin]

  - name: a named group and a wish to be alone are granted
    ingresses:
      - {name: shop/web}
      - {name: shop/api, annotations: {alb.ingress.kubernetes.io/group.name: edge}}
      - {name: shop/admin, annotations: {zalando.org/aws-load-balancer-shared: "false"}}
    expect:
      groups:
        pack: [shop/web]
        group/edge: [shop/api]
        Ingress/shop/admin: [shop/admin]
