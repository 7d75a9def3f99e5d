//! The Secrets that hold certificates. Each is read by its name, and its key is kept no longer than one import takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_core::model::{Leaf, ObjectName, Time, digest};
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::prelude::{ASN1Time, GeneralName, X509Certificate, parse_x509_certificate};

use crate::{Error, Kubernetes};

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
/// ACM takes no larger certificate.
const MAX_LEAF_BYTES: usize = 32 * 1024;
const PEM_LINE_BYTES: usize = 48;

/// A Secret's contents as PEM, in the three parts that ACM takes. It cannot be printed, copied or serialised.
pub struct KeyPair {
    pub leaf: Leaf,
    pub certificate: String,
    /// Empty where there is none.
    pub chain: String,
    pub key: String,
}

impl Kubernetes {
    /// The inner error says what is wrong with a Secret that was read. It quotes nothing of it.
    pub async fn key_pair(&self, name: &ObjectName) -> Result<Result<KeyPair, String>, Error> {
        self.read_secret(name, |secret| KeyPair::read(secret.bytes(CERTIFICATE), secret.bytes(KEY))).await
    }
}

impl KeyPair {
    fn read(certificates: &[u8], key: &[u8]) -> Result<Self, String> {
        let malformed = || format!("needs a certificate, and then its chain, as PEM under the key {CERTIFICATE}");
        let all: Vec<_> =
            CertificateDer::pem_slice_iter(certificates).collect::<Result<_, _>>().map_err(|_| malformed())?;
        let parsed: Option<Vec<_>> = all.iter().map(|der| Some(parse_x509_certificate(der).ok()?.1)).collect();
        let leaf = parsed.as_ref().and_then(|parsed| parsed.first()).ok_or_else(malformed)?;

        let unusable = || format!("needs an RSA key of 2048 bits or more, or an ECDSA key, as plain PEM under {KEY}");
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| unusable())?;
        let signer = any_supported_type(&key).map_err(|_| unusable())?;
        if signer.public_key().is_none_or(|public| public.as_ref() != leaf.public_key().raw) {
            return Err(format!("has a {KEY} that does not belong to the first certificate in {CERTIFICATE}"));
        }
        let label = match key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let mut blocks = all.iter().map(|der| pem("CERTIFICATE", der));
        let (certificate, chain) = (blocks.next().unwrap_or_default(), blocks.collect::<String>());
        if certificate.len() > MAX_LEAF_BYTES {
            return Err(format!("has a certificate of over {MAX_LEAF_BYTES} bytes, which ACM does not take"));
        }
        let leaf = describe(leaf, digest(&[&certificate, &chain], 64));
        Ok(Self { leaf, certificate, chain, key: pem(label, key.secret_der()) })
    }
}

fn describe(certificate: &X509Certificate, fingerprint: String) -> Leaf {
    let alternatives = certificate.subject_alternative_name().ok().flatten();
    let alternatives = alternatives.iter().flat_map(|extension| &extension.value.general_names);
    let alternatives =
        alternatives.filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None });
    let common = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    let time = |time: ASN1Time| Time::from_seconds(time.timestamp().try_into().unwrap_or_default());
    Leaf {
        fingerprint,
        names: alternatives.chain(common.take(1)).map(str::to_ascii_lowercase).collect(),
        not_before: time(certificate.validity().not_before),
        expires: time(certificate.validity().not_after),
    }
}

/// Written anew, since ACM refuses the comments and the other blocks that a Secret may have around one.
fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(PEM_LINE_BYTES).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issue(names: &[&str]) -> (String, String) {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params =
            rcgen::CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
        params.distinguished_name = rcgen::DistinguishedName::new();
        params.not_after = rcgen::date_time_ymd(2040, 1, 1);
        (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
    }

    fn read(certificates: &str, key: &str) -> Result<KeyPair, String> {
        KeyPair::read(certificates.as_bytes(), key.as_bytes())
    }

    #[test]
    fn the_leaf_is_split_from_its_chain_and_from_whatever_stands_around_it() {
        let ((leaf, key), (issuer, _)) = (issue(&["A.test", "*.b.test"]), issue(&["issuer.test"]));
        let curve = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
        let written = format!("subject=a\n{leaf}\n{key}{issuer}").replace('\n', "\r\n");
        let pair = read(&written, &format!("{curve}{key}")).unwrap();
        assert_eq!([&pair.certificate, &pair.chain, &pair.key], [&leaf, &issuer, &key]);
        assert_eq!(Vec::from_iter(&pair.leaf.names), ["*.b.test", "a.test"]);
        assert_eq!(pair.leaf.expires.to_string(), "2040-01-01T00:00:00Z");
        assert_ne!(read(&leaf, &key).unwrap().leaf.fingerprint, pair.leaf.fingerprint);
    }

    #[test]
    fn each_fault_is_named() {
        let ((leaf, key), (other, other_key)) = (issue(&["a.test"]), issue(&["a.test"]));
        let junk = |label| pem(label, b"junk");
        for (certificates, key, words) in [
            ("", &*key, "needs a certificate"),
            (&key, &key, "needs a certificate"),
            (&leaf[..leaf.len() / 2], &key, "needs a certificate"),
            (&(leaf.clone() + &junk("CERTIFICATE")), &key, "needs a certificate"),
            (&leaf, "", "needs an RSA key"),
            (&leaf, &junk("PRIVATE KEY"), "needs an RSA key"),
            (&leaf, &junk("ENCRYPTED PRIVATE KEY"), "needs an RSA key"),
            (&leaf, &other_key, "does not belong"),
            (&(other + &leaf), &key, "does not belong"),
        ] {
            let fault = read(certificates, key).err().unwrap();
            assert!(fault.contains(words), "{fault}");
        }
    }
}
