//! Every metric's name, labels and meaning. The reference in `docs/operating.md` is made from this.

use prometheus::core::Collector;
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry};

pub struct Metric {
    pub name: &'static str,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

macro_rules! catalogue {
    ($($constant:ident $kind:ident $name:literal [$($label:ident),*] $help:literal;)+) => {
        $(pub const $constant: Metric = Metric { name: $name, labels: &[$(stringify!($label)),*], help: $help };)+

        #[cfg(test)]
        pub const ALL: &[(&str, Metric)] = &[$((stringify!($kind), $constant)),+];
    };
}

catalogue! {
    BUILD_INFO gauge "berth_build_info" [version, controller_id] "Always 1";
    LEADER gauge "berth_leader" [] "1 while this replica may write, and 0 on a standby and in a dry run";
    PASS_DURATION histogram "berth_pass_duration_seconds" [] "Time of one pass, with its writes to Kubernetes";
    LAST_PLAN gauge "berth_last_plan_timestamp_seconds" []
        "When a plan was last carried out, which is at least every ten minutes. 0 before the first. Leader only";
    KUBERNETES_FAILURES counter "berth_kubernetes_write_failures_total" []
        "Writes of records, finalizers and addresses that failed, but for conflicts";

    CLAIMS gauge "berth_claims" [kind, state] "Claims, by the state of their Placement. Leader only";
    TROUBLED_CLAIMS gauge "berth_claims_troubled" [trouble]
        "Claims that are not_accepted, exposed or warned, or have no_healthy_targets or dns_not_ready. Leader only";
    CONVERGENCE histogram "berth_convergence_duration_seconds" [change]
        "Time from recording a create, edit, move or remove of a claim to finding it done in AWS";
    UNCONVERGED gauge "berth_unconverged_age_seconds" []
        "Age of the oldest such change that is not done, or 0. Leader only";
    MOVES counter "berth_moves_total" [] "Moves whose new address has been published";
    MOVING gauge "berth_moves_in_progress" [phase]
        "Moves and evictions that are settling, awaiting_approval, building, draining or awaiting_dns. Leader only";

    LOAD_BALANCERS gauge "berth_load_balancers" [state] "ManagedLoadBalancers. Leader only";
    BLOCKED gauge "berth_load_balancers_blocked" [] "Those with the condition Blocked. Leader only";
    QUOTA_USED gauge "berth_quota_used" [quota]
        "Use of a quota by the region, others included, or by the fullest load balancer or security group. Leader only";
    QUOTA_LIMIT gauge "berth_quota_limit" [quota] "That quota, as AWS or --quota gives it. Leader only";

    AWS_CALLS counter "berth_aws_calls_total" [service, call] "Requests to AWS. Each retry counts";
    AWS_THROTTLES counter "berth_aws_throttles_total" [service] "Requests that AWS throttled";
    AWS_FAILURES counter "berth_aws_failures_total" [service, cause]
        "Requests that were denied, unanswered or refused. Some refusals, such as not found, are routine";
    AWS_DURATION histogram "berth_aws_call_duration_seconds" [service] "Time from sending a request to its outcome";
    AWS_WAIT counter "berth_aws_budget_wait_seconds_total" [service]
        "Time that requests waited for Berth's own rate budget, summed";

    POLICY_INFO gauge "berth_policy_info" [name, digest, settings_digest] "1 for the policy in force";
    POLICY_LOADED gauge "berth_policy_loaded" []
        "0 while the policy that is wanted cannot be loaded or fails its trial, and otherwise 1";
    POLICY_WORKS gauge "berth_policy_working" []
        "0 while the records stand in for the policy, and otherwise 1. Leader only";
    POLICY_CALLS counter "berth_policy_calls_total" [] "Calls of the policy in force. Trials and shadows do not count";
    POLICY_DURATION histogram "berth_policy_call_duration_seconds" [function] "Time of a call of group, name or retire";
    POLICY_FUEL counter "berth_policy_fuel_total" [function] "Fuel that those calls used, about a unit an instruction";
    POLICY_FUEL_SHARE gauge "berth_policy_fuel_ratio" [] "Share of its fuel limit that the last call of group used";
    POLICY_FAILURES counter "berth_policy_failures_total" [cause]
        "Calls that ended in an error or a trap, or at the limit of fuel, memory, output or time";
}

impl Metric {
    pub fn counter(&self, registry: &Registry) -> prometheus::Result<CounterVec> {
        registered(registry, CounterVec::new(Opts::new(self.name, self.help), self.labels)?)
    }

    pub fn gauge(&self, registry: &Registry) -> prometheus::Result<GaugeVec> {
        registered(registry, GaugeVec::new(Opts::new(self.name, self.help), self.labels)?)
    }

    pub fn histogram(&self, registry: &Registry, buckets: &[f64]) -> prometheus::Result<HistogramVec> {
        let options = HistogramOpts::new(self.name, self.help).buckets(buckets.to_vec());
        registered(registry, HistogramVec::new(options, self.labels)?)
    }
}

fn registered<T: Collector + Clone + 'static>(registry: &Registry, collector: T) -> prometheus::Result<T> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}
