//! Certificates, trust stores and web ACLs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

/// One of ACM's, or an IAM server certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub arn: String,
    /// The first is the domain name.
    pub names: Vec<String>,
    pub key_type: KeyType,
    pub origin: KeyOrigin,
    /// As seeded. The API shows an issued one as `EXPIRED` after `not_after`.
    pub status: CertificateStatus,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    pub tags: Tags,
    /// Bytes in hex, with colons between them.
    pub serial: String,
    /// How often it has been imported under this ARN; 0 if it was seeded.
    pub imports: u32,
    pub(crate) material: Option<Material>,
}

/// What was imported. The key does not show in debug output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Material {
    /// The certificate itself comes first.
    pub chain: Vec<CertificateDer<'static>>,
    pub key: Arc<PrivateKeyDer<'static>>,
    pub usages: BTreeSet<&'static str>,
}

pub(crate) fn serial_text(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

impl Certificate {
    pub(crate) fn is_in_acm(&self) -> bool {
        self.arn.split(':').nth(2) != Some("iam")
    }

    pub(crate) fn status_at(&self, time: SystemTime) -> CertificateStatus {
        match self.status {
            CertificateStatus::Issued if self.not_after < time => CertificateStatus::Expired,
            status => status,
        }
    }
}

/// How a listener treats client certificates. Only `verify` has more than a mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MutualTls {
    pub mode: MutualTlsMode,
    pub trust_store: Option<String>,
    pub ignore_expiry: bool,
    pub advertise_ca_names: bool,
}

impl MutualTls {
    pub const OFF: Self =
        Self { mode: MutualTlsMode::Off, trust_store: None, ignore_expiry: false, advertise_ca_names: false };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrustStore {
    pub arn: String,
    pub name: String,
}

/// It allows whatever it does not block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebAcl {
    pub arn: String,
    pub id: String,
    pub name: String,
    pub blocks: Vec<Block>,
}

/// Requests that a web ACL answers with 403.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    /// Those whose path starts with this.
    Path(String),
    /// Those that have a header of this name.
    Header(String),
}

impl Block {
    pub fn path(prefix: &str) -> Self {
        Self::Path(prefix.into())
    }

    pub fn header(name: &str) -> Self {
        Self::Header(name.into())
    }
}
