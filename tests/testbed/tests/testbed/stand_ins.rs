//! Instance metadata and DNS, asked by the clients that the product uses.

use std::net::{IpAddr, Ipv4Addr};

use berth_testbed::{Dns, Imds};
use hickory_resolver::Resolver;
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RecordType;

#[tokio::test]
async fn metadata_needs_a_token() {
    let imds = Imds::start("i-0abc", "eu-west-1").await;
    let plain = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let refused = plain.get(imds.endpoint() + "/latest/meta-data/instance-id").send().await.unwrap();
    assert_eq!(refused.status(), 401);

    let sdk = aws_config::imds::Client::builder().endpoint(imds.endpoint()).unwrap().build();
    assert_eq!(sdk.get("/latest/meta-data/instance-id").await.unwrap().as_ref(), "i-0abc");
    assert_eq!(sdk.get("/latest/meta-data/placement/region").await.unwrap().as_ref(), "eu-west-1");
    assert_eq!(imds.requests()[1], "PUT /latest/api/token");
    assert_eq!(imds.requests().len(), 4);
}

#[tokio::test]
async fn dns_follows_aliases_and_denies_other_names() {
    let dns = Dns::start().await;
    let mut server = NameServerConfig::udp(dns.address().ip());
    server.connections[0].port = dns.address().port();
    let config = ResolverConfig::from_parts(None, Vec::new(), vec![server]);
    let resolver = Resolver::builder_with_config(config, TokioRuntimeProvider::default()).build().unwrap();

    let address = Ipv4Addr::new(192, 0, 2, 7);
    dns.set_cname("Shop.example.com", "old.elb.example.net.");
    dns.set_a("old.elb.example.net", &[address]);
    dns.set_failing("broken.example.com");
    let found = resolver.lookup_ip("shop.example.com.").await.unwrap();
    assert_eq!(found.iter().collect::<Vec<_>>(), [IpAddr::V4(address)]);
    let alias = resolver.lookup("shop.example.com.", RecordType::CNAME).await.unwrap();
    assert_eq!(alias.answers()[0].data.to_string(), "old.elb.example.net.");
    assert!(resolver.lookup_ip("other.example.com.").await.unwrap_err().is_nx_domain());
    assert!(!resolver.lookup_ip("broken.example.com.").await.unwrap_err().is_nx_domain());
    assert!(dns.asked().contains(&"other.example.com".into()));
}
