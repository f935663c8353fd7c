//! The typed API, which the attributes expand to.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::smallvec;

use crate::builder::Spec;
use crate::context::{self, Context};
use crate::failure::Failure;
use crate::filter::Attachment;
use crate::key::{Key, Value};
use crate::node::Member;
use crate::outcome::conclude;
use crate::read::{Batch, Miss, Single};
use crate::store::Store;
use crate::write::{self, Evictions};
use crate::{AsKey, CacheBuilder, Error, Invalidation, Outcome, Seawall, Stats};

/// A cache from keys to values, with both tiers and every defence.
///
/// `V` is the bare value: a loader that returns `Result<Option<Product>, E>` fills a
/// `Cache<K, Product>`. Clones are cheap and share entries.
///
/// ```
/// use std::time::Duration;
///
/// # seawall::block_on(async {
/// let names = seawall::Cache::<u64, String>::builder("names").ttl(Duration::from_secs(60)).build()?;
///
/// let name = names.get(&7, || async { std::io::Result::Ok(Some("Ada".to_owned())) }).await?;
/// assert_eq!(name.as_deref(), Some("Ada"));
///
/// names.invalidate(&7).await;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct Cache<K, V>(Arc<Inner<K, V>>);

struct Inner<K, V> {
    /// On the cache's own handle, or else on the installed default.
    store: OnceLock<Arc<Store<K, V>>>,
    /// On the default from before `install`, which then switches it off.
    early_store: OnceLock<Arc<Store<K, V>>>,
    /// The filter of `early_store`, until `store` takes it.
    early_filter: Mutex<Option<Attachment<K>>>,
    has_own_handle: bool,
    spec: Arc<Spec<K, V>>,
}

impl<K: Key, V: Value> Cache<K, V> {
    /// Starts describing a cache. The name is part of each key in Redis, and picks the cache's
    /// settings in configuration.
    pub fn builder(name: impl Into<String>) -> CacheBuilder<K, V> {
        CacheBuilder::new(name.into())
    }

    pub(crate) fn new(spec: Spec<K, V>, handle: Option<Seawall>) -> Result<Self, Error> {
        let spec = Arc::new(spec);
        let store = handle.map(|handle| handle.node().store(&spec)).transpose()?;
        if let Some(store) = store.as_ref().filter(|_| spec.tags.is_some()) {
            write::note_tied_tags(&store.node);
        }
        let (has_own_handle, store) =
            (store.is_some(), store.map(OnceLock::from).unwrap_or_default());
        let (early_store, early_filter) = Default::default();
        Ok(Self(Arc::new(Inner { store, early_store, early_filter, has_own_handle, spec })))
    }

    /// The key's value. On a miss, one caller in the fleet runs its `loader`, inside its own call,
    /// and the others wait for that.
    #[inline]
    pub async fn get<Q, O, F>(&self, key: &Q, loader: impl FnOnce() -> F) -> O
    where
        Q: AsKey<K> + ?Sized,
        F: Future<Output = O>,
        O: Outcome<V, Error: 'static>,
    {
        let load = match self.begin(key, !O::OPTIONAL) {
            Ok(hit) => return O::join(Ok(hit)),
            Err(miss) => miss.load(
                Single::new(|| async { loader().await.split() }),
                self.0.spec.errors(O::FALLIBLE),
            ),
        };
        conclude(load.await)
    }

    /// [`get`](Self::get) for plain functions. It blocks the thread while it waits.
    #[inline]
    pub fn get_blocking<Q, O>(&self, key: &Q, loader: impl FnOnce() -> O) -> O
    where
        Q: AsKey<K> + ?Sized,
        O: Outcome<V, Error: 'static>,
    {
        match self.begin(key, !O::OPTIONAL) {
            Ok(hit) => O::join(Ok(hit)),
            Err(miss) => {
                let loader = Single::new(|| async { loader().split() });
                conclude(crate::block_on(miss.load(loader, self.0.spec.errors(O::FALLIBLE))))
            }
        }
    }

    /// [`get`](Self::get) with the load run as a task. Nobody waits for a refresh, and a caller that
    /// gives up does not abort a slow load.
    #[inline]
    pub async fn get_in_background<Q, O, F>(
        &self,
        key: &Q,
        loader: impl FnOnce() -> F + Send + 'static,
    ) -> O
    where
        Q: AsKey<K> + ?Sized,
        F: Future<Output = O> + Send + 'static,
        O: Outcome<V, Error: Send + 'static> + 'static,
    {
        let load = match self.begin(key, !O::OPTIONAL) {
            Ok(hit) => return O::join(Ok(hit)),
            Err(miss) => miss.load_in_background(
                Single::new(|| async { loader().await.split() }),
                self.0.spec.errors(O::FALLIBLE),
            ),
        };
        conclude(load.await)
    }

    /// The values of those `keys` that exist. It shares entries and loads with single reads.
    ///
    /// `loader` gets only the missing keys, `batch_size` at a time. A key that it does not return is
    /// absent.
    ///
    /// # Errors
    ///
    /// If any key has no answer. Those that were loaded by then stay cached.
    pub async fn get_many<F, I, E>(
        &self,
        keys: impl IntoIterator<Item = K>,
        loader: impl FnMut(Vec<K>) -> F,
    ) -> Result<HashMap<K, V>, E>
    where
        F: Future<Output = Result<I, E>>,
        I: IntoIterator<Item = (K, V)>,
        E: From<Error> + 'static,
    {
        let load = self.begin_many(keys).load(Batch::new(loader, true), self.0.spec.errors(true));
        load.await.map_err(|failure| match failure {
            Failure::Loader(error) => error,
            Failure::Cache(error) => error.into(),
        })
    }

    /// Runs `write`, which changes the key's row and returns its new value, and stores that value.
    ///
    /// If anything else touched the key meanwhile, or the write fails or is cancelled, the key is
    /// invalidated instead. So of two racing writers, the older value is never left cached.
    pub async fn put<Q, O, F>(&self, key: &Q, write: impl FnOnce() -> F) -> O
    where
        Q: AsKey<K> + ?Sized,
        F: Future<Output = O>,
        O: Outcome<V>,
    {
        O::join(write::put(self, key.to_key(), async { write().await.split() }).await)
    }

    /// Ends the key's entry on every node, and any load of it that is under way.
    ///
    /// It takes effect on this node before it returns. Await the result to wait for Redis.
    pub fn invalidate<Q: AsKey<K> + ?Sized>(&self, key: &Q) -> Invalidation {
        Evictions::new().key(self, key.to_key()).send_once()
    }

    /// [`invalidate`](Self::invalidate) for every key, in constant time.
    pub fn clear(&self) -> Invalidation {
        Evictions::new().all(self).send_once()
    }

    /// The cache's name.
    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    /// This process's counters.
    pub fn stats(&self) -> Stats {
        self.store(Context::current().handle.as_ref())
            .map(|store| store.stats())
            .unwrap_or_default()
    }

    /// A local hit, the filter's "absent", or what is needed to go on down the read path.
    #[doc(hidden)]
    #[inline(always)]
    pub fn begin<Q: AsKey<K> + ?Sized>(
        &self,
        key: &Q,
        needs_value: bool,
    ) -> Result<Option<V>, Miss<K, V>> {
        let plain = self
            .0
            .store
            .get()
            .or_else(|| self.0.early_store.get())
            .filter(|_| !context::is_diverted());
        match plain.and_then(|store| store.hit(key, needs_value)) {
            Some(hit) => Ok(hit),
            None if !needs_value && plain.is_some_and(|store| store.filters_out(key)) => Ok(None),
            None => self.begin_in_context(key, needs_value, plain.is_some()),
        }
    }

    #[inline(never)]
    fn begin_in_context<Q: AsKey<K> + ?Sized>(
        &self,
        key: &Q,
        needs_value: bool,
        looked: bool,
    ) -> Result<Option<V>, Miss<K, V>> {
        let context = Context::current();
        let store = self.store(context.handle.as_ref());
        if !looked
            && !context.bypasses_cache()
            && let Some(hit) =
                store.as_ref().ok().and_then(|store| store.hit_or_filter(key, needs_value))
        {
            return Ok(hit);
        }
        Err(Miss { store, context, needs_value, keys: smallvec![key.to_key()], hits: Vec::new() })
    }

    /// [`begin`](Self::begin) for a batch.
    #[doc(hidden)]
    pub fn begin_many(&self, keys: impl IntoIterator<Item = K>) -> Miss<K, V> {
        let context = Context::current();
        let store = self.store(context.handle.as_ref());
        let usable = store.as_ref().ok().filter(|_| !context.bypasses_cache());
        let (mut hits, mut missing, mut seen) =
            (Vec::new(), smallvec![], HashSet::<_, foldhash::fast::RandomState>::default());
        for key in keys {
            match usable.and_then(|store| store.hit(&key, false)) {
                Some(hit) => hits.push((key, hit)),
                None if !seen.insert(key.clone()) => {}
                None if usable.is_some_and(|store| store.filters_out(&key)) => {
                    hits.push((key, None))
                }
                None => missing.push(key),
            }
        }
        Miss { store, context, needs_value: false, keys: missing, hits }
    }

    /// The store that a call in the scope of `handle` uses.
    pub(crate) fn store(&self, handle: Option<&Seawall>) -> Result<Arc<Store<K, V>>, Error> {
        let Inner { store, early_store, has_own_handle, spec, .. } = &*self.0;
        if let Some(handle) = handle.filter(|_| !has_own_handle) {
            return handle.scoped_store(spec);
        }
        if let Some(store) = store.get() {
            return Ok(store.clone());
        }
        let node = Seawall::process_wide()?.node();
        let slot = if node.provisional { early_store } else { store };
        if let Some(store) = slot.get() {
            return Ok(store.clone());
        }
        let new = node.store(spec)?;
        let store = slot.get_or_init(|| new);
        self.move_filter_to(store);
        Ok(store.clone())
    }

    pub(crate) fn early_filter(&self) -> &Mutex<Option<Attachment<K>>> {
        &self.0.early_filter
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<K, V> Clone for Cache<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, V> fmt::Debug for Cache<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("name", &self.0.spec.name).finish_non_exhaustive()
    }
}
