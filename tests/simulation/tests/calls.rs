//! What a change costs in calls to AWS, however many Ingresses share the load balancer.

use berth_simulator::Call;
use serde_json::{Value, json};

use crate::clock::{minutes, seconds, simulate};
use crate::setting::Setting;
use crate::world::World;

const NOTHING: [&str; 0] = [];

fn ingress(name: &str, path: &str, service: &str) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": 80}}});
    let http = json!({"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]});
    let annotations =
        json!({"alb.ingress.kubernetes.io/group.name": "all", "alb.ingress.kubernetes.io/target-type": "ip"});
    json!({
        "metadata": {"namespace": "shop", "name": name, "annotations": annotations},
        "spec": {"ingressClassName": "berth", "rules": [{"host": format!("{name}.example.com"), "http": http}]},
    })
}

async fn serving(count: usize) -> World {
    let mut world = World::new(Setting { extra_flags: vec![("sweep-interval", "24h")], ..Setting::default() });
    world.workloads.require_service("shop", "common");
    (0..count).for_each(|number| world.api.apply("ingresses", &ingress(&format!("app-{number}"), "/", "common")));
    world.wait(minutes(3)).await.unwrap();
    world
}

/// The writes and the reads that follow from it.
async fn cost(world: &mut World, change: impl FnOnce(&mut World)) -> (Vec<String>, Vec<String>) {
    world.aws.take_calls();
    change(world);
    world.wait(minutes(1)).await.unwrap();
    let calls = world.aws.take_calls();
    let names = |is_write| calls.iter().filter(|it| it.is_write == is_write).map(|it| it.action.clone()).collect();
    (names(true), names(false))
}

#[test]
fn a_new_ingress_takes_three_writes_and_an_edited_path_one_whatever_the_neighbours() {
    for others in [1, 50, 90] {
        simulate(0, async {
            let mut world = serving(others).await;
            let (mut writes, reads) = cost(&mut world, |world| {
                world.workloads.require_service("shop", "new");
                world.api.apply("ingresses", &ingress("new", "/", "new"));
            })
            .await;
            writes.sort();
            assert_eq!(writes, ["CreateRule", "CreateTargetGroup", "RegisterTargets"], "beside {others}");
            assert!(reads.len() <= 2, "beside {others}: {reads:?}");

            let edit = |world: &mut World| world.api.apply("ingresses", &ingress("new", "/other", "new"));
            let (writes, reads) = cost(&mut world, edit).await;
            assert_eq!((writes, reads), (vec!["ModifyRule".to_owned()], Vec::new()), "beside {others}");
        });
    }
}

#[test]
fn a_pod_takes_one_write_and_an_address_that_is_new_to_ec2_one_look() {
    simulate(0, async {
        let mut world = serving(2).await;
        let (writes, reads) = cost(&mut world, |world| world.workloads.scale("shop", "common", 2)).await;
        assert_eq!([writes, reads], [["RegisterTargets"], ["DescribeNetworkInterfaces"]]);

        // Its port could be closed only once it has drained, and another pod needs that port anyway.
        let (writes, reads) = cost(&mut world, |world| world.workloads.scale("shop", "common", 1)).await;
        assert_eq!((writes, reads), (vec!["DeregisterTargets".to_owned()], Vec::new()));
    });
}

#[test]
fn events_that_change_nothing_cost_no_call_and_no_write() {
    simulate(0, async {
        let mut world = serving(2).await;
        let before = world.checks.state().last_write.clone();
        let (writes, reads) = cost(&mut world, |world| {
            let mut same = ingress("app-0", "/", "common");
            same["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = "{}".into();
            let mut foreign = ingress("foreign", "/", "unused");
            foreign["spec"]["ingressClassName"] = "nginx".into();
            [same, foreign].iter().for_each(|object| world.api.apply("ingresses", object));
            world.workloads.require_service("shop", "unused");
            world.api.compact();
        })
        .await;
        assert_eq!([writes, reads], [NOTHING; 2]);
        assert_eq!(world.checks.state().last_write, before);
    });
}

#[test]
fn one_load_balancer_with_much_to_do_starves_neither_another_nor_pods() {
    simulate(0, async {
        let extra_flags = vec![("sweep-interval", "24h"), ("aws-calls-per-second", "1")];
        let mut world = World::new(Setting { extra_flags, ..Setting::default() });
        let alone = |path| {
            let mut object = ingress("quiet", path, "common");
            object["metadata"]["annotations"]["alb.ingress.kubernetes.io/group.name"] = "other".into();
            object
        };
        let set_all = |world: &mut World, path| {
            (0..90).for_each(|number| world.api.apply("ingresses", &ingress(&format!("app-{number}"), path, "common")));
        };
        world.workloads.require_service("shop", "common");
        world.api.apply("ingresses", &alone("/"));
        set_all(&mut world, "/");
        world.wait(minutes(15)).await.unwrap();

        set_all(&mut world, "/busy");
        world.wait(seconds(20)).await.unwrap();
        world.aws.take_calls();
        world.api.apply("ingresses", &alone("/urgent"));
        world.workloads.scale("shop", "common", 2);
        world.wait(minutes(15)).await.unwrap();

        let calls = world.aws.take_calls();
        let has = |call: &Call, path: &str| call.is_write && call.params.values().any(|value| value == path);
        let busy_before = |end| calls[..end].iter().filter(|call| has(call, "/busy")).count();
        let edit = calls.iter().position(|call| has(call, "/urgent")).unwrap();
        let pods = calls.iter().rposition(|call| call.action == "RegisterTargets").unwrap();
        assert!(busy_before(calls.len()) > 30, "only {} were left to do", busy_before(calls.len()));
        assert!(busy_before(edit) <= 3, "the edit waited for {}", busy_before(edit));
        assert!(busy_before(pods) <= 2, "the pod waited for {}", busy_before(pods));
    });
}
