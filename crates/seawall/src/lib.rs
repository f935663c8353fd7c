//! Keeps a database standing behind a cache.
//!
//! [`cached`] gives a function an in-process tier, a Redis tier, and defences against floods of absent
//! keys, stampedes and mass expiry. [`evicts`] and [`updates`] go on the functions that write.
//!
//! ```
//! # use std::io;
//! # struct Db;
//! # impl Db {
//! #     async fn name(&self, _: i64) -> io::Result<Option<String>> { Ok(Some("Rope".into())) }
//! #     async fn rename(&self, _: i64, _: &str) -> io::Result<()> { Ok(()) }
//! # }
//! #[seawall::cached(ttl = "5m", skip(db))]
//! async fn name(db: &Db, id: i64) -> io::Result<Option<String>> {
//!     db.name(id).await
//! }
//!
//! #[seawall::evicts(name(id))]
//! async fn rename(db: &Db, id: i64, new: &str) -> io::Result<()> {
//!     db.rename(id, new).await
//! }
//! ```
//!
//! Every argument that is not in `skip(..)` is part of the key. `None` is cached and `Err` is not. A
//! call can be refused or time out, so its error type needs `From<seawall::Error>`. [`Cache`] does the
//! same without an attribute.
//!
//! # Set-up
//!
//! None is needed: caches stay in the process until `SEAWALL_REDIS_URL` is set. A service should still
//! call [`install`], so that a bad setting stops it at the start instead of failing every cached call.
//!
//! ```
//! # seawall::block_on(async {
//! let handle = seawall::install(seawall::Config::new().namespace("shop"))?;
//! // Serve requests. Before exiting, deliver the last invalidations.
//! handle.flush().await;
//! # Ok::<_, seawall::Error>(()) }).unwrap();
//! ```
//!
//! Tests in one process share the default handle's entries. Give each test a handle of its own:
//!
//! ```
//! # seawall::block_on(async {
//! let handle = seawall::Seawall::new(seawall::Config::new().ignore_env())?;
//! handle.scope(async { /* cached calls, but not those in spawned tasks */ }).await;
//! # Ok::<_, seawall::Error>(()) }).unwrap();
//! ```
//!
//! # Consistency
//!
//! - No value is served that is older than `ttl`, or `ttl + stale`, counted from the start of its load.
//! - Once an invalidation returns, no read that begins on that node sees the older value, even if a
//!   load of it was under way.
//! - Other nodes follow within milliseconds, and `max_lag` (2 s) at worst. If the writer cannot reach
//!   Redis, the invalidation is [`Delivery::Pending`], and until it can, only the age limit binds them.
//! - Begin and commit a database transaction inside [`transaction`]. Otherwise a read just before the
//!   commit may cache the old row again.
//! - A change that nothing invalidates shows after `ttl`. The crate `seawall-sqlx` catches those.
//!
//! `docs/guarantees.md` says where each promise ends.
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `redis` | on | The Redis tier, with Sentinel and Cluster |
//! | `tls` | on | `rediss://` URLs |
//! | `sqlx` | off | `sqlx::Error: From<seawall::Error>`, and sqlx's connection errors count as outages |
//! | `cron` | off | `Warmer::schedule` |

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
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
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
pub use failure::is_outage;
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
    pub use crate::failure::{Errors, Failure};
    pub use crate::link::RawRedis;
    pub use crate::outcome::Shape;
    pub use crate::read::{Batch, Loader, Miss, Single};
    pub use crate::write::{Evictions, Reach, scoped_handle};
}
