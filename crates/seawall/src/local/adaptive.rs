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
//! reaches a place where it could be evicted. Time is counted in inserts, and spans are measured in
//! *turns*: one turn is as many inserts as the table has entries.
//!
//! **The window** is a queue that gives a second round to entries that were used. It serves
//! recency: a key that is used in one burst gets all its hits there and displaces nothing.
//!
//! **The main space** is a heap by heat, and serves frequency. Its coldest few wait on *probation*,
//! where each eviction looks at one of them.
//!
//! **The duel.** An entry that leaves the window displaces one on probation only if it is hotter
//! *without its last use*. A scanned key has no other use, so it always loses. In a loop that is
//! larger than the table, the key that has just missed had waited longest, so it loses too, and the
//! part of the loop that fits stays put. A key that really is used more often wins on its return,
//! because the history gives its heat back.
//!
//! **Adapting.** Space should go where one more entry earns more hits. A miss on a key that left
//! the window a moment ago is a hit that a larger window would have had, and widens it. A hit on
//! probation is one that a smaller main space would have lost, and narrows it. Each is divided by
//! the space it needs, so the window rests where the two margins earn alike. A wide window means
//! that the past says little, so it also speeds the clock up, and heat fades sooner. At one end
//! the policy is close to LRU, and at the other to LFU with a long memory.
//!
//! A scan flushes the window and nothing else, so how much outlasts one depends on how wide the
//! traffic before it has made the window.

use super::Bounds;
use super::heat::{HALF_LIFE, Heat, Moment};
use super::history::{Departure, History};
use super::slots::{Place, SlotId, Slots};
use super::uses::{Meter, UsesBySlot};

// Shares of the table.
const FIRST_WINDOW: f32 = 0.2;
const MIN_WINDOW: f32 = 0.01;
const MAX_WINDOW: f32 = 1.0 - PROBATION;
const PROBATION: f32 = 0.04;

/// The half-life of heat with the narrowest window, in turns.
const LONGEST_HALF_LIFE: f32 = 16.0;
/// How many times that is halved on the way to the widest window.
const HALF_LIFE_HALVINGS: f32 = 4.0;
/// The clock moves in this many steps a turn. Each step costs a hot entry one write.
const STEPS_PER_TURN: u64 = 32;
/// Uses closer than the window's length plus this many turns are one burst.
const MIN_BURST: f32 = 0.1;
/// A duel must be won by this many turns, so that equals do not keep trading places.
const DUEL_MARGIN: f32 = 0.15;

/// How far a turn's worth of evidence moves the window, in proportion to its size.
const LEARNING_RATE: f32 = 0.2;
/// Added to that size, so that a narrow window can still move.
const LEARNING_FLOOR: f32 = 0.1;

/// The most entries that one search for a victim passes over. After a long run of hits every entry
/// has been used, and one insert should not pay for them all.
const PATIENCE: usize = 256;

pub(super) struct Adaptive {
    history: History,
    bounds: Bounds,
    /// The window's share of the bounds.
    window: f32,
    /// The rest of them, probation included.
    main_bounds: Bounds,
    now: Moment,
    ticks_per_turn: f32,
    /// Towards the clock's next step.
    progress: u64,
    /// A key last used after this tick would still be in the window.
    horizon: u64,
}

impl Adaptive {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            history: History::default(),
            bounds,
            window: FIRST_WINDOW,
            main_bounds: less_window(bounds, FIRST_WINDOW),
            now: Moment::START,
            ticks_per_turn: 1.0,
            progress: 0,
            horizon: 0,
        }
    }

    #[inline]
    pub fn tick(&self) -> u64 {
        self.now.tick
    }

    /// Learns from a value that was missed, and returns its first heat.
    pub fn arrive(&mut self, hash: u32, entries: u64, meter: &Meter) -> Heat {
        self.advance_clock(entries, meter);
        let Some(Departure { heat, evicted }) = self.history.recall(hash, self.now.tick) else {
            return Heat::first_use(self.now.tick);
        };
        let missed_by = self.horizon.saturating_sub(heat.tick()) as f32 / self.ticks_per_turn;
        if evicted && missed_by < 1.0 - self.window {
            self.resize_window(worth_of_near_miss(missed_by) / entries.max(1) as f32);
        }
        heat.used_at(self.now)
    }

    pub fn depart(&mut self, hash: u32, departure: Departure, entries: u64) {
        // A table that never fills needs no history.
        if departure.evicted {
            self.history.fit(entries);
        }
        self.history.remember(hash, departure, self.now.tick);
    }

    #[inline]
    pub fn enter_window(&self, slots: &mut Slots, slot: SlotId) {
        slots.enqueue(slot, Place::Window);
        slots.stamp(slot, self.now.tick as u16);
    }

    /// Moves entries from the window to the main space for as long as that has room to spare.
    pub fn fill_main(&self, slots: &mut Slots, spared: SlotId, table: &impl UsesBySlot) {
        while let Some(slot) = slots.front(Place::Window, spared)
            && self.main_holds(slots, 1, slots[slot].bytes)
        {
            slots.rank(slot, heat_of(slots, slot, table).rank());
        }
    }

    pub fn victim(
        &mut self,
        slots: &mut Slots,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<SlotId> {
        let defender = self.coldest_in_main(slots, spared, table);
        let challenger = if defender.is_none() || self.main_holds(slots, 0, 0) {
            self.oldest_in_window(slots, spared, table)
        } else {
            None
        };
        let Some((challenger, heat)) = challenger else {
            return defender.map(|(slot, _)| slot);
        };
        if let Some((defender, defender_heat)) = defender
            && let Some(rank) = heat.rank_without_last_use()
            && rank > defender_heat.rank() + (DUEL_MARGIN * self.ticks_per_turn) as u64
        {
            slots.rank(challenger, heat.rank());
            return Some(defender);
        }
        self.horizon = self.entered_window_at(slots, challenger);
        Some(challenger)
    }

    fn oldest_in_window(
        &self,
        slots: &mut Slots,
        spared: SlotId,
        table: &impl UsesBySlot,
    ) -> Option<(SlotId, Heat)> {
        let mut patience = PATIENCE;
        loop {
            let slot = slots.front(Place::Window, spared)?;
            let heat = heat_of(slots, slot, table);
            if heat.tick() <= self.entered_window_at(slots, slot) || patience == 0 {
                return Some((slot, heat));
            }
            self.enter_window(slots, slot);
            patience -= 1;
        }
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
                && let Some((slot, rank)) = slots.least(spared)
            {
                let heat = heat_of(slots, slot, table);
                if heat.rank() > rank {
                    slots.rank(slot, heat.rank());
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
            slots.rank(slot, heat.rank());
            self.resize_window(-1.0 / places as f32);
        }
        let slot =
            slots.front(Place::Probation, spared).or_else(|| Some(slots.least(spared)?.0))?;
        Some((slot, heat_of(slots, slot, table)))
    }

    #[inline]
    fn advance_clock(&mut self, entries: u64, meter: &Meter) {
        self.progress += STEPS_PER_TURN;
        if self.progress < entries {
            return;
        }
        self.progress = (self.progress - entries) % STEPS_PER_TURN;
        let half_life = LONGEST_HALF_LIFE / (HALF_LIFE_HALVINGS * self.window).exp2();
        let step = (HALF_LIFE as f32 / half_life) as u64 / STEPS_PER_TURN;
        self.ticks_per_turn = (step * entries.clamp(1, STEPS_PER_TURN)) as f32;
        self.now = Moment {
            tick: self.now.tick + step,
            burst: ((MIN_BURST + self.window) * self.ticks_per_turn).ceil() as u64,
        };
        meter.publish(self.now);
    }

    /// `hits_per_entry` is what one more entry of window would have gained, or lost if negative.
    fn resize_window(&mut self, hits_per_entry: f32) {
        let change = LEARNING_RATE * (self.window + LEARNING_FLOOR) * hits_per_entry;
        self.window = (self.window + change).clamp(MIN_WINDOW, MAX_WINDOW);
        self.main_bounds = less_window(self.bounds, self.window);
    }

    /// Whether the main space would be within its bounds with that much more in it.
    #[inline]
    fn main_holds(&self, slots: &Slots, more_entries: u64, more_bytes: u64) -> bool {
        let (entries, bytes) = slots.total([Place::Main, Place::Probation]);
        self.main_bounds.hold(entries + more_entries, bytes + u128::from(more_bytes))
    }

    /// A stamp holds only the tick's low bits, which span many more ticks than a round takes.
    #[inline]
    fn entered_window_at(&self, slots: &Slots, slot: SlotId) -> u64 {
        let waited = (self.now.tick as u16).wrapping_sub(slots[slot].stamp);
        self.now.tick - u64::from(waited)
    }
}

/// The weight of a miss that a window longer by `missed_by` turns would have made a hit. It is
/// about one over that length. Far misses count a little, or the window would never grow towards
/// a working set that lies well beyond its end.
fn worth_of_near_miss(missed_by: f32) -> f32 {
    0.8 / (missed_by + 0.04).powf(0.85)
}

fn less_window(bounds: Bounds, window: f32) -> Bounds {
    let rest = |whole: u64| whole.saturating_sub(((whole as f32 * window) as u64).max(1));
    Bounds { entries: rest(bounds.entries), bytes: bounds.bytes.map(rest) }
}

#[inline]
fn heat_of(slots: &Slots, slot: SlotId, table: &impl UsesBySlot) -> Heat {
    Heat(table.uses(slots[slot].hash, slot))
}
