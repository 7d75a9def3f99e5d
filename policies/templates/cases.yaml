# berth policy test policy.wasm cases.yaml
cases:
  - name: a team shares across namespaces
    options: {clusterId: prod}
    ingresses:
      - {name: shop/web, labels: {team: red}}
      - {name: blog/web, labels: {team: red}}
      - {name: blog/admin}
    expect:
      groups:
        team/red: [shop/web, blog/web]
        team/shared: [blog/admin]
      loadBalancers:
        prod-red: [shop/web, blog/web]
        prod-shared: [blog/admin]
      tags:
        team/red: {team: red}

  - name: nothing is public without an owner
    settings: {label: owner}
    ingresses:
      - name: shop/web
        labels: {team: red}
        annotations: {alb.ingress.kubernetes.io/scheme: internet-facing}
      - name: shop/guest
        annotations: {alb.ingress.kubernetes.io/group.name: edge}
    expect:
      refused:
        shop/web: needs the label owner
        shop/guest: needs the label owner

  - name: an Ingress that names a group gets it
    ingresses:
      - name: shop/web
        labels: {team: red}
        annotations: {alb.ingress.kubernetes.io/group.name: edge}
    expect:
      groups:
        group/edge: [shop/web]

  - name: an empty load balancer goes after five minutes
    ingresses:
      - {name: shop/web}
    expect:
      retire:
        - {after: 4m 59s, verdict: keep}
        - {after: 5m, verdict: delete}

  - name: a misspelt setting stops the policy from loading
    settings: {lable: owner}
    expect:
      settingsError: lable
