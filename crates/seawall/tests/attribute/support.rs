use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use seawall::{Config, Seawall};

/// Stands for a database: it counts loads, and has neither `Hash` nor serde.
#[derive(Clone, Default)]
pub(crate) struct Db(Arc<AtomicU32>);

impl Db {
    /// Counts a load and returns its number, from 1.
    pub(crate) fn load(&self) -> u32 {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(crate) fn loads(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }
}

pub(crate) type Answer<T> = io::Result<T>;

/// Second invalidations come too late to disturb a test.
pub(crate) fn config() -> Config {
    Config::new().ignore_env().set("settle", "1h")
}

pub(crate) fn handle() -> Seawall {
    Seawall::new(config()).unwrap()
}

/// Runs a test with caches of its own, and proves that its future is `Send`.
pub(crate) async fn isolated(test: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(handle().scope(test)).await.unwrap();
}

pub(crate) fn isolated_blocking(test: impl FnOnce()) {
    seawall::block_on(handle().scope(async { test() }));
}
