//! Network Load Balancers, DNS records and certificates from Secrets, through the built binary.

mod dns;
mod dns_moto;
mod nlb_changes;
mod nlb_moto;
mod nlb_support;
mod nlb_traffic;
mod services;
mod services_annotations;
#[allow(dead_code, unused_imports, reason = "the routing tests use the rest")]
#[path = "../routing/support/mod.rs"]
mod support;
mod tls;
mod tls_moto;
