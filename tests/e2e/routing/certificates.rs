//! Finding certificates in ACM, and putting them on listeners.

use std::time::{Duration, SystemTime};

use berth_simulator::{CertificateSpec, CertificateStatus, Fault, FaultId, KeyType};
use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene};

const OFTEN: &str = "--certificate-poll-interval=100ms";
const DAY: Duration = Duration::from_secs(24 * 3600);

fn secure(name: &str, host: &str) -> Ingress {
    Ingress::host(&format!("shop/{name}"), host, "web").tls(&[host])
}

/// Waits until the host is served over HTTPS, and gives the certificate that its clients see.
async fn presented(scene: &Scene, ingress: &str, host: &str) -> String {
    let url = format!("https://{host}/");
    scene.expect_backend(ingress, &url, "shop/web").await;
    scene.aws.resolve(&scene.request(ingress, &url).await).unwrap().certificate.unwrap()
}

async fn listed_twice_more(scene: &Scene) {
    let listings = || scene.aws.calls().iter().filter(|call| call.action == "ListCertificates").count();
    let before = listings();
    eventually("certificates are listed again", || async { listings() >= before + 2 }).await;
}

async fn struck_again(scene: &Scene, fault: FaultId) {
    let before = scene.aws.fault_hits(fault);
    eventually("the fault strikes", || async { scene.aws.fault_hits(fault) > before }).await;
}

#[tokio::test]
async fn an_exact_certificate_is_chosen_before_a_wildcard_whatever_its_key_type() {
    let scene = Scene::start(&[]).await;
    let add = |spec| scene.aws.add_certificate(spec);
    let wildcard = add(CertificateSpec::new(["*.example.com"]).not_after(SystemTime::now() + 900 * DAY));
    let ecdsa = add(CertificateSpec::new(["ecdsa.example.com"]).key_type(KeyType::EcP384));
    let long = add(CertificateSpec::new(["first.example", "long.example.com"]).key_type(KeyType::Rsa4096));
    add(CertificateSpec::new(["other.example.com"]).status(CertificateStatus::PendingValidation));
    add(CertificateSpec::new(["other.example.com"]).not_after(SystemTime::now() - DAY));
    scene.services("shop", &["web"]).await;
    let expected = [("ecdsa", ecdsa), ("long", long), ("other", wildcard)];
    for (name, _) in &expected {
        secure(name, &format!("{name}.example.com")).apply(&scene).await;
    }
    for (name, arn) in &expected {
        assert_eq!(presented(&scene, &format!("shop/{name}"), &format!("{name}.example.com")).await, *arn);
    }
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_host_waits_with_an_event_until_a_certificate_with_the_tag_appears() {
    let scene = Scene::start(&["--certificate-tag=team=shop"]).await;
    let spec = || CertificateSpec::new(["shop.example.com"]);
    scene.aws.add_certificate(spec());
    scene.aws.add_certificate(spec().tag("team", "blog"));
    scene.services("shop", &["web"]).await;
    secure("web", "shop.example.com").apply(&scene).await;
    scene.expect_warning("shop/web", &["no issued certificate", "shop.example.com"]).await;
    scene.expect_state("shop/web", "Pending").await;
    scene.assert_converged().await;
    assert_eq!(scene.aws.writes(), []);

    let tagged = scene.aws.add_certificate(spec().tag("team", "shop"));
    assert_eq!(presented(&scene, "shop/web", "shop.example.com").await, tagged);
}

#[tokio::test]
async fn one_listener_presents_several_certificates_and_its_default_stays_put() {
    let scene = Scene::start(&[]).await;
    let [a, m, z] = ["a", "m", "z"].map(|name| scene.certificate(&[&format!("{name}.example.com")]));
    scene.services("shop", &["web"]).await;
    let member = |name: &str| secure(name, &format!("{name}.example.com")).group("shop");
    member("m").apply(&scene).await;
    let watch = scene.watch("shop/m", &[("https://m.example.com/", &["shop/web"])]).await;

    member("a").apply(&scene).await;
    member("z").certificate(&z).apply(&scene).await;
    assert_eq!(presented(&scene, "shop/a", "a.example.com").await, a);
    assert_eq!(presented(&scene, "shop/z", "z.example.com").await, z);
    scene.assert_converged().await;
    assert_eq!(scene.listener("shop/a", 443).await.default_certificate.as_ref(), Some(&m));
    watch.end();

    let urls = [("https://a.example.com/", &["shop/web"][..]), ("https://z.example.com/", &["shop/web"])];
    let watch = scene.watch("shop/a", &urls).await;
    scene.delete("shop/m").await;
    eventually("the certificate of the one that left is free", || async { scene.aws.remove_certificate(&m) }).await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn the_tls_policy_is_a_current_one_unless_another_is_named() {
    let scene = Scene::start(&[]).await;
    let certificate = scene.certificate(&["shop.example.com"]);
    scene.services("shop", &["web"]).await;
    let ingress = Ingress::host("shop/web", "shop.example.com", "web").certificate(&certificate);
    ingress.apply(&scene).await;
    let watch = scene.watch("shop/web", &[("https://shop.example.com/", &["shop/web"])]).await;
    let has = async |policy| scene.listener("shop/web", 443).await.ssl_policy.as_deref() == Some(policy);
    let (current, strict) = ("ELBSecurityPolicy-TLS13-1-2-Res-2021-06", "ELBSecurityPolicy-TLS13-1-3-2021-06");
    assert!(has(current).await);

    ingress.clone().with("ssl-policy", strict).apply(&scene).await;
    eventually("the named policy is in force", || has(strict)).await;
    ingress.apply(&scene).await;
    eventually("the default is back", || has(current)).await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn a_working_certificate_stays_when_a_new_one_appears_until_it_nears_expiry() {
    let scene = Scene::start(&[OFTEN]).await;
    let old = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web"]).await;
    secure("web", "shop.example.com").apply(&scene).await;
    let watch = scene.watch("shop/web", &[("https://shop.example.com/", &["shop/web"])]).await;
    scene.settle().await;

    let new = scene.aws.add_certificate(CertificateSpec::new(["shop.example.com"]).key_type(KeyType::EcP256));
    scene.assert_silent_during(listed_twice_more(&scene)).await;
    scene.assert_silent_during(scene.berth.resume()).await;
    assert_eq!(presented(&scene, "shop/web", "shop.example.com").await, old);

    scene.aws.add_certificate(CertificateSpec::new(["*.example.com"]).arn(&old).not_after(SystemTime::now() + DAY));
    eventually("the old certificate is free", || async { scene.aws.remove_certificate(&old) }).await;
    assert_eq!(presented(&scene, "shop/web", "shop.example.com").await, new);
    scene.assert_converged().await;
    assert_eq!(scene.aws.load_balancers().len(), 1);
    watch.end();
}

#[tokio::test]
async fn listing_certificates_fails_or_fails_on_page_two_or_comes_back_empty_and_nothing_is_removed() {
    let scene = Scene::start(&[OFTEN]).await;
    let hosts = ["a.example.com", "b.example.com"];
    hosts.iter().for_each(|host| drop(scene.certificate(&[host])));
    scene.services("shop", &["web"]).await;
    secure("web", hosts[0]).prefix(hosts[1], "/", "web").tls(&hosts).apply(&scene).await;
    let urls = [("https://a.example.com/", &["shop/web"][..]), ("https://b.example.com/", &["shop/web"])];
    let watch = scene.watch("shop/web", &urls).await;

    scene.aws.inject(Fault::small_pages("ListCertificates", 1));
    for fault in [
        Fault::error("ListCertificates", "AccessDeniedException"),
        Fault::error("ListCertificates", "AccessDeniedException").containing("NextToken"),
        Fault::empty_list("ListCertificates"),
    ] {
        let writes = scene.writes_during(async {
            let fault = scene.aws.inject(fault);
            struck_again(&scene, fault).await;
            // A new process has no earlier list to fall back on.
            scene.berth.resume().await;
            struck_again(&scene, fault).await;
            scene.settle().await;
            scene.aws.clear_fault(fault);
        });
        assert_eq!(writes.await, [""; 0]);
    }
    watch.end();
}
