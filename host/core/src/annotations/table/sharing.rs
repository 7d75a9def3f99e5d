//! The annotations about sharing and moves.

use super::{Annotation, Merge, Scope};
use crate::annotations::Syntax;

pub const GROUP_NAME: &str = "group.name";
pub const SHARED: &str = "shared";
pub const SHARE_HOSTS_WITH: &str = "share-hosts-with";
pub const PIN: &str = "pin";
pub const MOVE_DRAIN: &str = "move-drain";

pub(super) const ROWS: &[Annotation] = &[
    Annotation {
        name: GROUP_NAME,
        keys: &[("alb.ingress.kubernetes.io/group.name", Syntax::GroupName)],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The group that it asks the policy for. Members of one named group trust each other with their hosts.",
    },
    Annotation {
        name: SHARED,
        keys: &[("zalando.org/aws-load-balancer-shared", Syntax::Exactly { word: "false", otherwise: "true" })],
        default: "true",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "`false` asks the policy for a load balancer of its own.",
    },
    Annotation {
        name: SHARE_HOSTS_WITH,
        keys: &[("berth.dev/share-hosts-with", Syntax::Namespaces)],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Other namespaces that may serve its hosts.",
    },
    Annotation {
        name: PIN,
        keys: &[("berth.dev/pin", Syntax::Boolean)],
        default: "false",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "It is never moved or evicted without `berth policy approve`.",
    },
    Annotation {
        name: MOVE_DRAIN,
        keys: &[("berth.dev/move-drain", Syntax::Duration)],
        default: "from `--move-drain`",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "How long both sides serve after a move. `0s` skips the overlap and the DNS check.",
    },
];
