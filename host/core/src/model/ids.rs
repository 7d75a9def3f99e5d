//! One type for each kind of name, so that none is passed for another.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use super::sortable::Sortable;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        id!($(#[$doc])* $name: Arc<str>);
    };
    ($(#[$doc:meta])* $name:ident: $text:ty) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(#[schemars(with = "String")] $text);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.as_str().fmt(f)
            }
        }
    };
}

id!(Arn);
id!(
    /// `Kind/namespace/name`.
    ClaimId: Sortable
);
id!(GroupKey);
id!(
    /// The name of a ManagedLoadBalancer. Everything made for that load balancer carries it as a tag.
    LoadBalancerId: Sortable
);
id!(TargetGroupName);
id!(SecurityGroupId);
id!(SubnetId);
id!(InstanceId);
id!(
    /// Of a hosted zone, without `/hostedzone/`.
    ZoneId
);

impl Arn {
    pub fn is_target_group(&self) -> bool {
        let is_one = |resource: &str| match resource.split('/').collect::<Vec<_>>()[..] {
            ["targetgroup", name, id] => is_target_group_name(name) && is_target_group_name(id),
            _ => false,
        };
        let parts: Vec<&str> = self.0.split(':').collect();
        self.0.len() <= 256
            && self.0.chars().all(|c| c.is_ascii_graphic())
            && matches!(parts[..], ["arn", _, "elasticloadbalancing", _, _, resource] if is_one(resource))
    }

    /// A target group's ends in `targetgroup/NAME/ID`. Any other text stands for itself.
    pub fn target_group_name(&self) -> &str {
        self.0.split_once(":targetgroup/").and_then(|(_, rest)| rest.split('/').next()).unwrap_or(&self.0)
    }
}

pub(crate) fn is_target_group_name(text: &str) -> bool {
    (1..=32).contains(&text.len())
        && text.trim_matches('-') == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

impl LoadBalancerId {
    /// Whether a ManagedLoadBalancer can have this name. One that comes from a tag may be anything.
    pub fn is_legal(&self) -> bool {
        let is_word = |word: &str| {
            let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            !word.is_empty() && word.trim_matches('-') == word && word.chars().all(is_legal)
        };
        self.0.len() <= 253 && self.0.split('.').all(is_word)
    }
}

impl ClaimId {
    pub fn ingress(name: &ObjectName) -> Self {
        ["Ingress/", &name.namespace, "/", &name.name].concat().into()
    }

    pub fn service(name: &ObjectName) -> Self {
        format!("Service/{name}").into()
    }

    pub fn is_service(&self) -> bool {
        self.0.starts_with("Service/")
    }

    pub fn kind(&self) -> &str {
        self.part(0)
    }

    pub fn namespace(&self) -> &str {
        self.part(1)
    }

    pub fn name(&self) -> &str {
        self.part(2)
    }

    pub fn object(&self) -> ObjectName {
        ObjectName::new(self.namespace(), self.name())
    }

    fn part(&self, index: usize) -> &str {
        let slash = |text: &str| text.bytes().position(|byte| byte == b'/');
        let mut rest = self.as_str();
        for _ in 0..index {
            rest = slash(rest).map_or("", |at| &rest[at + 1..]);
        }
        slash(rest).filter(|_| index < 2).map_or(rest, |at| &rest[..at])
    }
}

/// Names a namespaced Kubernetes object. It is written as `namespace/name`. Short names are held in place, so a map
/// with these keys is copied and searched without a visit to the heap.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectName {
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl ObjectName {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl From<ObjectName> for String {
    fn from(name: ObjectName) -> Self {
        name.to_string()
    }
}

impl TryFrom<String> for ObjectName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').ok_or_else(|| format!("{text:?} is not namespace/name"))?;
        Ok(Self::new(namespace, name))
    }
}

/// Tells this installation of Berth from every other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    /// The UID of the `kube-system` namespace.
    pub cluster_uid: String,
    pub controller_id: String,
    pub cluster_id: String,
    pub region: String,
}

/// How many characters at the end of a resource's name are derived by the host.
const SUFFIX_LENGTH: usize = 16;
const MARK_LENGTH: usize = 4;

impl Installation {
    /// The value of the ownership tag.
    pub fn id(&self) -> String {
        format!("{}/{}", self.cluster_uid, self.controller_id)
    }

    /// The name of a target group or security group with these immutable fields.
    pub fn resource_name(&self, prefix: &str, fields: &[&str]) -> String {
        format!("{prefix}-{}{}", self.mark(), digest(fields, SUFFIX_LENGTH - MARK_LENGTH))
    }

    /// Whether [`Self::resource_name`] could have given this name. It spares reading the tags of every target
    /// group in the account, and proves nothing.
    pub fn may_have_named(&self, name: &str) -> bool {
        name.rsplit('-').next().is_some_and(|end| end.len() == SUFFIX_LENGTH && end.starts_with(&self.mark()))
    }

    fn mark(&self) -> String {
        digest(&[&self.cluster_uid, &self.controller_id], MARK_LENGTH)
    }
}

/// The first `length` hex digits of a SHA-256 over `parts`. Names in AWS come from it, so it can never change.
pub fn digest(parts: &[&str], length: usize) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part.as_bytes());
    }
    let mut text = hex::encode(hash.finalize());
    text.truncate(length);
    text
}
