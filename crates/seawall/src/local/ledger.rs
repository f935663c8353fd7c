//! The writers' account of the table: what each entry weighs, which budget it draws on, and which
//! entry goes next.

use super::adaptive::Adaptive;
use super::heat::Heat;
use super::history::Departure;
use super::slots::{Place, SlotId, Slots};
use super::uses::{Meter, UsesBySlot};
use super::{Bounds, Class, Eviction, Usage};

const MIN_ABSENT_ENTRIES: u64 = 64;
const MAX_ABSENT_ENTRIES: u64 = 100_000;

pub(super) struct Ledger {
    slots: Slots,
    value_bounds: Bounds,
    absent_bounds: Bounds,
    /// `None` under the policies that rank an entry by its record of uses as it stands.
    adaptive: Option<Box<Adaptive>>,
    /// Uses never change its order, so a queue does the work of the heap.
    is_fifo: bool,
    evictions: u64,
    swept: usize,
}

impl Ledger {
    pub fn new(bounds: Bounds, eviction: Eviction) -> Self {
        Self {
            slots: Slots::new(),
            value_bounds: bounds,
            absent_bounds: Bounds {
                entries: (bounds.entries / 4).clamp(MIN_ABSENT_ENTRIES, MAX_ABSENT_ENTRIES),
                bytes: bounds.bytes.map(|bytes| bytes / 4),
            },
            adaptive: (eviction == Eviction::Adaptive).then(|| Box::new(Adaptive::new(bounds))),
            is_fifo: eviction == Eviction::Fifo,
            evictions: 0,
            swept: 0,
        }
    }

    pub fn usage(&self) -> Usage {
        let (entries, bytes) = self.slots.values();
        Usage {
            entries,
            absent_entries: self.slots.len(Place::Absent),
            bytes: bytes.try_into().unwrap_or(u64::MAX),
            evictions: self.evictions,
        }
    }

    /// How many entries there are, of all classes.
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.count() - self.slots.len(Place::Free) as usize
    }

    pub fn slot_count(&self) -> usize {
        self.slots.count()
    }

    #[inline]
    pub fn hash_of(&self, slot: SlotId) -> u32 {
        self.slots[slot].hash
    }

    #[inline]
    pub fn bytes_of(&self, slot: SlotId) -> u64 {
        self.slots[slot].bytes
    }

    /// Whether an entry would fit if it had its class's budget to itself.
    #[inline]
    pub fn could_hold(&self, bytes: u64, class: Class) -> bool {
        match class {
            Class::Value => self.value_bounds.hold(1, bytes.into()),
            Class::Absent => self.absent_bounds.hold(1, bytes.into()),
            Class::Pinned => true,
        }
    }

    /// Lists a new entry. Returns its slot and its first record of uses.
    pub fn add(&mut self, hash: u32, bytes: u64, class: Class, meter: &Meter) -> (SlotId, u64) {
        let uses = match &mut self.adaptive {
            Some(adaptive) if class == Class::Value => adaptive.arrive(hash, &self.slots, meter).0,
            Some(adaptive) => Heat::first_use(adaptive.tick()).0,
            None => meter.next_serial(),
        };
        let slot = self.slots.claim(hash, bytes);
        self.place(slot, class, uses);
        (slot, uses)
    }

    pub fn replace(&mut self, slot: SlotId, bytes: u64, class: Class, uses: u64) {
        self.slots.set_bytes(slot, bytes);
        // A renewed absence goes to the back: it is in use, and the front holds the expired ones.
        if !(class == Class::Value && self.is_value(slot)) {
            self.place(slot, class, uses);
        }
    }

    /// The entry to evict, if the class is over its budget. Never `spared`, which fits by itself.
    pub fn victim(
        &mut self,
        class: Class,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<SlotId> {
        if !self.is_over_budget(class) {
            return None;
        }
        if class == Class::Absent {
            return self.slots.front(Place::Absent, spared);
        }
        if let Some(adaptive) = &mut self.adaptive {
            return adaptive.victim(&mut self.slots, spared, table);
        }
        if self.is_fifo {
            return self.slots.front(Place::Window, spared);
        }
        // Hits only raise an entry's rank, so the least one that is still true is the least of all.
        // Readers may outrun this loop, hence the limit.
        for _ in 0..self.slots.len(Place::Main) {
            let (slot, rank) = self.slots.least(Place::Main, spared)?;
            let uses = table.uses(self.hash_of(slot), slot);
            if uses == rank {
                break;
            }
            self.slots.rank(slot, Place::Main, uses);
        }
        self.slots.least(Place::Main, spared).map(|(slot, _)| slot)
    }

    /// Ends an insert, once everything fits.
    pub fn settle(&mut self, inserted: SlotId, table: &impl UsesBySlot) {
        if let Some(adaptive) = &self.adaptive {
            adaptive.fill_main(&mut self.slots, inserted, table);
        }
    }

    /// Strikes off an entry that the bounds pushed out. Returns its bytes.
    pub fn evict(&mut self, slot: SlotId, uses: u64) -> u64 {
        self.evictions += u64::from(self.is_value(slot));
        self.release(slot, uses, true)
    }

    /// Strikes off an entry that was invalidated or has died. Returns its bytes.
    pub fn remove(&mut self, slot: SlotId, uses: u64) -> u64 {
        self.release(slot, uses, false)
    }

    /// Moves the sweep on by one slot, and returns that slot if it holds an entry.
    pub fn next_to_sweep(&mut self) -> Option<SlotId> {
        let slot = self.swept.checked_rem(self.slots.count())?;
        self.swept = slot + 1;
        Some(slot as SlotId).filter(|&slot| self.slots[slot].place != Place::Free)
    }

    fn place(&mut self, slot: SlotId, class: Class, uses: u64) {
        match class {
            Class::Value => match &self.adaptive {
                Some(adaptive) => adaptive.enter_window(&mut self.slots, slot),
                None if self.is_fifo => self.slots.enqueue(slot, Place::Window),
                None => self.slots.rank(slot, Place::Main, uses),
            },
            Class::Absent => self.slots.enqueue(slot, Place::Absent),
            Class::Pinned => self.slots.enqueue(slot, Place::Pinned),
        }
    }

    fn release(&mut self, slot: SlotId, uses: u64, evicted: bool) -> u64 {
        if self.is_value(slot)
            && let Some(adaptive) = &mut self.adaptive
        {
            let departure = Departure { heat: Heat(uses), evicted };
            adaptive.depart(self.slots[slot].hash, departure, self.slots.values().0);
        }
        self.slots.enqueue(slot, Place::Free);
        self.bytes_of(slot)
    }

    #[inline]
    fn is_value(&self, slot: SlotId) -> bool {
        Place::OF_VALUES.contains(&self.slots[slot].place)
    }

    #[inline]
    fn is_over_budget(&self, class: Class) -> bool {
        match class {
            Class::Value => {
                let (entries, bytes) = self.slots.values();
                !self.value_bounds.hold(entries, bytes)
            }
            Class::Absent => !self
                .absent_bounds
                .hold(self.slots.len(Place::Absent), self.slots.bytes(Place::Absent)),
            Class::Pinned => false,
        }
    }
}

#[cfg(test)]
impl Ledger {
    /// Panics unless the slots are consistent and every class is within its budget.
    pub fn check(&self) {
        self.slots.check();
        assert!(!self.is_over_budget(Class::Value) && !self.is_over_budget(Class::Absent));
    }
}
