//! What can go wrong in talking to Kubernetes.

use std::time::Duration;

use berth_core::text::with_causes;
use kube::core::Status;

/// Each message is complete, so none has a source to print as well.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot configure a Kubernetes client: {0}; set KUBECONFIG, or run in a pod with a service account")]
    Configuration(String),
    #[error("the {what} {name:?} is not valid: use at most 63 of a-z, 0-9 and '-', with no '-' at either end")]
    InvalidName { what: &'static str, name: String },
    #[error("the cluster lacks Berth's CRDs ({0}); install them with `berth crds | kubectl apply -f -`")]
    MissingCrds(String),
    #[error("{object} did not read back as written; update the CRDs with `berth crds | kubectl apply -f -`")]
    Altered { object: String },
    /// Nothing was written. Decide again from a new view.
    #[error("{object} was changed or deleted since it was read")]
    Conflict { object: String },
    #[error("{object} cannot be created, because its namespace is being deleted")]
    NamespaceTerminating { object: String },
    #[error("{object} is left as it is, because {problem}")]
    Untouchable { object: String, problem: String },
    #[error("{object} does not exist")]
    NotFound { object: String },
    #[error("{object} has no key {key:?}; its keys are {present:?}")]
    MissingKey { object: String, key: String, present: Vec<String> },
    #[error("cannot {verb} {object}: {} (HTTP {})", status.message, status.code)]
    Refused { verb: &'static str, object: String, status: Box<Status> },
    #[error("cannot {verb} {object}: no answer within {} s", after.as_secs())]
    TimedOut { verb: &'static str, object: String, after: Duration },
    #[error("cannot {verb} {object}: the API server's answer is not understood: {cause}")]
    Garbled { verb: &'static str, object: String, cause: String },
    #[error("cannot {verb} {object}: {cause}")]
    Transport { verb: &'static str, object: String, cause: String },
}

impl Error {
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict { .. })
    }

    /// The HTTP status with which the API server refused.
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(status.code) } else { None }
    }

    pub(crate) fn from_kube(verb: &'static str, object: &str, error: kube::Error) -> Self {
        let object = object.to_owned();
        match error {
            kube::Error::Api(status) if is_terminating(&status) => Self::NamespaceTerminating { object },
            kube::Error::Api(status) => Self::Refused { verb, object, status },
            kube::Error::SerdeError(cause) => Self::Garbled { verb, object, cause: cause.to_string() },
            other => Self::Transport { verb, object, cause: with_causes(&other) },
        }
    }
}

fn is_terminating(status: &Status) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
}

/// Some kind of object has not been listed yet, so nothing can be said about what is absent. It holds the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NotSynced(pub String);
