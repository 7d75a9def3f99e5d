//! The annotations about backends and their target groups.

use super::{Annotation, Merge, Scope};
use crate::annotations::Syntax;

pub const TARGET_TYPE: &str = "target-type";

pub(super) const ROWS: &[Annotation] = &[Annotation {
    name: TARGET_TYPE,
    keys: &[("alb.ingress.kubernetes.io/target-type", Syntax::OneOf(&["instance", "ip"]))],
    default: "from `--target-mode`",
    scope: Scope::Backend,
    merge: Merge::Own,
    about: "Whether requests go to nodes or straight to pods.",
}];
