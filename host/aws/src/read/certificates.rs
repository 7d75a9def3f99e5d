//! Reads the issued certificates from ACM.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_acm::primitives::DateTime;
use aws_sdk_acm::types::{CertificateKeyPairOrigin, CertificateStatus, CertificateSummary, Filters, KeyAlgorithm};
use berth_core::model::{Arn, Certificate, Time};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::{Failure, Result, found};

const TAGS_LAST_AT_MOST: Duration = Duration::from_secs(1800);

#[derive(Default)]
pub(super) struct Cache {
    /// The issued certificates of the last read, whatever their tags.
    issued: BTreeMap<Arn, Certificate>,
    tagged: BTreeMap<Arn, Tagged>,
}

/// Whether a certificate has the tags that are asked for.
#[derive(Clone, Copy)]
struct Tagged {
    fits: bool,
    read: Instant,
    lasts: Duration,
}

impl Account {
    pub(crate) async fn read_certificates(&self) -> Result<()> {
        let cache = &mut *self.shared.caches.certificates.lock().await;
        let read = self.fetch_certificates(cache).await;
        self.state().store(read)
    }

    async fn fetch_certificates(&self, cache: &mut Cache) -> Result<Vec<Certificate>> {
        // Unless each is asked for, ACM hides most key types and some origins.
        let key_types = KeyAlgorithm::values().iter().map(|&name| name.into()).collect();
        let origins = CertificateKeyPairOrigin::values().iter().map(|&name| name.into()).collect();
        let request = (self.aws.sdk.acm.list_certificates())
            .certificate_statuses(CertificateStatus::Issued)
            .includes(Filters::builder().set_key_types(Some(key_types)).build())
            .set_certificate_key_pair_origins(Some(origins))
            .max_items(1000);
        let summaries = self.aws.list(request).await?;

        let mut issued = BTreeMap::new();
        let mut to_describe: BTreeSet<_> = cache.issued.keys().cloned().collect();
        for summary in &summaries {
            let Some(arn) = summary.certificate_arn().map(Arn::from) else { continue };
            match summarised(&arn, summary, cache.issued.get(&arn)) {
                Some(certificate) => {
                    to_describe.remove(&arn);
                    issued.insert(arn, certificate);
                }
                None => drop(to_describe.insert(arn)),
            }
        }
        // This includes every certificate that has dropped out of the list, which alone proves nothing.
        for arn in to_describe {
            issued.extend(self.describe_certificate(&arn).await?.map(|certificate| (arn, certificate)));
        }
        cache.tagged.retain(|arn, _| issued.contains_key(arn));
        cache.issued = issued.clone();

        let mut chosen = Vec::new();
        for (arn, certificate) in issued {
            if self.has_wanted_tags(&arn, cache).await? {
                chosen.push(certificate);
            }
        }
        Ok(chosen)
    }

    /// There is none if it is gone or not issued.
    async fn describe_certificate(&self, arn: &Arn) -> Result<Option<Certificate>> {
        let request = self.aws.sdk.acm.describe_certificate().certificate_arn(arn.as_str());
        let Some(reply) = found(self.aws.send(request).await)? else { return Ok(None) };
        let shown = reply.certificate.ok_or_else(|| Failure::incomplete("DescribeCertificate", arn))?;
        let expires = shown.not_after().filter(|_| shown.status() == Some(&CertificateStatus::Issued));
        Ok(expires.map(|expires| certificate(arn, shown.domain_name(), shown.subject_alternative_names(), expires)))
    }

    async fn has_wanted_tags(&self, arn: &Arn, cache: &mut Cache) -> Result<bool> {
        let settings = &self.shared.settings;
        if settings.certificate_tags.is_empty() {
            return Ok(true);
        }
        let before = cache.tagged.get(arn).copied();
        if let Some(before) = before.filter(|before| before.read.elapsed() < before.lasts) {
            return Ok(before.fits);
        }
        let request = self.aws.sdk.acm.list_tags_for_certificate().certificate_arn(arn.as_str());
        let tags = found(self.aws.send(request).await)?.and_then(|reply| reply.tags).unwrap_or_default();
        let has = |(key, value): (&String, &String)| {
            tags.iter().any(|tag| tag.key() == key && tag.value().unwrap_or_default() == value)
        };
        let fits = settings.certificate_tags.iter().all(has);
        // A new certificate may be about to get its tags, so an answer lasts longer each time that it is repeated.
        let repeated = before.filter(|before| before.fits == fits);
        let lasts = repeated.map_or(settings.awaited_certificate_interval, |before| before.lasts * 2);
        cache.tagged.insert(arn.clone(), Tagged { fits, read: Instant::now(), lasts: lasts.min(TAGS_LAST_AT_MOST) });
        Ok(fits)
    }
}

/// There is none if the summary lacks names that `before` cannot supply. A renewal or re-import moves the expiry.
fn summarised(arn: &Arn, summary: &CertificateSummary, before: Option<&Certificate>) -> Option<Certificate> {
    let names = summary.subject_alternative_name_summaries();
    let shown = certificate(arn, summary.domain_name(), names, summary.not_after()?);
    if names.is_empty() || summary.has_additional_subject_alternative_names() == Some(true) {
        return before.filter(|before| before.expires == shown.expires).cloned();
    }
    Some(shown)
}

fn certificate(arn: &Arn, domain: Option<&str>, others: &[String], expires: &DateTime) -> Certificate {
    Certificate {
        arn: arn.clone(),
        names: others.iter().map(String::as_str).chain(domain).map(str::to_ascii_lowercase).collect(),
        expires: Time::from_seconds(expires.secs().try_into().unwrap_or_default()),
    }
}
