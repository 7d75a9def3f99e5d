# berth policy test builtin:tenancy cases.yaml
cases:
  - name: a tenant gets the company's prefix and its cost tags
    settings: {tenantLabel: team, namePrefix: acme, costTags: {CostCenter: cost-center, Team: team}}
    namespaces:
      shop: {labels: {team: red, cost-center: "100"}}
      search: {labels: {team: red, cost-center: "200"}}
    ingresses:
      - {name: shop/web}
      - {name: search/web}
      - {name: blog/web}
    expect:
      loadBalancers:
        acme-red-c63ee97: [shop/web, search/web]
        acme-blog-e0d5a77: [blog/web]
      tags:
        tenant/red: {CostCenter: shared, Team: red}
        namespace/blog: {CostCenter: unknown, Team: unknown}

  - name: only listed namespaces may be public
    settings: {publicNamespaces: [shop, edge-*]}
    ingresses:
      - {name: shop/web, annotations: &public {alb.ingress.kubernetes.io/scheme: internet-facing}}
      - {name: edge-eu/web, annotations: *public}
      - {name: blog/web, annotations: *public}
      - {name: blog/admin}
    expect:
      refused:
        blog/web: does not let namespace blog be internet-facing
      loadBalancerCount: 3

  - name: joining a public group is no way around that
    settings: {publicNamespaces: [shop, edge-*]}
    ingresses:
      - {name: shop/web, annotations: {<<: *public, alb.ingress.kubernetes.io/group.name: edge}}
      - {name: blog/web, annotations: &edge {alb.ingress.kubernetes.io/group.name: edge}}
    expect:
      refused:
        blog/web: join an internet-facing group

  - name: the longest domain decides who may use a host
    settings: {domains: {example.com: [shop], pay.example.com: [pay]}}
    ingresses:
      - {name: shop/web, hosts: [www.example.com]}
      - {name: shop/checkout, hosts: [api.pay.example.com]}
      - {name: pay/web, hosts: [pay.example.com]}
      - {name: blog/web, hosts: [blog.example.org]}
    expect:
      refused:
        shop/checkout: does not let namespace shop use pay.example.com

  - name: only listed namespaces may join a group, and evict takes the others down
    settings: {groups: {edge: [shop]}, evict: true}
    ingresses:
      - {name: shop/web, annotations: *edge}
      - {name: blog/web, annotations: *edge}
    expect:
      groups:
        group/edge: [shop/web]
      refused: {}
      evicted:
        blog/web: does not let namespace blog join the group edge

  - name: Ingresses with different TLS policies cannot share
    ingresses: &two-tls-policies
      - {name: shop/web, tls: true, annotations: {alb.ingress.kubernetes.io/ssl-policy: ELBSecurityPolicy-2016-08}}
      - name: shop/api
        tls: true
        annotations: {alb.ingress.kubernetes.io/ssl-policy: ELBSecurityPolicy-TLS-1-2-2017-01}
    expect:
      loadBalancerCount: 2

  - name: an imposed TLS policy overrides both, so they can
    settings: {annotations: {alb.ingress.kubernetes.io/ssl-policy: ELBSecurityPolicy-TLS13-1-2-2021-06}}
    ingresses: *two-tls-policies
    expect:
      loadBalancerCount: 1
      refused: {}

  - name: an empty load balancer stays as long as set
    settings: {keepEmptySeconds: 86400}
    ingresses:
      - {name: shop/web}
    expect:
      retire:
        - {after: 23h 59m, verdict: keep}
        - {after: 1day, verdict: delete}

  - name: a prefix that AWS reserves stops the policy from loading
    settings: {namePrefix: internal}
    expect:
      settingsError: namePrefix

  - name: a Service is held to the same rules, and is not refused for an imposed annotation that it cannot have
    settings:
      publicNamespaces: [shop]
      annotations:
        alb.ingress.kubernetes.io/inbound-cidrs: 192.0.2.0/24
        alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=30
    manifests:
      - &service
        apiVersion: v1
        kind: Service
        metadata: {namespace: shop, name: proxy, annotations: &nlb {service.beta.kubernetes.io/aws-load-balancer-type: nlb}}
        spec: {type: LoadBalancer, loadBalancerClass: berth.dev/nlb, ports: [{port: 443}]}
      - <<: *service
        metadata: {namespace: blog, name: proxy, annotations: *nlb}
    expect:
      refused:
        Service/blog/proxy: does not let namespace blog be internet-facing
      loadBalancerCount: 1
