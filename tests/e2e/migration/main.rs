//! Moving in: `berth adopt`, and a cut-over beside a load balancer that cannot be adopted.

mod builder;
mod controller;
mod scene;

mod in_place;
mod interrupted;
mod others;
mod refusals;
mod side_by_side;
