//! The read path's last steps: the guard, the loader, and storing or sharing what comes of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tracing::Instrument;

use super::{Job, Loader, Many, Purpose, Read};
use crate::clock::Millis;
use crate::context::Context;
use crate::entry::Verdict;
use crate::failure::Failure;
use crate::flight::Ending;
use crate::guard::{Need, Permit, Refusal, Request};
use crate::key::{Key, Value};
use crate::remote::Finish;
use crate::store::{Found, Storable};
use crate::{Error, Served};

/// A job whose load has ended well.
struct Loaded<K, V> {
    job: Job<K, V>,
    found: Found<V>,
    fate: Fate,
}

enum Fate {
    Store(Storable),
    /// The value is not to be stored, and it shows that the old one is out of date.
    DropOld,
    /// The value is doubtful or was overtaken, so it says nothing about the old one.
    Leave,
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    pub(super) async fn load<L: Loader<K, V, Error = E>>(
        &mut self,
        jobs: Many<Job<K, V>>,
        loader: &mut L,
    ) -> Result<(), Failure<E>> {
        let now = self.store.clock.now();
        let need = jobs.iter().map(|job| self.need(job.holds)).max().unwrap_or(Need::Recheck);
        if self.is_over_budget(need) {
            return self.refuse_caller(jobs);
        }
        let permit = match self.admit(need, now).await {
            Ok(permit) => permit,
            Err(refusal) => return self.refused(jobs, need, refusal),
        };
        // The loads ahead of it in the queue may have been the same caller's.
        if self.is_over_budget(need) {
            return self.refuse_caller(jobs);
        }

        self.store.counters.loads.bump();
        let (call, born) = (self.call.clone(), self.store.clock.now());
        let (running, started) = (call.start_load(permit), Instant::now());
        let span =
            tracing::debug_span!("seawall.load", cache = self.store.spec.name, keys = jobs.len());
        let context = Arc::new(Context {
            loading: Some(call.clone()),
            observer: None,
            // Other callers may be waiting for this load.
            caller: None,
            ..self.context.clone()
        });
        let load =
            context.enter(|| span.in_scope(|| loader.start(jobs.iter().map(|job| &job.key))));
        let output = self
            .store
            .clock
            .until(self.load_deadline(), context.around(load.instrument(span)))
            .await;
        let (permit, served) = running.finish();
        self.store.counters.load_micros.record(started.elapsed().as_micros() as u64);

        let values = match output {
            Some(Ok(rows)) => L::align(rows, jobs.iter().map(|job| &job.key)),
            Some(Err(error)) => return self.failed(jobs, permit, error),
            None => return self.timed_out(jobs, permit, born),
        };
        self.report(permit, true);
        let mut loaded = self.appraise(jobs, values, born, served);
        if self.store.shared.is_some() {
            Box::pin(self.store_in_redis(&mut loaded)).await;
        }
        self.land(loaded);
        Ok(())
    }

    pub(super) fn load_deadline(&self) -> Millis {
        if self.errors.refusable { self.deadline } else { Millis::MAX }
    }

    fn need(&self, holds: Verdict) -> Need {
        match holds {
            Verdict::Unconfirmed => Need::Recheck,
            Verdict::Fresh | Verdict::Due | Verdict::Stale => Need::Refresh,
            Verdict::Gone if self.errors.refusable => Need::Value(self.deadline),
            Verdict::Gone => Need::Unconditional,
        }
    }

    fn is_over_budget(&self, need: Need) -> bool {
        matches!(need, Need::Value(_)) && self.store.callers.has_overspent(&self.context)
    }

    /// Its waiters are other callers, so one of them takes the load over.
    fn refuse_caller(&mut self, jobs: Many<Job<K, V>>) -> Result<(), Failure<E>> {
        self.store.counters.over_budget.bump();
        self.fall_back(jobs, None, Failure::Cache(Error::OverBudget { cache: self.name() }))
    }

    async fn admit(&mut self, need: Need, now: Millis) -> Result<Option<Permit>, Refusal> {
        if now >= self.load_deadline() {
            return Err(Refusal::Deadline);
        }
        // A transaction has its connection, which the loads ahead of it may be waiting for.
        if self.context.transaction.is_some() {
            return Ok(None);
        }
        let store = &self.store;
        let request =
            Request { call: &self.call, need, priority: self.priority(), failing: &store.failing };
        store.guard.admit(request, now).await.map(Some)
    }

    fn report(&self, permit: Option<Permit>, healthy: bool) {
        if self.store.failing.load(Ordering::Relaxed) == healthy {
            self.store.failing.store(!healthy, Ordering::Relaxed);
        }
        permit.into_iter().for_each(|permit| permit.report(healthy));
    }

    fn refused(
        &mut self,
        jobs: Many<Job<K, V>>,
        need: Need,
        refusal: Refusal,
    ) -> Result<(), Failure<E>> {
        let error = match refusal {
            // Waiters that came later still have time.
            Refusal::Deadline => {
                return self.fall_back(jobs, None, Failure::Cache(self.time_out()));
            }
            Refusal::Overloaded(reason) => {
                Error::Overloaded { cache: self.name(), reason: reason.into() }
            }
            Refusal::BreakerOpen => {
                Error::Unavailable { cache: self.name(), cause: "its breaker is open".into() }
            }
        };
        self.store.counters.shed.bump();
        if need > Need::Refresh {
            return self.fall_back(
                jobs,
                Some(&|| Ending::Refused(error.clone())),
                Failure::Cache(error.clone()),
            );
        }
        let now = self.store.clock.now();
        for job in jobs {
            if job.holds.is_refreshable() {
                self.store.local.peek(&job.key, |entry| entry.backoff.pause(now));
            }
            self.answer_with_held_or_start_anew(job.key);
        }
        Ok(())
    }

    fn failed(
        &mut self,
        jobs: Many<Job<K, V>>,
        permit: Option<Permit>,
        error: E,
    ) -> Result<(), Failure<E>> {
        self.store.counters.failed_loads.bump();
        let outage = (self.errors.is_outage)(&error);
        self.report(permit, !outage);
        if let Some(shared) = self.errors.cloning.map(|cloning| (cloning.share)(&error)) {
            self.fall_back(jobs, Some(&|| Ending::Failed(shared.clone())), Failure::Loader(error))
        } else if outage {
            let shared = Error::Unavailable {
                cache: self.name(),
                cause: "a load of the same key could not reach it".into(),
            };
            self.fall_back(jobs, Some(&|| Ending::Refused(shared.clone())), Failure::Loader(error))
        } else {
            self.fall_back(jobs, None, Failure::Loader(error))
        }
    }

    fn timed_out(
        &mut self,
        jobs: Many<Job<K, V>>,
        permit: Option<Permit>,
        born: Millis,
    ) -> Result<(), Failure<E>> {
        let error = self.time_out();
        // A load that began just before the deadline says nothing about the source.
        if self.deadline.saturating_sub(born) < self.store.policy.timeout / 2 {
            return self.fall_back(jobs, None, Failure::Cache(error));
        }
        self.report(permit, false);
        self.fall_back(
            jobs,
            Some(&|| Ending::Refused(error.clone())),
            Failure::Cache(error.clone()),
        )
    }

    /// Answers with held entries, and fails unless each key has one. With no `ending` to share,
    /// waiters take turns to load.
    fn fall_back(
        &mut self,
        jobs: Many<Job<K, V>>,
        ending: Option<&dyn Fn() -> Ending<Found<V>>>,
        failure: Failure<E>,
    ) -> Result<(), Failure<E>> {
        let ending = ending.filter(|_| self.purpose == Purpose::Answer);
        let (now, mut all_answered) = (self.store.clock.now(), true);
        for Job { key, lead, guest, .. } in jobs {
            if lead.is_some() {
                self.store.local.peek(&key, |entry| entry.backoff.fail(now, fastrand::f64()));
            }
            all_answered &= guest || lead.is_some() && self.answer_with_held(key).is_ok();
            if let Some((lead, ending)) = lead.zip(ending) {
                lead.land(|_| {}, ending);
            }
        }
        if all_answered { Ok(()) } else { Err(failure) }
    }

    fn appraise(
        &self,
        jobs: Many<Job<K, V>>,
        values: Many<Option<V>>,
        born: Millis,
        served: Served,
    ) -> Many<Loaded<K, V>> {
        let (store, now) = (&self.store, self.store.clock.now());
        let loaded = jobs.into_iter().zip(values).map(|(job, value)| {
            let found = Found { served, ..self.spread(store.found(value, born, now)) };
            let fate = match &job.lead {
                Some(lead) if !served.is_doubtful() && lead.validity().holds(store.era()) => {
                    store.storable(&found).map_or(Fate::DropOld, Fate::Store)
                }
                _ => Fate::Leave,
            };
            Loaded { job, found, fate }
        });
        loaded.collect()
    }

    /// Comes before the local store: a lost lease is the first news of another node's invalidation.
    async fn store_in_redis(&mut self, loaded: &mut Many<Loaded<K, V>>) {
        let Some(shelf) = self.store.shared.as_ref().map(|shared| &shared.shelf) else { return };
        let (mut endings, mut sent) = (Vec::new(), Vec::new());
        for Loaded { job, found, fate } in loaded.iter_mut() {
            let Some(lease) = job.lease.take() else { continue };
            let finish = match &*fate {
                Fate::Store(storable) => storable.finish(found),
                Fate::DropOld => Finish::Drop,
                Fate::Leave => continue,
            };
            endings.push(shelf.ending(*lease, finish));
            sent.push(fate);
        }
        for (fate, stood) in sent.into_iter().zip(shelf.finish(endings, &mut self.budget).await) {
            if stood == Some(false) {
                *fate = Fate::Leave;
            }
        }
    }

    fn land(&mut self, loaded: Many<Loaded<K, V>>) {
        for Loaded { job: Job { key, lead, guest, .. }, found, fate } in loaded {
            match (lead, fate) {
                (Some(lead), Fate::Store(storable)) => {
                    _ = self.store.land(lead, &key, &found, Some(storable.bytes()))
                }
                (Some(lead), Fate::DropOld) => _ = self.store.land(lead, &key, &found, None),
                (Some(lead), Fate::Leave) => _ = lead.land(|_| {}, || Ending::Found(found.clone())),
                (None, _) => {}
            }
            if !guest {
                self.answer(key, found.value, found.served);
            }
        }
    }
}
