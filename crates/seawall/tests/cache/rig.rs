//! A cache in front of a database whose queries can be held and failed.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use seawall::{Cache, CacheBuilder, Clock, Config, Seawall};
use tokio::sync::watch;

/// Keys from here up have no row.
pub const ABSENT: u32 = 1_000_000;

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("bad query")]
    Ordinary,
    #[error("database down")]
    Down,
    #[error(transparent)]
    Cache(#[from] seawall::Error),
}

pub type Answer = Result<Option<u32>, Fault>;

#[derive(Default)]
pub struct State {
    /// The value of every row.
    pub version: u32,
    pub fault: Option<Fault>,
    /// The keys of each query so far.
    pub queries: Vec<Vec<u32>>,
    pub running: usize,
    pub peak: usize,
}

#[derive(Clone, Default)]
pub struct Database {
    pub state: Arc<Mutex<State>>,
    /// Queries with a number in this range are held after they have read their rows.
    held: watch::Sender<(usize, usize)>,
}

impl Database {
    pub async fn select(&self, keys: Vec<u32>) -> Result<HashMap<u32, u32>, Fault> {
        struct Running<'a>(&'a Database);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.state.lock().running -= 1;
            }
        }
        let (number, version) = {
            let mut state = self.state.lock();
            state.running += 1;
            state.peak = state.peak.max(state.running);
            state.queries.push(keys.clone());
            (state.queries.len() - 1, state.version)
        };
        let _running = Running(self);
        self.held.subscribe().wait_for(|(from, to)| !(*from..*to).contains(&number)).await.unwrap();
        let rows = keys.into_iter().filter(|key| *key < ABSENT).map(|key| (key, version));
        self.state.lock().fault.clone().map_or_else(|| Ok(rows.collect()), Err)
    }

    pub async fn row(&self, key: u32) -> Answer {
        Ok(self.select(vec![key]).await?.remove(&key))
    }

    /// Holds the next `count` queries until `release`.
    pub fn hold(&self, count: usize) {
        let next = self.loads();
        self.held.send_replace((next, next.saturating_add(count)));
    }

    pub fn release(&self) {
        self.held.send_replace((0, 0));
    }

    /// Lets the oldest held query go.
    pub fn release_one(&self) {
        self.held.send_modify(|(from, _)| *from += 1);
    }

    pub fn write(&self) -> u32 {
        let mut state = self.state.lock();
        state.version += 1;
        state.version
    }

    pub fn fail(&self, fault: Option<Fault>) {
        self.state.lock().fault = fault;
    }

    pub fn loads(&self) -> usize {
        self.state.lock().queries.len()
    }
}

pub type Builder = CacheBuilder<u32, u32>;

pub struct Rig {
    pub clock: Clock,
    pub handle: Seawall,
    pub db: Database,
    pub cache: Cache<u32, u32>,
}

impl Rig {
    /// A `ttl` of 100 s with no jitter, unless `options` says otherwise.
    pub fn new(options: impl FnOnce(Builder) -> Builder) -> Self {
        Self::with(Config::new(), options)
    }

    pub fn with(config: Config, options: impl FnOnce(Builder) -> Builder) -> Self {
        let clock = Clock::manual();
        let handle = Seawall::new(config.ignore_env().clock(clock.clone())).unwrap();
        let cache = options(builder("rows", &handle)).build().unwrap();
        Self { clock, handle, db: Database::default(), cache }
    }

    /// Another cache on the same handle and source.
    pub fn other(&self, name: &str, options: impl FnOnce(Builder) -> Builder) -> Cache<u32, u32> {
        options(builder(name, &self.handle)).build().unwrap()
    }

    pub fn start(&self, key: u32) -> Call<'_, Answer> {
        self.start_on(&self.cache, key)
    }

    pub fn start_on<'a>(&'a self, cache: &'a Cache<u32, u32>, key: u32) -> Call<'a, Answer> {
        Call::start(async move { cache.get(&key, || self.db.row(key)).await })
    }

    /// A read that must not wait.
    #[track_caller]
    pub fn read(&self, key: u32) -> Answer {
        self.start(key).done()
    }

    pub fn start_many(
        &self,
        keys: impl IntoIterator<Item = u32>,
    ) -> Call<'_, Result<HashMap<u32, u32>, Fault>> {
        let keys: Vec<_> = keys.into_iter().collect();
        Call::start(self.cache.get_many(keys, |keys| self.db.select(keys)))
    }
}

fn builder(name: &str, handle: &Seawall) -> Builder {
    Cache::builder(name)
        .handle(handle)
        .ttl(secs(100))
        .jitter(0.0)
        .outage_if(|fault: &Fault| *fault == Fault::Down)
}

/// A future that is polled only when the test says so.
pub struct Call<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    output: Option<T>,
}

impl<'a, T> Call<'a, T> {
    pub fn start(future: impl IntoFuture<Output = T> + 'a) -> Self {
        let mut call = Self { future: Box::pin(future.into_future()), output: None };
        call.is_waiting();
        call
    }

    /// Polls it once.
    pub fn is_waiting(&mut self) -> bool {
        if self.output.is_none()
            && let Poll::Ready(output) =
                self.future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            self.output = Some(output);
        }
        self.output.is_none()
    }

    #[track_caller]
    pub fn done(mut self) -> T {
        self.is_waiting();
        self.output.expect("the call is still waiting")
    }
}

/// Polls the calls in turn until all are done.
#[track_caller]
pub fn finish<T>(mut calls: Vec<Call<'_, T>>) -> Vec<T> {
    for _ in 0..10 * calls.len() {
        if calls.iter_mut().map(Call::is_waiting).filter(|waiting| *waiting).count() == 0 {
            break;
        }
    }
    calls.into_iter().map(Call::done).collect()
}

/// The text of the cache's own error.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(answer: Result<T, Fault>) -> String {
    match answer {
        Err(Fault::Cache(error)) => error.to_string(),
        other => panic!("expected the cache's error, got {other:?}"),
    }
}
