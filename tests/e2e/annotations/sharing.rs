//! What decides where an Ingress lives, and with whom.

use berth_simulator::LoadBalancer;
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Visit, eventually};
use serde_json::json;

use crate::support::{HOST, WEB, outcomes, web};

const AT_ONCE: &[&str] = &["--move-settle", "0s", "--move-drain", "0s", "--default-scheme", "internal"];

/// The scheme and the number of rules of each load balancer, once nothing is left of those that have gone.
fn homes(scene: &Scene) -> Vec<String> {
    let aws = scene.aws.snapshot();
    let line = |it: &LoadBalancer| {
        format!("{} {}", it.scheme.as_str(), it.listeners.iter().map(|it| it.rules.len()).sum::<usize>())
    };
    let mut all: Vec<_> = aws.load_balancers.iter().map(line).collect();
    all.sort();
    let frontends = aws.security_groups.iter().filter(|it| it.tags.contains_key("berth.dev/load-balancer")).count();
    let is_tidy = frontends == all.len() && aws.target_groups.iter().all(|it| it.load_balancer.is_some());
    all.extend((!is_tidy).then(|| "leftovers".to_owned()));
    all
}

#[tokio::test]
async fn either_controller_s_scheme_is_set_changed_and_removed() {
    let scene = Scene::start(AT_ONCE).await;
    scene.services("shop", &["web"]).await;
    for key in ["scheme", "zalando.org/aws-load-balancer-scheme"] {
        scene.edit(&web().with(key, "internal"), || homes(&scene), ["internal 1"]).await;
        scene.edit(&web().with(key, "internet-facing"), || homes(&scene), ["internet-facing 1"]).await;
        scene.edit(&web(), || homes(&scene), ["internal 1"]).await;
    }
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_group_s_name_and_the_wish_to_be_alone_are_set_changed_and_removed() {
    let scene = Scene::start(AT_ONCE).await;
    scene.services("shop", &["web"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    let blog = Ingress::host("shop/blog", "blog.example.com", "web").certificate(&certificate);
    let (web, read) = (|| web().certificate(&certificate), || homes(&scene));
    let (together, apart) = (["internal 2"], ["internal 1"; 2]);
    scene.edit(&blog, read, ["internal 1"]).await;

    let shared = |value| web().with("zalando.org/aws-load-balancer-shared", value);
    scene.edit(&shared("true"), read, together).await;
    scene.edit(&shared("false"), read, apart).await;
    scene.edit(&web(), read, together).await;

    scene.edit(&web().group("front"), read, apart).await;
    let address = scene.address(WEB).await;
    scene.edit(&web().group("back"), read, apart).await;
    assert_eq!(scene.address(WEB).await, address);
    scene.edit(&web(), read, together).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn the_order_and_the_depth_of_wildcards_are_set_changed_and_removed() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "any"]).await;
    let visits = [HOST, "a.b.example.com"].map(|host| Visit::get(&format!("http://{host}/")));
    let read = || outcomes(&scene, &visits);
    scene.edit(&web().group("shop"), read, ["web /", "404"]).await;

    let any = || Ingress::host("shop/any", "*.example.com", "any").group("shop");
    let stating = |order, depth| any().with("group.order", order).with("berth.dev/wildcard-hosts", depth);
    scene.edit(&stating("-1", "one-label"), read, ["any /", "404"]).await;
    scene.edit(&stating("-2", "any-depth"), read, ["any /", "any a.b.example.com/"]).await;
    scene.edit(&any(), read, ["web /", "404"]).await;
}

#[tokio::test]
async fn what_only_berth_heeds_is_set_changed_and_removed_without_a_write_to_aws() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    scene.edit(&web(), || homes(&scene), ["internal 1"]).await;
    let writes = scene.aws.writes().len();
    let stating = |pin, drain, guests| {
        web().with("berth.dev/pin", pin).with("berth.dev/move-drain", drain).with("berth.dev/share-hosts-with", guests)
    };
    for (ingress, wanted) in [
        (stating("true", "1m", "blog"), json!([true, 60, ["blog"]])),
        (stating("false", "0s", "blog,news"), json!([null, 0, ["blog", "news"]])),
        (web(), json!([null, null, null])),
    ] {
        ingress.apply(&scene).await;
        eventually(&format!("{wanted} is accepted"), || async {
            let accepted = scene.placement(WEB).await.unwrap_or_default()["spec"]["accepted"].clone();
            let found = json!([accepted["pinned"], accepted["moveDrainSeconds"], accepted["shareHostsWith"]]);
            if found == wanted { Ok(()) } else { Err(found) }
        })
        .await;
        scene.assert_converged().await;
    }
    assert_eq!(scene.aws.writes().len(), writes);
}
