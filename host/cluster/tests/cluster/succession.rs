//! Writes behind a fence, and the caches of a replica that takes over.

use std::time::Duration;

use berth_fence::Fence;
use berth_testbed::eventually;
use tokio::time::Instant;

use crate::support::{claim, connect, frozen, ingress, placement, server, synced};

const WEB: &str = "default/web";

#[tokio::test]
async fn behind_a_shut_fence_reads_and_watches_go_on_and_no_write_is_sent() {
    let (api, fence) = (server().await, Fence::default());
    api.apply_json(&ingress("default", "web")).await;
    let watched = synced(&connect(&api, "berth", &[]).await.behind(fence.clone())).await;
    let refusals =
        [watched.add_finalizer(&claim(WEB)).await, watched.put_placement(&claim(WEB), &placement(WEB, None)).await];
    for refusal in refusals.map(|outcome| outcome.unwrap_err().to_string()) {
        assert!(refusal.contains("this replica does not lead"), "{refusal}");
    }

    fence.open_until(Instant::now() + Duration::from_secs(3600));
    watched.add_finalizer(&claim(WEB)).await.unwrap();
    eventually("the write is logged", || async { !api.controller_writes().is_empty() }).await;
    assert_eq!(api.controller_writes().len(), 1);
}

#[tokio::test]
async fn after_listing_again_no_view_is_older_than_that() {
    let api = server().await;
    let watched = frozen(&api, "ingresses").await;
    api.apply_json(&ingress("default", "web")).await;
    assert!(watched.view().unwrap().cluster.ingresses.is_empty());

    watched.list_again().await;
    assert!(watched.view().is_err());
    api.allow_all().await;
    let view = eventually("the new lists", || async { watched.view() }).await;
    assert_eq!(view.cluster.ingresses.len(), 1);
}
