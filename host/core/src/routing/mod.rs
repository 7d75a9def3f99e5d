//! How Ingress routes become ALB conditions, and in which order they are matched.

mod limits;
mod order;
mod pattern;

pub use limits::{check_host, check_route};
pub(crate) use order::{arrange, is_guard_host, literal_length};
pub use pattern::overlap;
