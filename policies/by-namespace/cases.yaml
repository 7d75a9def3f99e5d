# berth policy test builtin:by-namespace cases.yaml
cases:
  - name: a namespace shares, and shows in the name
    options: {clusterId: prod}
    ingresses:
      - {name: shop/web}
      - {name: shop/api}
      - {name: blog/web}
    expect:
      groups:
        namespace/shop: [shop/web, shop/api]
        namespace/blog: [blog/web]
      loadBalancers:
        prod-shop-a8abb63: [shop/web, shop/api]
        prod-blog-e0d5a77: [blog/web]
      retire:
        - {after: 4m 59s, verdict: keep}
        - {after: 5m, verdict: delete}

  - name: namespaces with one value of the label share, and one without it stays by itself
    settings: {label: team}
    options: {clusterId: prod}
    namespaces:
      shop: {labels: {team: red}}
      search: {labels: {team: red}}
    ingresses:
      - {name: shop/web}
      - {name: search/web}
      - {name: blog/web, labels: {team: red}}
    expect:
      loadBalancers:
        prod-red-c63ee97: [shop/web, search/web]
        prod-blog-e0d5a77: [blog/web]

  - name: a named group and a wish to be alone come before the namespace
    ingresses:
      - {name: shop/web}
      - {name: shop/api, annotations: {alb.ingress.kubernetes.io/group.name: edge}}
      - {name: shop/admin, annotations: {zalando.org/aws-load-balancer-shared: "false"}}
    expect:
      groups:
        namespace/shop: [shop/web]
        group/edge: [shop/api]
        Ingress/shop/admin: [shop/admin]

  - name: an empty label stops the policy from loading
    settings: {label: ""}
    expect:
      settingsError: "label: is empty"
