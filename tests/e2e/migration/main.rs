//! Moving in: `berth adopt`, and a cut-over beside a load balancer that cannot be adopted.

mod builder;
mod controller;
#[allow(dead_code, reason = "the routing tests use the rest")]
#[path = "../routing/support/ingress.rs"]
mod ingress;
mod scene;
#[path = "../routing/support/watch.rs"]
mod watch;

mod in_place;
mod interrupted;
mod others;
mod refusals;
mod side_by_side;
