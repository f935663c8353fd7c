//! Pinned keys: never evicted, and reloaded by a task whenever they are due or gone.

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::RwLock;
use tokio::sync::SetOnce;

use crate::call::Call;
use crate::clock::{self, Millis};
use crate::context::Context;
use crate::entry::{Backoff, Entry, Verdict};
use crate::failure::Failure;
use crate::key::{Key, Value};
use crate::local::Class;
use crate::read::{Batch, Purpose};
use crate::runtime::{self, Task};
use crate::store::Store;
use crate::{Cache, Seawall};

/// Invalidated pins are found by looking, which keeps pins out of the write path. Many keys are
/// looked at less often.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const PAUSE_A_KEY: Duration = Duration::from_micros(20);

/// Keeps keys pinned until it is dropped. It comes from [`Cache::pin`].
#[must_use = "dropping this unpins the keys"]
pub struct Pinned {
    ready: Arc<SetOnce<()>>,
    _task: Task,
}

impl Pinned {
    /// Waits until every key has been cached once. While loads fail, it keeps waiting.
    pub async fn ready(&self) {
        self.ready.wait().await;
    }

    /// Ends the refreshes. The entries stay, as ordinary ones.
    pub fn unpin(self) {}
}

impl fmt::Debug for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pinned").field("ready", &self.ready.initialized()).finish_non_exhaustive()
    }
}

impl<K: Key, V: Value> Cache<K, V> {
    /// Keeps `keys` in this process, outside `capacity`. A task loads them now, before they expire
    /// and after an invalidation, whether or not anybody reads them. `loader` may call the cached
    /// function itself. Its failures are logged, and tried again.
    pub fn pin<F, I, E>(
        &self,
        keys: impl IntoIterator<Item = K>,
        loader: impl FnMut(Vec<K>) -> F + Send + 'static,
    ) -> Pinned
    where
        F: Future<Output = Result<I, E>> + Send + 'static,
        I: IntoIterator<Item = (K, V)> + Send + 'static,
        E: Display + Send + 'static,
    {
        let (keys, ready) = (keys.into_iter().collect(), Arc::new(SetOnce::new()));
        let task = keep(self.clone(), Context::current().handle, keys, loader, ready.clone());
        Pinned { ready, _task: runtime::for_users().spawn(task).into() }
    }
}

async fn keep<K: Key, V: Value, F, I, E: Display + 'static>(
    cache: Cache<K, V>,
    scope: Option<Seawall>,
    keys: Arc<[K]>,
    mut loader: impl FnMut(Vec<K>) -> F,
    ready: Arc<SetOnce<()>>,
) where
    F: Future<Output = Result<I, E>>,
    I: IntoIterator<Item = (K, V)>,
{
    let mut backoffs: Vec<Backoff> = keys.iter().map(|_| Backoff::default()).collect();
    let (mut hold, mut failing) = (None::<Hold<K, V>>, false);
    loop {
        // Asked each time, as `install` gives the cache another store.
        let store = match cache.store(scope.as_ref()) {
            Ok(store) => store,
            Err(error) => return tracing::error!(%error, "keys cannot be pinned"),
        };
        if hold.as_ref().is_none_or(|hold| !Arc::ptr_eq(&hold.store, &store)) {
            hold = Some(Hold::new(store.clone(), keys.clone()));
        }
        let (now, mut next, mut wanted) = (store.clock.now(), Millis::MAX, Vec::new());
        let mut all_held = true;
        for (at, key) in keys.iter().enumerate().filter(|_| store.is_enabled()) {
            let due = store.due(key, now);
            all_held &= due.is_some();
            match due {
                Some(due) if due > now => {
                    (next, backoffs[at]) = (next.min(due), Backoff::default())
                }
                _ if backoffs[at].is_over(now) => wanted.push(at),
                _ => {}
            }
        }
        if all_held {
            _ = ready.set(());
        }
        for batch in wanted.chunks(store.policy.batch_size) {
            let batch_keys = batch.iter().map(|&at| keys[at].clone()).collect();
            let loader = Batch::new(&mut loader, false);
            let fill = store.fill(batch_keys, Purpose::Keep, scope.clone(), loader);
            let failure = match AssertUnwindSafe(fill).catch_unwind().await {
                Ok(Ok(_)) => None,
                Ok(Err(Failure::Loader(error))) => Some(error.to_string()),
                Ok(Err(Failure::Cache(error))) => Some(error.to_string()),
                Err(_) => Some("the loader panicked".into()),
            };
            if !std::mem::replace(&mut failing, failure.is_some())
                && let Some(error) = failure
            {
                tracing::warn!(cache = cache.name(), error, "pinned keys cannot be loaded for now");
            }
            // Also without a failure: a value may be one that is never stored.
            let (now, dice) = (store.clock.now(), fastrand::f64());
            for &at in batch {
                match store.due(&keys[at], now) {
                    Some(due) if due > now => next = next.min(due),
                    _ => backoffs[at].fail(now, dice),
                }
            }
        }
        let pause = PAUSE_A_KEY.saturating_mul(keys.len().try_into().unwrap_or(u32::MAX));
        store.clock.until(next, clock::sleep(pause.max(LOOK_EVERY))).await;
        futures_lite::future::yield_now().await;
    }
}

/// A store's pinned keys, each with the number of its holders.
pub(crate) struct Pins<K> {
    holders: RwLock<foldhash::HashMap<K, usize>>,
    len: AtomicUsize,
}

impl<K> Default for Pins<K> {
    fn default() -> Self {
        Self { holders: RwLock::default(), len: 0.into() }
    }
}

impl<K: Key> Pins<K> {
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::SeqCst)
    }

    /// Ask under the key's lock.
    pub(crate) fn class(&self, key: &K, is_absent: bool) -> Class {
        match is_absent {
            _ if self.len() > 0 && self.holders.read().contains_key(key) => Class::Pinned,
            true => Class::Absent,
            false => Class::Value,
        }
    }

    fn change(&self, key: &K, by: isize) {
        let mut holders = self.holders.write();
        match holders.remove(key).unwrap_or(0).saturating_add_signed(by) {
            0 => {}
            left => _ = holders.insert(key.clone(), left),
        }
        self.len.store(holders.len(), Ordering::SeqCst);
    }
}

struct Hold<K: Key, V: Value> {
    store: Arc<Store<K, V>>,
    keys: Arc<[K]>,
}

impl<K: Key, V: Value> Hold<K, V> {
    fn new(store: Arc<Store<K, V>>, keys: Arc<[K]>) -> Self {
        keys.iter().for_each(|key| store.change_pin(key, 1));
        Self { store, keys }
    }
}

impl<K: Key, V: Value> Drop for Hold<K, V> {
    fn drop(&mut self) {
        self.keys.iter().for_each(|key| self.store.change_pin(key, -1));
    }
}

impl<K: Key, V: Value> Store<K, V> {
    /// When the key's entry is to be refreshed. `None` if it has none.
    fn due(&self, key: &K, now: Millis) -> Option<Millis> {
        let due = |entry: &Entry<V>| {
            (self.verdict(entry, now, false) != Verdict::Gone).then_some(entry.life.due)
        };
        self.local.peek(key, due)?
    }

    /// Also moves the key's entry to the budget that it now draws on.
    fn change_pin(&self, key: &K, by: isize) {
        self.pins.change(key, by);
        let _outside_the_lock = self.local.postpone_drops();
        self.flights.board(key, &Call::new(None, false), self.validity(key), |_| {
            if let Some(entry) = self.local.peek(key, Entry::clone) {
                let bytes = self.weigh(key, entry.value.as_ref(), 0);
                let class = self.pins.class(key, entry.value.is_none());
                self.local.insert(key.clone(), entry, bytes, class);
            }
            Some(())
        });
    }
}
