//! What `deploy/` ships: the chart, the IAM policies, the recipes, the archive and the image.

mod chart;
mod features;
mod helm;
mod iam;
mod identity;
mod lifecycle;
#[allow(dead_code, reason = "the tests of sources use the rest")]
#[path = "../sources/proxy.rs"]
mod proxy;
mod recipes;
mod release;
#[allow(dead_code, unused_imports, reason = "the routing tests use the rest")]
#[path = "../routing/support/mod.rs"]
mod support;
