//! ACM: finding, importing, tagging and deleting certificates.

mod import;
mod tags;

use serde_json::{Value, json};

use super::wire::epoch_seconds;
use super::{Actions, Input};
use crate::error::{ApiError, Result, ensure};
use crate::model::*;
use crate::world::World;

pub(super) const ACTIONS: Actions = &[
    ("ListCertificates", list),
    ("DescribeCertificate", describe),
    ("ImportCertificate", import::import),
    ("DeleteCertificate", delete),
    ("ListTagsForCertificate", tags::list),
    ("AddTagsToCertificate", tags::add),
    ("RemoveTagsFromCertificate", tags::remove),
];

const INVALID: &str = "ValidationException";
const NAMES_IN_A_SUMMARY: usize = 100;

fn list(world: &mut World, input: &Input) -> Result<Value> {
    let statuses: Vec<CertificateStatus> = input.all_parsed("CertificateStatuses")?;
    let mut key_types = input.all_parsed("Includes.keyTypes")?;
    if key_types.is_empty() {
        key_types = vec![KeyType::Rsa1024, KeyType::Rsa2048];
    }
    let mut origins = input.all_parsed("CertificateKeyPairOrigins")?;
    if origins.is_empty() {
        origins = vec![KeyOrigin::AwsManaged, KeyOrigin::CustomerProvided];
    }
    let listed = world.certificates.values().filter(|certificate| {
        certificate.is_in_acm()
            && world.visible(&certificate.arn)
            && key_types.contains(&certificate.key_type)
            && origins.contains(&certificate.origin)
            && (statuses.is_empty() || statuses.contains(&certificate.status_at(world.date())))
    });
    let size = input.number("MaxItems", 1..=1000)?.unwrap_or(1000);
    let (page, next) = input.page("NextToken", size, listed, |certificate| certificate.arn.clone())?;
    let summaries = page.into_iter().map(|certificate| {
        let names = &certificate.names;
        let mut summary = shown(world, certificate);
        summary["SubjectAlternativeNameSummaries"] = json!(names[..names.len().min(NAMES_IN_A_SUMMARY)]);
        summary["HasAdditionalSubjectAlternativeNames"] = json!(names.len() > NAMES_IN_A_SUMMARY);
        summary["InUse"] = json!(!world.certificate_holders(&certificate.arn).is_empty());
        summary
    });
    Ok(json!({"CertificateSummaryList": summaries.collect::<Value>(), "NextToken": next}))
}

fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let certificate = named(world, input)?;
    let mut detail = shown(world, certificate);
    detail["SubjectAlternativeNames"] = json!(certificate.names);
    detail["Serial"] = json!(certificate.serial);
    detail["InUseBy"] = json!(world.certificate_holders(&certificate.arn));
    Ok(json!({"Certificate": detail}))
}

fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let arn = named(world, input)?.arn.clone();
    input.finish()?;
    ensure!(world.certificate_holders(&arn).is_empty(), "ResourceInUseException", "Certificate {arn} is in use.");
    world.certificates.remove(&arn);
    Ok(json!({}))
}

fn named<'a>(world: &'a World, input: &Input) -> Result<&'a Certificate> {
    let arn = input.required("CertificateArn")?;
    world.certificates.get(&arn).filter(|found| found.is_in_acm()).ok_or_else(|| match arn.split(':').nth(2) {
        Some("acm") => ApiError::new("ResourceNotFoundException", format!("could not find certificate {arn}")),
        _ => input.invalid("CertificateArn", format!("'{arn}' is not the ARN of an ACM certificate")),
    })
}

/// What a summary and a description have in common.
fn shown(world: &World, certificate: &Certificate) -> Value {
    use CertificateStatus::{Failed, PendingValidation, ValidationTimedOut};
    let was_issued = !matches!(certificate.status, PendingValidation | ValidationTimedOut | Failed);
    json!({
        "CertificateArn": certificate.arn,
        "DomainName": certificate.names.first(),
        "Status": certificate.status_at(world.date()).as_str(),
        "Type": if certificate.origin == KeyOrigin::CustomerProvided { "IMPORTED" } else { "AMAZON_ISSUED" },
        // ACM answers `RSA-2048` where its model says `RSA_2048`, so the SDK does not know the value.
        "KeyAlgorithm": certificate.key_type.as_str().replace('_', "-"),
        "CertificateKeyPairOrigin": certificate.origin.as_str(),
        "CreatedAt": epoch_seconds(certificate.not_before),
        "NotBefore": was_issued.then(|| epoch_seconds(certificate.not_before)),
        "NotAfter": was_issued.then(|| epoch_seconds(certificate.not_after)),
    })
}
