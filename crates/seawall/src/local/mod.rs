//! The in-process table. It knows nothing of time or Redis.
//!
//! A reader finds an entry in the lock-free [`Table`] and notes the use in the entry itself.
//! A writer takes the one mutex, and changes the table and the [`Ledger`] together, so the two
//! always list the same entries.
//!
//! An item that has left the table is dropped when the last guard that could see it ends. Writers
//! hold their guard for longer than the mutex, so no item is ever dropped under it.

mod adaptive;
mod eviction;
mod garbage;
mod heap;
mod heat;
mod history;
mod ledger;
mod pace;
mod races;
mod slots;
mod table;
#[cfg(test)]
mod tests;
mod uses;

use std::hash::Hash;

use parking_lot::Mutex;

use crate::key::AsKey;
pub use eviction::Eviction;
use garbage::Garbage;
use ledger::Ledger;
use slots::SlotId;
use table::{Pinned, Table};
use uses::Meter;

/// How many slots a sweep visits before it lets other writers in.
const SWEEP_STRIDE: usize = 256;

/// How much a table may hold. Both limits apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub entries: u64,
    pub bytes: Option<u64>,
}

impl Bounds {
    fn hold(&self, entries: u64, bytes: u128) -> bool {
        entries <= self.entries && self.bytes.is_none_or(|limit| bytes <= limit.into())
    }
}

/// Which budget an entry draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Within the bounds, under the chosen policy.
    Value,
    /// Within a smaller budget of its own, so that a flood of them never pushes out a value.
    Absent,
    /// Outside the bounds, and never evicted.
    Pinned,
}

/// What a table holds, and how many entries its bounds have pushed out so far.
///
/// All but `absent_entries` count [`Class::Value`] alone, so they compare with the bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub entries: u64,
    pub absent_entries: u64,
    pub bytes: u64,
    pub evictions: u64,
}

/// A bounded concurrent map from keys to items.
pub(crate) struct Local<K, T> {
    table: Table<K, T>,
    meter: Meter,
    garbage: Garbage,
    ledger: OwnCacheLines<Mutex<Ledger>>,
}

/// Keeps what every writer changes away from what every reader loads.
#[repr(align(128))]
struct OwnCacheLines<T>(T);

impl<K, T> Local<K, T>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    T: Send + Sync + 'static,
{
    pub fn new(bounds: Bounds, eviction: Eviction) -> Self {
        Self {
            table: Table::new(),
            meter: Meter::new(eviction),
            garbage: Garbage::new(bounds),
            ledger: OwnCacheLines(Mutex::new(Ledger::new(bounds, eviction))),
        }
    }

    /// Reads an item, which counts as a use of it.
    #[inline]
    pub fn get<Q: AsKey<K> + ?Sized, R>(&self, key: &Q, read: impl FnOnce(&T) -> R) -> Option<R> {
        let hash = self.table.hash(key);
        let table = self.table.pin();
        let (node, item) = table.find(hash, key)?;
        self.meter.record(&node.uses);
        Some(read(item))
    }

    /// Reads an item without counting a use.
    #[inline]
    pub fn peek<Q: AsKey<K> + ?Sized, R>(&self, key: &Q, read: impl FnOnce(&T) -> R) -> Option<R> {
        let hash = self.table.hash(key);
        self.table.pin().find(hash, key).map(|(_, item)| read(item))
    }

    /// Stores an item and evicts others to make room. A key that stays in its class keeps its
    /// standing. An item that could never fit is not stored, and the key's old item is removed.
    pub fn insert(&self, key: K, item: T, bytes: u64, class: Class) {
        let hash = self.table.hash(&key);
        // The closure hands back what it did not store, so that it is dropped outside the mutex.
        self.write(|table, ledger| {
            let old = table.find(hash, &key).map(|(node, _)| node);
            if !ledger.could_hold(bytes, class) {
                if let Some(old) = old {
                    self.discard(table, ledger, old.slot);
                }
                return Some((key, item));
            }
            let slot_count = ledger.slot_count();
            let (slot, uses) = match old {
                Some(old) => {
                    self.garbage.add(ledger.bytes_of(old.slot));
                    let uses = self.meter.rewritten(&old.uses);
                    ledger.replace(old.slot, bytes, class, uses);
                    (old.slot, uses)
                }
                None => ledger.add(hash, bytes, class, &self.meter),
            };
            table.put(hash, slot, uses, key, item);
            while let Some(victim) = ledger.victim(class, slot, table) {
                let hash = ledger.hash_of(victim);
                let uses = table.take(hash, victim);
                self.garbage.add(ledger.evict(victim, uses));
            }
            ledger.settle(slot, table);
            if ledger.slot_count() > slot_count {
                table.keep_sparse(ledger.len());
            }
            None
        });
    }

    pub fn remove(&self, key: &K) {
        let hash = self.table.hash(key);
        self.write(|table, ledger| {
            if let Some((node, _)) = table.find(hash, key) {
                self.discard(table, ledger, node.slot);
            }
        });
    }

    /// Looks at up to `at_most` slots, from where the last sweep stopped, and removes the dead
    /// items in them. Returns how many it removed. `is_dead` must not write to this table.
    pub fn sweep(&self, at_most: usize, is_dead: impl Fn(&T) -> bool) -> usize {
        let mut left = at_most.min(self.ledger.0.lock().slot_count());
        let mut removed = 0;
        while left > 0 {
            let stride = left.min(SWEEP_STRIDE);
            left -= stride;
            self.write(|table, ledger| {
                for _ in 0..stride {
                    if let Some(slot) = ledger.next_to_sweep()
                        && is_dead(table.at(ledger.hash_of(slot), slot).1)
                    {
                        self.discard(table, ledger, slot);
                        removed += 1;
                    }
                }
            });
        }
        if self.garbage.take_any() {
            self.table.pin().release_garbage();
        }
        removed
    }

    /// While the result lives, this thread drops no items. A caller that writes under a lock of its
    /// own takes this first, so that users' destructors run outside that lock too.
    pub fn postpone_drops(&self) -> impl Sized {
        self.table.pin()
    }

    pub fn usage(&self) -> Usage {
        self.ledger.0.lock().usage()
    }

    fn write<R>(&self, change: impl FnOnce(&Pinned<'_, K, T>, &mut Ledger) -> R) -> R {
        // Declared first so that it ends last, even in a panic. Taken second so that a writer
        // that waits for its turn holds back no garbage.
        let table;
        let mut ledger = self.ledger.0.lock();
        table = self.table.pin();
        let result = change(&table, &mut ledger);
        drop(ledger);
        if self.garbage.take_if_due() {
            table.release_garbage();
        }
        result
    }

    fn discard(&self, table: &Pinned<'_, K, T>, ledger: &mut Ledger, slot: SlotId) {
        let uses = table.take(ledger.hash_of(slot), slot);
        self.garbage.add(ledger.remove(slot, uses));
    }
}
