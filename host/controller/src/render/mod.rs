//! Shows what commands found to people.

mod adoption;
mod cleanup;
mod doctor;
mod mermaid;
mod text;

pub use adoption::adoption;
pub use cleanup::{installations, resources};
pub use doctor::findings;
pub use mermaid::mermaid;
pub use text::{answers, text};
