//! A count of uses that fades, packed with the tick of the last use into one word.
//!
//! All counts fade at the same pace, so two entries that are left alone never change order. A
//! *rank* says where an entry stands in that order: it is the tick at which a single use would
//! leave as much heat as the entry has.

/// A use counts half as much after this many ticks.
pub(super) const HALF_LIFE: u64 = 4096;
/// One whole use, in the count's fixed point.
const ONE: u64 = 256;
/// Kept low, so that a key that was very hot once does not outstay the ones that are warm now.
const MAX_COUNT: u64 = 6 * ONE;
/// What a use counts for, however soon it follows the last one.
const LEAST_GAIN: u64 = ONE / 8;
/// From this count on, only the first hit of each tick writes to the entry.
const SETTLED_COUNT: u64 = 3 * ONE;

pub(super) const COUNT_BITS: u32 = 11;
const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;
/// No rank is further than this from the tick of the last use, on either side.
pub(super) const MAX_LEAD: u64 = ONE.ilog2() as u64 * HALF_LIFE;

/// The policy's time, which inserts move forward.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub tick: u64,
    /// Uses fewer ticks apart than this belong to one burst, and count for less.
    pub burst: u64,
}

impl Moment {
    /// Late enough that no rank is negative.
    pub const START: Self = Self { tick: MAX_LEAD, burst: 1 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Heat(pub u64);

impl Heat {
    #[inline]
    pub fn first_use(tick: u64) -> Self {
        Self::new(tick, ONE)
    }

    /// Rebuilds a heat from its [`rank`](Self::rank) and its [`count`](Self::count).
    pub fn from_rank(rank: u64, count: u64) -> Self {
        Self::new(rank.saturating_add_signed(-lead(count)), count)
    }

    #[inline]
    fn new(tick: u64, count: u64) -> Self {
        Self(tick << COUNT_BITS | count)
    }

    /// The tick of the last use.
    #[inline]
    pub fn tick(self) -> u64 {
        self.0 >> COUNT_BITS
    }

    /// The count just after the last use, which is at least one whole use.
    #[inline]
    pub fn count(self) -> u64 {
        self.0 & COUNT_MASK
    }

    /// Whether another use at `tick` is not worth a write.
    #[inline]
    pub fn is_settled(self, tick: u64) -> bool {
        self.0 >= Self::new(tick, SETTLED_COUNT).0
    }

    /// [`used_at`](Self::used_at) for an unsettled entry that was already used in this tick.
    #[inline]
    pub fn used_again(self) -> Self {
        Self(self.0 + LEAST_GAIN)
    }

    pub fn used_at(self, now: Moment) -> Self {
        // A reader that was slow to get here may hold an older tick than the entry does.
        let tick = now.tick.max(self.tick());
        let gap = (tick - self.tick()) as i64 as f32;
        let faded = self.count() as f32 * (-gap / HALF_LIFE as f32).exp2();
        let gain =
            (gap / now.burst as i64 as f32 * ONE as f32).clamp(LEAST_GAIN as f32, ONE as f32);
        let count = (faded + gain + 0.5) as u32;
        Self::new(tick, u64::from(count).clamp(ONE, MAX_COUNT))
    }

    #[inline]
    pub fn rank(self) -> u64 {
        self.tick().saturating_add_signed(lead(self.count()))
    }

    /// The rank that the earlier uses alone would give, if there were any.
    #[inline]
    pub fn rank_without_last_use(self) -> Option<u64> {
        let earlier = self.count().checked_sub(ONE).filter(|&count| count > 0)?;
        Some(self.tick().saturating_add_signed(lead(earlier)))
    }
}

/// How many ticks it takes `count` to fade to one use.
#[inline]
fn lead(count: u64) -> i64 {
    if count == ONE {
        return 0;
    }
    ((count as u32 as f32 / ONE as f32).log2() * HALF_LIFE as f32) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = Moment::START.tick;

    fn used_after(heat: Heat, ticks: u64) -> Heat {
        heat.used_at(Moment { tick: heat.tick() + ticks, burst: 100 })
    }

    #[test]
    fn a_use_counts_half_after_a_half_life() {
        let heat = used_after(Heat::first_use(START), HALF_LIFE);
        assert_eq!(heat.count(), ONE + ONE / 2);
        assert_eq!(heat.rank_without_last_use(), Some(START));
        assert_eq!(Heat::from_rank(heat.rank(), heat.count()), heat);
    }

    #[test]
    fn uses_in_a_burst_count_for_little() {
        let first = Heat::first_use(START);
        assert_eq!(first.rank_without_last_use(), None);
        assert_eq!(used_after(first, 0).count(), ONE + LEAST_GAIN);
        assert!(used_after(first, 100).count() > 2 * ONE - LEAST_GAIN);
    }

    #[test]
    fn hits_stop_writing_while_the_clock_stands_still() {
        let heat = (0..16).fold(Heat::first_use(START), |heat, _| used_after(heat, 0));
        assert!(heat.is_settled(START));
        assert!(!heat.is_settled(START + 1));
    }
}
