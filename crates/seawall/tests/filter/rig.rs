//! A table of rows, and nodes whose clock stands still. Once such a node has spent its spot checks
//! it is in a flood for good, and every answer is the filter's own.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use seawall::{Cache, CacheBuilder, Clock, Config, Delivery, Filter, Seawall, Served};
use seawall_testkit::{Redis, eventually};
use tokio::sync::RwLock;

/// Longer than any test, and than any step of its clock.
pub const LONG: Duration = Duration::from_secs(10_000_000);

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Bloom,
    Cuckoo,
}

pub const KINDS: [Kind; 2] = [Kind::Bloom, Kind::Cuckoo];

/// How a scan ends, after the rows that there were when it began.
#[derive(Clone, Copy, Debug, Default)]
pub enum Ending {
    #[default]
    Well,
    Error,
    Panic,
    Never,
}

#[derive(Default)]
pub struct Table {
    pub rows: Mutex<BTreeSet<u64>>,
    pub ending: Mutex<Ending>,
    /// Scans cannot end while a test holds this for writing.
    pub gate: RwLock<()>,
    loads: AtomicUsize,
    scans: AtomicUsize,
}

impl Table {
    pub fn with(rows: Range<u64>) -> Arc<Self> {
        Arc::new(Self { rows: Mutex::new(rows.collect()), ..Self::default() })
    }

    pub fn insert(&self, id: u64) {
        self.rows.lock().insert(id);
    }

    pub fn loads(&self) -> usize {
        self.loads.load(SeqCst)
    }

    pub fn scans(&self) -> usize {
        self.scans.load(SeqCst)
    }

    pub fn load(&self, id: u64) -> io::Result<Option<u64>> {
        self.loads.fetch_add(1, SeqCst);
        Ok(self.rows.lock().get(&id).copied())
    }

    pub fn scan(&self) -> BoxStream<'_, io::Result<u64>> {
        let rows = self.rows.lock().clone();
        self.scans.fetch_add(1, SeqCst);
        let end = stream::once(async {
            drop(self.gate.read().await);
            let ending = *self.ending.lock();
            match ending {
                Ending::Well => None,
                Ending::Error => Some(Err(io::Error::other("the connection was reset"))),
                Ending::Panic => panic!("the scan has a bug"),
                Ending::Never => std::future::pending().await,
            }
        });
        stream::iter(rows).map(Ok).chain(end.filter_map(std::future::ready)).boxed()
    }

    pub fn filter(self: &Arc<Self>, kind: Kind) -> Filter<u64> {
        match kind {
            Kind::Bloom => Filter::bloom(self.clone(), |table| table.scan()),
            Kind::Cuckoo => Filter::cuckoo(self.clone(), |table| table.scan()),
        }
    }

    /// Returns once the node's filter is in use.
    pub async fn node(self: &Arc<Self>, config: Config, kind: Kind) -> Node {
        let node = self.plain_node(config, |cache| cache).await;
        node.attach(self.filter(kind)).await;
        node
    }

    pub async fn plain_node(
        self: &Arc<Self>,
        config: Config,
        options: impl FnOnce(CacheBuilder<u64, u64>) -> CacheBuilder<u64, u64>,
    ) -> Node {
        let clock = Clock::manual();
        let handle = Seawall::new(config.clock(clock.clone())).unwrap();
        eventually("the node is in touch with Redis", async || handle.connected().await).await;
        let cache = Cache::builder("rows").handle(&handle).ttl(LONG).timeout(LONG);
        Node { cache: options(cache).build().unwrap(), handle, clock, table: self.clone() }
    }
}

pub fn alone() -> Config {
    Config::new().ignore_env().settle(Duration::ZERO)
}

pub fn on(url: String) -> Config {
    alone().redis_url(url).redis_timeout(Duration::from_secs(30)).max_lag(LONG)
}

pub fn keys(redis: &Redis, pattern: &str) -> Vec<String> {
    redis.query(&["KEYS", pattern])
}

/// An id that has no row and was never asked for.
pub fn absent_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 40);
    NEXT.fetch_add(1, SeqCst)
}

#[derive(Clone)]
pub struct Node {
    pub handle: Seawall,
    pub cache: Cache<u64, u64>,
    pub clock: Clock,
    pub table: Arc<Table>,
}

impl Node {
    pub async fn attach(&self, filter: Filter<u64>) {
        self.cache.filter(filter).await.unwrap();
        self.until_filtering().await;
    }

    pub async fn read(&self, id: u64) -> (Option<u64>, Served) {
        let (row, served) =
            seawall::observe(self.cache.get(&id, || async { self.table.load(id) })).await;
        (row.unwrap(), served)
    }

    pub async fn finds(&self, id: u64) -> bool {
        let row: io::Result<Option<u64>> =
            self.cache.get(&id, || async { self.table.load(id) }).await;
        row.unwrap().is_some()
    }

    pub async fn refuses(&self, id: u64) -> bool {
        self.read(id).await.1 == Served::Filtered
    }

    /// Waits for a filter, and spends its spot checks.
    pub async fn until_filtering(&self) {
        eventually("the filter is in use", async || self.cache.stats().filter_active).await;
        eventually("the filter refuses absent ids", async || self.refuses(absent_id()).await).await;
    }

    /// A row that passes a filter in use, not one that is found because there is none.
    pub async fn until_filter_passes(&self, id: u64) {
        let passes = async || {
            self.refuses(absent_id()).await
                && self.finds(id).await
                && self.refuses(absent_id()).await
        };
        eventually("the filter passes the row", passes).await;
    }

    pub async fn assert_finds(&self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            assert!(self.finds(id).await, "row {id} is hidden");
        }
    }

    pub async fn insert(&self, id: u64) {
        self.table.insert(id);
        assert_eq!(self.cache.invalidate(&id).await, Delivery::Delivered);
    }

    pub async fn delete(&self, id: u64) {
        self.table.rows.lock().remove(&id);
        assert_eq!(self.cache.invalidate(&id).await, Delivery::Delivered);
    }

    /// Returns once this node has applied all that `writer` has delivered. The log is in order, so
    /// it is enough to see one more invalidation arrive.
    pub async fn hear(&self, writer: &Node) {
        let markers = |node: &Node| {
            Cache::<u64, u8>::builder("markers").handle(&node.handle).ttl(LONG).build()
        };
        let (here, marker) = (markers(self).unwrap(), absent_id());
        let is_held = async || {
            seawall::observe(here.get(&marker, || async { 0_u8 })).await.1 == Served::Local
        };
        while !is_held().await {}
        markers(writer).unwrap().invalidate(&marker).await;
        eventually("the node has heard the writer", async || !is_held().await).await;
    }
}
