//! Alias records on moto, so that they do not rest on the simulator alone.

use std::collections::BTreeSet;

use berth_testbed::json::text;
use berth_testbed::{ApiServer, Berth, Moto, eventually};
use serde_json::json;

use crate::DELETE_AT_ONCE;
use crate::dns::{LIST, SCHEME, ingress};

const HOSTS: [&str; 3] = ["example.com", "*.apps.example.com", "taken.example.com"];
const FOREIGN: &str = "taken.example.com A 192.0.2.1";

/// Waits until the zone has these lines, and both free hosts lead to the Ingress's address. Gives that address.
async fn until_records(api: &ApiServer, moto: &Moto, zone: &str, others: &[&str]) -> String {
    eventually("moto has the records", || async {
        let object = api.get("Ingress", "shop/a").await.unwrap();
        let address = text(&object["status"]["loadBalancer"]["ingress"][0]["hostname"]).to_owned();
        let (markers, rest): (BTreeSet<_>, BTreeSet<_>) =
            moto.records(zone).await.into_iter().partition(|line| line.starts_with("_berth"));
        let aliases = HOSTS[..2].iter().map(|host| format!("{host} A {address}"));
        let expected: BTreeSet<_> = aliases.chain(others.iter().map(ToString::to_string)).collect();
        let is_marked = markers.len() == 2 && markers.iter().all(|line| line.contains(&address));
        if rest == expected && is_marked { Ok(address) } else { Err((markers, rest)) }
    })
    .await
}

#[tokio::test]
async fn records_are_made_follow_moves_and_go_on_moto() {
    let (api, moto) = tokio::join!(ApiServer::lease(), Moto::start());
    let cluster = moto.add_cluster("playground").await;
    let public = moto.add_zone("example.com", None).await;
    let private = moto.add_zone("example.com", Some(&cluster.vpc)).await;
    for zone in [&public, &private] {
        moto.add_record(zone, "taken.example.com", "A", "192.0.2.1").await;
    }
    let at_first = moto.picture().await;
    let berth = Berth::new(env!("CARGO_BIN_EXE_berth"));
    berth.use_cluster(&api).await.use_aws(&moto.endpoint(), Moto::REGION);
    berth.set_default("--cluster-id", "playground").set_default("--vpc-id", &cluster.vpc);
    berth.set_default("--aws-poll-interval", "500ms").set_default("--sweep-interval", "4s");
    berth.set_default("--policy-settings", DELETE_AT_ONCE).set_default("--move-settle", "0s");
    let neighbour = ingress("b", &["b.example.net"]);
    let annotate =
        async |id, annotations| api.patch("Ingress", id, json!({"metadata": {"annotations": annotations}})).await;
    for (id, object) in [("shop/a", ingress("a", &HOSTS)), ("shop/b", neighbour)] {
        api.apply_json(&object).await;
        annotate(id, json!({"alb.ingress.kubernetes.io/group.name": "one"})).await;
    }
    berth.start(&["--route53-zone", "example.com", "--move-drain", "0s"]);
    let first = until_records(&api, &moto, &public, &[FOREIGN]).await;

    annotate("shop/a", json!({"alb.ingress.kubernetes.io/group.name": "two"})).await;
    eventually("the records move", || async { until_records(&api, &moto, &public, &[FOREIGN]).await != first }).await;
    annotate("shop/a", json!({SCHEME: "internal"})).await;
    until_records(&api, &moto, &private, &[FOREIGN]).await;
    let is_clean = async |zone| moto.records(zone).await.into_iter().eq([FOREIGN]);
    eventually("the public records go", || is_clean(&public)).await;

    berth.stop().await;
    let count = |action: &str| moto.calls().iter().filter(|call| call.action == action).count();
    let (reads, writes) = (count(LIST), count(crate::dns::CHANGE));
    berth.resume().await;
    eventually("both zones are read thrice", || async { count(LIST) >= reads + 6 }).await;
    assert_eq!(count(crate::dns::CHANGE), writes);

    api.delete("Ingress", "shop/a").await;
    api.delete("Ingress", "shop/b").await;
    eventually("moto is as it was", || async { moto.picture().await == at_first }).await;
    assert!(is_clean(&public).await && is_clean(&private).await);
}
