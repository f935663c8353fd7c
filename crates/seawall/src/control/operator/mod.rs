//! Seeing and steering a fleet from outside, for the `seawall` command. An operator shares the
//! fleet's Redis, but is not one of its nodes. Errors are words for a person, without passwords.

mod entry;
mod roll_call;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use self::entry::{EntryView, Keys, StoredValue};
pub use self::roll_call::Answers;
use super::hot_keys;
use super::messages::{self, Order};
pub use super::messages::{Answer, CacheReport, Report, Warming};
use crate::clock::{self, millis};
use crate::config::{Settings, cache_called};
use crate::link::{RawRedis, RedisUrl};
use crate::node::Node;
use crate::remote::{Remote, Target};
use crate::runtime::Task;
use crate::{Config, Degradation, Progress};

type Result<T, E = String> = std::result::Result<T, E>;

/// Where a fleet is.
pub struct Location {
    url: RedisUrl,
    settings: Settings,
}

impl Location {
    /// What is not given comes from `SEAWALL_*` variables and the file that they name. `patience`
    /// limits each wait, for Redis or for nodes.
    pub fn new(url: Option<&str>, namespace: Option<&str>, patience: Duration) -> Result<Self> {
        let usual = Config::new().resolve().map_err(|error| error.to_string())?;
        let given = Config::new().ignore_env().redis_timeout(patience);
        let given = given.namespace(namespace.unwrap_or(&usual.namespace));
        let given = url.into_iter().fold(given, Config::redis_url);
        let settings = given.resolve().map_err(|error| error.to_string())?;
        let url = settings.redis.clone().or(usual.redis);
        let url = url.ok_or("which Redis? Give --redis URL, or set SEAWALL_REDIS_URL")?;
        Ok(Self { url, settings })
    }

    /// The namespace that was given or found.
    pub fn namespace(&self) -> &str {
        &self.settings.namespace
    }

    /// The servers alone. It writes nothing.
    pub async fn servers(&self) -> Result<RawRedis> {
        let patience = self.settings.redis_timeout;
        let too_slow = async {
            clock::sleep(patience).await;
            Err(format!("cannot reach Redis at {}: no answer within {patience:?}", self.url))
        };
        futures_lite::future::or(RawRedis::open(self.url.clone(), patience), too_slow).await
    }

    /// Fails unless the shard with the change log answers at the first attempt.
    pub async fn connect(&self) -> Result<Operator> {
        let patience = self.settings.redis_timeout;
        let (remote, _tasks) = Remote::start(self.url.clone(), &self.settings, Weak::<Node>::new());
        futures_lite::future::or(remote.started(), clock::sleep(patience)).await;
        if !remote.is_reachable() {
            let cause = remote.last_trouble().unwrap_or(format!("no answer within {patience:?}"));
            return Err(format!("cannot reach Redis at {}: {cause}", self.url));
        }
        Ok(Operator { remote, patience, namespace: self.namespace().into(), _tasks })
    }
}

/// A link to a fleet.
pub struct Operator {
    remote: Arc<Remote>,
    patience: Duration,
    namespace: String,
    _tasks: Vec<Task>,
}

impl Operator {
    /// The fleet's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Every node's statistics, of those that answer within `patience`.
    pub async fn reports(&self, patience: Option<Duration>) -> Result<Answers<Report>> {
        self.roll_call(&Order::Report, patience.unwrap_or(self.patience)).await
    }

    /// The full name of the cache that a person means.
    pub async fn cache_called(&self, typed: &str) -> Result<String> {
        let lists = self.list().await?;
        let mut names: BTreeSet<_> = lists.said().flatten().cloned().collect();
        // Entries outlive the nodes that stored them.
        if self.remote.knows_cache(typed).await? {
            return Ok(typed.into());
        }
        if cache_called(typed, &names).is_err() {
            names.extend(self.remote.listed(hot_keys::CACHES).await?);
        }
        if names.is_empty() {
            let (nodes, namespace) = (lists.live(), &self.namespace);
            return Err(format!(
                "no cache is in use in namespace `{namespace}` (live nodes: {nodes}); check --namespace and --redis"
            ));
        }
        cache_called(typed, &names).map(Into::into)
    }

    /// Each node that follows says whether it has the cache.
    pub async fn invalidate(&self, cache: &str, keys: &Keys) -> Result<Answers<bool>> {
        let entry = |key: &str| Target::Entry {
            cache: cache.to_owned().into(),
            key: key.to_owned().into(),
        };
        self.end(keys.texts().map(entry).collect(), Some(cache)).await
    }

    /// Each node that follows says whether it has the cache.
    pub async fn clear(&self, cache: &str) -> Result<Answers<bool>> {
        self.end(vec![Target::Cache(cache.into())], Some(cache)).await
    }

    /// Each node that follows says `true`.
    pub async fn invalidate_tag(&self, tag: &str) -> Result<Answers<bool>> {
        self.end(vec![Target::Tag(tag.into())], None).await
    }

    async fn end(&self, targets: Vec<Target<'_>>, cache: Option<&str>) -> Result<Answers<bool>> {
        for target in targets {
            if !self.remote.invalidate(&target).delivered().await {
                return Err("Redis did not take the invalidation; try `seawall doctor`".into());
            }
        }
        Ok(self.list().await?.map(|names| cache.is_none_or(|cache| names.contains(cache))))
    }

    async fn list(&self) -> Result<Answers<BTreeSet<String>>> {
        self.roll_call(&Order::List, self.patience).await
    }

    /// Each node says whether the level is in force on it.
    pub async fn degrade(&self, level: Degradation, span: Duration) -> Result<Answers<bool>> {
        level.post(&self.remote, millis(span)).await?;
        let levels = self.roll_call::<Degradation>(&Order::Degrade, self.patience).await?;
        Ok(levels.map(|in_force| in_force == level))
    }

    /// Each node says whether it has such a filter, and so has begun.
    pub async fn rebuild_filter(&self, cache: &str) -> Result<Answers<bool>> {
        self.roll_call(&Order::RebuildFilter { cache: cache.into() }, self.patience).await
    }

    /// Runs the cache's warmer to its end, on its own keys or on these, which are as people type
    /// them and take at most 128 KiB.
    pub async fn warm(
        &self,
        cache: &str,
        keys: Option<&[&str]>,
        show: impl Fn(Progress),
    ) -> Result<Answers<Warming>> {
        let order = Order::Warm { cache: cache.into(), has_keys: keys.is_some() };
        let is_at_work = |warming: &Warming| {
            let Warming::Running(progress) = warming else { return false };
            show(*progress);
            true
        };
        let keys = keys.map(|keys| messages::write(&keys));
        self.see_through(&order, keys, self.patience, is_at_work).await
    }
}
