//! `berth run` as a process: a dry run, probes, signals, and a cluster that is not ready for it.

use std::net::{Ipv4Addr, TcpListener};

use berth_testbed::{Bed, Berth, eventually};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_says_what_it_would_do_and_writes_nothing() {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    let (old, new) = (certificate(&bed), certificate(&bed));
    ingress("shop/old").zalando_certificate(&old).apply(&bed).await;
    bed.berth.start(&["--dry-run"]);
    bed.berth.expect_logged(&format!("load balancer {}", name_for(Bed::CLUSTER_ID, &old))).await;
    bed.let_it_sweep(1).await;
    assert_eq!((bed.aws.writes(), bed.api.controller_writes()), (vec![], vec![]));

    bed.berth.restart(&[]).await;
    until_routed(&bed, "shop/old", "/", "web").await;
    bed.settle().await;
    bed.berth.stop().await;
    bed.assert_silent_during(async {
        bed.berth.start(&["--dry-run"]);
        bed.scale("shop/web", 3).await;
        bed.api.delete("Ingress", "shop/old").await;
        ingress("shop/new").zalando_certificate(&new).apply(&bed).await;
        bed.berth.expect_logged(&format!("load balancer {}", name_for(Bed::CLUSTER_ID, &new))).await;
        bed.berth.expect_logged("(1 created, 1 deleted)").await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_probes_tell_alive_from_ready_and_sigterm_ends_it_well() {
    let bed = proxied_bed().await;
    bed.api.deny("list", "placements").await;
    bed.berth.start(&[]);
    eventually("it is alive", || async { bed.berth.probe("/healthz").await == Some(200) }).await;
    bed.berth.expect_logged("forbidden").await;
    assert_eq!(bed.berth.probe("/readyz").await, Some(503));
    assert_eq!(bed.berth.probe("/elsewhere").await, Some(404));
    assert_eq!(bed.berth.stop().await.code(), Some(0));

    bed.api.allow_all().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    bed.berth.expect_ready().await;
    let served = until_proxied(&bed, "shop/web").await;
    assert_eq!(bed.berth.stop().await.code(), Some(0));
    assert_eq!(until_proxied(&bed, "shop/web").await, served);
}

#[tokio::test(flavor = "multi_thread")]
async fn missing_crds_are_named_with_the_command_that_installs_them() {
    let bed = proxied_bed().await;
    bed.api.remove_crds().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    assert_eq!(bed.berth.exit().await.code(), Some(1));
    assert!(bed.berth.log().contains("berth crds | kubectl apply -f -"));
    assert_eq!(bed.aws.writes(), []);
    let inspected = bed.berth.command(&["policy", "inspect", "configmap://shop/absent/policy.wasm"]).await;
    assert!(inspected.stderr.contains("shop/absent") && !inspected.stderr.contains("berth crds"), "{inspected:?}");

    bed.berth.use_cluster(&bed.api).await;
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;
}

#[tokio::test]
async fn a_taken_port_or_no_cluster_ends_it_with_the_cause() {
    let berth = Berth::new(BERTH);
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (arguments, part) in [(&["run", "--http-addr", &address][..], "--http-addr"), (&["run"], "KUBECONFIG")] {
        let output = berth.command(arguments).await;
        assert_eq!(output.status, Some(1), "{output:?}");
        assert_mentions(&output.stderr, &[part]);
    }
}
