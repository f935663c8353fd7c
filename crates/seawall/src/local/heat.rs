//! A count of uses that fades, packed with the tick of the last use into one word.

/// A use counts half as much after this many ticks.
const HALF_LIFE: u64 = 256;
/// One use, in the count's fixed point.
const ONE: u64 = 128;
const COUNT_BITS: u32 = 16;
const MAX_COUNT: u64 = (1 << COUNT_BITS) - 1;
/// Keeps the ranks of faded counts above zero when the clock has only just started.
const RANK_OFFSET: u64 = 16 * HALF_LIFE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Heat(u64);

impl Heat {
    #[inline]
    pub fn from_word(word: u64) -> Self {
        Self(word)
    }

    #[inline]
    pub fn word(self) -> u64 {
        self.0
    }

    pub fn first_use(tick: u64) -> Self {
        Self(tick << COUNT_BITS | ONE)
    }

    #[inline]
    pub fn has_counted(self, tick: u64) -> bool {
        self.tick() >= tick
    }

    pub fn used_at(self, tick: u64) -> Self {
        let half_lives = tick.saturating_sub(self.tick()) as f32 / HALF_LIFE as f32;
        let faded = (self.count() as f32 * (-half_lives).exp2()) as u64;
        Self(tick << COUNT_BITS | (faded + ONE).min(MAX_COUNT))
    }

    pub fn rank(self) -> u64 {
        self.rank_of(self.count())
    }

    pub fn rank_before_last_use(self) -> u64 {
        self.rank_of(self.count() - ONE)
    }

    fn rank_of(self, count: u64) -> u64 {
        let lead = (count as f32 / ONE as f32).log2() * HALF_LIFE as f32;
        self.tick() + (RANK_OFFSET as f32 + lead) as u64
    }

    #[inline]
    fn tick(self) -> u64 {
        self.0 >> COUNT_BITS
    }

    #[inline]
    fn count(self) -> u64 {
        self.0 & MAX_COUNT
    }
}
