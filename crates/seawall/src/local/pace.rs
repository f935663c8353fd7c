//! The adaptive policy's clock. Inserts move it, and a *turn* is as many inserts as the table has
//! entries. Heat fades by the tick, so more ticks to a turn make the policy forget sooner.

use super::heat::{HALF_LIFE, Moment};

/// Each step costs a hot entry one write.
pub(super) const STEPS_PER_TURN: u64 = 32;

/// Two turns.
const REMEMBERED_STEPS: usize = 2 * STEPS_PER_TURN as usize;

pub(super) struct Pace {
    tick: u64,
    steps: u64,
    ticks_per_turn: f32,
    /// Towards the next step.
    progress: u64,
    /// The ticks of the last steps, oldest first. Their lengths differ.
    past: [u64; REMEMBERED_STEPS],
}

impl Pace {
    pub fn new() -> Self {
        let (tick, past) = (Moment::START.tick, [0; REMEMBERED_STEPS]);
        Self { tick, steps: 0, ticks_per_turn: 1.0, progress: 0, past }
    }

    #[inline]
    pub fn tick(&self) -> u64 {
        self.tick
    }

    #[inline]
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// At the present pace.
    #[inline]
    pub fn ticks_in(&self, turns: f32) -> u64 {
        (turns * self.ticks_per_turn) as u64
    }

    /// How many turns `earlier` lies before `later`, or zero. `None` if it is too long ago to say.
    pub fn turns_between(&self, earlier: u64, later: u64) -> Option<f32> {
        let [from, to] =
            [earlier, later].map(|tick| self.past.partition_point(|&past| past < tick));
        (from > 0).then(|| to.saturating_sub(from) as f32 / STEPS_PER_TURN as f32)
    }

    /// Counts an insert, and says whether a [`step`](Self::step) is due.
    #[inline]
    pub fn count_insert(&mut self, entries: u64) -> bool {
        self.progress += STEPS_PER_TURN;
        let is_due = self.progress >= entries;
        if is_due {
            self.progress = (self.progress - entries) % STEPS_PER_TURN;
        }
        is_due
    }

    /// `half_life` is in turns.
    pub fn step(&mut self, entries: u64, half_life: f32) {
        self.past.rotate_left(1);
        self.past[REMEMBERED_STEPS - 1] = self.tick;
        let ticks = (HALF_LIFE as f32 / half_life) as u64 / STEPS_PER_TURN;
        self.ticks_per_turn = (ticks * entries.clamp(1, STEPS_PER_TURN)) as f32;
        self.tick += ticks;
        self.steps += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_pace_does_not_bend_the_past() {
        let mut pace = Pace::new();
        let start = pace.tick();
        for half_life in [16.0, 0.25] {
            (0..STEPS_PER_TURN / 2).for_each(|_| pace.step(1_000, half_life));
        }
        assert_eq!(pace.turns_between(start, pace.tick()), Some(1.0));
        assert_eq!(pace.turns_between(pace.tick(), start), Some(0.0));
        (0..10 * STEPS_PER_TURN).for_each(|_| pace.step(1_000, 1.0));
        assert_eq!(pace.turns_between(start, pace.tick()), None);
    }
}
