//! The write path: invalidating, again after `settle`, and at a transaction's end.

mod backlog;
mod eviction;
mod put;
mod relay;
mod tied;

use std::fmt;
use std::mem::take;
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::backlog::{Settling, finish_settling, resend_early_invalidations};
use self::eviction::Eviction;
pub(crate) use self::put::put;
pub use self::relay::{Reach, scoped_handle};
pub(crate) use self::tied::note_tied_tags;
use crate::context::{self, Context};
use crate::key::{Key, Value};
use crate::remote::Ticket;
use crate::{Cache, Seawall};

/// How far an invalidation has got. Either way, this node no longer serves the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// No earlier load can be stored in Redis, and other nodes follow within milliseconds
    /// (`max_lag` at worst). Always so without Redis.
    Delivered,
    /// Redis was out of reach, and it is delivered when Redis is back. Inside a [`transaction`], it
    /// waits for the transaction's end, on this node too.
    Pending,
}

/// An invalidation on its way. Awaiting it waits for Redis, twice `redis_timeout` at most.
/// Dropping it does not stop it.
pub struct Invalidation {
    tickets: Vec<Ticket>,
    held_back: bool,
}

impl IntoFuture for Invalidation {
    type Output = Delivery;
    type IntoFuture = Pin<Box<dyn Future<Output = Delivery> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            for ticket in &self.tickets {
                if !ticket.delivered().await {
                    return Delivery::Pending;
                }
            }
            if self.held_back { Delivery::Pending } else { Delivery::Delivered }
        })
    }
}

impl fmt::Debug for Invalidation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invalidation").finish_non_exhaustive()
    }
}

/// What a write will invalidate. They are sent when this is dropped, so however the write ends.
#[derive(Default)]
pub struct Evictions {
    list: Vec<Eviction>,
    handle: Option<Seawall>,
    transaction: Option<Arc<Mutex<Evictions>>>,
}

impl Evictions {
    /// In the enclosing scope and transaction.
    pub fn new() -> Self {
        let Context { handle, transaction, .. } = Context::current();
        Self { list: Vec::new(), handle, transaction }
    }

    pub(crate) fn on(handle: &Seawall) -> Self {
        let mut evictions = Self::new();
        evictions.handle = Some(handle.clone());
        evictions
    }

    /// Adds one entry.
    pub fn key<K: Key, V: Value>(&mut self, cache: &Cache<K, V>, key: K) -> &mut Self {
        self.list.push(Eviction::key(cache, key, self.handle.clone()));
        self
    }

    /// Adds all of a cache.
    pub fn all<K: Key, V: Value>(&mut self, cache: &Cache<K, V>) -> &mut Self {
        self.list.push(Eviction::all(cache, self.handle.clone()));
        self
    }

    /// Adds a tag.
    pub fn tag(&mut self, tag: impl ToString) -> &mut Self {
        self.list.extend(Eviction::tag(&tag.to_string(), self.handle.as_ref()));
        self
    }

    /// Invalidates now, and once more after `settle`.
    pub fn send(&mut self) -> Invalidation {
        self.dispatch(true)
    }

    /// Invalidates now, and not again.
    pub fn send_once(&mut self) -> Invalidation {
        self.dispatch(false)
    }

    fn dispatch(&mut self, settle: bool) -> Invalidation {
        let mut invalidation =
            Invalidation { tickets: Vec::new(), held_back: self.transaction.is_some() };
        if let Some(transaction) = &self.transaction {
            transaction.lock().list.append(&mut self.list);
        }
        for eviction in take(&mut self.list) {
            match backlog::send(&eviction) {
                Ok((node, ticket)) => {
                    invalidation.tickets.extend(ticket);
                    if settle {
                        backlog::settle(&node, eviction);
                    }
                }
                Err(error) => {
                    tracing::error!(%error, "an invalidation was not sent");
                    invalidation.held_back = true;
                }
            }
        }
        invalidation
    }
}

impl Drop for Evictions {
    fn drop(&mut self) {
        if !self.list.is_empty() {
            self.send();
        }
    }
}

/// Invalidates every entry with this tag, in all caches on every node, in constant time.
///
/// Inside a [`Seawall::scope`], it reaches only that handle's caches and fleet.
pub fn invalidate_tag(tag: impl ToString) -> Invalidation {
    Evictions::new().tag(tag).send_once()
}

/// Marks the life of a database transaction: begin it, and commit it, inside `future`.
///
/// Cached calls in it bypass the cache, so they see the transaction's own writes and cache nothing
/// that may be rolled back. Invalidations wait until it ends, however it ends.
pub async fn transaction<F: Future>(future: F) -> F::Output {
    let deferred = Arc::new(Mutex::new(Evictions::new()));
    let output =
        context::with(|context| context.transaction = Some(deferred.clone()), future).await;
    let invalidation = deferred.lock().send();
    invalidation.await;
    output
}
