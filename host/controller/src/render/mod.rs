//! Shows a forecast to people.

mod adoption;
mod mermaid;
mod text;

pub use adoption::adoption;
pub use mermaid::mermaid;
pub use text::{answers, text};
