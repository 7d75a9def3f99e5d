//! What `deploy/` ships: the chart, the IAM policies, the recipes, the archive and the image.

mod chart;
mod features;
mod helm;
mod iam;
mod identity;
mod lifecycle;
mod recipes;
mod release;

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
