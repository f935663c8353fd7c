//! The read path, from a local miss on. Single and batch reads, refreshes, plain and async
//! functions all take it. A single read is a batch of one.
//!
//! ```text
//! board: the entry held, or a flight to lead or wait for          (flights.rs)
//! lead:  Redis, then a lease -> the guard, the loader, the store  (fleet.rs, load.rs)
//! wait:  for other callers' flights                               (flights.rs)
//! ```
//!
//! A call loads all the keys that it leads before it waits for any other, so overlapping batches
//! cannot deadlock. Entries are judged as of the moment that the call began.

mod background;
mod fleet;
mod flights;
mod load;
mod loader;
mod merge;
mod upkeep;

use std::mem::take;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use self::loader::LoaderTypes;
pub use self::loader::{Batch, Loader, Single};
pub(crate) use self::merge::Merger;
pub(crate) use self::upkeep::Purpose;
use crate::call::Call;
use crate::clock::Millis;
use crate::context::Context;
use crate::entry::Verdict;
use crate::failure::{Errors, Failure};
use crate::flight::{Lead, Seat};
use crate::key::{Key, Value};
use crate::remote::{Address, Budget, Lease};
use crate::store::{Found, Store};
use crate::{Error, Served, runtime};

type Many<T> = SmallVec<[T; 1]>;

type Queue<K, V> = smallvec::IntoIter<[Job<K, V>; 1]>;

type Answered<L> = Result<<L as LoaderTypes>::Answer, Failure<<L as LoaderTypes>::Error>>;

/// The keys of a call that the local tier could not answer at once.
pub struct Miss<K, V> {
    pub(crate) store: Result<Arc<Store<K, V>>, Error>,
    pub(crate) context: Context,
    /// The caller has no way to say "absent".
    pub(crate) needs_value: bool,
    pub(crate) keys: Many<K>,
    pub(crate) hits: Vec<(K, Option<V>)>,
}

impl<K: Key, V: Value> Miss<K, V> {
    /// Boxed, so that a hit does not pay for the size of this future.
    #[inline(never)]
    pub fn load<L: Loader<K, V>>(
        self,
        mut loader: L,
        errors: Errors<L::Error>,
    ) -> Pin<Box<impl Future<Output = Answered<L>>>> {
        Box::pin(async move {
            let mut read = Read::new(self, errors, Refresh::Inline)?;
            read.run(&mut loader).await?;
            Ok(read.conclude::<L>())
        })
    }
}

/// Who refreshes an entry that is due or stale.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Refresh {
    /// The first caller, in its own call.
    Inline,
    /// A task, after the caller has its answer.
    Later,
    /// This is that task.
    Now,
}

/// One key that a call is to fetch or load.
struct Job<K, V> {
    key: K,
    /// What the local tier has for it.
    holds: Verdict,
    /// `None` for a load that is neither shared nor stored.
    lead: Option<Lead<K, Found<V>>>,
    address: Option<Arc<Address>>,
    /// The id of the value in Redis that a load would replace. `None` while Redis is away.
    replaces: Option<Vec<u8>>,
    lease: Option<Box<Lease>>,
    /// Another caller's key, merged into this call's load.
    guest: bool,
}

struct Read<K, V, E> {
    store: Arc<Store<K, V>>,
    context: Context,
    call: Arc<Call>,
    errors: Errors<E>,
    needs_value: bool,
    refresh: Refresh,
    purpose: Purpose,
    began: Millis,
    deadline: Millis,
    budget: Budget,
    /// Each key is in one of these four.
    to_board: Many<K>,
    to_lead: Many<Job<K, V>>,
    waiting: Vec<(K, Seat<K, Found<V>>)>,
    answers: Many<(K, Option<V>)>,
    to_refresh_later: Vec<K>,
    served: Served,
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    #[inline(always)]
    fn new(miss: Miss<K, V>, errors: Errors<E>, refresh: Refresh) -> Result<Self, Failure<E>> {
        let Miss { store, context, needs_value, keys, hits } = miss;
        let store = store.map_err(Failure::Cache)?;
        let began = store.clock.now();
        Ok(Self {
            call: Call::new(context.loading.clone(), runtime::start_call()),
            deadline: began + store.policy.timeout,
            budget: Budget::new(&store.node.settings, keys.len()),
            store,
            context,
            errors,
            needs_value,
            refresh,
            purpose: Purpose::Answer,
            began,
            to_board: keys,
            to_lead: Many::new(),
            waiting: Vec::new(),
            answers: hits.into(),
            to_refresh_later: Vec::new(),
            served: Served::Local,
        })
    }

    fn is_answered(&self) -> bool {
        self.to_board.is_empty() && self.to_lead.is_empty() && self.waiting.is_empty()
    }

    async fn run<L: Loader<K, V, Error = E>>(&mut self, loader: &mut L) -> Result<(), Failure<E>> {
        if self.is_answered() {
            return Ok(());
        }
        let loan = self.call.borrow_from_parent();
        let result = self.answer_all(loader).await;
        // After a failure, others must not wait for keys that this call will not load.
        self.to_lead.clear();
        self.waiting.clear();
        if let Some(loan) = loan {
            Box::pin(loan.repay()).await;
        }
        result
    }

    async fn answer_all<L: Loader<K, V, Error = E>>(
        &mut self,
        loader: &mut L,
    ) -> Result<(), Failure<E>> {
        if let Some(remote) = self
            .store
            .shared
            .as_ref()
            .map(|shared| &shared.shelf.remote)
            .filter(|remote| !remote.has_started())
        {
            Box::pin(remote.wait_for_start(&mut self.budget)).await;
        }
        let mut may_merge = loader.can_merge();
        while !self.is_answered() {
            self.board()?;
            if take(&mut may_merge)
                && let Some(window) = self.store.policy.merge
            {
                Box::pin(self.merge(window)).await;
            }
            if self.store.shared.is_some() {
                Box::pin(self.lead_with_fleet(loader)).await?;
            } else {
                let mut queue = take(&mut self.to_lead).into_iter();
                while queue.len() > 0 {
                    // Two small allocations cost less than one past the allocator's fast sizes.
                    Box::pin(self.load(&mut queue, loader)).await?;
                }
            }
            if !self.waiting.is_empty() {
                Box::pin(self.wait_for_flights()).await?;
            }
        }
        Ok(())
    }

    fn answer(&mut self, key: K, value: Option<V>, served: Served) {
        if self.refresh != Refresh::Now {
            self.store.ranking.saw(self.store.counters.answered(served), &key, value.is_none());
        }
        if value.is_none() && served != Served::Local {
            self.store.callers.charge(&self.context);
        }
        self.served = self.served.max(served);
        self.answers.push((key, value));
    }

    /// Answers with the local entry, if there still is one that may be served. Reading it only now
    /// is what keeps an invalidated value from being served as stale.
    fn answer_with_held(&mut self, key: K) -> Result<(), K> {
        let held = self.store.local.peek(&key, |entry| {
            let served = match self.store.verdict(entry, self.began, self.needs_value) {
                Verdict::Fresh | Verdict::Due => Served::Local,
                Verdict::Stale => Served::Stale,
                Verdict::Unconfirmed => Served::Unconfirmed,
                Verdict::Gone => return None,
            };
            Some((entry.value.clone(), served))
        });
        let Some((value, served)) = held.flatten() else { return Err(key) };
        self.answer(key, value, served);
        Ok(())
    }

    fn answer_with_held_or_start_anew(&mut self, key: K) {
        if let Err(key) = self.answer_with_held(key) {
            self.to_board.push(key);
        }
    }

    /// When to stop waiting for somebody else. A nested call that cannot fail then loads for itself,
    /// because it may be part of a cycle.
    fn patience(&self) -> Millis {
        if self.errors.refusable || self.call.is_nested() { self.deadline } else { Millis::MAX }
    }

    fn stop_waiting(&mut self, key: K) -> Result<(), Failure<E>> {
        match self.answer_with_held(key) {
            Ok(()) => {}
            Err(_) if self.errors.refusable => return Err(Failure::Cache(self.time_out())),
            Err(key) => self.to_lead.push(Job::unshared(key)),
        }
        Ok(())
    }

    fn time_out(&self) -> Error {
        self.store.counters.timeouts.bump();
        Error::TimedOut {
            cache: self.name(),
            after: Duration::from_millis(self.store.policy.timeout),
        }
    }

    fn name(&self) -> String {
        self.store.spec.name.clone()
    }

    fn conclude<L: Loader<K, V>>(&mut self) -> L::Answer {
        self.context.report(self.served);
        L::collect(take(&mut self.answers).into_iter())
    }
}

impl<K, V> Job<K, V> {
    fn unshared(key: K) -> Self {
        Self {
            key,
            holds: Verdict::Gone,
            lead: None,
            address: None,
            replaces: None,
            lease: None,
            guest: false,
        }
    }
}
