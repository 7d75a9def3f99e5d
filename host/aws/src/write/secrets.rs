//! Keeps the tag that stands for an OIDC client's secret in step with the action that holds it.

use berth_core::model::{Action, Arn, Pairs, tags};

use super::Writer;
use crate::failure::{Cause, Failure, Result};
use crate::shapes::elb;

pub(super) fn fingerprint_tag(action: &Action) -> Pairs {
    let fingerprint = action.oidc_client().map(|client| client.fingerprint.clone()).filter(|it| !it.is_empty());
    fingerprint.map(|fingerprint| (tags::OIDC_CLIENT.to_owned(), fingerprint)).into_iter().collect()
}

/// AWS may quote a value that it rejects, and its message ends up in logs and Events.
pub(super) fn without_secret(mut failure: Failure, action: &Action) -> Failure {
    if let Some(secret) = action.oidc_client().and_then(|client| client.secret.expose()).filter(|it| !it.is_empty()) {
        failure.message = failure.message.replace(secret, "(hidden)");
    }
    failure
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
        let written = write.await.map_err(|failure| without_secret(failure, new));
        written.map_err(|failure| if removes { in_doubt(failure) } else { failure })?;
        if adds {
            let request = self.elb().add_tags().resource_arns(arn.as_str()).set_tags(elb::tags(&after));
            let tagged = self.account.send_about(arn.as_str(), request).await;
            tagged.map_err(|failure| Failure { rejected: false, ..in_doubt(failure) })?;
        }
        Ok(())
    }
}
