//! Who shares a load balancer, and who may have a host.

use berth_simulator::Scheme;
use berth_testbed::scene::{Ingress, Scene};

/// The Ingress `team/web`, for the host `team.example.com`.
fn of(team: &str) -> Ingress {
    Ingress::host(&format!("{team}/web"), &format!("{team}.example.com"), "web")
}

async fn teams(flags: &[&str], names: &[&str]) -> Scene {
    let scene = Scene::start(flags).await;
    for team in names {
        scene.services(team, &["web"]).await;
    }
    scene
}

/// Waits until the team's own host is served, and gives the address.
async fn served(scene: &Scene, scheme: &str, team: &str) -> String {
    let id = format!("{team}/web");
    scene.expect_backend(&id, &format!("{scheme}://{team}.example.com/"), &id).await;
    scene.address(&id).await
}

#[tokio::test]
async fn members_of_a_named_group_share_one_address_and_inherit_what_they_leave_unset() {
    let scene = teams(&[], &["a", "b", "c", "d"]).await;
    of("a").group("front").with("scheme", "internet-facing").apply(&scene).await;
    let address = served(&scene, "http", "a").await;
    let watch = scene.watch("a/web", &[("http://a.example.com/", &["a/web"])]).await;
    of("b").group("front").apply(&scene).await;
    of("c").group("front").with("scheme", "internal").apply(&scene).await;
    of("d").group("back").apply(&scene).await;

    assert_eq!(served(&scene, "http", "b").await, address);
    assert_eq!(scene.load_balancer("b/web").await.scheme, Scheme::InternetFacing);
    assert_ne!(served(&scene, "http", "d").await, address);
    scene.expect_warning("c/web", &["scheme", "internal", "front"]).await;
    scene.expect_state("c/web", "Refused").await;
    scene.assert_converged().await;
    assert_eq!(scene.published("c/web").await, None);
    scene.expect("a/web", &[("http://c.example.com/", "404")]).await;

    of("c").group("front").apply(&scene).await;
    assert_eq!(served(&scene, "http", "c").await, address);
    watch.end();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn ingresses_on_one_certificate_are_split_where_their_settings_differ() {
    let scene = teams(&[], &["a", "b", "c", "d"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    let strict = |team| of(team).certificate(&certificate).with("ssl-policy", "ELBSecurityPolicy-TLS13-1-3-2021-06");
    of("a").certificate(&certificate).apply(&scene).await;
    let first = served(&scene, "https", "a").await;
    strict("b").apply(&scene).await;
    strict("c").apply(&scene).await;
    of("d").certificate(&certificate).apply(&scene).await;

    let sibling = served(&scene, "https", "b").await;
    assert_ne!(sibling, first);
    assert_eq!(served(&scene, "https", "c").await, sibling);
    assert_eq!(served(&scene, "https", "d").await, first);
    scene.assert_converged().await;
    assert_eq!(served(&scene, "https", "a").await, first);
    assert_eq!(scene.aws.load_balancers().len(), 2);
}

#[tokio::test]
async fn a_catch_all_never_takes_the_requests_of_another_namespace() {
    let scene = teams(&[], &["a", "fallback", "hostless", "wild"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    Ingress::new("a/web").prefix("a.example.com", "/app", "web").certificate(&certificate).apply(&scene).await;
    let watch = scene.watch("a/web", &[("https://a.example.com/app", &["a/web"])]).await;
    for ingress in [
        Ingress::new("fallback/web").default_backend("web"),
        Ingress::host("hostless/web", "", "web").with("group.order", "-10"),
        Ingress::host("wild/web", "*.example.com", "web"),
    ] {
        ingress.certificate(&certificate).apply(&scene).await;
    }
    for team in ["fallback", "hostless", "wild"] {
        assert_ne!(served(&scene, "https", team).await, scene.address("a/web").await);
    }
    scene.assert_converged().await;
    scene.expect("a/web", &[("https://a.example.com/other", "404")]).await;
    watch.end();
}

#[tokio::test]
async fn a_named_group_may_have_a_catch_all_but_only_one_default_backend() {
    let scene = teams(&[], &["a", "b", "c"]).await;
    of("a").group("all").apply(&scene).await;
    of("b").group("all").default_backend("web").apply(&scene).await;
    scene.expect("a/web", &[("http://a.example.com/", "a/web"), ("http://any.example/", "b/web")]).await;
    of("c").group("all").default_backend("web").apply(&scene).await;
    scene.expect_warning("c/web", &["b/web", "defaultBackend"]).await;
    scene.expect("a/web", &[("http://any.example/", "b/web")]).await;

    scene.delete("b/web").await;
    scene.expect("a/web", &[("http://any.example/", "c/web")]).await;
    scene.assert_converged().await;
}

#[tokio::test]
async fn a_host_belongs_to_the_namespace_that_served_it_first_until_that_one_shares_it() {
    let scene = teams(&[], &["owner", "guest"]).await;
    of("owner").apply(&scene).await;
    let watch = scene.watch("owner/web", &[("http://owner.example.com/", &["owner/web"])]).await;
    let guest = Ingress::new("guest/web").prefix("owner.example.com", "/guest", "web");
    guest.apply(&scene).await;
    scene.expect_warning("guest/web", &["belongs to the namespace owner", "share-hosts-with"]).await;
    scene.assert_converged().await;
    scene.expect("owner/web", &[("http://owner.example.com/guest", "owner/web")]).await;
    assert_eq!(scene.aws.load_balancers().len(), 1);

    of("owner").with("berth.dev/share-hosts-with", "guest").apply(&scene).await;
    scene.expect("owner/web", &[("http://owner.example.com/guest", "guest/web")]).await;
    assert_eq!(scene.address("guest/web").await, scene.address("owner/web").await);

    guest.prefix("owner.example.com", "/", "web").apply(&scene).await;
    scene.expect_warning("guest/web", &["owner/web", "had it first"]).await;
    scene.assert_converged().await;
    watch.end();

    scene.delete("owner/web").await;
    scene.expect("guest/web", &[("http://owner.example.com/", "guest/web")]).await;
}

#[tokio::test]
async fn without_host_ownership_two_namespaces_serve_one_host() {
    let scene = teams(&["--host-ownership=off"], &["a", "b"]).await;
    of("a").apply(&scene).await;
    served(&scene, "http", "a").await;
    Ingress::new("b/web").prefix("a.example.com", "/b", "web").apply(&scene).await;
    scene.expect("a/web", &[("http://a.example.com/b", "b/web"), ("http://a.example.com/", "a/web")]).await;

    Ingress::new("b/apart").prefix("a.example.com", "/apart", "web").group("apart").apply(&scene).await;
    scene.expect("b/apart", &[("http://a.example.com/apart", "b/web")]).await;
    scene.expect_warning("b/apart", &["a.example.com is also on"]).await;
    scene.assert_converged().await;
}
