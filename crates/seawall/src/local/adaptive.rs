//! The default policy.
//!
//! ```text
//!              wins the duel              coldest first
//! new -> window ------------> main <---------------------> probation
//!          | loses                    used again               | loses
//!          +-----------------> history <-----------------------+
//! ```
//!
//! **Heat.** A hit only warms its own entry (see [`Heat`]). Writers find out later, when an entry
//! reaches a place where it could be evicted. Spans are measured in *turns* (see [`Pace`]).
//!
//! **The window** is in order of last use, and serves recency: a key that is used in one burst gets
//! all its hits there and displaces nothing. It is a queue, and a heap for entries that were reused.
//!
//! **The main space** is a heap by heat, and serves frequency. Its coldest few wait on *probation*,
//! where each eviction looks at one of them.
//!
//! **The duel.** An entry at the window's end displaces one on probation only if it is hotter
//! *without its last use*. A scanned key has no other use, so it always loses. In a loop that is
//! larger than the table, the key that has just missed had waited longest, so it loses too, and the
//! part of the loop that fits stays put. A key that really is used more often wins on its return,
//! because the history gives its heat back.
//!
//! **Sharing out the space.** It should go where one more entry earns more hits. A miss on a key
//! that left the window a moment ago is a hit that a larger window would have had, and widens it. A
//! hit on probation is one that a smaller main space would have lost, and narrows it. Each is divided
//! by the space it needs, so the window rests where the two margins earn alike.
//!
//! **Forgetting.** A wide window means that the past says little, so heat fades sooner. It also does
//! while [`Races`] show that popularity has moved. At one end the policy is LRU, and at the other
//! close to LFU with a long memory.
//!
//! A scan flushes the window and nothing else, so how much outlasts one depends on how wide the
//! traffic before it has made the window.

use super::Bounds;
use super::heat::{Heat, Moment};
use super::history::{Departure, History};
use super::pace::{Pace, STEPS_PER_TURN};
use super::races::Races;
use super::slots::{Place, SlotId, Slots};
use super::uses::{Meter, UsesBySlot};

// Shares of the table.
const FIRST_WINDOW: f32 = 0.17;
const MIN_WINDOW: f32 = 0.005;
const MAX_WINDOW: f32 = 1.0 - MIN_WINDOW;
const PROBATION: f32 = 0.035;

// The half-life of heat, in turns.
const LONGEST_HALF_LIFE: f32 = 14.0;
const SHORTEST_HALF_LIFE: f32 = 0.2;
/// How many times it is halved on the way to the widest window.
const HALVINGS_BY_WINDOW: f32 = 3.5;

/// Uses closer than half the window's length plus this many turns are one burst.
const MIN_BURST: f32 = 0.04;
/// A duel must be won by this many turns, so that equals do not keep trading places.
const DUEL_MARGIN: f32 = 0.05;

/// How far a turn's worth of evidence moves the window, in proportion to its size.
const LEARNING_RATE: f32 = 0.3;
/// Added to that size, so that a narrow window can still move.
const LEARNING_FLOOR: f32 = 0.04;
/// The first window is only a guess, so a table that has just filled learns this much faster again.
const EARLY_BOOST: f32 = 1.0;
/// After this many turns, half of that boost is left.
const EARLY_TURNS: f32 = 1.5;

/// The most entries that one search for a victim passes over. After a long run of hits every entry
/// has been used, and one insert should not pay for them all.
const PATIENCE: usize = 256;

pub(super) struct Adaptive {
    history: History,
    pace: Pace,
    races: Races,
    bounds: Bounds,
    /// The window's share of the bounds.
    window: f32,
    /// The rest of them, probation included.
    main_bounds: Bounds,
    burst: u64,
    /// A key last used after this tick would still be in the window.
    horizon: u64,
    filled_at_step: Option<u64>,
}

impl Adaptive {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            history: History::default(),
            pace: Pace::new(),
            races: Races::new(),
            bounds,
            window: FIRST_WINDOW,
            main_bounds: less_window(bounds, FIRST_WINDOW),
            burst: Moment::START.burst,
            horizon: 0,
            filled_at_step: None,
        }
    }

    #[inline]
    pub fn tick(&self) -> u64 {
        self.pace.tick()
    }

    fn now(&self) -> Moment {
        Moment { tick: self.tick(), burst: self.burst }
    }

    /// Learns from a value that was missed, and returns its first heat.
    pub fn arrive(&mut self, hash: u32, slots: &Slots, meter: &Meter) -> Heat {
        let entries = slots.values().0;
        if self.pace.count_insert(entries) {
            self.step(entries, meter);
        }
        let Some(Departure { heat, evicted }) = self.history.recall(hash, self.tick()) else {
            return Heat::first_use(self.tick());
        };
        self.races.came_back(hash);
        // Room that the window has been granted, and has yet to fill, is not granted twice.
        let granted = self.main_is_over_by(slots);
        if evicted
            && let Some(missed_by) = self.pace.turns_between(heat.tick(), self.horizon)
            && (granted..(1.0 - self.window).max(PROBATION)).contains(&missed_by)
        {
            self.resize_window(worth_of_near_miss(missed_by) / entries.max(1) as f32);
        }
        heat.used_at(self.now())
    }

    pub fn depart(&mut self, hash: u32, departure: Departure, entries: u64) {
        // A table that never fills needs no history.
        if departure.evicted {
            self.history.fit(entries);
        }
        self.history.remember(hash, departure, self.tick());
    }

    #[inline]
    pub fn enter_window(&self, slots: &mut Slots, slot: SlotId) {
        slots.enqueue(slot, Place::Window);
        slots.stamp(slot, self.tick() as u16);
    }

    /// Moves entries from the window to the main space for as long as that has room to spare.
    pub fn fill_main(&self, slots: &mut Slots, spared: SlotId, table: &impl UsesBySlot) {
        while let Some(slot) = slots.front(Place::Window, spared)
            && self.main_holds(slots, 1, slots[slot].bytes)
        {
            slots.rank(slot, Place::Main, heat_of(slots, slot, table).rank());
        }
    }

    pub fn victim(
        &mut self,
        slots: &mut Slots,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<SlotId> {
        self.filled_at_step.get_or_insert(self.pace.steps());
        let defender = self.coldest_in_main(slots, spared, table);
        let loser = if defender.is_none() || self.main_holds(slots, 0, 0) {
            self.duel(defender, slots, spared, table)?
        } else {
            defender?
        };
        self.races.evicting(loser, self.pace.steps(), slots, table);
        Some(loser.0)
    }

    /// Sets the entries at the window's end against `defender`, until one wins, or loses and has not
    /// been used since it took its place. Returns the loser.
    fn duel(
        &mut self,
        defender: Option<(SlotId, Heat)>,
        slots: &mut Slots,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<(SlotId, Heat)> {
        let mut patience = PATIENCE;
        while let Some((challenger, placed_at)) = self.end_of_window(slots, spared) {
            let heat = heat_of(slots, challenger, table);
            if let Some((rank, (_, defending))) = heat.rank_without_last_use().zip(defender)
                && rank > defending.rank() + self.pace.ticks_in(DUEL_MARGIN)
            {
                slots.rank(challenger, Place::Main, heat.rank());
                break;
            }
            if heat.tick() <= placed_at || patience == 0 {
                self.horizon = placed_at;
                return Some((challenger, heat));
            }
            slots.rank(challenger, Place::Reused, heat.tick());
            patience -= 1;
        }
        defender
    }

    /// The entry whose last known use is the oldest, and the tick of that use.
    #[inline]
    fn end_of_window(&self, slots: &Slots, spared: SlotId) -> Option<(SlotId, u64)> {
        let queued = slots.front(Place::Window, spared);
        let queued = queued.map(|slot| (slot, self.entered_window_at(slots, slot)));
        queued.into_iter().chain(slots.least(Place::Reused, spared)).min_by_key(|&(_, tick)| tick)
    }

    /// The next entry on probation that has not been used there. It goes to the back, so that all
    /// are looked at in turn and their hits are noticed even while none is evicted.
    fn coldest_in_main(
        &mut self,
        slots: &mut Slots,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<(SlotId, Heat)> {
        let places = u64::from((slots.values().0 as u32 as f32 * PROBATION) as u32).max(1);
        for _ in 0..PATIENCE {
            if slots.len(Place::Probation) < places
                && let Some((slot, rank)) = slots.least(Place::Main, spared)
            {
                let heat = heat_of(slots, slot, table);
                if heat.rank() > rank {
                    slots.rank(slot, Place::Main, heat.rank());
                } else {
                    slots.enqueue(slot, Place::Probation);
                    slots.stamp(slot, heat.tick() as u16);
                }
                continue;
            }
            let Some(slot) = slots.front(Place::Probation, spared) else {
                break;
            };
            let heat = heat_of(slots, slot, table);
            if heat.tick() as u16 == slots[slot].stamp {
                slots.enqueue(slot, Place::Probation);
                return Some((slot, heat));
            }
            slots.rank(slot, Place::Main, heat.rank());
            self.resize_window(-1.0 / places as f32);
        }
        let slot = slots
            .front(Place::Probation, spared)
            .or_else(|| Some(slots.least(Place::Main, spared)?.0))?;
        Some((slot, heat_of(slots, slot, table)))
    }

    fn step(&mut self, entries: u64, meter: &Meter) {
        let halvings = HALVINGS_BY_WINDOW * self.window + self.races.step();
        self.pace.step(entries, (LONGEST_HALF_LIFE / halvings.exp2()).max(SHORTEST_HALF_LIFE));
        self.burst = self.pace.ticks_in(MIN_BURST + self.window / 2.0).max(1);
        meter.publish(self.now());
    }

    /// `hits_per_entry` is what one more entry of window would have gained, or lost if negative.
    fn resize_window(&mut self, hits_per_entry: f32) {
        let steps = self.filled_at_step.map_or(0, |filled| self.pace.steps() - filled);
        let boost = EARLY_BOOST / (1.0 + steps as f32 / STEPS_PER_TURN as f32 / EARLY_TURNS);
        let change =
            LEARNING_RATE * (1.0 + boost) * (self.window + LEARNING_FLOOR) * hits_per_entry;
        self.window = (self.window + change).clamp(MIN_WINDOW, MAX_WINDOW);
        self.main_bounds = less_window(self.bounds, self.window);
    }

    /// Whether the main space would be within its bounds with that much more in it.
    #[inline]
    fn main_holds(&self, slots: &Slots, more_entries: u64, more_bytes: u64) -> bool {
        let (entries, bytes) = slots.total(Place::OF_MAIN_SPACE);
        self.main_bounds.hold(entries + more_entries, bytes + u128::from(more_bytes))
    }

    /// As a share of the table, by the bound that it exceeds most.
    fn main_is_over_by(&self, slots: &Slots) -> f32 {
        let ((entries, bytes), all) = (slots.total(Place::OF_MAIN_SPACE), slots.values());
        let share =
            |held: u64, limit, all: u64| held.saturating_sub(limit) as f32 / all.max(1) as f32;
        let by_bytes =
            self.main_bounds.bytes.map_or(0.0, |limit| share(bytes as u64, limit, all.1 as u64));
        share(entries, self.main_bounds.entries, all.0).max(by_bytes)
    }

    /// A stamp holds only the tick's low bits, which span three turns at the fastest pace.
    #[inline]
    fn entered_window_at(&self, slots: &Slots, slot: SlotId) -> u64 {
        let waited = (self.tick() as u16).wrapping_sub(slots[slot].stamp);
        self.tick() - u64::from(waited)
    }
}

/// The weight of a miss that a window longer by `missed_by` turns would have made a hit. It is
/// about one over that length. Far misses count a little, or the window would never grow towards
/// a working set that lies well beyond its end.
fn worth_of_near_miss(missed_by: f32) -> f32 {
    0.6 / (missed_by + 0.05)
}

fn less_window(bounds: Bounds, window: f32) -> Bounds {
    let rest = |whole: u64| whole.saturating_sub(((whole as f32 * window) as u64).max(1));
    Bounds { entries: rest(bounds.entries), bytes: bounds.bytes.map(rest) }
}

#[inline]
fn heat_of(slots: &Slots, slot: SlotId, table: &impl UsesBySlot) -> Heat {
    Heat(table.uses(slots[slot].hash, slot))
}
