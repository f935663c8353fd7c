//! The read path's steps in Redis: look for the value, and else take the lease or wait for its holder.

use std::mem::take;
use std::sync::Arc;

use super::{Job, Loader, Many, Queue, Read, Refresh};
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

/// The jobs that a look in Redis did not settle.
struct Unanswered<K, V> {
    missing: Vec<Job<K, V>>,
    to_retry: Vec<Job<K, V>>,
    /// Comes when it is time to retry.
    wake: Option<Wake>,
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    pub(super) async fn lead_with_fleet<L: Loader<K, V, Error = E>>(
        &mut self,
        loader: &mut L,
    ) -> Result<(), Failure<E>> {
        let store = self.store.clone();
        let Some(shared) = &store.shared else { return Ok(()) };
        let (mut queue, mut again) = (take(&mut self.to_lead).into_iter(), false);
        while queue.len() > 0 {
            let mut left = Unanswered { missing: Vec::new(), to_retry: Vec::new(), wake: None };
            while queue.len() > 0 {
                self.look_up(shared, &mut queue, again, &mut left).await;
            }
            if left.missing.is_empty() && left.to_retry.is_empty() {
                break;
            }
            // Boxed, so that a hit in Redis does not pay for the size of a load.
            queue = Box::pin(self.load_or_wait(shared, &mut left, loader)).await?.into_iter();
            again = true;
        }
        Ok(())
    }

    /// Returns the jobs that need another look in Redis.
    async fn load_or_wait<L: Loader<K, V, Error = E>>(
        &mut self,
        shared: &Shared<K, V>,
        left: &mut Unanswered<K, V>,
        loader: &mut L,
    ) -> Result<Many<Job<K, V>>, Failure<E>> {
        let mut missing = take(&mut left.missing).into_iter();
        while missing.len() > 0 {
            let chunk = missing.by_ref().take(self.store.policy.batch_size).collect();
            let mut queue = self.claim(&shared.shelf, chunk, left).await.into_iter();
            if queue.len() > 0 {
                self.load(&mut queue, loader).await?;
            }
        }
        let to_retry = take(&mut left.to_retry);
        let Some(wake) = left.wake.take() else { return Ok(to_retry.into()) };
        let (store, woken) = (self.store.clone(), shared.shelf.remote.wait_for_holder(wake));
        let in_time = store.clock.until(self.patience(), woken).await.is_some();
        // That wait was for another node's load, not for Redis.
        self.budget = Budget::new(&store.node.settings, to_retry.len());
        let mut jobs = Many::new();
        for job in to_retry {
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

    /// Takes as many jobs from `queue` as one round trip can serve.
    async fn look_up(
        &mut self,
        shared: &Shared<K, V>,
        queue: &mut Queue<K, V>,
        again: bool,
        left: &mut Unanswered<K, V>,
    ) {
        let count = shared.shelf.entries_in(BYTES_A_LOOKUP).min(KEYS_A_LOOKUP);
        let addresses = queue.as_slice().iter().take(count).filter_map(|job| job.address.clone());
        let addresses = addresses.collect();
        let mut records =
            shared.shelf.look_up(addresses, again, &mut self.budget).await.into_iter();
        for mut job in queue.take(count) {
            let Some(record) = job.address.as_ref().and_then(|_| records.next()?) else {
                left.missing.push(job);
                continue;
            };
            let stored = shared.shelf.open(&record);
            if matches!(stored, Stored::Unsure) {
                left.to_retry.push(job);
            } else if let Some(found) = self.decode(shared, stored, &record, job.holds) {
                self.take_from_redis(job, found, record.len());
            } else {
                job.replaces = Some(record.load_id().to_vec());
                left.missing.push(job);
            }
        }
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
        left: &mut Unanswered<K, V>,
    ) -> Many<Job<K, V>> {
        let wanted = chunk.iter_mut().filter_map(|job| {
            let replaces = take(job.replaces.as_mut()?);
            Some((job.address.clone()?, replaces, self.holder(job)))
        });
        let wanted = wanted.collect();
        let mut claims = shelf.claim(wanted, &mut self.budget).await.into_iter();
        let mut to_load = Many::new();
        for mut job in chunk {
            match job.replaces.take().and_then(|_| claims.next()).unwrap_or(Claim::Away) {
                Claim::Granted(lease) => to_load.push(Job { lease: Some(Box::new(lease)), ..job }),
                Claim::Away => to_load.push(job),
                Claim::Filled => left.to_retry.push(job),
                // Its own caller takes the flight back, and does the waiting.
                Claim::Busy(_) if job.guest => {}
                Claim::Busy(_) if job.holds.is_refreshable() => {
                    let now = self.store.clock.now();
                    self.store.local.peek(&job.key, |entry| entry.backoff.pause(now));
                    self.answer_with_held_or_start_anew(job.key);
                }
                Claim::Busy(wake) => {
                    left.wake.get_or_insert(wake);
                    left.to_retry.push(job);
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
