//! Ports and certificates, and Zalando's keys for what changes in place.

use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene};

use crate::support::{WEB, only, web};

#[tokio::test]
async fn ports_and_certificates_are_set_changed_and_removed() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let [one, two] = ["shop.example.com", "*.example.com"].map(|name| scene.certificate(&[name]));
    let read = || {
        let shown = only(&scene, |it| {
            let line = |port| {
                let listener = it.listener(port)?;
                let certificate = listener.default_certificate.clone().unwrap_or_else(|| "plain".to_owned());
                Some(format!("{port} {certificate} {}", listener.rules.len()))
            };
            Some([80, 443, 8080, 8443].into_iter().filter_map(line).collect::<Vec<_>>().join(", "))
        });
        shown.unwrap_or_default().replace(&one, "one").replace(&two, "two")
    };
    let on = |ports| web().with("listen-ports", ports);
    for (ingress, wanted) in [
        (on(r#"[{"HTTP": 8080}, {"HTTPS": 443}]"#).certificate(&one), "443 one 1, 8080 plain 1"),
        (on(r#"[{"HTTPS": 443}, {"HTTPS": 8443}]"#).certificate(&two), "443 two 1, 8443 two 1"),
        (web().certificate(&two), "443 two 1"),
        (web(), "80 plain 1"),
    ] {
        scene.edit(&ingress, read, wanted).await;
    }
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn zalando_s_keys_are_set_changed_and_removed() {
    let scene = Scene::start(&["--waf-delay", "0s"]).await;
    scene.services("shop", &["web"]).await;
    let read = || {
        let shown = only(&scene, |it| {
            let own = [it.attributes["routing.http2.enabled"].clone(), it.web_acl.clone().unwrap_or_default()];
            let secure = it.listener(443).map(|it| [it.default_certificate.clone(), it.ssl_policy.clone()]);
            let is_named = |id: &&String| scene.aws.security_group(id).is_some_and(|it| it.name.starts_with("named"));
            let named = it.security_groups.iter().filter(is_named).cloned();
            Some(own.into_iter().chain(secure.into_iter().flatten().flatten()).chain(named).collect::<Vec<_>>())
        });
        shown.unwrap_or_default()
    };
    for (name, http2, policy) in
        [("named1", "false", "ELBSecurityPolicy-2016-08"), ("named2", "true", "ELBSecurityPolicy-TLS-1-2-2017-01")]
    {
        let (certificate, web_acl) = (scene.certificate(&["shop.example.com"]), scene.aws.add_web_acl(name, &[]));
        let group = scene.aws.add_security_group(&scene.network.vpc, name, &[]);
        scene.aws.allow(&group, 443..=443, "0.0.0.0/0");
        scene.aws.allow(&scene.node_security_group, 0..=u16::MAX, &group);
        let stated = [
            ("load-balancer-http2", http2),
            ("waf-web-acl-id", web_acl.as_str()),
            ("load-balancer-ssl-cert", certificate.as_str()),
            ("load-balancer-ssl-policy", policy),
            ("load-balancer-security-group", group.as_str()),
        ];
        let ingress = stated.iter().fold(web(), |it, (key, value)| it.with(&format!("zalando.org/aws-{key}"), value));
        scene.edit(&ingress, read, stated.map(|(_, value)| value)).await;
        scene.expect_backend(WEB, "https://shop.example.com/", WEB).await;
    }
    scene.edit(&web(), read, ["true", ""]).await;
    scene.expect_backend(WEB, "http://shop.example.com/", WEB).await;
}

#[tokio::test]
async fn a_member_without_a_host_uses_its_group_s_certificate_and_keeps_it() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "api"]).await;
    let api = Ingress::new("shop/api").prefix("", "/api", "api").group("shop");
    api.with("listen-ports", r#"[{"HTTPS": 443}]"#).apply(&scene).await;
    scene.expect_warning("shop/api", &["no member has a certificate"]).await;

    web().group("shop").certificate(&scene.certificate(&["*.example.com"])).apply(&scene).await;
    let watch = scene.watch("shop/api", &[("https://any.example.com/api", &["shop/api"])]).await;
    scene.delete(WEB).await;
    eventually("one target group is left", || async { scene.aws.target_groups().len() == 1 }).await;
    scene.assert_converged().await;
    watch.end();
}
