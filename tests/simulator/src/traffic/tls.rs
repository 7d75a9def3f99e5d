//! The simulator's certificate authority.
//!
//! A certificate is signed when a handshake needs it. Its key is always P-256, whatever ACM says, as RSA keys are slow to make.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;

use super::client_certificates::AnyHolder;
use crate::model::{Certificate, MutualTlsMode};
use crate::simulator::Simulator;

#[derive(Default)]
pub(crate) struct Authority(OnceLock<CertifiedIssuer<'static, KeyPair>>);

impl Authority {
    pub(super) fn issuer(&self) -> &CertifiedIssuer<'static, KeyPair> {
        self.0.get_or_init(|| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, "Berth simulator CA");
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
            issuer.expect("the authority's parameters are fixed and valid")
        })
    }

    pub(super) fn server_config(
        &self,
        certificate: &Certificate,
        mode: MutualTlsMode,
    ) -> io::Result<Arc<ServerConfig>> {
        let date =
            |time: SystemTime| rcgen::date_time_ymd(1970, 1, 1) + time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut params = CertificateParams::new(certificate.names.clone()).map_err(io::Error::other)?;
        // The end of the ARN shows a client which certificate it got.
        params.distinguished_name.push(DnType::CommonName, certificate.arn.rsplit('/').next().unwrap_or_default());
        params.not_before = date(certificate.not_before);
        params.not_after = date(certificate.not_after);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let signed = params.signed_by(&key, self.issuer()).map_err(io::Error::other)?;

        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ServerConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let builder = match mode {
            MutualTlsMode::Off => builder.with_no_client_auth(),
            MutualTlsMode::Passthrough | MutualTlsMode::Verify => {
                let mandatory = mode == MutualTlsMode::Verify;
                builder.with_client_cert_verifier(Arc::new(AnyHolder { mandatory, algorithms }))
            }
        };
        let config = builder.with_single_cert(vec![signed.der().clone()], key);
        Ok(Arc::new(config.map_err(io::Error::other)?))
    }
}

impl Simulator {
    /// The certificate of the authority that signs what listeners present, for `curl --cacert`.
    pub fn ca_pem(&self) -> String {
        self.authority().issuer().pem()
    }
}
