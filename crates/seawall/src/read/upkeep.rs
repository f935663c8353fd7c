//! The read path for reads that no caller waits for: warm-up, pins, and a starting node's hot keys.

use std::mem::take;
use std::sync::Arc;

use super::{Job, Loader, Miss, Read, Refresh};
use crate::context::Context;
use crate::entry::Life;
use crate::failure::{Errors, Failure};
use crate::key::{Key, Value};
use crate::remote::Record;
use crate::store::{Found, Store};
use crate::{Priority, Seawall, Served};

/// Entries that are warmed together lose up to this share of their lives, on top of `jitter`.
const WARM_SPREAD: f64 = 0.3;

/// Why a read is made. Only a caller's read shares a failure with those who joined its flights:
/// after the others, they load for themselves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Answer,
    Warm,
    Keep,
}

impl<K: Key, V: Value> Store<K, V> {
    /// Fetches or loads those of `keys` that are not fresh here. The loader runs in `scope`.
    pub(crate) async fn fill<L: Loader<K, V, Error: 'static>>(
        self: &Arc<Self>,
        keys: Vec<K>,
        purpose: Purpose,
        scope: Option<Seawall>,
        mut loader: L,
    ) -> Result<Served, Failure<L::Error>> {
        let mut read = self.upkeep(keys, purpose, scope, self.spec.errors(true))?;
        read.run(&mut loader).await?;
        Ok(read.served)
    }

    /// Copies `keys` from Redis, and loads nothing.
    pub(crate) fn fetch(self: &Arc<Self>, keys: Vec<K>) {
        self.copy(keys, |read, jobs| {
            let Some(shared) = &self.shared else { return Vec::new() };
            let addresses = jobs.iter().filter_map(|job| job.address.clone()).collect();
            let records = crate::block_on(shared.shelf.look_up(addresses, true, &mut read.budget));
            records.into_iter().map(|record| record.map(Arc::new)).collect()
        });
    }

    /// Takes in records that were read before this store existed, and not invalidated since.
    pub(crate) fn adopt(self: &Arc<Self>, keys: Vec<K>, records: &[Arc<Record>]) {
        let record_for = |job: &Job<K, V>| {
            let address = job.address.as_ref()?;
            records.iter().find(|record| record.is_at(address)).cloned()
        };
        self.copy(keys, |_, jobs| jobs.iter().map(record_for).collect());
    }

    fn copy(
        self: &Arc<Self>,
        keys: Vec<K>,
        records: impl FnOnce(&mut Read<K, V, ()>, &[Job<K, V>]) -> Vec<Option<Arc<Record>>>,
    ) {
        let Some(shared) = &self.shared else { return };
        // As a blocking call, so that plain functions may wait for its flights.
        let read = async { self.upkeep(keys, Purpose::Keep, None, Errors::new(true)) };
        let Ok(mut read) = crate::block_on(read) else { return };
        if read.board().is_err() {
            return;
        }
        read.waiting.clear();
        let mut jobs = take(&mut read.to_lead);
        jobs.retain(|job| job.address.is_some());
        let records = records(&mut read, &jobs);
        for (job, record) in jobs.into_iter().zip(records) {
            let Some(record) = record else { continue };
            if let Some(found) = read.decode(shared, shared.shelf.open(&record), &record, job.holds)
            {
                read.take_from_redis(job, found, record.len());
            }
        }
    }

    fn upkeep<E>(
        self: &Arc<Self>,
        keys: Vec<K>,
        purpose: Purpose,
        scope: Option<Seawall>,
        errors: Errors<E>,
    ) -> Result<Read<K, V, E>, Failure<E>> {
        let miss = Miss {
            store: Ok(self.clone()),
            context: Context { handle: scope, ..Context::default() },
            needs_value: false,
            keys: keys.into(),
            hits: Vec::new(),
        };
        Ok(Read { purpose, ..Read::new(miss, errors, Refresh::Now)? })
    }
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    pub(super) fn priority(&self) -> Priority {
        if self.purpose == Purpose::Warm { Priority::Optional } else { self.store.policy.priority }
    }

    pub(super) fn spread(&self, found: Found<V>) -> Found<V> {
        if self.purpose != Purpose::Warm {
            return found;
        }
        let kept = 1.0 - WARM_SPREAD * fastrand::f64();
        let [due, expires] =
            [found.spans.due, found.spans.expires].map(|span| (span as f64 * kept).ceil() as u64);
        let ends = if self.store.policy.stale == 0 { expires } else { found.spans.ends };
        Found { spans: Life { due, expires, ends }, ..found }
    }
}
