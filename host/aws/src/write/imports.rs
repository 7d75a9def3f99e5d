//! Imports certificates into ACM, and deletes them.

use aws_sdk_acm::primitives::Blob;
use aws_sdk_acm::types::Tag;
use berth_core::model::{Arn, Change, Import, Leaf, ObjectName, Pairs, tags};

use crate::account::Account;
use crate::failure::{Cause, Failure, Result, found};
use crate::read::CertificateCache;

const IMPORT: &str = "ImportCertificate";
const DELETE: &str = "DeleteCertificate";
/// Among what is recent, it stands for any import.
pub(super) const ANY_IMPORT: &str = "import";

/// What an import sends. It cannot be printed.
pub struct Pem {
    pub certificate: String,
    /// Empty where there is none.
    pub chain: String,
    pub key: String,
}

impl Account {
    /// Makes a change in a Secret's lane. `pem` is what an import is to send, or why that cannot be had.
    ///
    /// A repeated import makes another certificate. So where an outcome is in doubt, the imports are unknown until
    /// they have been read again.
    pub async fn execute_with(&self, change: &Change, pem: Result<Pem, String>) -> Result<()> {
        let cache = &mut *self.shared.caches.certificates.lock().await;
        let refused = |code, why| Failure::new(IMPORT, Cause::Refused, code, why);
        let account = self.doing(change, None);
        let (arn, result) = match (change, pem) {
            (Change::ImportCertificate { secret, leaf, over }, Ok(pem)) => {
                (over.as_ref(), account.import(cache, secret, leaf, over.as_ref(), pem).await)
            }
            (Change::ImportCertificate { .. }, Err(why)) => (None, Err(refused("NoKey", why))),
            (Change::DeleteCertificate { certificate }, _) => {
                (Some(certificate), account.delete_certificate(certificate).await)
            }
            _ => (None, Err(refused("NoLoadBalancer", format!("cannot {change} in a Secret's lane")))),
        };
        let Err(failure) = &result else { return result };
        if failure.leaves_doubt() {
            let mut state = self.state();
            state.doubt_imports(failure.to_string());
            if let Some(arn) = arn {
                state.recent.forget(arn.as_str());
                cache.forget_tags(arn);
            }
        }
        result
    }

    async fn import(
        &self,
        cache: &mut CertificateCache,
        secret: &ObjectName,
        leaf: &Leaf,
        over: Option<&Arn>,
        pem: Pem,
    ) -> Result<()> {
        if let Some(arn) = over {
            self.require_imported(IMPORT, arn).await?;
        }
        let tags = tags::of_import(&self.shared.installation, secret, leaf);
        let request = (self.aws.sdk.acm.import_certificate())
            .set_certificate_arn(over.map(Arn::to_string))
            .certificate(Blob::new(pem.certificate))
            .set_certificate_chain((!pem.chain.is_empty()).then(|| Blob::new(pem.chain)))
            .private_key(Blob::new(pem.key.as_bytes()))
            .set_tags(over.is_none().then(|| shaped(&tags)));
        let reply = self.aws.hiding(pem.key.lines()).send(request).await.map_err(reject_if_invalid)?;
        let arn = Arn::from(reply.certificate_arn.ok_or_else(|| Failure::incomplete(IMPORT, "the ARN"))?);
        if over.is_some() {
            let request = self.aws.sdk.acm.add_tags_to_certificate().certificate_arn(arn.as_str());
            let tagged = self.aws.send(request.set_tags(Some(shaped(&tags)))).await;
            tagged.map_err(Failure::after_a_write)?;
        }
        let import = Import::new(arn, secret, leaf);
        cache.note(&import, tags);
        let mut state = self.state();
        state.recent.created(import.arn.as_str());
        state.recent.created(ANY_IMPORT);
        state.edit(|all: &mut Vec<Import>| {
            all.retain(|old| old.arn != import.arn);
            all.push(import);
            all.sort_by(|a, b| a.arn.cmp(&b.arn));
        });
        Ok(())
    }

    async fn delete_certificate(&self, arn: &Arn) -> Result<()> {
        if found(self.require_imported(DELETE, arn).await)?.is_some() {
            self.delete(arn.as_str(), self.aws.sdk.acm.delete_certificate().certificate_arn(arn.as_str())).await?;
        }
        let mut state = self.state();
        state.recent.deleted(arn.as_str());
        state.edit(|all: &mut Vec<Import>| all.retain(|old| old.arn != *arn));
        Ok(())
    }

    /// The tags in the cache may be half an hour old.
    async fn require_imported(&self, call: &'static str, arn: &Arn) -> Result<()> {
        match tags::imported_from(&self.shared.installation, &self.certificate_tags(arn).await?) {
            Some(_) => Ok(()),
            None => Err(Failure { cause: Cause::Stale, ..Failure::not_ours(call, arn) }),
        }
    }
}

pub(super) fn shaped(tags: &Pairs) -> Vec<Tag> {
    tags.iter().filter_map(|(key, value)| Tag::builder().key(key).value(value).build().ok()).collect()
}

fn reject_if_invalid(failure: Failure) -> Failure {
    Failure { rejected: failure.rejected || failure.code == "InvalidParameterException", ..failure }
}
