//! Network Load Balancers, DNS records and certificates from Secrets, through the built binary.

mod dns;
mod dns_moto;
mod nlb_changes;
mod nlb_moto;
mod nlb_support;
mod nlb_traffic;
mod services;
mod services_annotations;
mod tls;
mod tls_moto;

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
const DELETE_AT_ONCE: &str = r#"{"keepEmptySeconds": 0}"#;
