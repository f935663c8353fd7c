//! Connections to Redis. Knows nothing of caches.
//!
//! `discovery` finds the primaries and installs them in the `router`, which keeps a supervised
//! `shard` for each. `dispatch` sends commands over the shards' connections. Everything runs on
//! Seawall's own thread, and callers never connect, probe or wait for a server that is down.

mod address;
mod command;
mod connection;
mod context;
mod dedicated;
mod discovery;
mod dispatch;
mod heartbeat;
mod pipeline;
mod raw;
mod reply;
mod router;
mod shard;
#[cfg(all(test, feature = "tls"))]
mod tests;
mod tls;
mod url;
mod waiting;
#[cfg_attr(not(feature = "redis"), path = "no_wire.rs")]
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use command::{Command, Script};
use context::Context;
pub(crate) use dedicated::Dedicated;
pub use raw::RawRedis;
pub(crate) use reply::{Fault, Reply, Term, Value};
use router::Router;
use shard::Shard;
use tokio::sync::SetOnce;
pub(crate) use url::RedisUrl;

use crate::clock::Clock;
use crate::runtime::Task;

pub(crate) struct Link {
    router: Arc<Router>,
    started: Arc<SetOnce<()>>,
    _discovery: Task,
}

impl Link {
    /// Returns at once, and stays connected until dropped. `on_new_term` runs on Seawall's own
    /// thread when a primary shows a new term, before any command is sent to it in that term.
    pub(crate) fn start(
        url: RedisUrl,
        timeout: Duration,
        clock: Clock,
        on_new_term: Box<dyn Fn() + Send + Sync>,
    ) -> Arc<Self> {
        let router = Arc::new(Router::new(Context::new(url, timeout, clock, on_new_term)));
        let started = Arc::new(SetOnce::new());
        Arc::new(Self {
            _discovery: Task::spawn(discovery::run(router.clone(), started.clone())),
            router,
            started,
        })
    }

    /// One outcome per command, in order, within `budget`. Only for Seawall's own thread.
    ///
    /// A shard runs its commands in order, except that one which is redirected, or whose script
    /// must first be loaded, runs after the others.
    pub(crate) async fn send(
        &self,
        commands: Vec<Command>,
        budget: Duration,
    ) -> Vec<Result<Reply, Fault>> {
        dispatch::send(&self.router, &commands, budget).await
    }

    /// The breaker of the key's shard is closed.
    pub(crate) fn is_up(&self, key: &str) -> bool {
        let routes = self.router.routes();
        routes.owner(key).is_some_and(|shard| shard.is_up())
    }

    /// The same for keys on one shard. `key` is built only on a Cluster.
    pub(crate) fn shard_id(&self, key: impl FnOnce() -> String) -> usize {
        let routes = self.router.routes();
        let shard = routes.is_cluster.then(|| routes.owner(&key())).flatten();
        shard.map_or(0, |shard| Arc::as_ptr(shard).addr())
    }

    /// Why some server was last found unusable.
    pub(crate) fn last_trouble(&self) -> Option<String> {
        self.router.context.last_trouble()
    }

    pub(crate) fn all_up(&self) -> bool {
        self.router.routes().all(Shard::is_up)
    }

    /// The first attempt to reach every shard has ended, either way.
    #[cfg(test)]
    pub(crate) fn has_started(&self) -> bool {
        self.started.initialized()
    }

    pub(crate) async fn started(&self) {
        self.started.wait().await;
    }

    /// Wakes at the next change of any shard's state or primary. It listens from this call on,
    /// so call it, then check the state, then await it.
    pub(crate) fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.router.context.changed.listen()
    }

    /// That server's clock minus `Clock::now()`, in milliseconds. Never too small.
    pub(crate) fn clock_offset(&self, term: Term) -> Option<i64> {
        self.router.context.clock_offset(term)
    }

    /// Some present primary had this term when last heard from.
    #[cfg(test)]
    pub(crate) fn is_current(&self, term: Term) -> bool {
        self.router.any_shard(|shard| shard.term() == Some(term))
    }

    /// Fails at once while the key's shard is down. Only for Seawall's own thread.
    pub(crate) async fn dedicated(&self, key: &str) -> Result<Dedicated, Fault> {
        let opened = Dedicated::open(self.router.clone(), key).await;
        opened.ok_or(Fault::Unreachable)
    }
}
