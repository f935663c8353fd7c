//! Keeps a database standing behind a cache.

mod clock;
mod codec;
mod config;
mod error;
mod key;
mod link;
mod local;
mod runtime;

pub use clock::Clock;
pub use config::{Config, Priority};
pub use error::Error;
pub use key::AsKey;
pub use local::Eviction;
