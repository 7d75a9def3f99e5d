//! Who made a load balancer, and the marks that they leave.

use std::fmt;

use super::Rivals;
use crate::model::{Installation, Pairs, Snapshot, tags};
use crate::plan::finalizer;
use crate::text::{quote, some};

/// The name of the AWS Load Balancer Controller's Lease. The next three are its too.
pub const LEASE: &str = "aws-load-balancer-controller-leader";
pub const POD_LABEL: &str = "app.kubernetes.io/name=aws-load-balancer-controller";
/// Ends the name of each of its webhooks.
pub const WEBHOOK_DOMAIN: &str = ".elbv2.k8s.aws";
/// A TargetGroupBinding's name follows.
pub const GATE_PREFIX: &str = "target-health.elbv2.k8s.aws/";

const CLUSTER_TAGS: [&str; 2] = ["elbv2.k8s.aws/cluster", "ingress.k8s.aws/cluster"];
pub(super) const INGRESS_STACK: &str = "ingress.k8s.aws/stack";
pub(super) const SERVICE_STACK: &str = "service.k8s.aws/stack";
const RESOURCE_TAGS: [&str; 2] = ["ingress.k8s.aws/resource", "service.k8s.aws/resource"];
const BACKEND_GROUP: (&str, &str) = ("elbv2.k8s.aws/resource", "backend-sg");
const TAG_PREFIXES: [&str; 3] = ["elbv2.k8s.aws/", "ingress.k8s.aws/", "service.k8s.aws/"];
const RULE_DESCRIPTION: &str = "elbv2.k8s.aws/targetGroupBinding=shared";
const FINALIZERS: [&str; 2] = ["ingress.k8s.aws/resources", "service.k8s.aws/resources"];
/// An IngressGroup's name follows.
pub(super) const GROUP_FINALIZER: &str = "group.ingress.k8s.aws/";

const CONTROLLER: &str = "aws-load-balancer-controller";
const BERTH: &str = "berth";

/// It is written as the tag [`tags::ADOPTED_FROM`] holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    LoadBalancerController { cluster: String },
    Berth { installation: String, load_balancer: String },
    Unknown,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoadBalancerController { cluster } => write!(f, "{CONTROLLER} {cluster}"),
            Self::Berth { installation, load_balancer } => write!(f, "{BERTH} {installation} {load_balancer}"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

/// The installation that a load balancer with these tags is to be taken from, if it is Berth's.
pub fn other_installation(own: &Installation, tags: &Pairs) -> Option<Installation> {
    Origin::of(own, tags).installation(own)
}

/// The CloudFormation stack that owns a resource.
pub(super) fn stack(tags: &Pairs) -> Option<&String> {
    tags.get("aws:cloudformation:stack-name").or(tags.get("aws:cloudformation:stack-id"))
}

pub(super) fn owned_by_stack(what: &str, stack: &str) -> String {
    format!(
        "the CloudFormation stack {} owns {what}, and would undo Berth's changes or delete it; let Berth build \
         another beside it, and switch DNS over",
        quote(stack)
    )
}

fn cluster(tags: &Pairs) -> Option<&String> {
    CLUSTER_TAGS.iter().find_map(|key| tags.get(*key))
}

/// What the AWS Load Balancer Controller made a target group for, as `namespace/ingress-service:port`.
pub(super) fn resource(tags: &Pairs) -> Option<&String> {
    RESOURCE_TAGS.iter().find_map(|key| tags.get(*key))
}

/// The tags by which the AWS Load Balancer Controller knows a resource for its own.
pub(super) fn controller_tags(tags: &Pairs) -> Pairs {
    let mut found = tags.clone();
    found.retain(|key, _| TAG_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
    found
}

impl Origin {
    /// Of the load balancer with these tags, also once they have been replaced.
    pub fn of(own: &Installation, tags: &Pairs) -> Self {
        let berth = |installation: &str, load_balancer: &str| Self::Berth {
            installation: installation.to_owned(),
            load_balancer: load_balancer.to_owned(),
        };
        if tags::is_ours(own, tags) {
            return match tags.get(tags::ADOPTED_FROM).and_then(|value| value.split_once(' ')) {
                Some((CONTROLLER, cluster)) => Self::LoadBalancerController { cluster: cluster.to_owned() },
                Some((BERTH, rest)) => rest.split_once(' ').map_or(Self::Unknown, |(id, lb)| berth(id, lb)),
                _ => Self::Unknown,
            };
        }
        match (tags.get(tags::INSTALLATION).zip(tags.get(tags::LOAD_BALANCER)), cluster(tags)) {
            (Some((installation, load_balancer)), _) => berth(installation, load_balancer),
            (None, Some(cluster)) => Self::LoadBalancerController { cluster: cluster.clone() },
            (None, None) => Self::Unknown,
        }
    }

    pub fn installation(&self, own: &Installation) -> Option<Installation> {
        let Self::Berth { installation, .. } = self else { return None };
        let (uid, controller) = installation.split_once('/')?;
        Some(Installation { cluster_uid: uid.to_owned(), controller_id: controller.to_owned(), ..own.clone() })
    }

    /// Whether it made this load balancer for what is now ours to serve. Another installation in this very cluster
    /// is a neighbour, and gives one up only when that is named.
    pub fn served(&self, own: &Installation, tags: &Pairs, is_shown: bool) -> bool {
        match self {
            Self::LoadBalancerController { cluster } => is_shown || *cluster == own.cluster_id,
            Self::Berth { .. } => {
                self.installation(own).is_some_and(|other| other.controller_id == own.controller_id)
                    && (is_shown || tags.get(tags::CLUSTER_ID) == Some(&tags::cluster_id(own)))
            }
            Self::Unknown => false,
        }
    }

    /// Whether the same controller made the resource with these tags, for any load balancer or for none.
    pub fn has_made(&self, tags: &Pairs) -> bool {
        match self {
            Self::LoadBalancerController { cluster: own } => cluster(tags) == Some(own),
            Self::Berth { installation, .. } => tags.get(tags::INSTALLATION) == Some(installation),
            Self::Unknown => false,
        }
    }

    /// Whether it made the resource with these tags for the load balancer that has `whole`.
    pub fn has_made_for(&self, whole: &Pairs, tags: &Pairs) -> bool {
        let is_alike = |key: &str| whole.get(key).is_some_and(|stack| tags.get(key) == Some(stack));
        self.has_made(tags)
            && match self {
                Self::Berth { load_balancer, .. } => tags.get(tags::LOAD_BALANCER) == Some(load_balancer),
                _ => is_alike(INGRESS_STACK) || is_alike(SERVICE_STACK),
            }
    }

    /// Whether these are the tags of the security group by which targets admit all of its load balancers.
    pub fn is_backend_group(&self, tags: &Pairs) -> bool {
        self.has_made(tags)
            && match self {
                Self::Berth { .. } => !tags.contains_key(tags::LOAD_BALANCER),
                _ => tags.get(BACKEND_GROUP.0).is_some_and(|value| value == BACKEND_GROUP.1),
            }
    }

    /// Whether it wrote the security group rule with this description.
    pub fn has_written(&self, own: &Installation, description: Option<&String>) -> bool {
        description.is_some_and(|description| match self {
            Self::LoadBalancerController { .. } => description == RULE_DESCRIPTION,
            _ => self.installation(own).is_some_and(|other| *description == tags::rule_description(&other)),
        })
    }

    pub fn is_its_finalizer(&self, own: &Installation, name: &str) -> bool {
        match self.installation(own) {
            Some(other) => other.controller_id != own.controller_id && name == finalizer(&other.controller_id),
            None => FINALIZERS.contains(&name) || name.starts_with(GROUP_FINALIZER),
        }
    }

    /// A sentence for each sign that its controller is still at work. One in another cluster shows none.
    pub fn signs_of_life(&self, snapshot: &Snapshot, rivals: &Rivals) -> Vec<String> {
        let own = &snapshot.installation;
        let (who, controller) = match (self, self.installation(own)) {
            (Self::LoadBalancerController { .. }, _) => ("the AWS Load Balancer Controller".to_owned(), None),
            (_, Some(other)) if other.cluster_uid == own.cluster_uid => {
                (format!("the installation {}", other.controller_id), Some(other.controller_id))
            }
            _ => return Vec::new(),
        };
        let held = rivals.leases.iter().filter(|lease| lease.controller == controller && lease.ends > snapshot.now);
        let mut signs: Vec<String> = held
            .map(|lease| {
                format!("{who} holds the Lease {} until {}; stop it, and wait until then", lease.name, lease.ends)
            })
            .collect();
        if controller.is_none() {
            if !rivals.pods.is_empty() {
                signs.push(format!("{who} still runs, as {}; scale it to zero", some(&rivals.pods)));
            }
            signs.extend(rivals.webhooks.iter().map(|webhook| {
                format!("{webhook} stops writes to Ingresses and Services while {who} is down; delete it")
            }));
        }
        signs
    }
}
