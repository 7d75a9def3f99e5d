//! Rewrites of the host and the URL.

use aws_sdk_elasticloadbalancingv2::types::*;

use crate::bed::*;

fn url(regex: &str, replace: &str) -> RuleTransform {
    let config = UrlRewriteConfig::builder().rewrites(RewriteConfig::builder().regex(regex).replace(replace).build());
    RuleTransform::builder().r#type(TransformTypeEnum::UrlRewrite).url_rewrite_config(config.build()).build()
}

fn host(regex: &str, replace: &str) -> RuleTransform {
    let rewrite = RewriteConfig::builder().regex(regex).replace(replace).build();
    let config = HostHeaderRewriteConfig::builder().rewrites(rewrite).build();
    RuleTransform::builder().r#type(TransformTypeEnum::HostHeaderRewrite).host_header_rewrite_config(config).build()
}

#[tokio::test]
async fn transforms_reach_the_backend_and_stay_until_reset() {
    let bed = Bed::new().await;
    let (site, group) = (bed.site("a").await, bed.service("g").await);
    let rule = bed.rule(&site.listener, 1, "/*", forward(&group)).await;
    let modify = || bed.elb.modify_rule().rule_arn(&rule);
    let seen = async |path| {
        let echo = bed.sim.send(&site.get("shop.a.test", path)).await.unwrap().echo().unwrap();
        echo.host + &echo.path
    };
    refused!(bed, INVALID, modify().transforms(url("(", "/")));
    refused!(bed, INVALID, modify().transforms(url("a", "b")).transforms(url("c", "d")));
    refused!(bed, INVALID, modify().transforms(url("a", "b")).reset_transforms(true));

    let both = vec![url(r"^\/api\/(.+)$", "/$1"), host(r"^(\w+)\.a\.test$", "$1x.internal")];
    assert_eq!(ok!(modify().set_transforms(Some(both.clone()))).rules()[0].transforms(), both);
    ok!(modify().actions(forward(&group)).set_transforms(Some(Vec::new())));
    assert_eq!(seen("/api/cart?id=1").await, "shopx.internal/cart?id=1");
    assert_eq!(seen("/other").await, "shopx.internal/other");
    assert_eq!(bed.sim.resolve(&site.get("a.test", "/api/x")).unwrap().path, "/x");

    ok!(modify().transforms(url("^/", "")));
    assert_eq!(bed.answer(site.get("a.test", "/a/b")).await, "500");
    assert!(ok!(modify().reset_transforms(true)).rules()[0].transforms().is_empty());
    assert_eq!(seen("/api/cart").await, "shop.a.test/api/cart");
}
