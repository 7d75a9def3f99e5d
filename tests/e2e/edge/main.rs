//! Network Load Balancers, DNS records and certificates from Secrets, through the built binary.
