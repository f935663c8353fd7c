//! The ways to read that the drill compares.

use std::fmt;
use std::time::Duration;

use anyhow::ensure;
use seawall::__private::RawRedis;
use seawall::{Cache, CacheBuilder, Config, Seawall};
use serde::Serialize;
use sqlx::Result;

use super::database::Database;
use super::plain::{Plain, Store};
use super::redis::{self, Place};
use super::sample::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    NoCache,
    CacheAside,
    Seawall,
    SeawallWithFilter,
}

impl Way {
    pub fn is_seawall(self) -> bool {
        !matches!(self, Self::NoCache | Self::CacheAside)
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NoCache => "no cache",
            Self::CacheAside => "cache-aside",
            Self::Seawall => "Seawall",
            Self::SeawallWithFilter => "Seawall + filter",
        })
    }
}

/// One instance of an application. It shares nothing with the others but Redis and the database.
pub enum Node {
    NoCache,
    CacheAside(Plain),
    Seawall(Cache<String, String>),
}

/// The drill's cache, on a new handle that is in touch with Redis if `place` names one.
pub async fn seawall_cache(
    config: &Config,
    place: Option<&Place>,
) -> anyhow::Result<CacheBuilder<String, String>> {
    let config = config.clone();
    let handle = Seawall::new(match place {
        Some(Place { url, namespace }) => config.redis_url(url).namespace(namespace),
        None => config,
    })?;
    ensure!(
        handle.connected().await,
        "a node could not join Redis: it is slower than `redis_timeout` (try --set redis_timeout=2s), or refuses Seawall's commands"
    );
    Ok(Cache::builder("drill").handle(&handle))
}

impl Node {
    pub async fn start(
        way: Way,
        ttl: Duration,
        config: &Config,
        place: Option<&Place>,
    ) -> anyhow::Result<Self> {
        Ok(match (way, place) {
            (Way::NoCache, _) => Self::NoCache,
            (Way::CacheAside, None) => {
                Self::CacheAside(Plain { ttl, store: Store::Memory(Default::default()) })
            }
            (Way::CacheAside, Some(Place { url, namespace })) => {
                let link =
                    RawRedis::connect(url, redis::TIMEOUT).await.map_err(anyhow::Error::msg)?;
                Self::CacheAside(Plain {
                    ttl,
                    store: Store::Redis { link, namespace: namespace.clone() },
                })
            }
            (Way::Seawall | Way::SeawallWithFilter, _) => {
                Self::Seawall(seawall_cache(config, place).await?.ttl(ttl).build()?)
            }
        })
    }

    /// Waits for the filter to be built. Its scan of the keys is not a load.
    pub async fn add_filter(&self, sample: &Sample) -> Result<()> {
        if let Self::Seawall(cache) = self {
            cache.filter(sample.filter()).await?;
        }
        Ok(())
    }

    /// `load` runs only if it is needed.
    pub async fn read(
        &self,
        key: &String,
        load: impl Future<Output = Result<Option<String>>>,
    ) -> Result<Option<String>> {
        match self {
            Self::NoCache => load.await,
            Self::CacheAside(plain) => {
                if let Some(hit) = plain.get(std::slice::from_ref(key)).await.remove(0) {
                    return Ok(Some(hit));
                }
                let row = load.await?;
                if let Some(row) = &row {
                    plain.set(vec![(key.clone(), row.clone())]).await;
                }
                Ok(row)
            }
            Self::Seawall(cache) => cache.get(key, || load).await,
        }
    }

    pub async fn read_many(&self, keys: Vec<String>, database: &Database) -> Result<()> {
        match self {
            Self::NoCache => _ = database.read_many(keys).await?,
            Self::CacheAside(plain) => {
                let hits = plain.get(&keys).await;
                let missing = keys.into_iter().zip(hits).filter(|(_, hit)| hit.is_none());
                let missing: Vec<_> = missing.map(|(key, _)| key).collect();
                if !missing.is_empty() {
                    plain.set(database.read_many(missing).await?).await;
                }
            }
            Self::Seawall(cache) => {
                _ = cache.get_many(keys, |keys| database.read_many(keys)).await?
            }
        }
        Ok(())
    }

    pub async fn invalidate(&self, key: &String) {
        match self {
            Self::NoCache => {}
            Self::CacheAside(plain) => plain.delete(key).await,
            Self::Seawall(cache) => _ = cache.invalidate(key).await,
        }
    }
}
