//! The one door to the database. Every way goes through it, and loads are counted here.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use sqlx::{Error, Result};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::own::Own;
use super::sample::Sample;

/// How long a query waits for a connection, as in an application's pool.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub enum Source {
    Sample(Sample),
    Own(Own),
}

/// The source, as one run of one way sees it.
pub struct Database {
    source: Arc<Source>,
    connections: Semaphore,
    latency: Duration,
    slowdown: Mutex<Duration>,
    meter: Mutex<Meter>,
}

#[derive(Default)]
pub struct Meter {
    pub loads: u64,
    pub keys: u64,
    at_once: u64,
    /// The loads running or waiting for a connection, after each change.
    pub levels: Vec<(Instant, u64)>,
}

impl Database {
    pub fn new(source: Arc<Source>, connections: u32, latency: Duration) -> Self {
        let connections = Semaphore::new(connections as usize);
        Self { source, connections, latency, slowdown: Mutex::default(), meter: Mutex::default() }
    }

    pub async fn read(&self, key: &str) -> Result<Option<String>> {
        match &*self.source {
            Source::Sample(sample) => self.load(1, sample.read(key)).await,
            Source::Own(own) => self.load(1, own.read(key)).await,
        }
    }

    pub async fn read_many(&self, keys: Vec<String>) -> Result<Vec<(String, String)>> {
        if let Source::Sample(sample) = &*self.source {
            return self.load(keys.len(), sample.read_many(&keys)).await;
        }
        let rows = try_join_all(keys.iter().map(|key| self.read(key))).await?;
        Ok(keys.into_iter().zip(rows).filter_map(|(key, row)| Some((key, row?))).collect())
    }

    /// Changes a row, and returns its new value. A write is not a load.
    pub async fn write(&self, key: &str) -> Result<String> {
        match &*self.source {
            Source::Sample(sample) => sample.rename(key).await,
            Source::Own(_) => Err(Error::InvalidArgument("your database is only read".into())),
        }
    }

    pub fn slow_down(&self, by: Duration) {
        *self.slowdown.lock() = by;
    }

    /// What was counted since the last call.
    pub fn take_meter(&self) -> Meter {
        let mut meter = self.meter.lock();
        let next = Meter { at_once: meter.at_once, ..Meter::default() };
        std::mem::replace(&mut meter, next)
    }

    async fn load<T>(&self, keys: usize, query: impl Future<Output = Result<T>>) -> Result<T> {
        let _counted = Counted::start(&self.meter, keys);
        let waited = timeout(PATIENCE, self.connections.acquire()).await;
        let _connection =
            waited.map_err(|_| Error::PoolTimedOut)?.map_err(|_| Error::PoolClosed)?;
        let added = self.latency + *self.slowdown.lock();
        if !added.is_zero() {
            sleep(added).await;
        }
        query.await
    }
}

/// A load under way. It ends when dropped, so one that is cancelled ends too.
struct Counted<'a>(&'a Mutex<Meter>);

impl<'a> Counted<'a> {
    fn start(meter: &'a Mutex<Meter>, keys: usize) -> Self {
        let mut counts = meter.lock();
        counts.loads += 1;
        counts.keys += keys as u64;
        counts.shift(1);
        Self(meter)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.lock().shift(-1);
    }
}

impl Meter {
    fn shift(&mut self, by: i64) {
        self.at_once = self.at_once.saturating_add_signed(by);
        self.levels.push((Instant::now(), self.at_once));
    }
}
