//! A warm-up that can be run again: from code, on a schedule, or on an operator's command.

use std::fmt::{self, Display};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{Progress, warm};
use crate::context::Context;
use crate::key::{Key, Value};
use crate::node::{Member, Node};
use crate::runtime::{self, Task};
use crate::{Cache, Error, Seawall};

type Report = Box<dyn Fn(Progress) + Send + Sync>;

/// A cache's standing warm-up, from [`Cache::warmer`]. While it lives, the `seawall warm` command
/// can run it.
#[must_use = "dropping a warmer ends its schedule, and hides it from `seawall warm`"]
pub struct Warmer<E> {
    pub(super) plan: Arc<Plan<E>>,
    pub(super) schedules: Vec<Task>,
}

pub(super) struct Plan<E> {
    pub cache: String,
    runtime: Handle,
    job: Box<dyn Job<E>>,
    progress: Arc<Mutex<Progress>>,
}

/// A warm-up without its key and value types.
trait Job<E>: Send + Sync {
    /// `keys` are as an operator typed them. `None` lists them anew.
    fn run(&self, keys: Option<Vec<String>>, report: Report) -> BoxFuture<'_, Result<Progress, E>>;
    fn home(&self) -> Result<(Arc<Node>, Arc<dyn Member>), Error>;
}

/// A warm-up without any of its types, as commands and schedules run it.
pub(crate) trait Routine: Send + Sync {
    /// The node and the store that a run would use now.
    fn home(&self) -> Result<(Arc<Node>, Arc<dyn Member>), Error>;

    /// Runs on the application's runtime, to its end.
    fn start(
        self: Arc<Self>,
        keys: Option<Vec<String>>,
        report: Report,
    ) -> BoxFuture<'static, Result<Progress, String>>;
}

struct Typed<K, V, S, L> {
    cache: Cache<K, V>,
    scope: Option<Seawall>,
    list: S,
    loader: L,
}

impl<K: Key, V: Value> Cache<K, V> {
    /// Describes a [`warm`](Self::warm) that can be run again. `keys` lists the keys for each run.
    /// Nothing is loaded until [`Warmer::run`], a schedule or the `seawall warm` command says so.
    pub fn warmer<S, F, I, E>(
        &self,
        keys: impl Fn() -> S + Send + Sync + 'static,
        loader: impl Fn(Vec<K>) -> F + Send + Sync + 'static,
    ) -> Warmer<E>
    where
        S: Stream<Item = Result<K, E>> + Send + 'static,
        F: Future<Output = Result<I, E>> + Send + 'static,
        I: IntoIterator<Item = (K, V)> + Send + 'static,
        E: From<Error> + Display + Send + 'static,
    {
        let scope = Context::current().handle;
        let plan = Arc::new(Plan {
            cache: self.name().into(),
            runtime: runtime::for_users(),
            job: Box::new(Typed { cache: self.clone(), scope, list: keys, loader }),
            progress: Arc::default(),
        });
        // A bad setting is reported by each run.
        if let Ok((node, _)) = plan.job.home() {
            node.control.offer_warmer(self.name(), Arc::downgrade(&plan) as _);
        }
        Warmer { plan, schedules: Vec::new() }
    }
}

impl<E: 'static> Warmer<E> {
    /// Lists the keys and warms them, on this node, now. It suits start-up.
    ///
    /// # Errors
    ///
    /// If the listing or a batch fails.
    pub async fn run(&self) -> Result<Progress, E> {
        self.plan.run(None, Box::new(|_| {})).await
    }

    /// Of the run that is under way on this node, or else of the last one.
    pub fn progress(&self) -> Progress {
        *self.plan.progress.lock()
    }
}

impl<E> Plan<E> {
    fn run(&self, keys: Option<Vec<String>>, report: Report) -> BoxFuture<'_, Result<Progress, E>> {
        let latest = self.progress.clone();
        let report = move |progress| {
            *latest.lock() = progress;
            report(progress);
        };
        self.job.run(keys, Box::new(report))
    }
}

impl<E: Display + Send + 'static> Routine for Plan<E> {
    fn home(&self) -> Result<(Arc<Node>, Arc<dyn Member>), Error> {
        self.job.home()
    }

    fn start(
        self: Arc<Self>,
        keys: Option<Vec<String>>,
        report: Report,
    ) -> BoxFuture<'static, Result<Progress, String>> {
        let (runtime, cache) = (self.runtime.clone(), self.cache.clone());
        let run = async move { self.run(keys, report).await.map_err(|error| error.to_string()) };
        let ended = runtime.spawn(run).map(move |ended| {
            ended
                .unwrap_or_else(|_| Err("its loader panicked, or its runtime is gone".into()))
                .inspect_err(|error| tracing::warn!(cache, error, "a warm-up failed"))
        });
        ended.boxed()
    }
}

impl<K: Key, V: Value, List, Load, S, F, I, E> Job<E> for Typed<K, V, List, Load>
where
    List: Fn() -> S + Send + Sync,
    Load: Fn(Vec<K>) -> F + Send + Sync,
    S: Stream<Item = Result<K, E>> + Send + 'static,
    F: Future<Output = Result<I, E>> + Send + 'static,
    I: IntoIterator<Item = (K, V)> + Send + 'static,
    E: From<Error> + Send + 'static,
{
    fn run(&self, keys: Option<Vec<String>>, report: Report) -> BoxFuture<'_, Result<Progress, E>> {
        Box::pin(async move {
            let store = self.cache.store(self.scope.as_ref())?;
            let keys = match keys {
                None => (self.list)().left_stream(),
                Some(typed) => {
                    let keys = typed.iter().filter_map(|key| store.read_key(key));
                    stream::iter(keys.map(Ok).collect::<Vec<_>>()).right_stream()
                }
            };
            warm(store, self.scope.clone(), keys, &self.loader, report).await
        })
    }

    fn home(&self) -> Result<(Arc<Node>, Arc<dyn Member>), Error> {
        let store = self.cache.store(self.scope.as_ref())?;
        Ok((store.node.clone(), store))
    }
}

impl<E> fmt::Debug for Warmer<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Warmer")
            .field("cache", &self.plan.cache)
            .field("schedules", &self.schedules.len())
            .finish_non_exhaustive()
    }
}
