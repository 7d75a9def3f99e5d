//! The certificates of clients, for mutual TLS.
//!
//! A handshake checks only that the client holds the key. Which trust store knows a certificate is looked up afterwards,
//! so that a request is judged alike with and without a socket.

use std::fmt;

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use crate::model::{MutualTls, MutualTlsMode};
use crate::simulator::Simulator;

#[derive(Clone, PartialEq, Eq)]
pub struct ClientCertificate {
    /// Such as `CN=client`.
    pub subject: String,
    trust_store: String,
    expired: bool,
    certificate: String,
    key: String,
}

impl ClientCertificate {
    /// The certificate and its key, for a real client.
    pub fn pem(&self) -> String {
        format!("{}{}", self.certificate, self.key)
    }

    /// The certificate as a header carries it.
    pub(super) fn escaped(&self) -> String {
        self.certificate.replace(' ', "%20").replace('\n', "%0A")
    }
}

impl fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.subject, self.trust_store)
    }
}

impl MutualTls {
    pub(super) fn admits(&self, certificate: Option<&ClientCertificate>) -> bool {
        let trusted = |it: &ClientCertificate| self.trust_store.as_ref() == Some(&it.trust_store);
        self.mode != MutualTlsMode::Verify
            || certificate.is_some_and(|it| trusted(it) && (self.ignore_expiry || !it.expired))
    }
}

impl Simulator {
    /// A certificate for `CN=name` that the trust store with this ARN accepts, and no other does.
    pub fn client_certificate(&self, trust_store: &str, name: &str) -> ClientCertificate {
        self.issue_to_client(trust_store, name, false)
    }

    /// Like [`Simulator::client_certificate`], but past its end.
    pub fn expired_client_certificate(&self, trust_store: &str, name: &str) -> ClientCertificate {
        self.issue_to_client(trust_store, name, true)
    }

    fn issue_to_client(&self, trust_store: &str, name: &str, expired: bool) -> ClientCertificate {
        let exists = self.world(|world| world.trust_stores.contains_key(trust_store));
        assert!(exists, "the simulator has no {trust_store}");
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if expired {
            params.not_after = rcgen::date_time_ymd(2020, 1, 1);
        }
        let key = KeyPair::generate().expect("P-256 is supported");
        let signed = params.signed_by(&key, self.authority().issuer()).expect("the parameters are valid");
        let certificate = ClientCertificate {
            subject: format!("CN={name}"),
            trust_store: trust_store.into(),
            expired,
            certificate: signed.pem(),
            key: key.serialize_pem(),
        };
        self.world(|world| world.client_certificates.insert(signed.der().to_vec(), certificate.clone()));
        certificate
    }
}

/// Asks for a certificate, and takes any whose key the client holds.
#[derive(Debug)]
pub(super) struct AnyHolder {
    pub mandatory: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for AnyHolder {
    fn client_auth_mandatory(&self) -> bool {
        self.mandatory
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
