//! How soon a sweep finds what others change, with the default interval and rate, on the simulated clock.

use std::time::Duration;

use berth_aws::AwsSettings;
use berth_core::model::*;
use berth_simulator::Config;
use tokio::time::Instant;

use crate::fixture::*;

/// AWS's default quota for a region.
const LOAD_BALANCERS: usize = 50;
const LIMIT: Duration = Duration::from_secs(300);

fn rules(f: &Fixture) -> usize {
    let holdings = f.account.inventory().holdings;
    let listeners = holdings.values().flat_map(|has| &has.load_balancer).flat_map(|it| it.listeners.values());
    listeners.map(|listener| listener.rules.len()).sum()
}

#[tokio::test(start_paused = true)]
async fn listeners_and_rules_are_checked_within_five_minutes_on_a_fraction_of_the_budget() {
    let f = Fixture::with(Config::like_aws(), AwsSettings::default()).await;
    for name in (0..LOAD_BALANCERS).map(|n| format!("lb-{n}")) {
        let mut changes = vec![create_load_balancer(&f.network, &name, &[])];
        for port in [80, 8080] {
            changes.push(Change::CreateListener { port, spec: http(not_found()), tags: Pairs::new() });
            let (matcher, action, tags) = (matcher(&[], &["/"]), not_found(), Pairs::new());
            changes.push(Change::CreateRule { port, priority: 1, matcher, action, tags });
        }
        for change in &changes {
            f.account.execute(&Lane::LoadBalancer(name.as_str().into()), change).await.unwrap();
        }
    }
    pass(400).await;
    f.watch().await;
    pass(100).await;
    f.calls();

    // The clock runs from the start of a sweep, and the changes come once that has read everything.
    while f.simulator.calls().is_empty() {
        pass(1).await;
    }
    let start = Instant::now();
    pass(100).await;
    let sweep = f.calls();
    assert_eq!(sweep.iter().filter(|call| *call == "DescribeRules").count(), 2 * LOAD_BALANCERS);
    assert!(sweep.len() <= 4 * LOAD_BALANCERS + 10, "{sweep:?}");
    assert_eq!(rules(&f), 2 * LOAD_BALANCERS);
    for balancer in f.simulator.load_balancers() {
        f.by_hand("DeleteListener", &[("ListenerArn", &balancer.listeners[0].arn)]);
        f.by_hand("DeleteRule", &[("RuleArn", &balancer.listeners[1].rules[0].arn)]);
    }
    while rules(&f) > 0 {
        assert!(start.elapsed() < LIMIT, "{} rules are still believed in", rules(&f));
        pass(1).await;
    }

    let calls = f.simulator.calls();
    assert!(calls.iter().all(|call| call.error_code() != Some("Throttling")));
    let budget = AwsSettings::default().calls_per_second * start.elapsed().as_secs_f64();
    assert!((calls.len() as f64) < budget / 5.0, "{} calls in {:?}", calls.len(), start.elapsed());
}
