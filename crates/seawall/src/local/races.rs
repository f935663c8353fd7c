//! Finds out whether the adaptive policy remembers for too long.
//!
//! Now and then it evicts a key that was used twice since some hotter entry was last used. A shorter
//! memory would have kept that key, and evicted that entry. So the two race: whichever is used first
//! was the better one to keep. While popularity stands still, the entry mostly wins. When it moves,
//! evicted keys win, and heat is made to fade sooner until the races are even again.
//!
//! An entry's use is noticed only when its lane's turn comes, so a close race goes to the evicted key.
//! The points allow for that.

use super::heat::Heat;
use super::pace::STEPS_PER_TURN;
use super::slots::{Place, SlotId, Slots};
use super::uses::UsesBySlot;

const LANES: usize = 64;
/// A race that nobody has won by then is called off.
const LONGEST_RACE: u64 = 4 * STEPS_PER_TURN;

// The score is in halvings of the half-life.
const EVICTED_KEY_WINS: f32 = 0.125;
const KEPT_ENTRY_WINS: f32 = -0.9 * EVICTED_KEY_WINS;
/// Forgetting cannot be undone, so a lead this small is taken for chance.
const BY_CHANCE: f32 = 4.0;
const MOST_HALVINGS: f32 = 6.0;
/// The shortest memory starts hardly any races, so the way back cannot depend on them.
const DECAY_PER_TURN: f32 = 0.06;

pub(super) struct Races {
    lanes: [Option<Race>; LANES],
    /// The hashes of each lane's evicted key and kept entry, apart so that they are quick to search.
    evicted: [u32; LANES],
    kept: [u32; LANES],
    next_lane: usize,
    next_slot: usize,
    score: f32,
}

#[derive(Clone, Copy)]
struct Race {
    slot: SlotId,
    heat: Heat,
    ends_at_step: u64,
}

impl Races {
    pub fn new() -> Self {
        let (evicted, kept) = ([0; LANES], [0; LANES]);
        Self { lanes: [None; LANES], evicted, kept, next_lane: 0, next_slot: 0, score: 0.0 }
    }

    /// How many times the half-life is to be halved for the next step.
    pub fn step(&mut self) -> f32 {
        self.add(-DECAY_PER_TURN / STEPS_PER_TURN as f32);
        (self.score - BY_CHANCE).max(0.0)
    }

    /// A key that had left is back. A kept entry may have left since its race began.
    pub fn came_back(&mut self, hash: u32) {
        if !self.evicted.contains(&hash) && !self.kept.contains(&hash) {
            return;
        }
        for lane in 0..LANES {
            if self.evicted[lane] == hash {
                self.end(lane, EVICTED_KEY_WINS);
            } else if self.kept[lane] == hash {
                self.end(lane, KEPT_ENTRY_WINS);
            }
        }
    }

    /// Each eviction looks at one lane, and may start a race there.
    #[inline]
    pub fn evicting(
        &mut self,
        (victim, heat): (SlotId, Heat),
        step: u64,
        slots: &Slots,
        table: &impl UsesBySlot,
    ) {
        let lane = self.next_lane;
        self.next_lane = (lane + 1) % LANES;
        if let Some(race) = self.lanes[lane] {
            let slot = &slots[race.slot];
            let is_still_there = slot.hash == self.kept[lane] && slot.place != Place::Free;
            if is_still_there && Heat(table.uses(slot.hash, race.slot)) != race.heat {
                self.end(lane, KEPT_ENTRY_WINS);
            } else if step > race.ends_at_step {
                self.end(lane, 0.0);
            } else {
                return;
            }
        }
        let Some(earlier_use) = heat.rank_without_last_use() else { return };
        self.next_slot = (self.next_slot + 1) % slots.count();
        let slot = self.next_slot as SlotId;
        if slot == victim || !Place::OF_MAIN_SPACE.contains(&slots[slot].place) {
            return;
        }
        let kept = Heat(table.uses(slots[slot].hash, slot));
        if kept.tick() < earlier_use.min(heat.tick()) {
            (self.evicted[lane], self.kept[lane]) = (slots[victim].hash, slots[slot].hash);
            self.lanes[lane] = Some(Race { slot, heat: kept, ends_at_step: step + LONGEST_RACE });
        }
    }

    fn end(&mut self, lane: usize, points: f32) {
        if self.lanes[lane].take().is_some() {
            self.add(points);
        }
    }

    fn add(&mut self, points: f32) {
        self.score = (self.score + points).clamp(0.0, BY_CHANCE + MOST_HALVINGS);
    }
}
