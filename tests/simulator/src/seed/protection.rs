//! Certificates, trust stores, web ACLs and log buckets.

use std::time::{Duration, SystemTime};

use crate::error::{ApiError, ensure};
use crate::model::*;
use crate::simulator::Simulator;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A certificate to add. Unless told otherwise it is issued, RSA 2048, and valid for another year.
#[derive(Clone, Debug)]
#[must_use]
pub struct CertificateSpec {
    pub(super) names: Vec<String>,
    arn: Option<String>,
    pub(super) key_type: KeyType,
    origin: KeyOrigin,
    status: CertificateStatus,
    not_after: Option<SystemTime>,
    tags: Tags,
}

impl CertificateSpec {
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            arn: None,
            key_type: KeyType::Rsa2048,
            origin: KeyOrigin::AwsManaged,
            status: CertificateStatus::Issued,
            not_after: None,
            tags: Tags::new(),
        }
    }

    /// Fixes the ARN. A certificate that already has it is replaced, as by a re-import.
    pub fn arn(self, arn: &str) -> Self {
        Self { arn: Some(arn.into()), ..self }
    }

    pub fn key_type(self, key_type: KeyType) -> Self {
        Self { key_type, ..self }
    }

    pub fn origin(self, origin: KeyOrigin) -> Self {
        Self { origin, ..self }
    }

    pub fn status(self, status: CertificateStatus) -> Self {
        Self { status, ..self }
    }

    pub fn not_after(self, time: SystemTime) -> Self {
        Self { not_after: Some(time), ..self }
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    pub(super) fn validity(&self, now: SystemTime) -> (SystemTime, SystemTime) {
        let not_after = self.not_after.unwrap_or(now + 365 * DAY);
        (now.min(not_after) - DAY, not_after)
    }
}

impl Simulator {
    /// Adds a certificate to ACM, and returns its ARN.
    pub fn add_certificate(&self, spec: CertificateSpec) -> String {
        self.world(|world| {
            let (not_before, not_after) = spec.validity(world.date());
            let CertificateSpec { names, arn, key_type, origin, status, tags, .. } = spec;
            let arn = arn.unwrap_or_else(|| world.new_certificate_arn());
            let serial = serial_text(&(world.certificates.len() as u64 | 1 << 60).to_be_bytes());
            let certificate = Certificate {
                arn: arn.clone(),
                names,
                key_type,
                origin,
                status,
                not_before,
                not_after,
                tags,
                serial,
                imports: 0,
                material: None,
            };
            world.certificates.insert(arn.clone(), certificate);
            arn
        })
    }

    /// Deletes a certificate. It refuses one that a listener has, and unlike ACM does not wait for its release.
    pub fn remove_certificate(&self, arn: &str) -> Result<(), ApiError> {
        self.world(|world| {
            ensure!(world.certificate_users(arn).is_empty(), "ResourceInUseException", "{arn} is in use");
            ensure!(world.certificates.remove(arn).is_some(), "ResourceNotFoundException", "{arn} does not exist");
            Ok(())
        })
    }

    /// Adds a server certificate to IAM, and returns its ARN. Listeners take it, and ACM does not know it.
    pub fn add_server_certificate(&self, name: &str, spec: CertificateSpec) -> String {
        self.add_certificate(spec.arn(&format!("arn:aws:iam::{}:server-certificate/{name}", self.config().account)))
    }

    /// Adds a trust store for mutual TLS, and returns its ARN.
    pub fn add_trust_store(&self, name: &str) -> String {
        self.world(|world| {
            assert!(world.trust_stores.values().all(|store| store.name != name), "the trust store {name} exists");
            let arn = world.new_arn(&world.arn("elasticloadbalancing", &format!("truststore/{name}")));
            world.trust_stores.insert(arn.clone(), TrustStore { arn: arn.clone(), name: name.into() });
            arn
        })
    }

    /// Adds a regional web ACL, and returns its ARN.
    pub fn add_web_acl(&self, name: &str, blocks: &[Block]) -> String {
        self.world(|world| {
            assert!(world.web_acls.values().all(|acl| acl.name != name), "the web ACL {name} exists");
            let id = world.uuid();
            let arn = world.arn("wafv2", &format!("regional/webacl/{name}/{id}"));
            let acl = WebAcl { arn: arn.clone(), id, name: name.into(), blocks: blocks.to_vec() };
            world.web_acls.insert(arn.clone(), acl);
            arn
        })
    }

    /// Adds an S3 bucket that load balancers may write logs to.
    pub fn add_bucket(&self, name: &str) {
        self.world(|world| world.buckets.insert(name.into()));
    }
}
