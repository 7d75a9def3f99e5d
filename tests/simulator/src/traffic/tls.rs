//! The simulator's certificate authority, and both ends of TLS.
//!
//! An imported certificate is served as it came. Any other is signed when a handshake needs it, and its key is always
//! ECDSA, whatever ACM says, as RSA keys are slow to make.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme};
use tokio_rustls::TlsConnector;

use super::client_certificates::AnyHolder;
use super::stream::Stream;
use crate::model::{Certificate, MutualTlsMode};
use crate::simulator::Simulator;

type Issuer = CertifiedIssuer<'static, KeyPair>;
type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

#[derive(Default)]
pub(crate) struct Authority {
    root: OnceLock<Issuer>,
    intermediate: OnceLock<Issuer>,
}

fn authority_params(name: &str, levels_below: u8) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(levels_below));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params.use_authority_key_identifier_extension = levels_below == 0;
    params
}

pub(crate) fn leaf_params(
    names: &[String],
    common_name: &str,
    not_before: SystemTime,
    not_after: SystemTime,
) -> Result<CertificateParams, rcgen::Error> {
    let date =
        |time: SystemTime| rcgen::date_time_ymd(1970, 1, 1) + time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (date(not_before), date(not_after));
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

impl Authority {
    pub(super) fn issuer(&self) -> &Issuer {
        self.root.get_or_init(|| {
            let params = authority_params("Berth simulator CA", 1);
            let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
            issuer.expect("the authority's parameters are fixed and valid")
        })
    }

    pub fn intermediate(&self) -> &Issuer {
        self.intermediate.get_or_init(|| {
            let params = authority_params("Berth simulator intermediate", 0);
            let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::signed_by(params, key, self.issuer()));
            issuer.expect("the authority's parameters are fixed and valid")
        })
    }

    fn sign(&self, params: Result<CertificateParams, rcgen::Error>) -> io::Result<Identity> {
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let signed = params.and_then(|params| params.signed_by(&key, self.issuer())).map_err(io::Error::other)?;
        Ok((vec![signed.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into())))
    }

    pub(super) fn server_config(
        &self,
        certificate: &Certificate,
        mode: MutualTlsMode,
        alpn: &[&str],
    ) -> io::Result<Arc<ServerConfig>> {
        let Certificate { arn, names, not_before, not_after, .. } = certificate;
        let identity = match &certificate.material {
            Some(material) => (material.chain.clone(), material.key.clone_key()),
            // The end of the ARN shows a client which certificate it got.
            None => {
                self.sign(leaf_params(names, arn.rsplit('/').next().unwrap_or_default(), *not_before, *not_after))?
            }
        };
        serving(identity, mode, alpn)
    }

    /// For a stand-in, with a certificate for the name that its client asks for.
    pub(super) fn backend_config(&self, name: Option<&str>) -> io::Result<Arc<ServerConfig>> {
        let (name, tomorrow) = (name.unwrap_or("backend.test"), SystemTime::now() + Duration::from_secs(24 * 3600));
        let identity = self.sign(leaf_params(&[name.into()], "stand-in", UNIX_EPOCH, tomorrow))?;
        serving(identity, MutualTlsMode::Off, &["http/1.1", "h2"])
    }
}

fn serving((chain, key): Identity, mode: MutualTlsMode, alpn: &[&str]) -> io::Result<Arc<ServerConfig>> {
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
    let mut config = builder.with_single_cert(chain, key).map_err(io::Error::other)?;
    config.alpn_protocols = alpn.iter().map(|name| name.as_bytes().to_vec()).collect();
    Ok(Arc::new(config))
}

/// Starts TLS to a backend. Like a load balancer, it takes any certificate.
pub(super) async fn connect(
    stream: Box<dyn Stream>,
    name: Option<&str>,
    alpn: Option<Vec<u8>>,
) -> io::Result<Box<dyn Stream>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Arc::new(AnyServer(provider.signature_verification_algorithms));
    let builder = ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let mut config = builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    config.alpn_protocols.extend(alpn);
    // An address in place of a name means no SNI.
    let name = ServerName::try_from(name.unwrap_or("127.0.0.1").to_owned()).map_err(io::Error::other)?;
    Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await?))
}

#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

impl Simulator {
    /// The certificate of the authority that signs what listeners present, for `curl --cacert`.
    pub fn ca_pem(&self) -> String {
        self.authority().issuer().pem()
    }
}
