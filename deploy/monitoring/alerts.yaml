# Prometheus rules for Berth. Their unit tests are in tests/e2e/operating/alerts.test.yaml.
groups:
  - name: berth
    rules:
      - alert: BerthIsAbsent
        expr: absent(berth_build_info)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No replica of Berth is being scraped
          description: Check its pods, --http-addr and the scrape configuration. Load balancers keep serving, but targets no longer follow pods.
      - alert: BerthHasNoLeader
        expr: max by (job, namespace) (berth_leader) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of Berth may write
          description: Read a replica's log for what is wrong with the Lease.
      - alert: BerthIsNotPlanning
        expr: time() - max by (job, namespace) (berth_last_plan_timestamp_seconds) > 900
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: The leader has carried out no plan for a long time
          description: Its log says what it waits for. Run berth doctor.
      - alert: BerthPolicyFails
        expr: min by (job, namespace) (berth_policy_working) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The policy fails, so new claims and moves wait
          description: kubectl get berthinstallation says how. Mend the policy, or go back to the last one.
      - alert: BerthPolicyIsNotLoaded
        expr: min by (job, namespace) (berth_policy_loaded) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A replica cannot load the policy that is wanted
          description: kubectl describe lbp, or the log, says why. A policy that is already in force stays until a restart.
      - alert: BerthPolicyIsLowOnFuel
        expr: max by (job, namespace) (berth_policy_fuel_ratio) > 0.8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The policy uses most of its fuel
          description: Make its group function cheaper before more claims come.
      - alert: BerthIsDeniedByAws
        expr: sum by (job, namespace, service) (increase(berth_aws_failures_total{cause="denied"}[15m])) > 0
        for: 20m
        labels:
          severity: critical
        annotations:
          summary: AWS keeps denying calls to {{ $labels.service }}
          description: The log names the call. Allow it in the IAM policy, or renew the credentials.
      - alert: BerthGetsNoAnswerFromAws
        expr: >-
          sum by (job, namespace, service) (rate(berth_aws_failures_total{cause="unanswered"}[10m]))
          / sum by (job, namespace, service) (rate(berth_aws_calls_total[10m])) > 0.5
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: Most calls to {{ $labels.service }} get no answer
          description: Check the pod's credentials, its route to AWS, and AWS's health.
      - alert: BerthIsThrottled
        expr: >-
          sum by (job, namespace, service) (rate(berth_aws_throttles_total[10m]))
          / sum by (job, namespace, service) (rate(berth_aws_calls_total[10m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: AWS throttles many calls to {{ $labels.service }}
          description: Find what else calls that service in this account, or lower --aws-calls-per-second.
      - alert: BerthCannotWriteToKubernetes
        expr: sum by (job, namespace) (increase(berth_kubernetes_write_failures_total[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Berth keeps failing to write its records
          description: The log names the object. Check RBAC and admission webhooks, and run berth doctor for the CRDs.
      - alert: BerthIsNotConverging
        expr: max by (job, namespace) (berth_unconverged_age_seconds) > 1800
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A change has been under way for over half an hour
          description: kubectl get placements -A shows which claim, and what it waits for.
      - alert: BerthLoadBalancerIsBlocked
        expr: max by (job, namespace) (berth_load_balancers_blocked) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A load balancer cannot be brought up to date
          description: kubectl get mlb says what is in the way.
      - alert: BerthClaimIsNotAccepted
        expr: max by (job, namespace) (berth_claims_troubled{trouble="not_accepted"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: An Ingress or a Service is not served as it asks
          description: kubectl get placements -A says which, and why.
      - alert: BerthBackendHasNoHealthyTargets
        expr: max by (job, namespace) (berth_claims_troubled{trouble="no_healthy_targets"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A backend that gets requests has no healthy target
          description: kubectl get placements -A names the Service and its health check.
      - alert: BerthClaimIsExposed
        expr: max by (job, namespace) (berth_claims_troubled{trouble="exposed"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A claim is still reachable from more places than it now asks for
          description: Its move has not ended. kubectl describe shows what that waits for, most often DNS.
      - alert: BerthPlanAwaitsApproval
        expr: max by (job, namespace) (berth_moves_in_progress{phase="awaiting_approval"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Moves wait for approval
          description: Read the plan with berth policy approve --show, then approve it or take the change back.
      - alert: BerthQuotaIsNearlyFull
        expr: >-
          max by (job, namespace, quota) (
            berth_quota_used{quota=~"(network-)?load-balancers|region-target-groups|security-group-rules"}
            / berth_quota_limit
          ) >= 0.8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The quota {{ $labels.quota }} is nearly used up
          description: Ask AWS to raise it, or delete what is unused.
