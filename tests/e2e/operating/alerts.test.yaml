# For `promtool test rules`. Each alert is quiet while things are well or only briefly not, and then fires.
rule_files:
  - ../../../deploy/monitoring/alerts.yaml
tests:
  - name: BerthIsAbsent
    interval: 1m
    input_series:
      - series: berth_build_info{job="berth", namespace="berth"}
        values: 1x30 stale
    alert_rule_test:
      - {alertname: BerthIsAbsent, eval_time: 35m}
      - alertname: BerthIsAbsent
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Berth is being scraped
              description: Check its pods, --http-addr and the scrape configuration. Load balancers keep serving, but targets no longer follow pods.
  - name: BerthHasNoLeader
    interval: 1m
    input_series:
      - series: berth_leader{job="berth", namespace="berth", pod="a"}
        values: 1x30 0x30
      - series: berth_leader{job="berth", namespace="berth", pod="b"}
        values: 0x61
    alert_rule_test:
      - {alertname: BerthHasNoLeader, eval_time: 30m}
      - alertname: BerthHasNoLeader
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, namespace: berth}
            exp_annotations:
              summary: No replica of Berth may write
              description: Read a replica's log for what is wrong with the Lease.
  - name: BerthIsNotPlanning
    interval: 1m
    input_series:
      - series: berth_last_plan_timestamp_seconds{job="berth", namespace="berth"}
        values: 0+60x40 2400x60
    alert_rule_test:
      - {alertname: BerthIsNotPlanning, eval_time: 60m}
      - alertname: BerthIsNotPlanning
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, namespace: berth}
            exp_annotations:
              summary: The leader has carried out no plan for a long time
              description: Its log says what it waits for. Run berth doctor.
  - name: BerthPolicyFails
    interval: 1m
    input_series:
      - series: berth_policy_working{job="berth", namespace="berth"}
        values: 1x20 0 0 1x10 0x20
    alert_rule_test:
      - {alertname: BerthPolicyFails, eval_time: 23m}
      - alertname: BerthPolicyFails
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, namespace: berth}
            exp_annotations:
              summary: The policy fails, so new claims and moves wait
              description: kubectl get berthinstallation says how. Mend the policy, or go back to the last one.
  - name: BerthPolicyIsNotLoaded
    interval: 1m
    input_series:
      - series: berth_policy_loaded{job="berth", namespace="berth", pod="a"}
        values: 1x50
      - series: berth_policy_loaded{job="berth", namespace="berth", pod="b"}
        values: 1x20 0x29
    alert_rule_test:
      - {alertname: BerthPolicyIsNotLoaded, eval_time: 25m}
      - alertname: BerthPolicyIsNotLoaded
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: A replica cannot load the policy that is wanted
              description: kubectl describe lbp, or the log, says why. A policy that is already in force stays until a restart.
  - name: BerthPolicyIsLowOnFuel
    interval: 1m
    input_series:
      - series: berth_policy_fuel_ratio{job="berth", namespace="berth"}
        values: 0.5x30 0.9x30
    alert_rule_test:
      - {alertname: BerthPolicyIsLowOnFuel, eval_time: 30m}
      - alertname: BerthPolicyIsLowOnFuel
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: The policy uses most of its fuel
              description: Make its group function cheaper before more claims come.
  - name: BerthIsDeniedByAws
    interval: 1m
    input_series:
      - series: berth_aws_failures_total{job="berth", namespace="berth", service="ec2", cause="denied"}
        values: 0x5 1x2 2x37 3+1x40
      - series: berth_aws_failures_total{job="berth", namespace="berth", service="acm", cause="refused"}
        values: 0+5x87
    alert_rule_test:
      - {alertname: BerthIsDeniedByAws, eval_time: 22m}
      - alertname: BerthIsDeniedByAws
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, namespace: berth, service: ec2}
            exp_annotations:
              summary: AWS keeps denying calls to ec2
              description: The log names the call. Allow it in the IAM policy, or renew the credentials.
  - name: BerthGetsNoAnswerFromAws
    interval: 1m
    input_series:
      - series: berth_aws_calls_total{job="berth", namespace="berth", service="ec2", call="DescribeSubnets"}
        values: 0+10x80
      - series: berth_aws_failures_total{job="berth", namespace="berth", service="ec2", cause="unanswered"}
        values: 0+1x40 50+10x39
    alert_rule_test:
      - {alertname: BerthGetsNoAnswerFromAws, eval_time: 40m}
      - alertname: BerthGetsNoAnswerFromAws
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, namespace: berth, service: ec2}
            exp_annotations:
              summary: Most calls to ec2 get no answer
              description: Check the pod's credentials, its route to AWS, and AWS's health.
  - name: BerthIsThrottled
    interval: 1m
    input_series:
      - series: berth_aws_calls_total{job="berth", namespace="berth", service="ec2", call="DescribeSubnets"}
        values: 0+100x80
      - series: berth_aws_throttles_total{job="berth", namespace="berth", service="ec2"}
        values: 0+1x40 70+30x39
    alert_rule_test:
      - {alertname: BerthIsThrottled, eval_time: 40m}
      - alertname: BerthIsThrottled
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth, service: ec2}
            exp_annotations:
              summary: AWS throttles many calls to ec2
              description: Find what else calls that service in this account, or lower --aws-calls-per-second.
  - name: BerthCannotWriteToKubernetes
    interval: 1m
    input_series:
      - series: berth_kubernetes_write_failures_total{job="berth", namespace="berth"}
        values: 0x5 3x30 4+2x30
    alert_rule_test:
      - {alertname: BerthCannotWriteToKubernetes, eval_time: 16m}
      - alertname: BerthCannotWriteToKubernetes
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, namespace: berth}
            exp_annotations:
              summary: Berth keeps failing to write its records
              description: The log names the object. Check RBAC and admission webhooks, and run berth doctor for the CRDs.
  - name: BerthIsNotConverging
    interval: 1m
    input_series:
      - series: berth_unconverged_age_seconds{job="berth", namespace="berth"}
        values: 0+60x60
    alert_rule_test:
      - {alertname: BerthIsNotConverging, eval_time: 30m}
      - alertname: BerthIsNotConverging
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: A change has been under way for over half an hour
              description: kubectl get placements -A shows which claim, and what it waits for.
  - name: BerthLoadBalancerIsBlocked
    interval: 1m
    input_series:
      - series: berth_load_balancers_blocked{job="berth", namespace="berth"}
        values: 0x10 1x30
    alert_rule_test:
      - {alertname: BerthLoadBalancerIsBlocked, eval_time: 20m}
      - alertname: BerthLoadBalancerIsBlocked
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: A load balancer cannot be brought up to date
              description: kubectl get mlb says what is in the way.
  - name: BerthClaimIsNotAccepted
    interval: 1m
    input_series:
      - series: berth_claims_troubled{job="berth", namespace="berth", trouble="not_accepted"}
        values: 0x40 2x40
      - series: berth_claims_troubled{job="berth", namespace="berth", trouble="warned"}
        values: 5x81
    alert_rule_test:
      - {alertname: BerthClaimIsNotAccepted, eval_time: 60m}
      - alertname: BerthClaimIsNotAccepted
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: An Ingress or a Service is not served as it asks
              description: kubectl get placements -A says which, and why.
  - name: BerthBackendHasNoHealthyTargets
    interval: 1m
    input_series:
      - series: berth_claims_troubled{job="berth", namespace="berth", trouble="no_healthy_targets"}
        values: 0x10 1x30
    alert_rule_test:
      - {alertname: BerthBackendHasNoHealthyTargets, eval_time: 15m}
      - alertname: BerthBackendHasNoHealthyTargets
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: A backend that gets requests has no healthy target
              description: kubectl get placements -A names the Service and its health check.
  - name: BerthClaimIsExposed
    interval: 1m
    input_series:
      - series: berth_claims_troubled{job="berth", namespace="berth", trouble="exposed"}
        values: 0x10 1x50
    alert_rule_test:
      - {alertname: BerthClaimIsExposed, eval_time: 30m}
      - alertname: BerthClaimIsExposed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: A claim is still reachable from more places than it now asks for
              description: Its move has not ended. kubectl describe shows what that waits for, most often DNS.
  - name: BerthPlanAwaitsApproval
    interval: 1m
    input_series:
      - series: berth_moves_in_progress{job="berth", namespace="berth", phase="awaiting_approval"}
        values: 0x20 12x30
      - series: berth_moves_in_progress{job="berth", namespace="berth", phase="draining"}
        values: 3x51
    alert_rule_test:
      - {alertname: BerthPlanAwaitsApproval, eval_time: 30m}
      - alertname: BerthPlanAwaitsApproval
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth}
            exp_annotations:
              summary: Moves wait for approval
              description: Read the plan with berth policy approve --show, then approve it or take the change back.
  - name: BerthQuotaIsNearlyFull
    interval: 1m
    input_series:
      - series: berth_quota_used{job="berth", namespace="berth", quota="load-balancers"}
        values: 30x20 41x30
      - series: berth_quota_limit{job="berth", namespace="berth", quota="load-balancers"}
        values: 50x51
      - series: berth_quota_used{job="berth", namespace="berth", quota="rules"}
        values: 95x51
      - series: berth_quota_limit{job="berth", namespace="berth", quota="rules"}
        values: 100x51
    alert_rule_test:
      - {alertname: BerthQuotaIsNearlyFull, eval_time: 20m}
      - alertname: BerthQuotaIsNearlyFull
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, namespace: berth, quota: load-balancers}
            exp_annotations:
              summary: The quota load-balancers is nearly used up
              description: Ask AWS to raise it, or delete what is unused.
