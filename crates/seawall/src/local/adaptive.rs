//! The default policy: a window for new entries, in front of a main space ranked by heat.

use super::Class;
use super::heat::Heat;
use super::history::History;
use super::slots::{Place, SlotId, Slots};
use super::uses::{Meter, UsesBySlot};

pub(super) struct Adaptive {
    history: History,
    tick: u64,
    arrivals: u64,
}

fn entries(slots: &Slots) -> u64 {
    slots.len(Place::Window) + slots.len(Place::Main)
}

fn heat(slots: &Slots, slot: SlotId, table: &impl UsesBySlot) -> Heat {
    Heat::from_word(table.uses(slots[slot].hash, slot))
}

impl Adaptive {
    pub fn new() -> Self {
        Self {
            history: History::new(),
            tick: 0,
            arrivals: 0,
        }
    }

    pub fn arrive(&mut self, hash: u32, class: Class, slots: &Slots, meter: &Meter) -> u64 {
        let known = self.history.recall(hash);
        let heat = known.map_or(Heat::first_use(self.tick), |heat| heat.used_at(self.tick));
        self.arrivals += u64::from(class == Class::Value);
        if self.arrivals > entries(slots) / 32 {
            self.arrivals = 0;
            self.tick += 1;
            meter.publish_tick(self.tick);
        }
        heat.word()
    }

    pub fn depart(&mut self, slots: &Slots, slot: SlotId, uses: u64, evicted: bool) {
        if evicted {
            self.history
                .remember(slots[slot].hash, Heat::from_word(uses), entries(slots));
        }
    }

    pub fn victim(
        &mut self,
        slots: &mut Slots,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<SlotId> {
        for _ in 0..32 {
            let Some((slot, rank)) = slots.least(spared) else {
                break;
            };
            let true_rank = heat(slots, slot, table).rank();
            if true_rank == rank {
                break;
            }
            slots.rank(slot, true_rank);
        }
        let (candidate, coldest) = (slots.front(Place::Window, spared), slots.least(spared));
        let (Some(candidate), Some((coldest, rank))) = (candidate, coldest) else {
            return candidate.or(coldest.map(|(slot, _)| slot));
        };
        let heat = heat(slots, candidate, table);
        if heat.rank_before_last_use() <= rank {
            return Some(candidate);
        }
        slots.rank(candidate, heat.rank());
        Some(coldest)
    }

    pub fn drain_window(&self, slots: &mut Slots, spared: SlotId, table: &impl UsesBySlot) {
        if slots.len(Place::Window) > entries(slots) / 5
            && let Some(slot) = slots.front(Place::Window, spared)
        {
            slots.rank(slot, heat(slots, slot, table).rank());
        }
    }
}
