//! Keeps a database standing behind a cache.

mod attribute;
mod builder;
mod cache;
mod call;
mod callers;
mod clock;
mod codec;
mod config;
mod context;
mod control;
mod entry;
mod error;
mod failure;
mod filter;
mod flight;
mod guard;
mod handle;
#[cfg(test)]
mod interleavings;
mod key;
mod link;
mod local;
mod node;
mod outcome;
mod read;
mod remote;
mod runtime;
mod served;
mod stats;
mod store;
mod tags;
mod telemetry;
mod warm;
mod write;

pub use attribute::exported::{cached, evicts, updates};
pub use builder::CacheBuilder;
pub use cache::Cache;
pub use callers::caller;
pub use clock::Clock;
pub use config::{Config, Priority};
pub use context::{observe, uncached};
pub use control::Degradation;
pub use error::Error;
pub use filter::{Filter, FilterBuild};
pub use handle::{Seawall, install};
pub use key::{AsKey, Key, Value};
pub use local::Eviction;
pub use outcome::Outcome;
pub use runtime::block_on;
pub use served::Served;
pub use stats::Stats;
pub use telemetry::{Distribution, SourceStatus, Status};
pub use warm::{Pinned, Progress, Warmer};
pub use write::{Delivery, Invalidation, invalidate_tag, transaction};

/// What the attributes expand to, and what the `seawall` command needs. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::attribute::*;
    pub use crate::control::operator;
    pub use crate::failure::{Errors, Failure, is_outage};
    pub use crate::link::RawRedis;
    pub use crate::outcome::Shape;
    pub use crate::read::{Batch, Loader, Miss, Single};
    pub use crate::write::{Evictions, Reach, scoped_handle};
}
