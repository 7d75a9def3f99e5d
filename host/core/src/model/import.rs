//! Certificates that come from Secrets. Nothing here holds a private key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arn, ClaimId, Config, LoadBalancerId, ObjectName, Time};

/// The certificate in each TLS Secret that has been read, or what is wrong with the Secret.
pub type Leaves = BTreeMap<ObjectName, Result<Leaf, String>>;

/// What any client can see of a Secret's certificate.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaf {
    /// A digest of it and its chain.
    pub fingerprint: String,
    /// Its common name and every alternative DNS name, in lower case.
    pub names: BTreeSet<String>,
    pub not_before: Time,
    pub expires: Time,
}

/// A certificate in ACM that this installation has imported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    pub arn: Arn,
    pub secret: ObjectName,
    /// From its tag.
    pub fingerprint: String,
    pub names: BTreeSet<String>,
    pub expires: Time,
}

impl Import {
    pub fn new(arn: Arn, secret: &ObjectName, leaf: &Leaf) -> Self {
        let Leaf { fingerprint, names, expires, .. } = leaf.clone();
        Self { arn, secret: secret.clone(), fingerprint, names, expires }
    }

    /// A re-import takes no tags, so a crash can leave the fingerprint behind. The expiry then gives that away.
    pub fn holds(&self, leaf: &Leaf) -> bool {
        (&self.fingerprint, self.expires) == (&leaf.fingerprint, leaf.expires)
    }
}

/// A Secret that `spec.tls` names, in the claim's own namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TlsSecret {
    pub name: String,
    /// The hosts that it is for. Empty where the claim has none.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
}

impl TlsSecret {
    /// Whether a certificate with these names is of any use to it.
    pub fn is_served_by(&self, names: &BTreeSet<String>) -> bool {
        self.hosts.is_empty() || self.hosts.iter().any(|host| certifies(names, host))
    }
}

/// An import that a claim is served with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImportedCertificate {
    /// The name of the Secret that it came from.
    pub secret: String,
    pub arn: Arn,
    pub names: BTreeSet<String>,
    pub expires: Time,
}

impl From<&Import> for ImportedCertificate {
    fn from(import: &Import) -> Self {
        let Import { arn, secret, names, expires, .. } = import.clone();
        Self { secret: secret.name.into(), arn, names, expires }
    }
}

/// Where an HTTP-01 solver is served. It is a member of no group, and takes no seat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ride {
    /// The claim whose address it shows.
    pub with: ClaimId,
    pub load_balancers: BTreeSet<LoadBalancerId>,
    pub config: Arc<Config>,
}

impl Config {
    /// It has no certificate at all, and a Secret is to bring one.
    pub fn awaits_certificate(&self) -> bool {
        !self.tls_secrets.is_empty() && self.certificates().next().is_none()
    }

    /// Whether it has this very host, in a rule or for a Secret.
    pub fn lists_host(&self, host: &str) -> bool {
        self.hosts.iter().any(|own| own == host) || self.tls_secrets.iter().any(|secret| secret.hosts.contains(host))
    }
}

/// Whether a certificate with these names is valid for the host. A wildcard stands for one label.
pub fn certifies(names: &BTreeSet<String>, host: &str) -> bool {
    names.contains(host) || wildcard_over(host).is_some_and(|wildcard| names.contains(&wildcard))
}

/// Whether a load balancer could present a certificate with these names to some client of a host, or of a wildcard.
pub fn may_be_presented(names: &BTreeSet<String>, host: &str) -> bool {
    let is_under = |name: &String| wildcard_over(name).as_deref() == Some(host);
    certifies(names, host) || (host.starts_with('*') && names.iter().any(is_under))
}

fn wildcard_over(host: &str) -> Option<String> {
    host.split_once('.').map(|(_, parent)| format!("*.{parent}"))
}
