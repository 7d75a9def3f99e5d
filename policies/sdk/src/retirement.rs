//! Builds the answer to `retire`.

use crate::{Context, RetireRequest, Retirement, Time};

impl Retirement {
    pub fn delete(reason: impl Into<String>) -> Self {
        Self { verdict: "delete".to_owned(), ..Self::keep(reason) }
    }

    /// The host asks again only when the policy or its input changes.
    pub fn keep(reason: impl Into<String>) -> Self {
        Self { verdict: "keep".to_owned(), reason: reason.into(), ask_again_at: None, extra: Vec::new() }
    }

    pub fn keep_until(time: Time, reason: impl Into<String>) -> Self {
        Self { ask_again_at: Some(time), ..Self::keep(reason) }
    }

    /// Deletes the load balancer once it has been empty for this long.
    pub fn delete_after(seconds: u64, context: &Context, request: &RetireRequest) -> Self {
        let due = request.empty_since.saturating_add(seconds);
        if context.now >= due {
            Self::delete(format!("it has had no members for {seconds} seconds"))
        } else {
            Self::keep_until(due, format!("an empty load balancer is kept for {seconds} seconds"))
        }
    }
}
