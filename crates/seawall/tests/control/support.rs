//! A table that counts the reads of each row, and the nodes in front of it.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seawall::{Cache, CacheBuilder, Config, Seawall, Served};
use seawall_testkit::{Redis, eventually};

/// Longer than any test.
pub const LONG: Duration = Duration::from_secs(600);

pub type Rows = io::Result<Vec<(u32, u64)>>;

pub fn alone() -> Config {
    Config::new().ignore_env().settle(Duration::ZERO)
}

/// Settings that an overloaded machine cannot trip.
pub fn patient(url: &str) -> Config {
    alone().redis_url(url).redis_timeout(Duration::from_secs(30)).max_lag(LONG)
}

pub async fn connect(config: Config) -> Seawall {
    let handle = Seawall::new(config).unwrap();
    eventually("the node is in touch with Redis", async || handle.connected().await).await;
    handle
}

pub fn keys(redis: &Redis, pattern: &str) -> Vec<String> {
    redis.query(&["KEYS", pattern])
}

/// Each row holds the number of writes to it.
#[derive(Clone, Default)]
pub struct Table(Arc<Mutex<HashMap<u32, Row>>>);

#[derive(Default)]
struct Row {
    writes: u64,
    reads: u64,
}

impl Table {
    pub fn read(&self, ids: Vec<u32>) -> Rows {
        let mut rows = self.0.lock();
        let read = |id| {
            let row = rows.entry(id).or_default();
            row.reads += 1;
            (id, row.writes)
        };
        Ok(ids.into_iter().map(read).collect())
    }

    pub fn loader(&self) -> impl Fn(Vec<u32>) -> std::future::Ready<Rows> + use<> {
        let table = self.clone();
        move |ids| std::future::ready(table.read(ids))
    }

    pub fn write(&self, id: u32) {
        self.0.lock().entry(id).or_default().writes += 1;
    }

    pub fn reads(&self) -> u64 {
        self.0.lock().values().map(|row| row.reads).sum()
    }

    pub fn reads_of(&self, id: u32) -> u64 {
        self.0.lock().get(&id).map_or(0, |row| row.reads)
    }

    pub async fn node(&self, config: Config) -> Node {
        self.node_with(config, |cache| cache).await
    }

    pub async fn node_with(
        &self,
        config: Config,
        options: impl FnOnce(Builder) -> Builder,
    ) -> Node {
        self.on(connect(config).await, options)
    }

    pub fn on(&self, handle: Seawall, options: impl FnOnce(Builder) -> Builder) -> Node {
        let cache = Cache::builder("rows").handle(&handle).ttl(LONG).timeout(LONG * 10);
        let cache = options(cache.tags(|id| vec![format!("row{id}")])).build().unwrap();
        Node { handle, cache, table: self.clone() }
    }
}

pub type Builder = CacheBuilder<u32, u64>;

#[derive(Clone)]
pub struct Node {
    pub handle: Seawall,
    pub cache: Cache<u32, u64>,
    pub table: Table,
}

impl Node {
    pub async fn try_get(&self, id: u32) -> io::Result<u64> {
        self.cache.get(&id, || async { self.table.read(vec![id]).map(|rows| rows[0].1) }).await
    }

    pub async fn served(&self, id: u32) -> (u64, Served) {
        let (value, served) = seawall::observe(self.try_get(id)).await;
        (value.unwrap(), served)
    }

    /// Stands for a cached batch function.
    pub async fn get_many(self, ids: Vec<u32>) -> io::Result<HashMap<u32, u64>> {
        self.cache.get_many(ids, self.table.loader()).await
    }
}
