//! Spaces loads evenly, on the handle's clock.

use crate::clock::Millis;

/// A quiet source may get this many milliseconds' worth of loads at once.
const BURST: Millis = 100;

const NANOS_IN_MILLI: u128 = 1_000_000;

#[derive(Default)]
pub(super) struct Pacer {
    next_turn_nanos: u128,
}

impl Pacer {
    /// Books the next turn, unless it comes after `latest`.
    pub(super) fn book(&mut self, per_second: u32, now: Millis, latest: Millis) -> Option<Millis> {
        let turn = self.next_turn_nanos.max(u128::from(now - BURST) * NANOS_IN_MILLI);
        let gap = 1_000 * NANOS_IN_MILLI / u128::from(per_second);
        // With gaps longer than the burst, the time saved up must not shorten the first gap.
        let turn = if gap > u128::from(BURST) * NANOS_IN_MILLI {
            turn.max(u128::from(now) * NANOS_IN_MILLI)
        } else {
            turn
        };
        let at = (turn / NANOS_IN_MILLI) as Millis;
        (at <= latest.max(now)).then(|| {
            self.next_turn_nanos = turn + gap;
            at
        })
    }
}
