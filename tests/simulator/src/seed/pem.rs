//! Certificates with their keys, as an issuer outside AWS hands them out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rcgen::{KeyPair, RsaKeySize};

use super::CertificateSpec;
use crate::model::*;
use crate::simulator::Simulator;
use crate::traffic::leaf_params;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pem {
    pub certificate: String,
    /// One intermediate, without which clients cannot verify the certificate.
    pub chain: String,
    /// PKCS #8.
    pub key: String,
    /// As ACM shows it.
    pub serial: String,
}

impl Pem {
    /// What a Secret holds in `tls.crt`.
    pub fn full_chain(&self) -> String {
        format!("{}{}", self.certificate, self.chain)
    }
}

fn generate(key_type: KeyType) -> Result<KeyPair, rcgen::Error> {
    let rsa = |size| KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size);
    match key_type {
        KeyType::Rsa1024 => Err(rcgen::Error::KeyGenerationUnavailable),
        KeyType::Rsa2048 => rsa(RsaKeySize::_2048),
        KeyType::Rsa3072 => rsa(RsaKeySize::_3072),
        KeyType::Rsa4096 => rsa(RsaKeySize::_4096),
        KeyType::EcP256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
        KeyType::EcP384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
        KeyType::EcP521 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512),
    }
}

impl Simulator {
    /// Issues a certificate under [`Simulator::ca_pem`] with the names, key type and expiry of `spec`.
    /// ACM does not learn of it.
    pub fn issue_pem(&self, spec: CertificateSpec) -> Pem {
        let (now, serial) = self.world(|world| (world.date(), world.new_serial()));
        let (intermediate, (not_before, not_after)) = (self.authority().intermediate(), spec.validity(now));
        let issue = || {
            let common_name = spec.names.first().map_or("", String::as_str);
            let mut params = leaf_params(&spec.names, common_name, not_before, not_after)?;
            params.serial_number = Some(serial.to_vec().into());
            let key = generate(spec.key_type)?;
            Ok::<_, rcgen::Error>((params.signed_by(&key, intermediate)?.pem(), key.serialize_pem()))
        };
        let (certificate, key) = issue().unwrap_or_else(|error| panic!("cannot issue {spec:?}: {error}"));
        Pem { certificate, chain: intermediate.pem(), key, serial: serial_text(&serial) }
    }

    /// Imports a certificate by hand, and returns its ARN.
    pub fn import_certificate(&self, pem: &Pem, tags: &[(&str, &str)]) -> String {
        let blobs = [("Certificate", &pem.certificate), ("CertificateChain", &pem.chain), ("PrivateKey", &pem.key)];
        let mut params = blobs.map(|(name, text)| (name.to_owned(), BASE64.encode(text))).to_vec();
        for (n, &(key, value)) in (1..).zip(tags) {
            params.extend([(format!("Tags.{n}.Key"), key.into()), (format!("Tags.{n}.Value"), value.into())]);
        }
        let params: Vec<_> = params.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let reply = self.by_hand("ImportCertificate", &params).unwrap_or_else(|error| panic!("cannot import: {error}"));
        reply["CertificateArn"].as_str().unwrap_or_default().into()
    }
}
