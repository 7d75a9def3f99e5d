//! What Berth's tests and its demo run on: a real Kubernetes API server, and stand-ins for the rest.
//!
//! Everything listens on free loopback ports, and every child process dies with the process that started it.
//! Nothing here shares code with the product. A helper that cannot do its job panics, unless it returns a `Result`.

mod api_server;
pub mod json;
mod process;
mod wait;

pub use api_server::{ApiServer, KubeWrite, documents};
pub use process::{free_port, scratch_folder, tool};
pub use wait::{Check, eventually, eventually_within};
