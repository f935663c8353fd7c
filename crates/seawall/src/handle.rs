//! The [`Seawall`] handle, and the process-wide default.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::builder::Spec;
use crate::context::{self, Context};
use crate::key::{Key, Value};
use crate::node::Node;
use crate::store::Store;
use crate::write::{self, Evictions};
use crate::{Config, Delivery, Error, Invalidation, Stats};

/// How long `flush` gives a Redis that is out of reach to come back.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

static INSTALLED: OnceLock<Seawall> = OnceLock::new();
static PROVISIONAL: OnceLock<Result<Seawall, Error>> = OnceLock::new();

/// One node of a fleet: it owns the Redis link and the guards that its caches share.
///
/// Most programs never name one. Attributes use a process-wide default, which comes from the
/// `SEAWALL_*` variables or from [`install`]. Tests make their own, and run in its
/// [`scope`](Self::scope). Clones are cheap and refer to the same node.
#[derive(Clone)]
pub struct Seawall(Arc<Inner>);

struct Inner {
    node: Arc<Node>,
    /// The stores of the caches used in this handle's scope, which nothing else keeps alive.
    scoped: Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>,
}

/// Sets up the process-wide default handle. Call it once, early in `main`.
///
/// It does not wait for Redis: a node joins whenever Redis can be reached. Caches that were used
/// before this call move over: they start empty, and their invalidations are sent to the fleet.
///
/// # Errors
///
/// If a setting is bad, or a handle is installed already.
pub fn install(config: Config) -> Result<Seawall, Error> {
    let handle = Seawall::new(config)?;
    INSTALLED
        .set(handle.clone())
        .map_err(|_| Error::config("install", "a default handle is installed already"))?;
    if let Some(Ok(provisional)) = PROVISIONAL.get() {
        provisional.node().retire(handle.node());
    }
    write::resend_early_invalidations();
    Ok(handle)
}

pub(crate) fn installed() -> Option<&'static Seawall> {
    INSTALLED.get()
}

impl Seawall {
    /// A private handle, for [`scope`](Self::scope) or [`CacheBuilder::handle`](crate::CacheBuilder::handle).
    ///
    /// # Errors
    ///
    /// If a setting is bad.
    pub fn new(config: Config) -> Result<Self, Error> {
        Self::start(config, false)
    }

    fn start(config: Config, provisional: bool) -> Result<Self, Error> {
        Ok(Self(Arc::new(Inner {
            node: Node::start(config.resolve()?, provisional),
            scoped: Mutex::default(),
        })))
    }

    /// The handle that attributes use here: the enclosing scope's, or the process-wide default.
    ///
    /// # Errors
    ///
    /// If the default comes from `SEAWALL_*` variables and one is bad.
    pub fn current() -> Result<Self, Error> {
        Context::current().handle.map_or_else(|| Self::process_wide().cloned(), Ok)
    }

    pub(crate) fn process_wide() -> Result<&'static Self, Error> {
        if let Some(installed) = installed() {
            return Ok(installed);
        }
        let provisional = PROVISIONAL.get_or_init(|| Self::start(Config::new(), true));
        // `install` may have run meanwhile, and found nothing to retire.
        installed().map_or_else(|| provisional.as_ref().map_err(Error::clone), Ok)
    }

    /// Runs `future` with attributes, and caches built without a handle, using this one. The scope
    /// reaches `join!` and `select!`, but not spawned tasks: wrap those too.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let handle = self.clone();
        context::with(|context| context.handle = Some(handle), future)
    }

    /// Waits for the first attempt to reach Redis, join the fleet and copy its hot keys, and says
    /// whether the node is in touch with Redis now. Always true without Redis. Reads need not wait
    /// for this, but a health check should.
    pub async fn connected(&self) -> bool {
        let Some(remote) = &self.node().remote else { return true };
        self.node().control.started().await;
        remote.is_connected()
    }

    /// Invalidates every entry with this tag, in all of this handle's caches on every node.
    pub fn invalidate_tag(&self, tag: impl ToString) -> Invalidation {
        Evictions::on(self).tag(tag).send_once()
    }

    /// The off switch. While off, this node neither reads nor stores entries, and every call runs
    /// its loader under the ceiling. It still sends its invalidations.
    pub fn set_enabled(&self, enabled: bool) {
        self.node().set_enabled(enabled);
    }

    /// For shutdown: waits for the invalidations that are still settling or pending. That takes
    /// `settle` at most, and two seconds more if Redis is out of reach.
    pub async fn flush(&self) -> Delivery {
        let node = self.node();
        write::finish_settling(node).await;
        match &node.remote {
            Some(remote) if !remote.drain(FLUSH_PATIENCE).await => Delivery::Pending,
            _ => Delivery::Delivered,
        }
    }

    /// The counters of each cache that has been used on this handle, by name.
    pub fn stats(&self) -> BTreeMap<String, Stats> {
        self.node().members().into_iter().map(|(name, member)| (name, member.stats())).collect()
    }

    pub(crate) fn node(&self) -> &Arc<Node> {
        &self.0.node
    }

    pub(crate) fn scoped_store<K: Key, V: Value>(
        &self,
        spec: &Arc<Spec<K, V>>,
    ) -> Result<Arc<Store<K, V>>, Error> {
        let known = self
            .0
            .scoped
            .lock()
            .get(&spec.name)
            .cloned()
            .and_then(|store| store.downcast::<Store<K, V>>().ok());
        if let Some(store) = known.filter(|store| Arc::ptr_eq(&store.spec, spec)) {
            return Ok(store);
        }
        let store = self.node().store(spec)?;
        self.0.scoped.lock().insert(spec.name.clone(), store.clone());
        Ok(store)
    }
}

impl fmt::Debug for Seawall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = &self.node().settings;
        f.debug_struct("Seawall")
            .field("redis", &settings.redis)
            .field("namespace", &settings.namespace)
            .finish_non_exhaustive()
    }
}
