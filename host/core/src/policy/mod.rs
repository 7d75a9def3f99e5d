//! The host's side of the policy interface: what a policy is shown, when it is asked, and which answers count.

mod ask;
mod check;
mod interface;
mod views;

pub(crate) use ask::{Asker, Memo};
pub use check::check_name;
pub(crate) use check::{Decisions, Group, MAX_NAME_LENGTH, Verdict, grouping as check_grouping, no_extra};
pub use interface::*;
pub(crate) use views::{group_request, load_balancer_view};
