//! Attributes that depend on each other or on the account, and those that act on headers.

use aws_sdk_elasticloadbalancingv2::types::*;

use crate::bed::*;

#[tokio::test]
async fn logs_need_a_bucket_that_exists() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let attribute = |key: &str, value: &str| LoadBalancerAttribute::builder().key(key).value(value).build();
    let enable = |prefix| {
        (bed.elb.modify_load_balancer_attributes().load_balancer_arn(&site.arn))
            .attributes(attribute("access_logs.s3.enabled", "true"))
            .attributes(attribute("access_logs.s3.bucket", "logs"))
            .attributes(attribute("access_logs.s3.prefix", prefix))
    };
    refused!(bed, BAD_CONFIGURATION, enable("shop"));
    bed.sim.add_bucket("logs");
    refused!(bed, INVALID, enable("shop/"));
    refused!(bed, INVALID, enable("AWSLogs"));
    refused!(bed, INVALID, enable("shop").attributes(attribute("access_logs.s3.prefix", "twice")));
    assert!(ok!(enable("shop")).attributes().contains(&attribute("access_logs.s3.bucket", "logs")));
}

#[tokio::test]
async fn some_attributes_of_a_target_group_exclude_each_other() {
    let bed = Bed::new().await;
    let group = bed.group("g").await;
    let (random, sticky) = (("load_balancing.algorithm.type", "weighted_random"), ("stickiness.enabled", "true"));
    let (slow, mitigation) =
        (("slow_start.duration_seconds", "30"), ("load_balancing.algorithm.anomaly_mitigation", "on"));
    for pair in [
        [random, slow],
        [random, sticky],
        [slow, mitigation],
        [sticky, ("load_balancing.cross_zone.enabled", "false")],
        [sticky, ("stickiness.type", "app_cookie")],
    ] {
        refused!(bed, BAD_CONFIGURATION, bed.tune_group(&group, &pair));
    }
    refused!(bed, INVALID, bed.tune_group(&group, &[("slow_start.duration_seconds", "29")]));
    ok!(bed.tune_group(&group, &[random, mitigation]));
    refused!(bed, BAD_CONFIGURATION, bed.tune_group(&group, &[slow]));
}

#[tokio::test]
async fn a_grpc_group_takes_grpc_codes_only() {
    let bed = Bed::new().await;
    let grpc = || bed.create_group("g").protocol_version("GRPC");
    refused!(bed, INVALID, grpc().matcher(Matcher::builder().http_code("200").build()));
    refused!(bed, INVALID, bed.create_group("g").matcher(Matcher::builder().grpc_code("0").build()));
    let group = ok!(grpc()).target_groups.unwrap().remove(0);
    assert_eq!(group.matcher().unwrap().grpc_code(), Some("12"));
    assert_eq!(group.health_check_path(), Some("/AWS.ALB/healthcheck"));
}

#[tokio::test]
async fn listener_attributes_add_headers_until_they_are_emptied() {
    const FRAMES: &str = "routing.http.response.x_frame_options.header_value";
    const SERVER: &str = "routing.http.response.server.enabled";
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let attribute = |key: &str, value: &str| ListenerAttribute::builder().key(key).value(value).build();
    let set = |key, value| {
        bed.elb.modify_listener_attributes().listener_arn(&site.listener).attributes(attribute(key, value))
    };
    let defaults = ok!(bed.elb.describe_listener_attributes().listener_arn(&site.listener)).attributes.unwrap();
    assert!(defaults.contains(&attribute(FRAMES, "")) && defaults.contains(&attribute(SERVER, "true")));
    refused!(bed, INVALID, set(FRAMES, "never"));
    refused!(bed, INVALID, set("tcp.idle_timeout.seconds", "60"));
    refused!(bed, INVALID, set("routing.http.request.x_amzn_tls_version.header_name", "x-tls"));

    let headers = async || bed.sim.send(&site.get("a.test", "/")).await.unwrap().headers;
    ok!(set(FRAMES, "DENY"));
    assert_eq!(headers().await["x-frame-options"], "DENY");
    assert_eq!(headers().await["server"], "awselb/2.0");
    ok!(set(FRAMES, "").attributes(attribute(SERVER, "false")));
    assert!(!headers().await.contains_key("x-frame-options") && !headers().await.contains_key("server"));
}
