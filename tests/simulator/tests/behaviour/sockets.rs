//! The API and the listeners over loopback sockets.

use berth_simulator::{CallOutcome, Config, Echo, Fault, Server, Simulator, StandIn};

use crate::bed::*;

pub async fn served() -> (Bed, Server) {
    let sim = Simulator::new(Config::instant());
    let server = sim.serve().await.unwrap();
    (Bed::through(server.sdk_loader(), sim).await, server)
}

/// Fetches `/x?y` from a host through a load balancer, trusting the simulator's authority alone.
pub async fn get(
    bed: &Bed,
    server: &Server,
    site: &Site,
    scheme: &str,
    host: &str,
) -> reqwest::Result<reqwest::Response> {
    let address = server.listener_address(&site.dns, if scheme == "https" { 443 } else { 80 }).unwrap();
    let authority = reqwest::Certificate::from_pem(bed.sim.ca_pem().as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).resolve(host, address).build()?;
    client.get(format!("{scheme}://{host}:{}/x?y", address.port())).send().await
}

#[tokio::test]
async fn http_and_https_reach_a_backend_on_a_socket() {
    let (bed, server) = served().await;
    let (site, group, pod) = (bed.site("a").await, bed.group("g").await, bed.pod("unused"));
    let stand_in = StandIn::start("shop").await.unwrap();
    bed.sim.set_backend(&pod, POD_PORT, stand_in.backend());
    ok!(bed.register(&group, &pod));
    let https = bed.listener(bed.create_https(&site.arn, &bed.issue("a.test"))).await;
    ok!(bed.add_certificate(&https, &bed.issue("*.b.test")));
    for listener in [&site.listener, &https] {
        ok!(bed.create_rule(listener, 1, "/x", forward(&group)).conditions(hosts(&["shop.b.test"])));
    }

    for scheme in ["http", "https"] {
        let echo: Echo = get(&bed, &server, &site, scheme, "shop.b.test").await.unwrap().json().await.unwrap();
        assert_eq!([echo.backend, echo.path, echo.forwarded_proto], ["shop", "/x?y", scheme]);
        assert_eq!(echo.forwarded_for, "203.0.113.10");
        assert_eq!(get(&bed, &server, &site, scheme, "a.test").await.unwrap().status(), 404);
    }
    assert!(get(&bed, &server, &site, "https", "uncovered.test").await.unwrap_err().is_connect());
}

#[tokio::test]
async fn a_listener_that_cannot_be_reached_closes_the_connection() {
    let (bed, server) = served().await;
    let site = bed.site("a").await;
    let use_group = |id| bed.elb.set_security_groups().load_balancer_arn(&site.arn).security_groups(id);
    ok!(use_group(&bed.back));
    assert!(get(&bed, &server, &site, "http", "a.test").await.is_err());
    ok!(use_group(&bed.front));
    assert_eq!(get(&bed, &server, &site, "http", "a.test").await.unwrap().status(), 404);
    ok!(bed.elb.delete_load_balancer().load_balancer_arn(&site.arn));
    assert!(get(&bed, &server, &site, "http", "a.test").await.is_err());
}

#[tokio::test]
async fn errors_and_lost_replies_cross_the_socket() {
    let (bed, server) = served().await;
    refused!(bed, INVALID, bed.create_lb("<&>"));
    bed.sim.inject(Fault::lost_reply("CreateTargetGroup"));
    assert!(bed.create_group("g").send().await.unwrap_err().raw_response().is_none());
    assert_eq!(bed.sim.calls().last().unwrap().outcome, CallOutcome::ReplyLost);
    assert!(bed.sim.target_group("g").is_some());

    let unsigned = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().post(server.endpoint());
    assert_eq!(unsigned.send().await.unwrap().status(), 403);
}
