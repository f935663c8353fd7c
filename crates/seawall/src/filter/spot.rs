//! Which "absent" verdicts are checked against the database anyway: all of them in calm traffic,
//! up to ten a second, and two a second in a flood, so that a long flood costs little more than a
//! short one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::clock::Millis;

const CALM_GAP: Millis = 100;
const FLOOD_GAP: Millis = 500;
/// How much of a quiet spell can be spent at once.
const SAVED_UP: Millis = 900;
/// This many refusals between two checks make a flood.
const FLOOD: u64 = 20;

#[derive(Default)]
pub(super) struct SpotChecks {
    next: AtomicU64,
    refused_at_last: AtomicU64,
}

impl SpotChecks {
    /// `refused` gives the number of refusals so far.
    #[inline]
    pub(super) fn take(&self, now: Millis, refused: impl FnOnce() -> u64) -> bool {
        now >= self.next.load(Relaxed) && self.compete(now, refused())
    }

    #[cold]
    fn compete(&self, now: Millis, refused: u64) -> bool {
        let many = refused >= self.refused_at_last.swap(refused, Relaxed) + FLOOD;
        let after = |next: Millis| {
            let gap = if many && now < next + CALM_GAP { FLOOD_GAP } else { CALM_GAP };
            (now >= next).then_some(next.max(now - SAVED_UP) + gap)
        };
        self.next.fetch_update(Relaxed, Relaxed, after).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calm_traffic_is_all_checked_and_a_flood_hardly() {
        let (checks, mut refused) = (SpotChecks::default(), 0);
        let mut checked_in_ten_seconds = |from: Millis, every: usize| {
            let moments = (from..from + 10_000).step_by(every);
            moments
                .filter(|&now| {
                    checks.take(now, || refused) || {
                        refused += 1;
                        false
                    }
                })
                .count()
        };
        assert_eq!(checked_in_ten_seconds(10_000, 100), 100);
        assert_eq!(checked_in_ten_seconds(20_000, 50), 109);
        assert!((20..=22).contains(&checked_in_ten_seconds(30_000, 1)));
        assert_eq!(checked_in_ten_seconds(41_000, 100), 100);
    }
}
