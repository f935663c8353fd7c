//! Keeps a database standing behind a cache.

mod clock;
mod error;
mod link;
mod runtime;

pub use clock::Clock;
pub use error::Error;
