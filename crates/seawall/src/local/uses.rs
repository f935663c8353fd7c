//! What a hit writes down: one word in the entry, whose meaning depends on the policy.
//!
//! | Policy | The word |
//! |---|---|
//! | `Adaptive` | a [`Heat`] |
//! | `Lru` | the number of the last use |
//! | `Lfu` | the count of uses, above the number of the insert |
//! | `Fifo` | unused |
//!
//! For `Lru` and `Lfu`, the entry with the least word is the one to evict. Racing hits may count as
//! one, which costs less than an atomic addition and hardly changes the order.

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::heat::{Heat, Moment};
use super::slots::SlotId;
use super::{Eviction, OwnCacheLines};

const ONE_LFU_USE: u64 = 1 << 48;

pub(super) struct Uses(AtomicU64);

impl Uses {
    pub fn new(word: u64) -> Self {
        Self(AtomicU64::new(word))
    }

    #[inline]
    pub fn load(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How the ledger reads the words, which live in the table.
pub(super) trait UsesBySlot {
    fn uses(&self, hash: u32, slot: SlotId) -> u64;
}

/// The part of a policy that readers run.
pub(super) struct Meter {
    eviction: Eviction,
    /// The adaptive policy's [`Moment`], which changes only after many inserts.
    tick: AtomicU64,
    burst: AtomicU64,
    /// Numbers the inserts of the other policies, and the hits of `Lru`.
    serial: OwnCacheLines<AtomicU64>,
}

impl Meter {
    pub fn new(eviction: Eviction) -> Self {
        Self {
            eviction,
            tick: AtomicU64::new(Moment::START.tick),
            burst: AtomicU64::new(Moment::START.burst),
            serial: OwnCacheLines(AtomicU64::new(0)),
        }
    }

    #[inline]
    pub fn record(&self, uses: &Uses) {
        let word = uses.load();
        let tick = self.tick.load(Relaxed);
        match self.eviction {
            Eviction::Adaptive if Heat(word).tick() >= tick => {
                // A branch here would be mispredicted just when the entry was slow to arrive.
                let nowhere = AtomicU64::new(0);
                select_unpredictable(Heat(word).is_settled(tick), &nowhere, &uses.0)
                    .store(Heat(word).used_again().0, Relaxed)
            }
            _ => self.count(uses, word, tick),
        }
    }

    #[inline(never)]
    fn count(&self, uses: &Uses, word: u64, tick: u64) {
        let counted = match self.eviction {
            Eviction::Adaptive => {
                let burst = self.burst.load(Relaxed);
                Some(Heat(word).used_at(Moment { tick, burst }).0)
            }
            Eviction::Lru => Some(self.next_serial()),
            Eviction::Lfu => word.checked_add(ONE_LFU_USE),
            Eviction::Fifo => None,
        };
        if let Some(word) = counted {
            uses.0.store(word, Relaxed);
        }
    }

    /// The word of an entry whose item is being replaced. Only `Lru` takes that for a use.
    pub fn rewritten(&self, uses: &Uses) -> u64 {
        match self.eviction {
            Eviction::Lru => self.next_serial(),
            _ => uses.load(),
        }
    }

    pub fn next_serial(&self) -> u64 {
        self.serial.0.fetch_add(1, Relaxed)
    }

    pub fn publish(&self, now: Moment) {
        self.burst.store(now.burst, Relaxed);
        self.tick.store(now.tick, Relaxed);
    }
}
