//! Keeps the tag that stands for an OIDC client's secret in step with the action that holds it.

use berth_core::model::{Action, Arn, Change, Pairs, tags};

use super::Writer;
use crate::failure::{Cause, Failure, Result};
use crate::shapes::elb;

pub(super) fn fingerprint_tag(action: &Action) -> Pairs {
    let fingerprint = action.oidc_client().map(|client| client.fingerprint.clone()).filter(|it| !it.is_empty());
    fingerprint.map(|fingerprint| (tags::OIDC_CLIENT.to_owned(), fingerprint)).into_iter().collect()
}

/// The OIDC client secret that a change sends.
pub(super) fn of(change: &Change) -> Option<&str> {
    let action = match change {
        Change::CreateRule { action, .. } | Change::ModifyRule { action, .. } => action,
        Change::CreateListener { spec, .. } | Change::ModifyListener { spec, .. } => &spec.default_action,
        _ => return None,
    };
    action.oidc_client()?.secret.expose()
}

impl Writer<'_> {
    /// Runs `write`, which turns the action of a rule or listener from `old` to `new`. The old tag goes before it and
    /// the new one comes after, so that wherever this stops, no tag stands for a secret that AWS does not hold.
    pub(super) async fn with_fingerprint(
        self,
        arn: &Arn,
        old: &Action,
        new: &Action,
        write: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (before, after) = (fingerprint_tag(old), fingerprint_tag(new));
        let (removes, adds) = (before != after && !before.is_empty(), before != after && !after.is_empty());
        let in_doubt = |failure| Failure { cause: Cause::Unanswered, ..failure };
        if removes {
            let request = self.elb().remove_tags().resource_arns(arn.as_str()).tag_keys(tags::OIDC_CLIENT);
            self.account.send_about(arn.as_str(), request).await?;
        }
        write.await.map_err(|failure| if removes { in_doubt(failure) } else { failure })?;
        if adds {
            let request = self.elb().add_tags().resource_arns(arn.as_str()).set_tags(elb::tags(&after));
            let tagged = self.account.send_about(arn.as_str(), request).await;
            tagged.map_err(Failure::after_a_write)?;
        }
        Ok(())
    }
}
