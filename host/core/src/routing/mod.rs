//! How Ingress routes become ALB conditions, and in which order they are matched.

mod criteria;
mod limits;
mod order;
mod pattern;
mod redirects;

pub use criteria::Request;
pub(crate) use limits::{MAX_LENGTH, MAX_VALUES, MAX_VALUES_OF_ONE, check_host_pattern, check_regex, is_ingress_host};
pub use limits::{check_host, check_route};
pub(crate) use order::{Entry, arrange, is_guard_host, outranks, specificity};
pub use pattern::overlap;
pub(crate) use pattern::{covers, fits, intersect};
pub(crate) use redirects::Redirects;
