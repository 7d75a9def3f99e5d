//! The planner from end to end: Ingresses and a policy go in, and records and a pretended AWS come out.

mod manifests;
mod policies;
mod promises;
mod world;

mod actions;
mod annotations;
mod answers;
mod asking;
mod authentication;
mod backends;
mod budgets;
mod certificates;
mod classes;
mod compatibility;
mod defaults;
mod dns;
mod faults;
mod forecasts;
mod imports;
mod load_balancer;
mod moves;
mod named_groups;
mod network;
mod protection;
mod quotas;
mod random;
mod random_protection;
mod retiring;
mod service_annotations;
mod service_sharing;
mod services;
mod sharing;
mod solvers;
mod swaps;
mod takeover;
