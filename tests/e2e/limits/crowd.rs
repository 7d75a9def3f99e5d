//! 5,000 Ingresses on one load balancer, in `nodes` mode.

use std::sync::Arc;
use std::time::Duration;

use berth_cluster::manifests;
use berth_core::forecast::{assume, carry_out, offline};
use berth_core::model::{Installation, Options, Scheme, Snapshot, TargetMode, Time};
use berth_core::plan::Planner;
use berth_sandbox::{Limits, Ready, Sandbox, builtin};
use berth_simulator::Config;
use berth_testbed::{Bed, eventually_within};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

const INGRESSES: usize = 5000;
const CERTIFICATE: &str = "zalando.org/aws-load-balancer-ssl-cert";
const SSL_POLICY: &str = "zalando.org/aws-load-balancer-ssl-policy";
/// etcd takes 1.5 MiB. The rest is for what the API server adds.
const MOST_BYTES: usize = 512 << 10;

/// Each has a namespace of its own with a name of the greatest length, since a record lists those.
fn id(number: usize) -> (String, String) {
    (format!("team-{number:058}"), format!("app-{number}"))
}

fn ingress(number: usize, certificate: &str) -> Value {
    let (namespace, name) = id(number);
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let http = json!({"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"namespace": namespace, "name": name, "annotations": {CERTIFICATE: certificate}},
        "spec": {"ingressClassName": "berth", "rules": [{"host": format!("{name}.example.com"), "http": http}]},
    })
}

fn check_sizes(snapshot: &Snapshot) {
    let records = &snapshot.records;
    let sizes = records.load_balancers.values().map(|one| json!(one).to_string().len());
    let largest = sizes.chain([json!(records.ledger).to_string().len()]).max().unwrap();
    assert!(largest < MOST_BYTES, "a record has {largest} bytes");
}

fn run(planner: &mut Planner, snapshot: &mut Snapshot, policy: &Ready) {
    for _ in 0..10 {
        let plan = planner.plan(snapshot, Ok(policy));
        assert_eq!(plan.policy_failure, None);
        if !carry_out(snapshot, &plan) {
            return;
        }
        check_sizes(snapshot);
    }
    panic!("the passes do not come to an end");
}

#[test]
fn the_planner_and_the_default_policy_seat_them_all() {
    let certificate = "arn:aws:acm:eu-central-1:123456789012:certificate/0";
    let objects: Value = (0..INGRESSES).map(|number| ingress(number, certificate)).collect();
    let cluster = manifests::parse("generated", &objects.to_string()).unwrap().cluster;
    let [cluster_uid, controller_id, cluster_id, region] = ["uid", "berth", "prod", "eu-central-1"].map(str::to_owned);
    let installation = Installation { cluster_uid, controller_id, cluster_id, region };
    let options =
        Options { target_mode: TargetMode::Nodes, default_scheme: Some(Scheme::InternetFacing), ..Options::default() };
    let mut snapshot = offline(Time::from_seconds(1_800_000_000), installation, options, cluster);
    assume(&mut snapshot);
    // Of the limits, only time depends on the machine.
    let sandbox = Sandbox::with_limits(Limits { time: Duration::from_secs(600), ..Limits::default() }).unwrap();
    let policy = sandbox.compile(builtin("by-certificate").unwrap()).unwrap().configure("").unwrap();
    let mut planner = Planner::default();

    run(&mut planner, &mut snapshot, &policy);
    let [record] = &Vec::from_iter(snapshot.records.load_balancers.values())[..] else { panic!("not exactly one") };
    assert_eq!(record.status.members as usize, INGRESSES);
    let address = [record.status.dns_name.clone().unwrap()];
    assert!(snapshot.cluster.ingresses.values().all(|one| one.addresses == address));
    assert!(snapshot.records.placements.values().all(|one| json!(one).to_string().len() < 4096));

    // An edit is halfway through being rolled out, so half of them no longer fit beside the rest.
    for one in snapshot.cluster.ingresses.values_mut().step_by(2) {
        Arc::make_mut(one).annotations.insert(SSL_POLICY.to_owned(), "ELBSecurityPolicy-TLS13-1-3-2021-06".to_owned());
    }
    let plan = planner.plan(&snapshot, Ok(&policy));
    assert_eq!(plan.records.placements.values().filter(|one| one.spec.pending.is_some()).count(), INGRESSES / 2);
    assert!(plan.build.lanes.is_empty(), "they wait for the others to follow");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes; run it with --ignored"]
async fn the_controller_serves_them_all() {
    let bed = Bed::new(env!("CARGO_BIN_EXE_berth"), Config::quick()).await;
    bed.run_proxy(9999);
    let (group, certificate) = (bed.add_stack_security_group(9999), bed.certificate(&["*.example.com"]));
    let objects: Vec<_> = (0..INGRESSES).map(|number| ingress(number, &certificate)).collect();
    stream::iter(&objects).for_each_concurrent(16, async |object| drop(bed.api.apply_json(object).await)).await;

    bed.berth.start(&["--preset=zalando", "--security-group", &group, "--sweep-interval=1m"]);
    let all_are_told = || async {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let told = bed.berth.log().matches("served at").count();
        (told >= INGRESSES).then_some(()).ok_or(told)
    };
    eventually_within(Duration::from_secs(3600), "all are served", all_are_told).await.unwrap();
    let [load_balancer] = &bed.aws.load_balancers()[..] else { panic!("not exactly one") };
    let shows_it = |one: &&Value| {
        one["status"]["loadBalancer"]["ingress"][0]["hostname"] == load_balancer.dns_name.to_ascii_lowercase()
    };
    assert_eq!(bed.api.list("Ingress").await.iter().filter(shows_it).count(), INGRESSES);
    let (namespace, name) = id(INGRESSES - 1);
    bed.expect_backend(&format!("{namespace}/{name}"), &format!("https://{name}.example.com/"), Bed::PROXY).await;
    assert!(bed.api.list("mlb").await[0].to_string().len() < MOST_BYTES);
    bed.settle().await;
    bed.assert_silent().await;
    assert!(bed.aws.writes().len() < 20, "the writes to AWS do not grow with the Ingresses");
}
