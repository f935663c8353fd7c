//! The read path's steps in Redis: look for the value, and else take the lease or wait for its holder.

use std::sync::Arc;

use super::{Job, Loader, Many, Read, Refresh};
use crate::Served;
use crate::entry::Verdict;
use crate::failure::Failure;
use crate::flight::Ending;
use crate::key::{Key, Value};
use crate::remote::{Budget, Claim, Holder, Record, Shelf, Stored, Wake};
use crate::store::{Found, Shared};

/// One round trip must fit in `redis_timeout`.
const KEYS_A_LOOKUP: usize = 1_000;
const BYTES_A_LOOKUP: usize = 4 << 20;

/// The keys that need another look in Redis.
struct Retry<K, V> {
    jobs: Many<Job<K, V>>,
    wake: Option<Wake>,
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    pub(super) async fn lead_with_fleet<L: Loader<K, V, Error = E>>(
        &mut self,
        mut jobs: Many<Job<K, V>>,
        loader: &mut L,
    ) -> Result<(), Failure<E>> {
        let store = self.store.clone();
        let Some(shared) = &store.shared else { return Ok(()) };
        let mut again = false;
        while !jobs.is_empty() {
            let mut retry = Retry { jobs: Many::new(), wake: None };
            let missing = self.look_up(shared, jobs, again, &mut retry).await;
            if missing.is_empty() && retry.jobs.is_empty() {
                break;
            }
            // Boxed, so that a hit in Redis does not pay for the size of a load.
            jobs = Box::pin(self.load_or_wait(shared, missing, retry, loader)).await?;
            again = true;
        }
        Ok(())
    }

    /// Returns the jobs that need another look in Redis.
    async fn load_or_wait<L: Loader<K, V, Error = E>>(
        &mut self,
        shared: &Shared<K, V>,
        missing: Many<Job<K, V>>,
        mut retry: Retry<K, V>,
        loader: &mut L,
    ) -> Result<Many<Job<K, V>>, Failure<E>> {
        for chunk in self.chunks(missing) {
            let chunk = self.claim(&shared.shelf, chunk, &mut retry).await;
            if !chunk.is_empty() {
                self.load(chunk, loader).await?;
            }
        }
        let Some(wake) = retry.wake else { return Ok(retry.jobs) };
        let (store, woken) = (self.store.clone(), shared.shelf.remote.wait_for_holder(wake));
        let in_time = store.clock.until(self.patience(), woken).await.is_some();
        // That wait was for another node's load, not for Redis.
        self.budget = Budget::new(&store.node.settings, retry.jobs.len());
        let mut jobs = Many::new();
        for job in retry.jobs {
            match &job.lead {
                _ if job.guest => {}
                _ if !in_time || store.clock.now() >= self.patience() => {
                    self.stop_waiting(job.key)?
                }
                Some(lead) if lead.is_overtaken(store.era()) => self.start_anew(job),
                _ => jobs.push(job),
            }
        }
        Ok(jobs)
    }

    fn start_anew(&mut self, job: Job<K, V>) {
        job.lead.into_iter().for_each(|lead| lead.end(Ending::StartAnew));
        self.to_board.push(job.key);
    }

    /// Returns the jobs that Redis did not answer.
    async fn look_up(
        &mut self,
        shared: &Shared<K, V>,
        jobs: Many<Job<K, V>>,
        again: bool,
        retry: &mut Retry<K, V>,
    ) -> Many<Job<K, V>> {
        let (mut jobs, mut missing) = (jobs.into_iter(), Many::new());
        while jobs.len() > 0 {
            let count = shared.shelf.entries_in(BYTES_A_LOOKUP).min(KEYS_A_LOOKUP);
            let addresses =
                jobs.as_slice().iter().take(count).filter_map(|job| job.address.clone()).collect();
            let mut records =
                shared.shelf.look_up(addresses, again, &mut self.budget).await.into_iter();
            for mut job in jobs.by_ref().take(count) {
                let record = job.address.as_ref().and_then(|_| records.next()?);
                match record.as_ref().map(|record| (shared.shelf.open(record), record)) {
                    Some((Stored::Unsure, _)) => retry.jobs.push(job),
                    stored => match stored
                        .and_then(|(stored, record)| self.decode(shared, stored, record, job.holds))
                    {
                        Some(found) => self.take_from_redis(
                            job,
                            found,
                            record.map_or(0, |record| record.len()),
                        ),
                        None => {
                            job.replaces = record.map(|record| record.load_id().to_vec());
                            missing.push(job);
                        }
                    },
                }
            }
        }
        missing
    }

    /// `None` unless Redis has something better than what this node `holds`.
    pub(super) fn decode(
        &self,
        shared: &Shared<K, V>,
        stored: Stored,
        record: &Record,
        holds: Verdict,
    ) -> Option<Found<V>> {
        let store = &self.store;
        let Stored::Entry { born, spans, body } = stored else {
            if matches!(stored, Stored::Unreadable) {
                store.counters.unreadable.bump();
            }
            return None;
        };
        let spans = spans.within(&store.policy, store.ttl(body.is_none()));
        let served = match store.life(spans, born).verdict(self.began, true) {
            _ if self.needs_value && body.is_none() => return None,
            Verdict::Fresh => Served::Redis,
            // This call waited for that load.
            _ if self.began + store.clock.error() < born => Served::Redis,
            Verdict::Due if !holds.is_refreshable() => Served::Redis,
            Verdict::Stale if !holds.is_refreshable() => Served::Stale,
            _ => return None,
        };
        let value = body
            .map(|body| {
                shared.codec.decode(body.bytes, body.compressed, store.policy.max_value_bytes)
            })
            .transpose();
        let value = value.inspect_err(|_| _ = store.counters.unreadable.bump()).ok()?;
        Some(Found { value, born, spans, checked: record.asked_at, served })
    }

    pub(super) fn take_from_redis(&mut self, job: Job<K, V>, found: Found<V>, bytes: u64) {
        let Job { key, lead, guest, .. } = job;
        if let Some(lead) = lead {
            self.store.land(lead, &key, &found, Some(bytes));
        }
        if guest {
            return;
        }
        // Now that other callers have the old value, this one can see to its refresh.
        let due =
            self.store.life(found.spans, found.born).verdict(self.began, true).is_refreshable()
                && self.began >= found.born;
        let kept = || {
            self.store.local.peek(&key, |entry| {
                self.store.verdict(entry, self.began, self.needs_value).is_refreshable()
            })
        };
        if due && self.refresh != Refresh::Now && kept() == Some(true) {
            self.served = self.served.max(Served::Redis);
            self.to_board.push(key);
        } else {
            self.answer(key, found.value, found.served);
        }
    }

    /// Returns the jobs that this call is to load, with or without a lease.
    async fn claim(
        &mut self,
        shelf: &Arc<Shelf>,
        mut chunk: Many<Job<K, V>>,
        retry: &mut Retry<K, V>,
    ) -> Many<Job<K, V>> {
        let wanted = chunk.iter_mut().filter_map(|job| {
            let replaces = std::mem::take(job.replaces.as_mut()?);
            Some((job.address.clone()?, replaces, self.holder(job)))
        });
        let wanted = wanted.collect();
        let mut claims = shelf.claim(wanted, &mut self.budget).await.into_iter();
        let mut to_load = Many::new();
        for mut job in chunk {
            match job.replaces.take().and_then(|_| claims.next()).unwrap_or(Claim::Away) {
                Claim::Granted(lease) => to_load.push(Job { lease: Some(Box::new(lease)), ..job }),
                Claim::Away => to_load.push(job),
                Claim::Filled => retry.jobs.push(job),
                // Its own caller takes the flight back, and does the waiting.
                Claim::Busy(_) if job.guest => {}
                Claim::Busy(_) if job.holds.is_refreshable() => {
                    let now = self.store.clock.now();
                    self.store.local.peek(&job.key, |entry| entry.backoff.pause(now));
                    self.answer_with_held_or_start_anew(job.key);
                }
                Claim::Busy(wake) => {
                    retry.wake.get_or_insert(wake);
                    retry.jobs.push(job);
                }
            }
        }
        to_load
    }

    fn holder(&self, job: &Job<K, V>) -> Option<Holder> {
        let (store, validity) = (self.store.clone(), job.lead.as_ref()?.validity().clone());
        let deadline = self.load_deadline();
        // An invalidation of the key itself deletes the lease, so only the wider ones matter here.
        let is_moot =
            Box::new(move || !validity.holds(store.era()) || store.clock.now() > deadline);
        Some(Holder { call: self.call.clone(), is_moot })
    }
}
