//! Where a filter meets its cache.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::screen::Screen;
use super::tender::{Request, Tender, real_now};
use super::{Filter, FilterBuild};
use crate::clock::Millis;
use crate::context::Context;
use crate::key::{Key, Value};
use crate::runtime::{self, Task};
use crate::store::Store;
use crate::{AsKey, Cache, Error, Served};

/// A filter, and the runtime that its scans run on.
pub(crate) struct Attachment<K>(Filter<K>, Handle);

/// A store's filter. Dropping it ends the scans.
pub(crate) struct Attached<K, V> {
    pub screen: Arc<Screen<K, V>>,
    requests: mpsc::UnboundedSender<Request>,
    _tender: Task,
}

impl<K: Key, V: Value> Cache<K, V> {
    /// Guards the cache against floods of absent keys. Call it once, on the runtime that should run
    /// the scans. In a [`scope`](crate::Seawall::scope), it applies to that handle only.
    ///
    /// Reads need not wait: until the filter is built, they all pass. Awaiting the result waits for
    /// that, unless Redis is out of reach or the cache is switched off.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the first scan fails, the cache has a filter already, or it is
    /// `local` on a handle with Redis and so cannot hear of other nodes' inserts.
    pub fn filter(&self, filter: Filter<K>) -> FilterBuild {
        let attachment = Attachment(filter, runtime::for_users());
        self.filter_build(self.attach_filter(attachment))
    }

    /// Scans the keys anew, for the whole fleet. The present filter serves meanwhile.
    ///
    /// # Errors
    ///
    /// If the cache has no filter, the scan fails, or Redis is out of reach.
    pub fn rebuild_filter(&self) -> FilterBuild {
        let store = self.store(Context::current().handle.as_ref());
        self.filter_build(store.and_then(|store| store.request_table(Some(after_now()))))
    }

    fn filter_build(&self, outcome: Result<Outcome, Error>) -> FilterBuild {
        let cache = self.name().to_owned();
        if let Err(error) = &outcome {
            tracing::error!(cache, %error, "the filter is not built");
        }
        FilterBuild { cache, outcome }
    }

    fn attach_filter(&self, attachment: Attachment<K>) -> Result<Outcome, Error> {
        let handle = Context::current().handle;
        let store = self.store(handle.as_ref())?;
        store.attach(&attachment)?;
        if store.node.provisional && handle.is_none() {
            *self.early_filter().lock() = Some(attachment);
            // `install` may have run meanwhile.
            self.move_filter_to(&*self.store(None)?);
        }
        store.request_table(None)
    }

    /// A filter that was attached before `install` follows its cache to the installed handle.
    pub(crate) fn move_filter_to(&self, store: &Store<K, V>) {
        if !store.node.provisional
            && let Some(attachment) = self.early_filter().lock().take()
        {
            self.filter_build(store.attach(&attachment).and_then(|()| store.request_table(None)));
        }
    }
}

/// Later than any scan that has begun, though the clock is coarse.
fn after_now() -> Millis {
    real_now() + 1
}

type Outcome = oneshot::Receiver<Result<(), Error>>;

impl<K: Key, V: Value> Store<K, V> {
    fn attach(&self, Attachment(filter, runtime): &Attachment<K>) -> Result<(), Error> {
        filter.validate()?;
        if self.node.remote.is_some() && self.shared.is_none() {
            return Err(self.filter_error("is local, so it cannot hear of other nodes' inserts"));
        }
        let (screen, (requests, inbox)) = (Arc::new(Screen::new(self)), mpsc::unbounded_channel());
        let tender = Tender::new(self, screen.clone(), filter.clone());
        let (start, started) = oneshot::channel();
        let task = runtime.spawn(async move {
            if started.await.is_ok() {
                tender.run(inbox).await;
            }
        });
        let attached = self.filter.set(Attached { screen, requests, _tender: task.into() });
        attached.map_err(|_| self.filter_error("has one already"))?;
        // Only now do additions reach the screen, so only now may a scan begin.
        let _ = start.send(());
        Ok(())
    }

    /// Asks for a table whose scan began no earlier than `since`, if that is given.
    fn request_table(&self, since: Option<Millis>) -> Result<Outcome, Error> {
        let filter = self.filter.get().ok_or_else(|| self.filter_error("has none"))?;
        let (reply, outcome) = oneshot::channel();
        let _ = filter.requests.send(Request { since, reply });
        Ok(outcome)
    }

    /// False if it has none.
    pub(crate) fn start_filter_rebuild(&self) -> bool {
        self.request_table(Some(after_now())).is_ok()
    }

    fn filter_error(&self, problem: &str) -> Error {
        Error::config("filter", format!("cache `{}` {problem}", self.spec.name))
    }

    #[inline]
    pub(crate) fn screen(&self) -> Option<&Screen<K, V>> {
        self.filter.get().map(|filter| &*filter.screen)
    }

    pub(crate) fn hit_or_filter<Q: AsKey<K> + ?Sized>(
        &self,
        key: &Q,
        needs_value: bool,
    ) -> Option<Option<V>> {
        self.hit(key, needs_value)
            .or_else(|| (!needs_value && self.filters_out(key)).then_some(None))
    }

    /// Whether the filter answers "absent" for the key. If so, that answer is counted and reported.
    #[inline(never)]
    pub(crate) fn filters_out<Q: AsKey<K> + ?Sized>(&self, key: &Q) -> bool {
        let refused =
            self.screen().is_some_and(|screen| screen.refuses(key, || self.counters.filtered()));
        if refused {
            self.counters.answered(Served::Filtered);
            Context::peek(|context| {
                context.report(Served::Filtered);
                self.callers.charge(context);
            });
        }
        refused
    }
}
