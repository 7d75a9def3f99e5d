//! Network Load Balancers, DNS records and certificates from Secrets, through the built binary.

mod dns;
mod dns_moto;
