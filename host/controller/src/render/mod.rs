//! Shows a forecast to people.

mod mermaid;
mod text;

pub use mermaid::mermaid;
pub use text::{answers, text};
