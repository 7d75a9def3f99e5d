//! Swapping policies and moving claims, through the built binary.

mod clients;
mod offers;
mod scene;

mod approval;
mod crashes;
mod dns;
mod failures;
mod forecasts;
mod moves;
mod objects;
mod reuse;
mod sources;
mod under_traffic;
