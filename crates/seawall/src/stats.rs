//! What a cache counts.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use thread_local::ThreadLocal;

use crate::Served;
use crate::local::Usage;
use crate::telemetry::{Distribution, Histogram, Sampler};

/// A snapshot of one cache's counters in this process. Answers are counted per key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stats {
    /// Valid answers from this process's memory.
    pub local_hits: u64,
    /// Valid answers from Redis.
    pub redis_hits: u64,
    /// Answers that came from the caller's own load or one that it waited for.
    pub misses: u64,
    /// Answers that the key does not exist. Each is also counted by how it was served.
    pub absent: u64,
    /// Answers past `ttl`.
    pub stale: u64,
    /// Answers that this node could not confirm while cut off from Redis.
    pub unconfirmed: u64,
    /// "Absent" answers on the filter's word.
    pub filtered: u64,
    /// Whether a filter is in use now. If not, every key passes.
    pub filter_active: bool,
    /// About how many keys the filter holds.
    pub filter_keys: u64,
    /// The filter's size.
    pub filter_bytes: u64,
    /// Times that this process read the filter's stream of keys.
    pub filter_scans: u64,
    /// Times that this process caught the filter lacking a row, and had it rebuilt.
    pub filter_mistakes: u64,
    /// Loads that were refused because their caller was over its miss budget.
    pub over_budget: u64,
    /// Times that a loader ran. A batch is one load.
    pub loads: u64,
    /// Loads that returned an error.
    pub failed_loads: u64,
    /// Loads that the guard refused.
    pub shed: u64,
    /// Calls that reached `timeout`.
    pub timeouts: u64,
    /// Times that a caller waited for another's load in this process.
    pub waits: u64,
    /// Keys or values that were too large, or could not be encoded faithfully.
    pub unstorable: u64,
    /// Records in Redis that were garbage or from another build.
    pub unreadable: u64,
    /// How long loaders ran, in microseconds.
    pub load_micros: Distribution,
    /// The sizes of loaded values. They are known with Redis, `max_bytes` or a `weigher`.
    pub value_bytes: Distribution,
    /// Keys that are pinned now.
    pub pinned: u64,
    /// Values held now, apart from pinned ones.
    pub entries: u64,
    /// "Absent" entries held now.
    pub absent_entries: u64,
    /// Their weight, if the cache has `max_bytes`.
    pub bytes: u64,
    /// Entries pushed out by the bounds.
    pub evictions: u64,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// Returns the count before.
    pub(crate) fn bump(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Written by one thread only, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct OwnCount(AtomicU64, Sampler);

#[derive(Default)]
struct HotCounter(ThreadLocal<OwnCount>);

impl HotCounter {
    #[cold]
    fn first_on_this_thread(&self) -> &OwnCount {
        self.0.get_or_default()
    }

    #[inline(always)]
    fn bump(&self) -> &Sampler {
        let OwnCount(count, sampler) = self.0.get().unwrap_or_else(|| self.first_on_this_thread());
        count.store(count.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        sampler
    }

    fn get(&self) -> u64 {
        self.0.iter().map(|count| count.0.load(Ordering::Relaxed)).sum()
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    local_hits: HotCounter,
    filtered: HotCounter,
    rest: Box<Rest>,
}

/// Apart from what a hit reads, so that counting a miss does not slow other threads' hits.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Rest {
    redis_hits: Counter,
    misses: Counter,
    stale: Counter,
    unconfirmed: Counter,
    pub over_budget: Counter,
    pub loads: Counter,
    pub failed_loads: Counter,
    pub shed: Counter,
    pub timeouts: Counter,
    pub waits: Counter,
    pub unstorable: Counter,
    pub unreadable: Counter,
    pub load_micros: Histogram,
    pub value_bytes: Histogram,
}

impl std::ops::Deref for Counters {
    type Target = Rest;

    fn deref(&self) -> &Rest {
        &self.rest
    }
}

impl Counters {
    #[inline]
    pub(crate) fn local_hit(&self) -> &Sampler {
        self.local_hits.bump()
    }

    pub(crate) fn filtered(&self) -> u64 {
        self.filtered.get()
    }

    #[inline]
    pub(crate) fn answered(&self, served: Served) -> &Sampler {
        let counter = match served {
            Served::Local => return self.local_hit(),
            Served::Redis => &self.redis_hits,
            Served::Loaded | Served::Fallback => &self.misses,
            Served::Filtered => return self.filtered.bump(),
            Served::Stale => &self.stale,
            Served::Unconfirmed => &self.unconfirmed,
        };
        counter.bump();
        &self.local_hits.0.get_or_default().1
    }

    pub(crate) fn snapshot(&self, usage: Usage, pinned: u64) -> Stats {
        let absent: u64 = self.local_hits.0.iter().map(|count| count.1.absent()).sum();
        Stats {
            local_hits: self.local_hits.get(),
            redis_hits: self.redis_hits.get(),
            misses: self.misses.get(),
            absent: absent + self.filtered.get(),
            stale: self.stale.get(),
            unconfirmed: self.unconfirmed.get(),
            filtered: self.filtered.get(),
            loads: self.loads.get(),
            failed_loads: self.failed_loads.get(),
            shed: self.shed.get(),
            timeouts: self.timeouts.get(),
            waits: self.waits.get(),
            unstorable: self.unstorable.get(),
            unreadable: self.unreadable.get(),
            load_micros: self.load_micros.summary(),
            value_bytes: self.value_bytes.summary(),
            pinned,
            entries: usage.entries,
            absent_entries: usage.absent_entries,
            bytes: usage.bytes,
            evictions: usage.evictions,
            over_budget: self.over_budget.get(),
            ..Stats::default()
        }
    }
}
