//! Importing certificates, for the first time and again.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde_json::{Value, json};
use x509_parser::prelude::{ASN1Time, FromDer, GeneralName, X509Certificate};
use x509_parser::public_key::PublicKey;

use super::*;

pub(super) fn import(world: &mut World, input: &Input) -> Result<Value> {
    let old = input.has("CertificateArn").then(|| named(world, input).cloned()).transpose()?;
    let mut new = Certificate { tags: tags::read(input)?, ..read_certificate(input)? };
    input.finish()?;
    ensure!(new.not_before <= world.date(), INVALID, "The certificate is not valid yet.");
    ensure!(world.date() <= new.not_after, INVALID, "The certificate has expired.");
    if let Some(old) = old {
        check_replacement(&old, &new)?;
        (new.arn, new.tags, new.imports) = (old.arn, old.tags, old.imports + 1);
    } else {
        let most = world.config.quotas.imported_certificates;
        let count = world.certificates.values().filter(|it| it.origin == KeyOrigin::CustomerProvided).count();
        ensure!(count < most, "LimitExceededException", "the quota of {most} imported certificates is reached");
        new.arn = world.new_certificate_arn();
        world.created.push(new.arn.clone());
    }
    let reply = json!({"CertificateArn": new.arn});
    world.certificates.insert(new.arn.clone(), new);
    Ok(reply)
}

fn check_replacement(old: &Certificate, new: &Certificate) -> Result<()> {
    ensure!(old.origin == KeyOrigin::CustomerProvided, INVALID, "{} was not imported", old.arn);
    ensure!(new.tags.is_empty(), INVALID, "Tagging is not permitted on re-import.");
    let (was, is) = (old.key_type, new.key_type);
    ensure!(was == is, INVALID, "New certificate has a key of {is} which is different from {was} in the current one.");
    if let (Some(old), Some(new)) = (&old.material, &new.material) {
        let lost: Vec<_> = old.usages.difference(&new.usages).collect();
        ensure!(lost.is_empty(), INVALID, "New certificate is missing one or more key usages: {lost:?}");
    }
    Ok(())
}

fn blob(input: &Input, name: &str, longest: usize) -> Result<Option<Vec<u8>>> {
    let decode = |text: String| {
        let bytes = BASE64.decode(text).ok().filter(|bytes| (1..=longest).contains(&bytes.len()));
        bytes.ok_or_else(|| input.invalid(name, format!("it must have from 1 to {longest} bytes")))
    };
    input.text(name).map(decode).transpose()
}

fn read_certificates(input: &Input, name: &str, longest: usize) -> Result<Vec<CertificateDer<'static>>> {
    let Some(pem) = blob(input, name, longest)? else { return Ok(Vec::new()) };
    let all = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    all.filter(|all| !all.is_empty()).ok_or_else(|| input.invalid(name, "it is not in a valid PEM format"))
}

/// The certificate that the call describes, as yet without an ARN.
fn read_certificate(input: &Input) -> Result<Certificate> {
    let mut chain = read_certificates(input, "Certificate", 32_768)?;
    ensure!(chain.len() == 1, INVALID, "The certificate field must contain exactly one certificate.");
    chain.extend(read_certificates(input, "CertificateChain", 2_097_152)?);
    let parsed = chain.iter().map(|der| X509Certificate::from_der(der).map(|(_, certificate)| certificate));
    let parsed: Vec<_> = parsed.collect::<Result<_, _>>().map_err(|error| input.invalid("Certificate", error))?;
    let linked = parsed.windows(2).all(|pair| pair[0].issuer().as_raw() == pair[1].subject().as_raw());
    ensure!(linked, INVALID, "Could not validate the certificate with the certificate chain.");
    let leaf = &parsed[0];
    let (names, key_type) = (names(leaf), key_type(leaf)?);
    ensure!(!names.is_empty(), INVALID, "The certificate has no domain name.");

    let key = blob(input, "PrivateKey", 5120)?.ok_or_else(|| input.missing("PrivateKey"))?;
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| input.invalid("PrivateKey", "it is not plain PEM"))?;
    let pair = CertifiedKey::from_der(chain.clone(), key.clone_key(), &rustls::crypto::aws_lc_rs::default_provider());
    ensure!(pair.is_ok(), INVALID, "The private key is not supported, or does not match the certificate.");

    let time = |time: ASN1Time| UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0));
    Ok(Certificate {
        arn: String::new(),
        names,
        key_type,
        origin: KeyOrigin::CustomerProvided,
        status: CertificateStatus::Issued,
        not_before: time(leaf.validity().not_before),
        not_after: time(leaf.validity().not_after),
        tags: Tags::new(),
        serial: serial_text(&leaf.serial.to_bytes_be()),
        imports: 1,
        material: Some(Material { chain: chain.clone(), key: key.into(), usages: usages(leaf, key_type) }),
    })
}

/// The common name comes first, as ACM makes it the domain name.
fn names(leaf: &X509Certificate) -> Vec<String> {
    let common = leaf.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    let extension = leaf.subject_alternative_name().ok().flatten();
    let others = extension.iter().flat_map(|it| &it.value.general_names).filter_map(|name| match name {
        GeneralName::DNSName(name) => Some(*name),
        _ => None,
    });
    let mut seen = BTreeSet::new();
    common.chain(others).filter(|name| seen.insert(*name)).map(str::to_owned).collect()
}

fn key_type(leaf: &X509Certificate) -> Result<KeyType> {
    let key = leaf.public_key().parsed();
    // A point on a curve is one byte and two coordinates.
    match key.as_ref().map(|key| (key, key.key_size())) {
        Ok((PublicKey::RSA(_), 1024)) => Err(ApiError::not_simulated("importing RSA keys of 1024 bits")),
        Ok((PublicKey::RSA(_), 2048)) => Ok(KeyType::Rsa2048),
        Ok((PublicKey::RSA(_), 3072)) => Ok(KeyType::Rsa3072),
        Ok((PublicKey::RSA(_), 4096)) => Ok(KeyType::Rsa4096),
        Ok((PublicKey::EC(point), _)) if point.data().len() == 65 => Ok(KeyType::EcP256),
        Ok((PublicKey::EC(point), _)) if point.data().len() == 97 => Ok(KeyType::EcP384),
        Ok((PublicKey::EC(point), _)) if point.data().len() == 133 => Ok(KeyType::EcP521),
        _ => Err(ApiError::new(INVALID, "The key algorithm is not supported.")),
    }
}

/// Those that a re-import must keep. Client authentication may go, and so may key encipherment from an ECDSA key.
fn usages(leaf: &X509Certificate, key_type: KeyType) -> BTreeSet<&'static str> {
    let basic = leaf.key_usage().ok().flatten().map(|it| it.value);
    let extended = leaf.extended_key_usage().ok().flatten().map(|it| it.value);
    let usages = [
        ("digitalSignature", basic.is_some_and(|it| it.digital_signature())),
        ("keyAgreement", basic.is_some_and(|it| it.key_agreement())),
        ("keyEncipherment", basic.is_some_and(|it| it.key_encipherment()) && !key_type.is_ecdsa()),
        ("serverAuth", extended.is_some_and(|it| it.server_auth)),
    ];
    usages.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
}
