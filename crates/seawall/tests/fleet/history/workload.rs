//! The nodes, their caches, and the callers that read and write.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use seawall::{Cache, CacheBuilder, Config, Delivery, Invalidation, Seawall, observe};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::ledger::{Ledger, Loaded, Promise, RowId};

pub const NODES: usize = 3;
pub const ROWS: u32 = 60;
pub const MAX_LAG: Duration = millis(400);

const HOT_ROWS: u32 = 5;
const TAGS: u32 = 20;
const READERS: usize = 4;
const WRITERS: usize = 1;
const LOAD_ERROR: &str = "this load was meant to fail";

type Builder = CacheBuilder<u32, Loaded>;

pub struct Kind {
    pub name: &'static str,
    pub ttl: Duration,
    pub stale: Duration,
    is_tagged: bool,
    options: fn(Builder) -> Builder,
}

/// The long lives expose lost invalidations, and the short ones wrong ages.
pub const KINDS: [Kind; 4] = [
    Kind {
        name: "plain",
        ttl: millis(60_000),
        stale: millis(0),
        is_tagged: false,
        options: |it| it,
    },
    Kind {
        name: "tagged",
        ttl: millis(60_000),
        stale: millis(0),
        is_tagged: true,
        options: |it| it.capacity(u64::from(ROWS) * 9 / 10).merge(millis(1)),
    },
    Kind {
        name: "short",
        ttl: millis(1_500),
        stale: millis(0),
        is_tagged: false,
        options: |it| it,
    },
    Kind {
        name: "stale",
        ttl: millis(1_500),
        stale: millis(2_000),
        is_tagged: true,
        options: |it| it,
    },
];

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn tag(id: u32) -> String {
    format!("group{}", id % TAGS)
}

pub struct Fleet {
    nodes: Vec<Arc<Node>>,
    callers: Vec<JoinHandle<()>>,
}

struct Node {
    index: usize,
    handle: Seawall,
    caches: Vec<Cache<u32, Loaded>>,
    ledger: Arc<Ledger>,
    /// Writes whose invalidation is not known to be delivered, with their latest version.
    undelivered: Mutex<HashMap<RowId, u64>>,
    is_over: AtomicBool,
}

impl Fleet {
    pub async fn start(urls: [String; NODES], ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        let mut fleet = Self { nodes: Vec::new(), callers: Vec::new() };
        for (index, url) in urls.iter().enumerate() {
            let node = Arc::new(Node::new(index, url, ledger.clone()));
            node.handle.connected().await;
            let callers = &mut fleet.callers;
            callers.extend((0..READERS).map(|_| tokio::spawn(node.clone().read(random.fork()))));
            callers.extend((0..WRITERS).map(|_| tokio::spawn(node.clone().write(random.fork()))));
            callers.push(tokio::spawn(node.clone().note_late_deliveries()));
            fleet.nodes.push(node);
        }
        fleet
    }

    pub fn handles(&self) -> impl Iterator<Item = &Seawall> {
        self.nodes.iter().map(|node| &node.handle)
    }

    pub async fn stop(self) {
        self.nodes.iter().for_each(|node| node.is_over.store(true, SeqCst));
        for caller in self.callers {
            caller.await.unwrap();
        }
    }
}

fn some_row(random: &mut Rng) -> RowId {
    let among = if random.u32(..4) == 0 { HOT_ROWS } else { ROWS };
    (random.usize(..KINDS.len()), random.u32(..among))
}

/// Mostly quick, and now and then long enough for much to happen meanwhile.
async fn take_time(random: &mut Rng) {
    match random.u32(..200) {
        0 => sleep(millis(random.u64(..300))).await,
        1..60 => sleep(millis(random.u64(..10))).await,
        _ => {}
    }
}

impl Node {
    fn new(index: usize, url: &str, ledger: Arc<Ledger>) -> Self {
        // No `settle`, which would hide a lost invalidation. Permits never run out, so only a
        // failed load excuses an unconfirmed answer.
        let config = Config::new().ignore_env().redis_url(url).settle(Duration::ZERO);
        let handle = Seawall::new(config.max_lag(MAX_LAG).max_loads(10_000)).unwrap();
        let cache = |kind: &Kind| {
            let cache = Cache::builder(kind.name).handle(&handle).ttl(kind.ttl).stale(kind.stale);
            let cache = if kind.is_tagged { cache.tags(|id| vec![tag(*id)]) } else { cache };
            (kind.options)(cache.timeout(crate::support::LONG)).build().unwrap()
        };
        let caches = KINDS.iter().map(cache).collect();
        Self { index, handle, caches, ledger, undelivered: Mutex::default(), is_over: false.into() }
    }

    async fn load(
        self: Arc<Self>,
        kind: usize,
        ids: Vec<u32>,
        mut random: Rng,
    ) -> io::Result<Vec<(u32, Loaded)>> {
        let rows = ids.iter().filter_map(|&id| Some((id, self.ledger.load((kind, id))?))).collect();
        take_time(&mut random).await;
        // Only some rows ever fail, so the others never have an excuse.
        if ids.iter().all(|id| id % 4 == 0) && random.u32(..10) == 0 {
            ids.iter().for_each(|&id| self.ledger.load_failed(self.index, (kind, id)));
            return Err(io::Error::other(LOAD_ERROR));
        }
        Ok(rows)
    }

    async fn read(self: Arc<Self>, mut random: Rng) {
        while !self.is_over.load(SeqCst) {
            // Staying on a few rows for a while keeps hits going when loads are slow.
            let rows = [(); 3].map(|()| some_row(&mut random));
            for step in 0..60 {
                let read = self.read_once(rows[step % rows.len()], random.fork());
                if random.u32(..50) == 0 {
                    _ = timeout(millis(random.u64(..3)), read).await;
                } else {
                    read.await;
                }
            }
            sleep(millis(1)).await;
        }
    }

    async fn read_once(self: &Arc<Self>, (kind, id): RowId, mut random: Rng) {
        let style = random.u32(..10);
        let count = if style == 0 { random.u32(2..12) } else { 1 };
        let ids = (id..id + count).map(|id| id % ROWS);
        let owed: Vec<_> = ids.clone().map(|id| self.ledger.owed(self.index, (kind, id))).collect();

        let (cache, node, mut random) = (&self.caches[kind], self.clone(), random.fork());
        let mut load = move |ids| node.clone().load(kind, ids, random.fork());
        let (answers, served) = observe(async {
            if style == 0 {
                let mut rows = cache.get_many(ids.clone(), load).await?;
                return Ok(ids.map(|id| rows.remove(&id)).collect());
            }
            let load = async move || Ok(load(vec![id]).await?.pop().map(|(_, row)| row));
            let answer: io::Result<Option<Loaded>> = match style {
                1 => cache.get_in_background(&id, load).await,
                _ => cache.get(&id, load).await,
            };
            answer.map(|answer| vec![answer])
        })
        .await;
        match answers {
            Ok(answers) => {
                for (owed, answer) in owed.into_iter().zip(answers) {
                    self.ledger.judge(owed, answer.as_ref(), served);
                }
            }
            Err(error) if error.to_string() == LOAD_ERROR => {}
            Err(error) => self.ledger.report(Promise::RightAnswer, format!("{error}: {owed:?}")),
        }
    }

    async fn write(self: Arc<Self>, mut random: Rng) {
        while !self.is_over.load(SeqCst) {
            let row = some_row(&mut random);
            self.write_once(row, &mut random).await;
            // A second write races with the load that the first one made necessary.
            if random.bool() {
                let (read, delay) = (self.read_once(row, random.fork()), millis(random.u64(..5)));
                tokio::join!(read, async {
                    sleep(delay).await;
                    self.write_once(row, &mut random).await;
                });
                self.read_once(row, random.fork()).await;
            }
            sleep(millis(random.u64(..100))).await;
        }
    }

    async fn write_once(&self, row: RowId, random: &mut Rng) {
        let ((kind, id), cache) = (row, &self.caches[row.0]);
        match random.u32(..500) {
            0 => self.change((0..ROWS).map(|id| (kind, id)), || cache.clear()).await,
            1..50 => {
                let kinds = (0..KINDS.len()).filter(|&kind| KINDS[kind].is_tagged);
                let ids = (id % TAGS..ROWS).step_by(TAGS as usize);
                let rows = kinds.flat_map(|kind| ids.clone().map(move |id| (kind, id)));
                self.change(rows, || self.handle.invalidate_tag(tag(id))).await
            }
            50..180 => self.put(row, random).await,
            // Behind the cache's back, so that only promise 1 binds.
            180..200 => _ = self.ledger.write(row),
            _ => self.change([row].into_iter(), || cache.invalidate(&id)).await,
        }
    }

    async fn change(
        &self,
        rows: impl Iterator<Item = RowId>,
        invalidate: impl FnOnce() -> Invalidation,
    ) {
        let written: Vec<_> = rows.map(|row| (row, self.ledger.write(row).0)).collect();
        let invalidation = invalidate();
        written
            .iter()
            .for_each(|&(row, version)| self.ledger.invalidated(self.index, row, version));
        let delivery = invalidation.await;
        for (row, version) in written {
            match delivery {
                Delivery::Delivered => self.ledger.delivered(row, version),
                Delivery::Pending => self.await_delivery(row, version),
            }
        }
    }

    async fn put(&self, row: RowId, random: &mut Rng) {
        let mut version = 0;
        let write = async {
            take_time(random).await;
            let value;
            (version, value) = self.ledger.write(row);
            take_time(random).await;
            value
        };
        self.caches[row.0].put(&row.1, move || write).await;
        self.ledger.invalidated(self.index, row, version);
        self.await_delivery(row, version);
    }

    fn await_delivery(&self, row: RowId, version: u64) {
        let mut undelivered = self.undelivered.lock();
        let latest = undelivered.entry(row).or_default();
        *latest = version.max(*latest);
    }

    async fn note_late_deliveries(self: Arc<Self>) {
        while !self.is_over.load(SeqCst) {
            let writes = std::mem::take(&mut *self.undelivered.lock());
            match self.handle.flush().await {
                Delivery::Delivered => writes
                    .into_iter()
                    .for_each(|(row, version)| self.ledger.delivered(row, version)),
                Delivery::Pending => {
                    writes.into_iter().for_each(|(row, version)| self.await_delivery(row, version))
                }
            }
            sleep(millis(20)).await;
        }
    }
}
