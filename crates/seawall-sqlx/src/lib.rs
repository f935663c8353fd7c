//! Makes [`seawall`] caches follow the database: every committed change invalidates them across the
//! fleet, whoever made it.
//!
//! Triggers write the changed rows' keys to an outbox table, in the writer's own transaction. Any
//! node reads them, invalidates, and deletes them once the invalidation is delivered.
//!
//! ```no_run
//! use seawall::Cache;
//! use seawall_sqlx::{Feed, Pool, View};
//!
//! # async fn example(pool: &impl Pool, products: &Cache<i64, String>, names: &Cache<i64, String>)
//! # -> Result<(), seawall_sqlx::Error> {
//! let feed = Feed::new("shop").table("products", [
//!     View::key(products, ["id"]),
//!     View::key(names, ["id"]).depends_on(["name"]),
//!     View::tag("category:{category_id}"),
//! ]);
//! feed.install(pool).await?;
//! let follower = feed.start(pool).await?;
//! # Ok(()) }
//! ```
//!
//! The cargo features `postgres`, `mysql`, `sqlite` and `any` admit each kind of sqlx pool.

mod drain;
mod error;
mod feed;
mod follower;
mod inspect;
mod outbox;
mod pool;
mod row_key;
mod setup;
mod sql;
mod status;
mod view;

pub use error::Error;
pub use feed::Feed;
pub use follower::Follower;
pub use pool::Pool;
pub use sql::Dialect;
pub use status::Status;
pub use view::View;
