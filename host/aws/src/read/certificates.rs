//! Reads from ACM the certificates that discovery may choose from, and those that this installation has imported.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_acm::operation::list_certificates::builders::ListCertificatesFluentBuilder;
use aws_sdk_acm::primitives::DateTime;
use aws_sdk_acm::types::{
    CertificateKeyPairOrigin, CertificateStatus, CertificateSummary, CertificateType, Filters, KeyAlgorithm,
};
use berth_core::model::{Arn, Certificate, Import, Pairs, Time, tags};
use tokio::time::Instant;

use crate::account::Account;
use crate::client::Aws;
use crate::failure::{Failure, Result, found};

const TAGS_LAST_AT_MOST: Duration = Duration::from_secs(1800);

/// A write to ACM holds it too, so that no read overlaps one.
#[derive(Default)]
pub(crate) struct Cache {
    /// What the last read found, whatever its tags.
    seen: BTreeMap<Arn, Seen>,
    tagged: BTreeMap<Arn, Tagged>,
}

/// A certificate that is issued, or that was imported and has expired.
#[derive(Clone)]
struct Seen {
    certificate: Certificate,
    issued: bool,
    imported: bool,
}

struct Tagged {
    tags: Pairs,
    read: Instant,
    lasts: Duration,
}

impl Cache {
    pub fn note(&mut self, import: &Import, tags: Pairs) {
        let Import { arn, names, expires, .. } = import.clone();
        self.tagged.insert(arn.clone(), Tagged { tags, read: Instant::now(), lasts: TAGS_LAST_AT_MOST });
        let certificate = Certificate { arn: arn.clone(), names, expires };
        self.seen.insert(arn, Seen { certificate, issued: true, imported: true });
    }

    pub fn forget_tags(&mut self, arn: &Arn) {
        self.tagged.remove(arn);
    }
}

impl Aws {
    /// Unless each is asked for, ACM hides most key types and some origins.
    pub(crate) fn list_certificates_of_any_kind(&self) -> ListCertificatesFluentBuilder {
        let key_types = KeyAlgorithm::values().iter().map(|&name| name.into()).collect();
        let origins = CertificateKeyPairOrigin::values().iter().map(|&name| name.into()).collect();
        (self.sdk.acm.list_certificates())
            .includes(Filters::builder().set_key_types(Some(key_types)).build())
            .set_certificate_key_pair_origins(Some(origins))
            .max_items(1000)
    }
}

impl Account {
    pub(crate) async fn read_certificates(&self) -> Result<()> {
        let cache = &mut *self.shared.caches.certificates.lock().await;
        let read = self.fetch_certificates(cache).await;
        let imports = read.as_ref().map(|(_, imports)| imports.clone()).map_err(Failure::clone);
        let mut state = self.state();
        state.store(imports).and(state.store(read.map(|(discoverable, _)| discoverable)))
    }

    /// What any installation has imported from a Secret is for that Secret's namespace alone, and may go at any time.
    async fn fetch_certificates(&self, cache: &mut Cache) -> Result<(Vec<Certificate>, Vec<Import>)> {
        let seen = self.list_certificates(&cache.seen).await?;
        // Another replica's import over a certificate moves its expiry, and changes its fingerprint.
        let expiry = |all: &BTreeMap<Arn, Seen>, arn: &Arn| all.get(arn).map(|it| it.certificate.expires);
        cache.tagged.retain(|arn, _| seen.contains_key(arn) && expiry(&seen, arn) == expiry(&cache.seen, arn));
        cache.seen = seen.clone();

        let asked = &self.shared.settings.certificate_tags;
        let (mut discoverable, mut imports) = (Vec::new(), Vec::new());
        for (arn, Seen { certificate, issued, imported }) in seen {
            let held = if imported || !asked.is_empty() { self.cached_tags(&arn, cache).await? } else { Pairs::new() };
            if let Some(secret) = tags::imported_from(&self.shared.installation, &held) {
                let fingerprint = held.get(tags::FINGERPRINT).cloned().unwrap_or_default();
                imports.push(Import {
                    arn,
                    secret,
                    fingerprint,
                    names: certificate.names,
                    expires: certificate.expires,
                });
            } else if issued
                && !held.contains_key(tags::SECRET)
                && asked.iter().all(|(key, it)| held.get(key) == Some(it))
            {
                discoverable.push(certificate);
            }
        }
        Ok((discoverable, imports))
    }

    async fn list_certificates(&self, before: &BTreeMap<Arn, Seen>) -> Result<BTreeMap<Arn, Seen>> {
        let began = Instant::now();
        let request = (self.aws.list_certificates_of_any_kind())
            .certificate_statuses(CertificateStatus::Issued)
            .certificate_statuses(CertificateStatus::Expired);
        let summaries = self.list_all(request).await?;

        let mut seen = BTreeMap::new();
        let mut to_describe: BTreeSet<_> = before.keys().cloned().collect();
        to_describe.extend(self.state().interests().imports.iter().cloned());
        for summary in summaries.iter().filter(|summary| kind(summary.status(), summary.r#type()).is_some()) {
            let Some(arn) = summary.certificate_arn().map(Arn::from) else { continue };
            match summarised(&arn, summary, before.get(&arn)) {
                Some(found) => {
                    to_describe.remove(&arn);
                    seen.insert(arn, found);
                }
                None => drop(to_describe.insert(arn)),
            }
        }
        // This includes every certificate that has dropped out of the list, which alone proves nothing.
        for arn in to_describe {
            seen.extend(self.describe_certificate(&arn).await?.map(|found| (arn, found)));
        }
        let recent = &self.state().recent;
        let just_written = before.iter().filter(|(arn, _)| recent.is_new(arn.as_str(), began));
        seen.extend(just_written.map(|(arn, written)| (arn.clone(), written.clone())));
        seen.retain(|arn, _| !recent.is_gone(arn.as_str(), began));
        Ok(seen)
    }

    /// Absent unless it is issued, or has expired.
    pub async fn certificate_expiry(&self, arn: &Arn) -> Result<Option<Time>> {
        let request = self.aws.sdk.acm.describe_certificate().certificate_arn(arn.as_str());
        let shown = found(self.aws.send(request).await)?.and_then(|reply| reply.certificate);
        let shown =
            shown.filter(|it| matches!(it.status(), Some(CertificateStatus::Issued | CertificateStatus::Expired)));
        Ok(shown.and_then(|it| it.not_after().map(time)))
    }

    async fn describe_certificate(&self, arn: &Arn) -> Result<Option<Seen>> {
        let request = self.aws.sdk.acm.describe_certificate().certificate_arn(arn.as_str());
        let Some(reply) = found(self.aws.send(request).await)? else { return Ok(None) };
        let shown = reply.certificate.ok_or_else(|| Failure::incomplete("DescribeCertificate", arn))?;
        Ok(kind(shown.status(), shown.r#type()).zip(shown.not_after()).map(|((issued, imported), expires)| {
            let certificate = certificate(arn, shown.domain_name(), shown.subject_alternative_names(), expires);
            Seen { certificate, issued, imported }
        }))
    }

    async fn cached_tags(&self, arn: &Arn, cache: &mut Cache) -> Result<Pairs> {
        let before = cache.tagged.get(arn);
        if let Some(before) = before.filter(|before| before.read.elapsed() < before.lasts) {
            return Ok(before.tags.clone());
        }
        let tags = found(self.certificate_tags(arn).await)?.unwrap_or_default();
        // A new certificate may be about to get its tags, so an answer lasts longer each time that it is repeated.
        let repeated = before.filter(|before| before.tags == tags);
        let lasts = repeated.map_or(self.shared.settings.awaited_interval, |before| before.lasts * 2);
        let tagged = Tagged { tags: tags.clone(), read: Instant::now(), lasts: lasts.min(TAGS_LAST_AT_MOST) };
        cache.tagged.insert(arn.clone(), tagged);
        Ok(tags)
    }

    pub(crate) async fn certificate_tags(&self, arn: &Arn) -> Result<Pairs> {
        let request = self.aws.sdk.acm.list_tags_for_certificate().certificate_arn(arn.as_str());
        let all = self.send_about(arn.as_str(), request).await?.tags.unwrap_or_default();
        Ok(all.into_iter().map(|tag| (tag.key, tag.value.unwrap_or_default())).collect())
    }
}

/// Whether it is issued, and whether it was imported. Absent where it is of no interest.
fn kind(status: Option<&CertificateStatus>, origin: Option<&CertificateType>) -> Option<(bool, bool)> {
    let (issued, imported) = (status == Some(&CertificateStatus::Issued), origin == Some(&CertificateType::Imported));
    (issued || (imported && status == Some(&CertificateStatus::Expired))).then_some((issued, imported))
}

/// There is none if the summary lacks names that `before` cannot supply. A renewal or re-import moves the expiry.
fn summarised(arn: &Arn, summary: &CertificateSummary, before: Option<&Seen>) -> Option<Seen> {
    let (issued, imported) = kind(summary.status(), summary.r#type())?;
    let names = summary.subject_alternative_name_summaries();
    let mut certificate = certificate(arn, summary.domain_name(), names, summary.not_after()?);
    if names.is_empty() || summary.has_additional_subject_alternative_names() == Some(true) {
        certificate = before.filter(|before| before.certificate.expires == certificate.expires)?.certificate.clone();
    }
    Some(Seen { certificate, issued, imported })
}

fn certificate(arn: &Arn, domain: Option<&str>, others: &[String], expires: &DateTime) -> Certificate {
    Certificate {
        arn: arn.clone(),
        names: others.iter().map(String::as_str).chain(domain).map(str::to_ascii_lowercase).collect(),
        expires: time(expires),
    }
}

fn time(shown: &DateTime) -> Time {
    Time::from_seconds(shown.secs().try_into().unwrap_or_default())
}
