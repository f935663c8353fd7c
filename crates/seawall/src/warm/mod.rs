//! Loading entries before callers ask for them: warm-up and pinned keys.

mod pin;
#[cfg(feature = "cron")]
mod schedule;
mod warmer;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};

pub use self::pin::Pinned;
pub(crate) use self::pin::Pins;
pub(crate) use self::warmer::Routine;
pub use self::warmer::Warmer;
use crate::context::Context;
use crate::failure::Failure;
use crate::key::{Key, Value};
use crate::read::{Batch, Purpose};
use crate::store::Store;
use crate::{Cache, Error, Seawall, Served, clock};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How far a warm-up has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// Keys that are done with.
    pub keys: u64,
    /// Keys that this node's loader was asked for. The rest were cached, or loaded by others.
    pub loaded: u64,
    /// Times that a batch was shed, and so was tried again.
    pub retries: u64,
}

impl<K: Key, V: Value> Cache<K, V> {
    /// Caches `keys`, one batch at a time, at optional priority. Nodes that warm the same keys
    /// share the loads. `loader` may call the cached function itself.
    ///
    /// A batch that is shed waits and tries again, for as long as the pressure lasts. For a stream
    /// of keys, progress, a schedule or the `seawall warm` command, see [`warmer`](Self::warmer).
    ///
    /// ```
    /// # seawall::block_on(async {
    /// # let squares = seawall::Cache::<u64, u64>::builder("squares").ttl(std::time::Duration::from_secs(60)).build()?;
    /// let load = |ids: Vec<u64>| async { std::io::Result::Ok(ids.into_iter().map(|id| (id, id * id))) };
    /// assert_eq!(squares.warm(1..=1_000, load).await?.loaded, 1_000);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// At the first batch that fails. Earlier ones stay cached.
    pub async fn warm<F, I, E>(
        &self,
        keys: impl IntoIterator<Item = K>,
        loader: impl FnMut(Vec<K>) -> F,
    ) -> Result<Progress, E>
    where
        F: Future<Output = Result<I, E>>,
        I: IntoIterator<Item = (K, V)>,
        E: From<Error> + 'static,
    {
        let scope = Context::current().handle;
        let store = self.store(scope.as_ref())?;
        warm(store, scope, stream::iter(keys).map(Ok), loader, |_| {}).await
    }
}

async fn warm<K: Key, V: Value, F, I, E>(
    store: Arc<Store<K, V>>,
    scope: Option<Seawall>,
    keys: impl Stream<Item = Result<K, E>>,
    mut loader: impl FnMut(Vec<K>) -> F,
    report: impl Fn(Progress),
) -> Result<Progress, E>
where
    F: Future<Output = Result<I, E>>,
    I: IntoIterator<Item = (K, V)>,
    E: From<Error> + 'static,
{
    // Without leases, every node would read every row.
    if let Some(shared) = &store.shared {
        shared.shelf.remote.started().await;
    }
    let (mut keys, mut progress) = (pin!(keys.fuse()), Progress::default());
    report(progress);
    while store.is_enabled() {
        let mut batch = Vec::new();
        while batch.len() < store.policy.batch_size
            && let Some(key) = keys.next().await
        {
            batch.push(key?);
        }
        if batch.is_empty() {
            break;
        }
        let (mut pause, mut saw_stale) = (FIRST_PAUSE, false);
        loop {
            let counted = |keys: Vec<K>| {
                progress.loaded += keys.len() as u64;
                loader(keys)
            };
            let counted = Batch::new(counted, false);
            match store.fill(batch.clone(), Purpose::Warm, scope.clone(), counted).await {
                // Redis had old values. Now that this node holds them, a second pass reloads them.
                Ok(Served::Stale) if !saw_stale => {
                    saw_stale = true;
                    continue;
                }
                Ok(_) => break,
                Err(Failure::Cache(Error::Overloaded { .. })) => progress.retries += 1,
                Err(Failure::Cache(error)) => return Err(error.into()),
                Err(Failure::Loader(error)) => return Err(error),
            }
            report(progress);
            clock::sleep(pause.mul_f64(1.0 - fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        progress.keys += batch.len() as u64;
        report(progress);
        // Keys that are all cached never wait, and must not hold up the executor.
        futures_lite::future::yield_now().await;
    }
    tracing::info!(cache = store.spec.name, progress.keys, progress.loaded, "warm-up ended");
    Ok(progress)
}
