//! The read path's last steps: the guard, the loader, and storing or sharing what comes of it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tracing::Instrument;

use super::{Job, Loader, Many, Purpose, Queue, Read};
use crate::Error;
use crate::clock::Millis;
use crate::entry::Verdict;
use crate::failure::Failure;
use crate::flight::Ending;
use crate::guard::{Need, Permit, Refusal, Request};
use crate::key::{Key, Value};
use crate::remote::Finish;
use crate::store::{Found, Storable};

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
    /// Takes up to `batch_size` jobs from `queue`, and loads them.
    pub(super) async fn load<L: Loader<K, V, Error = E>>(
        &mut self,
        queue: &mut Queue<K, V>,
        loader: &mut L,
    ) -> Result<(), Failure<E>> {
        let count = queue.len().min(self.store.policy.batch_size);
        let need = queue.as_slice()[..count].iter().map(|job| self.need(job.holds)).max();
        let need = need.unwrap_or(Need::Recheck);
        if self.is_over_budget(need) {
            return self.refuse_caller(queue.take(count).collect());
        }
        let now = self.store.clock.now();
        let permit = if now >= self.load_deadline() {
            return self.refused(queue.take(count).collect(), need, Refusal::Deadline);
        } else if self.context.transaction.is_some() {
            // A transaction has its connection, which the loads ahead of it may be waiting for.
            None
        } else {
            match self.store.guard.admit(&self.request(need), now).await {
                Ok(permit) => Some(permit),
                Err(refusal) => return self.refused(queue.take(count).collect(), need, refusal),
            }
        };
        // The loads ahead of it in the queue may have been the same caller's.
        if self.is_over_budget(need) {
            return self.refuse_caller(queue.take(count).collect());
        }

        self.store.counters.loads.bump();
        let born = self.store.clock.now();
        let (running, started) = (self.call.start_load(permit), Instant::now());
        let output = {
            let span =
                tracing::debug_span!("seawall.load", cache = self.store.spec.name, keys = count);
            let mut context = self.context.for_load(&self.call);
            let jobs = &queue.as_slice()[..count];
            let load = async {
                let load = loader.start(jobs.iter().map(|job| &job.key));
                load.await
            };
            let mut load = pin!(load.instrument(span));
            let polled = poll_fn(|task| context.enter(|| load.as_mut().poll(task)));
            self.store.clock.until(self.load_deadline(), polled).await
        };
        let (permit, served) = running.finish();
        self.store.counters.load_micros.record(started.elapsed().as_micros() as u64);

        let jobs = queue.take(count);
        let mut bound_for_redis = Vec::new();
        match output {
            Some(Ok(rows)) => {
                // Under the permit: a lazy iterator does its queries only now.
                let mut value_of = L::by_key(rows);
                self.report(permit, true);
                let now = self.store.clock.now();
                for job in jobs {
                    let found = self.spread(self.store.found(value_of(&job.key), born, now));
                    let loaded = self.appraise(job, Found { served, ..found });
                    match self.store.shared {
                        Some(_) => bound_for_redis.push(loaded),
                        None => self.land(loaded),
                    }
                }
            }
            Some(Err(error)) => return self.failed(jobs.collect(), permit, error),
            None => return self.timed_out(jobs.collect(), permit, born),
        }
        if !bound_for_redis.is_empty() {
            Box::pin(self.store_in_redis(&mut bound_for_redis)).await;
            bound_for_redis.into_iter().for_each(|loaded| self.land(loaded));
        }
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

    fn request(&self, need: Need) -> Request<'_> {
        Request { call: &self.call, need, priority: self.priority(), failing: &self.store.failing }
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

    #[inline]
    fn appraise(&self, job: Job<K, V>, found: Found<V>) -> Loaded<K, V> {
        let store = &self.store;
        let fate = match &job.lead {
            Some(lead) if !found.served.is_doubtful() && lead.validity().holds(store.era()) => {
                store.storable(&found).map_or(Fate::DropOld, Fate::Store)
            }
            _ => Fate::Leave,
        };
        Loaded { job, found, fate }
    }

    /// Comes before the local store: a lost lease is the first news of another node's invalidation.
    async fn store_in_redis(&mut self, loaded: &mut [Loaded<K, V>]) {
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

    #[inline]
    fn land(&mut self, loaded: Loaded<K, V>) {
        let Loaded { job: Job { key, lead, guest, .. }, found, fate } = loaded;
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
