//! Hands a Secret's key from the cluster to ACM. It is read for this one step, and passes through nothing else.

use berth_aws::Pem;
use berth_cluster::KeyPair;
use berth_core::model::{Leaf, ObjectName};

use crate::site::Site;

/// Only the certificate that the planner has judged is imported.
pub async fn pem(site: &Site, secret: &ObjectName, judged: &Leaf) -> Result<Pem, String> {
    let read = site.kubernetes.key_pair(secret).await.map_err(|error| error.to_string())?;
    let KeyPair { leaf, certificate, chain, key } = read?;
    if leaf == *judged { Ok(Pem { certificate, chain, key }) } else { Err(format!("Secret {secret} has changed")) }
}
