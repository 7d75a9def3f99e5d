//! A large installation serves edits and pods before it has read every load balancer.

use berth_testbed::{Bed, eventually};
use futures::future::join_all;

use crate::support::{Ingress, bed, ingress, writes_after};

const TEAMS: [&str; 3] = ["edited", "scaled", "later"];
/// Together they have enough target groups for the first sweep to go in stages.
const SERVICES: usize = 68;

fn routes(team: &str, first_path: &str) -> Ingress {
    let first = ingress(&format!("{team}/app")).path(first_path, "web-0");
    (1..SERVICES).fold(first, |all, number| all.path(&format!("/p{number}"), &format!("web-{number}")))
}

fn reads_of_rules(bed: &Bed, skipped: usize) -> usize {
    let calls = bed.aws.calls().into_iter().skip(skipped).filter(|call| call.action == "DescribeRules");
    calls.map(|call| call.params["ListenerArn"].clone()).collect::<std::collections::BTreeSet<_>>().len()
}

#[tokio::test]
async fn only_the_load_balancers_that_a_change_needs_are_read_before_it() {
    let bed = bed().await;
    for team in TEAMS {
        bed.service(team, "web-0", 80, 1).await;
        let names: Vec<_> = (1..SERVICES).map(|number| format!("web-{number}")).collect();
        join_all(names.iter().map(|name| bed.service(team, name, 80, 0))).await;
        routes(team, "/old").apply(&bed.api).await;
    }
    bed.berth.start(&["--sweep-interval=1h"]);
    let rules = || bed.aws.load_balancers().iter().flat_map(|it| &it.listeners).map(|it| it.rules.len()).sum::<usize>();
    for count in (1..=TEAMS.len()).map(|teams| teams * SERVICES) {
        eventually("more rules are made", || async { rules() >= count }).await;
    }
    join_all(TEAMS.map(async |team| bed.address(&format!("{team}/app")).await)).await;
    bed.assert_converged().await;
    bed.berth.stop().await;

    // At this interval, what nothing waits for is not read within the test.
    let (calls, writes) = (bed.aws.calls().len(), bed.aws.writes().len());
    routes("edited", "/new").apply(&bed.api).await;
    bed.scale("scaled/web-0", 2).await;
    bed.berth.start(&["--sweep-interval=1h", "--aws-poll-interval=10m"]);
    eventually("both are served", || async { bed.aws.writes().len() >= writes + 2 }).await;
    bed.settle().await;
    assert_eq!(reads_of_rules(&bed, calls), 2);
    bed.scale("later/web-0", 2).await;
    eventually("the pod is registered", || async { bed.aws.writes().len() >= writes + 3 }).await;
    bed.settle().await;
    let mut written = writes_after(&bed, writes);
    written.sort();
    assert_eq!(written, ["ModifyRule", "RegisterTargets", "RegisterTargets"]);
    bed.berth.stop().await;

    let calls = bed.aws.calls().len();
    let restart = async {
        bed.berth.start(&["--sweep-interval=1h"]);
        eventually("all are read", || async { reads_of_rules(&bed, calls) == TEAMS.len() }).await;
        bed.settle().await;
    };
    bed.assert_silent_during(restart).await;
    bed.api.delete("Ingress", "later/app").await;
    eventually("it goes on as usual", || async { rules() < TEAMS.len() * SERVICES }).await;
}
