//! Hands a Secret's key from the cluster to ACM. It is read for this one step, and passes through nothing else.

use berth_aws::{Failure, Pem};
use berth_cluster::KeyPair;
use berth_core::model::{Change, Lane, Leaf, ObjectName, Step};

use crate::site::Site;

pub async fn execute(site: &Site, lane: &Lane, step: &Step, policy: Option<&str>) -> Result<(), Failure> {
    let (account, change) = (site.account.because(&step.reason, policy), &step.change);
    match change {
        Change::ImportCertificate { secret, leaf, .. } => {
            account.execute_with(change, pem(site, secret, leaf).await).await
        }
        _ => account.execute(lane, change).await,
    }
}

/// Only the certificate that the planner has judged is imported.
async fn pem(site: &Site, secret: &ObjectName, judged: &Leaf) -> Result<Pem, String> {
    let read = site.kubernetes.key_pair(secret).await.map_err(|error| error.to_string())?;
    let KeyPair { leaf, certificate, chain, key } = read?;
    if leaf == *judged { Ok(Pem { certificate, chain, key }) } else { Err(format!("Secret {secret} has changed")) }
}
