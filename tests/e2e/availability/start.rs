//! A large installation serves edits and pods before it has read every load balancer.

use berth_simulator::Config;
use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::sites::*;
use futures::future::join_all;

const TEAMS: [&str; 3] = ["edited", "scaled", "later"];
/// Together they have enough target groups for the first sweep to go in stages.
const SERVICES: usize = 68;

fn routes(team: &str, first_path: &str) -> Ingress {
    let first = ingress(&format!("{team}/app")).and(first_path, "web-0");
    (1..SERVICES).fold(first, |all, number| all.and(&format!("/p{number}"), &format!("web-{number}")))
}

fn reads_of_rules(scene: &Scene, skipped: usize) -> usize {
    let calls = scene.aws.calls().into_iter().skip(skipped).filter(|call| call.action == "DescribeRules");
    calls.map(|call| call.params["ListenerArn"].clone()).collect::<std::collections::BTreeSet<_>>().len()
}

#[tokio::test]
async fn only_the_load_balancers_that_a_change_needs_are_read_before_it() {
    let scene = Scene::unstarted(Config::quick()).await;
    for team in TEAMS {
        scene.service(team, "web-0", 80, 1).await;
        let names: Vec<_> = (1..SERVICES).map(|number| format!("web-{number}")).collect();
        join_all(names.iter().map(|name| scene.service(team, name, 80, 0))).await;
        routes(team, "/old").apply(&scene).await;
    }
    scene.berth.start(&["--sweep-interval=1h"]);
    let rules =
        || scene.aws.load_balancers().iter().flat_map(|it| &it.listeners).map(|it| it.rules.len()).sum::<usize>();
    for count in (1..=TEAMS.len()).map(|teams| teams * SERVICES) {
        eventually("more rules are made", || async { rules() >= count }).await;
    }
    join_all(TEAMS.map(async |team| scene.address(&format!("{team}/app")).await)).await;
    scene.assert_converged().await;
    scene.berth.stop().await;

    // At this interval, what nothing waits for is not read within the test.
    let (calls, writes) = (scene.aws.calls().len(), scene.aws.writes().len());
    routes("edited", "/new").apply(&scene).await;
    scene.scale("scaled/web-0", 2).await;
    scene.berth.start(&["--sweep-interval=1h", "--aws-poll-interval=10m"]);
    eventually("both are served", || async { scene.aws.writes().len() >= writes + 2 }).await;
    scene.settle().await;
    assert_eq!(reads_of_rules(&scene, calls), 2);
    scene.scale("later/web-0", 2).await;
    eventually("the pod is registered", || async { scene.aws.writes().len() >= writes + 3 }).await;
    scene.settle().await;
    let mut written = scene.writes_after(writes);
    written.sort();
    assert_eq!(written, ["ModifyRule", "RegisterTargets", "RegisterTargets"]);
    scene.berth.stop().await;

    let calls = scene.aws.calls().len();
    let restart = async {
        scene.berth.start(&["--sweep-interval=1h"]);
        eventually("all are read", || async { reads_of_rules(&scene, calls) == TEAMS.len() }).await;
        scene.settle().await;
    };
    scene.assert_silent_during(restart).await;
    scene.api.delete("Ingress", "later/app").await;
    eventually("it goes on as usual", || async { rules() < TEAMS.len() * SERVICES }).await;
}
