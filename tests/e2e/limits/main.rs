//! Input past each limit of `docs/limits.md`, and thousands of Ingresses on one load balancer.

mod crowd;
mod input;
