//! Writing, testing and publishing a policy, through the built binary.

mod support;

mod builtins;
mod cases;
mod checks;
mod languages;
mod publishing;
