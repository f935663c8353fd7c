//! The attributes, with their documentation.

pub use seawall_macros::{cached, evicts, updates};
