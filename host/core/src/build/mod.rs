//! From the stored records to the writes that make AWS match them.

mod layout;

pub use layout::*;
