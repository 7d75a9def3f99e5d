//! Shows a forecast to people.

mod cleanup;
mod mermaid;
mod text;

pub use cleanup::{installations, resources};
pub use mermaid::mermaid;
pub use text::{answers, text};
