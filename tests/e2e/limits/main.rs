//! Input past the limits of files and policies, and thousands of Ingresses on one load balancer.

mod crowd;
mod input;
