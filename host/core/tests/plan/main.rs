//! The planner from end to end: Ingresses and a policy go in, and records and a pretended AWS come out.

mod manifests;
mod policies;
mod promises;
mod world;

mod annotations;
mod answers;
mod asking;
mod budgets;
mod certificates;
mod classes;
mod faults;
mod forecasts;
mod moves;
mod named_groups;
mod quotas;
mod random;
mod retiring;
mod sharing;
mod swaps;
mod takeover;
