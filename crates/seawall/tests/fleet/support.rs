//! A database that counts its loads, and the nodes that read it.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use seawall::{Cache, CacheBuilder, Config, Delivery, Invalidation, Seawall, Served};
use seawall_testkit::{Redis, eventually};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

/// Longer than any test.
pub const LONG: Duration = Duration::from_secs(600);

/// Ids from here on have no row.
pub const FIRST_ABSENT: u32 = 1_000_000;

pub type Builder = CacheBuilder<u32, u64>;

/// Settings that an overloaded machine cannot trip, and no second invalidation to hide a lost one.
pub fn patient(url: &str) -> Config {
    let config = Config::new().ignore_env().redis_url(url).settle(Duration::ZERO);
    config.redis_timeout(Duration::from_secs(30)).max_lag(LONG)
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Every read finds its entry past `ttl`, and so tries to refresh it.
pub fn always_stale(cache: Builder) -> Builder {
    cache.ttl(Duration::from_millis(1)).stale(LONG)
}

pub fn tag_of(id: u32) -> String {
    format!("row{id}")
}

pub fn entry_key(id: u32) -> String {
    format!("seawall:e:rows={id}")
}

pub fn keys(redis: &Redis, pattern: &str) -> Vec<String> {
    redis.query(&["KEYS", pattern])
}

/// Each row holds its version, which starts at 1.
#[derive(Default)]
pub struct Database {
    writes: Mutex<HashMap<u32, u64>>,
    loads: AtomicUsize,
    pub is_down: AtomicBool,
}

impl Database {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn row(&self, id: u32) -> Option<u64> {
        (id < FIRST_ABSENT).then(|| 1 + self.writes.lock().get(&id).unwrap_or(&0))
    }

    /// Returns the new version.
    pub fn write(&self, id: u32) -> u64 {
        let mut writes = self.writes.lock();
        let count = writes.entry(id).or_default();
        *count += 1;
        1 + *count
    }

    pub fn load(&self, ids: &[u32]) -> io::Result<Vec<(u32, u64)>> {
        self.loads.fetch_add(1, SeqCst);
        if self.is_down.load(SeqCst) {
            return Err(io::Error::other("the database is down"));
        }
        Ok(ids.iter().filter_map(|&id| Some((id, self.row(id)?))).collect())
    }

    pub fn load_one(&self, id: u32) -> io::Result<Option<u64>> {
        Ok(self.load(&[id])?.pop().map(|(_, version)| version))
    }

    pub fn loads(&self) -> usize {
        self.loads.load(SeqCst)
    }

    pub async fn node(self: &Arc<Self>, url: &str) -> Node {
        self.node_with(patient(url), |cache| cache).await
    }

    /// Returns once the node is in touch with Redis.
    pub async fn node_with(
        self: &Arc<Self>,
        config: Config,
        options: impl FnOnce(Builder) -> Builder,
    ) -> Node {
        let node = self.start_node(config, options);
        node.until_connected().await;
        node
    }

    pub fn start_node(
        self: &Arc<Self>,
        config: Config,
        options: impl FnOnce(Builder) -> Builder,
    ) -> Node {
        let handle = Seawall::new(config).unwrap();
        let builder = |name| Cache::builder(name).handle(&handle).ttl(LONG).timeout(LONG);
        let cache = options(builder("rows").tags(|id| vec![tag_of(*id)])).build().unwrap();
        Node { cache, markers: builder("markers").build().unwrap(), handle, db: self.clone() }
    }
}

/// The ways to end an entry.
#[derive(Clone, Copy, Debug)]
pub enum By {
    Key,
    Tag,
    Clear,
}

impl By {
    pub const ALL: [Self; 3] = [Self::Key, Self::Tag, Self::Clear];
}

#[derive(Clone)]
pub struct Node {
    pub handle: Seawall,
    pub cache: Cache<u32, u64>,
    pub db: Arc<Database>,
    markers: Cache<u32, u64>,
}

impl Node {
    pub async fn until_connected(&self) {
        eventually("the node is in touch with Redis", async || self.handle.connected().await).await;
    }

    pub async fn try_get(&self, id: u32) -> io::Result<Option<u64>> {
        self.cache.get(&id, || async { self.db.load_one(id) }).await
    }

    pub async fn get(&self, id: u32) -> u64 {
        self.try_get(id).await.unwrap().unwrap()
    }

    pub async fn served(&self, id: u32) -> (u64, Served) {
        seawall::observe(self.get(id)).await
    }

    /// The version, if it took no load. A node that starts late copies hot entries by itself, so
    /// either tier may answer.
    pub async fn cached(&self, id: u32) -> Option<u64> {
        let (version, served) = self.served(id).await;
        (served <= Served::Redis).then_some(version)
    }

    pub async fn get_many(&self, ids: Range<u32>) -> HashMap<u32, u64> {
        self.cache.get_many(ids, |ids| std::future::ready(self.db.load(&ids))).await.unwrap()
    }

    pub async fn assert_right(&self, ids: Range<u32>) {
        let rows = self.get_many(ids.clone()).await;
        let wrong: Vec<_> = ids.filter(|id| rows.get(id).copied() != self.db.row(*id)).collect();
        assert_eq!(wrong, [0u32; 0], "these ids have a wrong answer");
    }

    pub fn invalidate(&self, by: By, id: u32) -> Invalidation {
        match by {
            By::Key => self.cache.invalidate(&id),
            By::Tag => self.handle.invalidate_tag(tag_of(id)),
            By::Clear => self.cache.clear(),
        }
    }

    pub async fn until_delivered(&self) {
        let is_delivered = async || self.handle.flush().await == Delivery::Delivered;
        eventually("nothing is pending", is_delivered).await;
    }

    /// Returns once a value that this node loads reaches `other` through Redis.
    pub async fn until_sharing_with(&self, other: &Node) {
        eventually("the nodes share values", async || {
            let id = fastrand::u32(FIRST_ABSENT / 2..FIRST_ABSENT);
            self.get(id).await;
            other.served(id).await.1 == Served::Redis
        })
        .await;
    }

    /// Writes the row, and returns its new version once the invalidation is delivered.
    pub async fn change(&self, by: By, id: u32) -> u64 {
        let version = self.db.write(id);
        assert_eq!(self.invalidate(by, id).await, Delivery::Delivered);
        version
    }

    /// Returns once this node has applied all that `writer` has delivered. The log is in order, so
    /// it is enough to see one more invalidation arrive.
    pub async fn hear(&self, writer: &Node) {
        let marker = fastrand::u32(..);
        let is_held = async || {
            seawall::observe(self.markers.get(&marker, || async { 0u64 })).await.1 == Served::Local
        };
        while !is_held().await {}
        writer.markers.invalidate(&marker).await;
        eventually("the node has heard the writer", async || !is_held().await).await;
    }

    /// Starts a read whose load stops after it has read the row.
    pub async fn hold(&self, id: u32) -> Held<Option<u64>> {
        let node = self.clone();
        Held::start(move |gate| async move {
            let load = || gate.pass(|| node.db.load_one(id));
            node.cache.get(&id, load).await
        })
        .await
    }

    /// [`hold`](Self::hold) for a batch.
    pub async fn hold_many(&self, ids: Range<u32>) -> Held<HashMap<u32, u64>> {
        let node = self.clone();
        Held::start(move |gate| async move {
            let db = &node.db;
            node.cache.get_many(ids, |ids| gate.pass(move || db.load(&ids))).await
        })
        .await
    }
}

/// Where a load waits for the test.
pub struct Gate {
    reached: Mutex<Option<oneshot::Sender<()>>>,
    open: watch::Receiver<bool>,
}

impl Gate {
    /// Runs `work`, then waits until the gate is open.
    pub async fn pass<T>(&self, work: impl FnOnce() -> T) -> T {
        let output = work();
        _ = self.reached.lock().take().map(|reached| reached.send(()));
        _ = self.open.clone().wait_for(|open| *open).await;
        output
    }
}

/// A call that waits at its [`Gate`].
pub struct Held<T> {
    open: watch::Sender<bool>,
    pub task: JoinHandle<io::Result<T>>,
}

impl<T: Send + 'static> Held<T> {
    /// Returns once the call has reached the gate.
    pub async fn start<F>(call: impl FnOnce(Gate) -> F) -> Self
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let ((reached, arrival), (open, opened)) = (oneshot::channel(), watch::channel(false));
        let task = tokio::spawn(call(Gate { reached: Some(reached).into(), open: opened }));
        arrival.await.expect("the call ended without loading");
        Self { open, task }
    }

    pub async fn try_release(self) -> io::Result<T> {
        self.open.send_replace(true);
        self.task.await.unwrap()
    }

    pub async fn release(self) -> T {
        self.try_release().await.unwrap()
    }
}

/// Waits until another node has marked the entry's lease as waited for.
pub async fn until_waited_for(redis: &Redis, id: u32) {
    let flag = || redis.query::<Vec<u8>>(&["GETRANGE", &entry_key(id), "3", "3"]);
    eventually("another node waits for the lease", async || flag() == [1]).await;
}

/// Returns once `handle` sends its commands to `primary`, and has redone what a failover may have
/// lost. `holds` says whether `primary` owns a key.
pub async fn until_noticed(handle: &Seawall, primary: &Redis, holds: impl Fn(&str) -> bool) {
    let key = |tag: &str| format!("seawall:t:{tag}");
    let tag = (0..).map(|n| format!("probe{n}")).find(|tag| holds(&key(tag))).unwrap();
    eventually("the node has noticed the new primary", async || {
        if primary.try_query::<()>(&["SET", &key(&tag), "probe"]).is_err() {
            return false;
        }
        handle.invalidate_tag(&tag).await;
        !primary.query::<bool>(&["EXISTS", &key(&tag)])
            && handle.flush().await == Delivery::Delivered
    })
    .await;
}

/// The change log's records: id, field and text.
pub fn log(redis: &Redis) -> Vec<(String, String, String)> {
    let records: Vec<(String, [String; 2])> = redis.query(&["XRANGE", "seawall:log", "-", "+"]);
    records.into_iter().map(|(id, [field, text])| (id, field, text)).collect()
}
