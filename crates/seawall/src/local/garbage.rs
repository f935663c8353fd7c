//! When to have removed entries dropped.
//!
//! The map keeps the entries that a thread removes in a batch of that thread's own. Releasing a
//! batch costs a system call, so it cannot follow every write. But a batch lies outside the bounds,
//! and stays for as long as its thread writes no more. So the threads that write share an allowance
//! of an eighth of the bounds, and each releases its batch when it has used up its part.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use thread_local::ThreadLocal;

use super::Bounds;

/// Past these sizes, the system call is nothing beside the work that filled the batch.
pub(super) const MAX_ITEMS: u64 = 128;
const MAX_BYTES: u64 = 1 << 20;

pub(super) struct Garbage {
    allowance: Batch,
    batches: ThreadLocal<Cell<Batch>>,
    threads: AtomicU64,
}

/// Aligned so that two threads' batches never share a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Batch {
    items: u64,
    bytes: u64,
}

impl Garbage {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            allowance: Batch {
                items: bounds.entries / 8,
                bytes: bounds.bytes.unwrap_or(u64::MAX) / 8,
            },
            batches: ThreadLocal::new(),
            threads: AtomicU64::new(0),
        }
    }

    /// Notes that this thread has removed or replaced an item of that size.
    pub fn add(&self, bytes: u64) {
        let batch = self.batches.get_or(|| {
            self.threads.fetch_add(1, Relaxed);
            Cell::default()
        });
        batch.update(|old| Batch { items: old.items + 1, bytes: old.bytes.saturating_add(bytes) });
    }

    /// Whether this thread has used up its part. If so, the caller must release its batch.
    pub fn take_if_due(&self) -> bool {
        let threads = self.threads.load(Relaxed);
        self.take_if(|batch| {
            batch.items >= MAX_ITEMS
                || batch.bytes >= MAX_BYTES
                || batch.items * threads > self.allowance.items
                || batch.bytes * threads > self.allowance.bytes
        })
    }

    /// Whether this thread holds any garbage. If so, the caller must release its batch.
    pub fn take_any(&self) -> bool {
        self.take_if(|batch| batch.items > 0)
    }

    fn take_if(&self, is_due: impl FnOnce(Batch) -> bool) -> bool {
        let due = self.batches.get().filter(|batch| is_due(batch.get()));
        due.map(Cell::take).is_some()
    }
}
