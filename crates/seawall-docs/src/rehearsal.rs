//! What the walkthrough runs on: a database that counts, a crowd of callers and a manual clock.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::task::Poll;

use futures_util::future::maybe_done;
use futures_util::stream::{self, BoxStream, StreamExt};

pub use std::io;
pub use std::time::Duration;

pub use seawall::{Clock, Config, Filter, Seawall};

const ROWS: u64 = 1_000;

/// Stands for a table with the ids `0..1_000`.
#[derive(Clone, Default)]
pub struct Db(Arc<State>);

#[derive(Default)]
struct State {
    queries: AtomicU32,
    running: AtomicU32,
    peak: AtomicU32,
    down: AtomicBool,
}

impl Db {
    /// One row, in one query.
    pub async fn name(&self, id: u64) -> io::Result<Option<String>> {
        Ok(self.names(&[id]).await?.remove(&id))
    }

    /// Many rows, in one query. It lasts until the next poll, so that concurrent queries overlap.
    pub async fn names(&self, ids: &[u64]) -> io::Result<HashMap<u64, String>> {
        self.0.queries.fetch_add(1, SeqCst);
        self.0.peak.fetch_max(self.0.running.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::task::yield_now().await;
        self.0.running.fetch_sub(1, SeqCst);
        if self.0.down.load(SeqCst) {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        Ok(ids.iter().filter(|&&id| id < ROWS).map(|&id| (id, format!("product {id}"))).collect())
    }

    /// Every id, in one query.
    pub fn ids(&self) -> BoxStream<'_, io::Result<u64>> {
        self.0.queries.fetch_add(1, SeqCst);
        stream::iter(0..ROWS).map(Ok).boxed()
    }

    /// Refuses connections from now on.
    pub fn go_down(&self) {
        self.0.down.store(true, SeqCst);
    }

    /// How many queries there were since this was last asked.
    pub fn queries(&self) -> u32 {
        self.0.queries.swap(0, SeqCst)
    }

    /// The most queries that ran at once since this was last asked.
    pub fn peak(&self) -> u32 {
        self.0.peak.swap(0, SeqCst)
    }
}

/// Makes the calls `call(0)` to `call(999)` at once, and says how many failed.
///
/// Unlike `join_all`, it polls every call in every round, which makes the counts repeatable.
pub async fn crowd<T, F>(call: impl Fn(u64) -> F) -> usize
where
    F: Future<Output = io::Result<T>>,
{
    let mut calls: Vec<_> = (0..ROWS).map(|n| Box::pin(maybe_done(call(n)))).collect();
    poll_fn(|context| {
        let waiting =
            calls.iter_mut().map(|call| call.as_mut().poll(context)).filter(Poll::is_pending);
        if waiting.count() == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    calls.iter_mut().filter_map(|call| call.as_mut().take_output()?.err()).count()
}

/// Runs an example on a handle of its own.
pub fn rehearse(example: impl AsyncFnOnce(Db, Clock) -> io::Result<()>) {
    let clock = Clock::manual();
    // A filter's first scan waits for `settle`, which would never pass on a manual clock.
    let config = Config::new().ignore_env().clock(clock.clone()).settle(Duration::ZERO);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let example = Seawall::new(config).unwrap().scope(example(Db::default(), clock));
    runtime.block_on(example).unwrap();
}
