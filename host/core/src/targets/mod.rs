//! What target sync decides: which targets each target group holds, which readiness gates open, and which ports
//! load balancers are admitted to.
//!
//! [`Syncer::pass`] turns a [`View`] into [`Task`]s. The caller carries them out side by side and hands each
//! [`Outcome`] back.

mod ailments;
mod backlog;
mod clock;
mod gates;
mod grants;
mod group;
mod health;
mod interfaces;
mod nodes;
mod openings;
mod pods;
mod quota;
mod resting;
mod rules;
mod syncer;
mod task;
mod tracked;
mod view;
mod wanted;

pub(crate) use interfaces::{cluster_tag, guard};
pub use openings::{Clients, ungrouped};
pub use syncer::{Pass, Syncer};
pub use task::{Outcome, Task};
pub use view::{View, Wishes};
