//! Filters: answering "absent" without asking Redis or the database.
//!
//! The rule is that no existing row is reported absent. So a node uses a table only while it holds
//! every key of a finished scan, and every key and tag invalidated since shortly before that scan.
//!
//! - `screen` checks keys and takes additions. An invalidation that names no key (a clear, a gap in
//!   the log) may stand for any insert, so it discards the table and any table in the making.
//! - `journal` keeps additions for the next table. It looks back, because a transaction can
//!   invalidate before a scan and commit after it. For the same reason a scan starts only `settle`
//!   after the journal does.
//! - `tender` gets new tables, by `scan` or from another node's `snapshot`. Each is a `draft`
//!   until it has caught up with the journal.
//! - `spot` lets a few verdicts through, to catch rows inserted behind the cache's back.
//! - `table` is the Bloom or `cuckoo` filter itself, and `deletions` is how the latter forgets.
//!
//! Lock order: the screen's state, then a table's deletions.

mod attach;
mod cuckoo;
mod deletions;
mod draft;
mod edition;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod journal;
mod manifest;
mod naming;
mod scan;
mod screen;
mod snapshot;
mod spot;
mod table;
mod tender;

use std::error::Error as StdError;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{BoxStream, StreamExt};
use tokio::sync::oneshot;

pub(crate) use self::attach::{Attached, Attachment};
use self::table::{Kind, Plan};
use crate::Error;

type Keys<'a, K> = BoxStream<'a, Result<K, Box<dyn StdError + Send + Sync>>>;

/// Tells a cache which keys exist, so that a flood of other keys never reaches the database. Give it
/// to [`Cache::filter`](crate::Cache::filter).
///
/// It keeps itself current: every invalidation adds its key, and it is rebuilt when need be. One
/// node of a fleet scans, and the others fetch the result from Redis.
///
/// ```
/// use futures_util::{StreamExt, stream};
/// use seawall::{Cache, Filter};
/// use std::{io, time::Duration};
///
/// # seawall::block_on(async {
/// let names = Cache::<u64, String>::builder("names").ttl(Duration::from_secs(60)).build()?;
///
/// // With sqlx: Filter::bloom(pool, |pool| query_scalar("SELECT id FROM users").fetch(pool))
/// let ids = vec![1, 2, 3];
/// names.filter(Filter::bloom(ids, |ids| stream::iter(ids).map(|&id| io::Result::Ok(id)).boxed())).await?;
/// assert_eq!(names.stats().filter_keys, 3);
/// # io::Result::Ok(()) }).unwrap();
/// ```
#[must_use]
pub struct Filter<K> {
    source: Arc<dyn Source<K>>,
    plan: Plan,
    rebuild_every: Duration,
}

trait Source<K>: Send + Sync {
    fn keys(&self) -> Keys<'_, K>;
}

impl<K: 'static, S, F, E> Source<K> for (S, F)
where
    S: Send + Sync,
    F: Fn(&S) -> BoxStream<'_, Result<K, E>> + Send + Sync,
    E: Into<Box<dyn StdError + Send + Sync>> + 'static,
{
    fn keys(&self) -> Keys<'_, K> {
        (self.1)(&self.0).map(|key| key.map_err(Into::into)).boxed()
    }
}

impl<K: 'static> Filter<K> {
    /// A Bloom filter, the smaller kind. It forgets deleted rows at its next rebuild.
    ///
    /// `keys` streams every key for which the loader finds a row, spelled as readers spell it. The
    /// stream may borrow `source`, which is usually a pool.
    pub fn bloom<S, E>(
        source: S,
        keys: impl Fn(&S) -> BoxStream<'_, Result<K, E>> + Send + Sync + 'static,
    ) -> Self
    where
        S: Send + Sync + 'static,
        E: Into<Box<dyn StdError + Send + Sync>> + 'static,
    {
        Self {
            source: Arc::new((source, keys)),
            plan: Plan { kind: Kind::Bloom, rate: 0.001 },
            rebuild_every: Duration::from_secs(60 * 60),
        }
    }

    /// A cuckoo filter. It forgets a deleted row as soon as a load confirms that the row is gone.
    ///
    /// The arguments are those of [`bloom`](Self::bloom).
    pub fn cuckoo<S, E>(
        source: S,
        keys: impl Fn(&S) -> BoxStream<'_, Result<K, E>> + Send + Sync + 'static,
    ) -> Self
    where
        S: Send + Sync + 'static,
        E: Into<Box<dyn StdError + Send + Sync>> + 'static,
    {
        let mut filter = Self::bloom(source, keys);
        filter.plan.kind = Kind::Cuckoo;
        filter
    }

    /// The largest share of absent keys that may pass, from 0.00001 to 0.1. Default: 0.001.
    pub fn false_positive_rate(mut self, rate: f64) -> Self {
        self.plan.rate = rate;
        self
    }

    /// How often the keys are scanned anew, at least a second apart. Default: every hour.
    pub fn rebuild_every(mut self, period: Duration) -> Self {
        self.rebuild_every = period;
        self
    }
}

impl<K> Filter<K> {
    fn validate(&self) -> Result<(), Error> {
        if !(0.00001..=0.1).contains(&self.plan.rate) {
            let problem = "must be from 0.00001 to 0.1: 0.001 lets one absent key in 1,000 pass";
            return Err(Error::config("false_positive_rate", problem));
        }
        if self.rebuild_every < Duration::from_secs(1) {
            return Err(Error::config("rebuild_every", "must be at least 1s"));
        }
        Ok(())
    }
}

impl<K> Clone for Filter<K> {
    fn clone(&self) -> Self {
        Self { source: self.source.clone(), ..*self }
    }
}

impl<K> fmt::Debug for Filter<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter")
            .field("kind", &self.plan.kind)
            .field("false_positive_rate", &self.plan.rate)
            .field("rebuild_every", &self.rebuild_every)
            .finish_non_exhaustive()
    }
}

/// A filter being built. Awaiting it waits until the filter is in use, or its scan has failed.
/// Dropping it does not stop it, and a failed scan is tried again.
pub struct FilterBuild {
    cache: String,
    outcome: Result<oneshot::Receiver<Result<(), Error>>, Error>,
}

impl IntoFuture for FilterBuild {
    type Output = Result<(), Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            self.outcome?.await.unwrap_or_else(|_| {
                let cause = "the runtime that builds its filter has shut down".into();
                Err(Error::Unavailable { cache: self.cache, cause })
            })
        })
    }
}

impl fmt::Debug for FilterBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FilterBuild").field("cache", &self.cache).finish_non_exhaustive()
    }
}
