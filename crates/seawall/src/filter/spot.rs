//! Which "absent" verdicts are checked against the database anyway: all of them in calm traffic,
//! up to ten a second. In a flood, two a second and one in 250 at most, so that neither a fast
//! flood nor a long one costs much.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::clock::Millis;

const CALM_GAP: Millis = 100;
const FLOOD_GAP: Millis = 500;
/// How much of a quiet spell can be spent at once.
const SAVED_UP: Millis = 900;
/// Refusals that come closer together than this make a flood.
const FLOOD_SPACING: Millis = 20;
const REFUSALS_A_FLOOD_CHECK: u64 = 250;

#[derive(Default)]
pub(super) struct SpotChecks {
    next: AtomicU64,
    last: AtomicU64,
    refused_at_last: AtomicU64,
    refused_at_check: AtomicU64,
}

impl SpotChecks {
    /// `refused` gives the number of refusals so far.
    #[inline]
    pub(super) fn take(&self, now: Millis, refused: impl FnOnce() -> u64) -> bool {
        now >= self.next.load(Relaxed) && self.compete(now, refused())
    }

    #[cold]
    fn compete(&self, now: Millis, refused: u64) -> bool {
        let span = now.saturating_sub(self.last.swap(now, Relaxed)).max(CALM_GAP);
        let many = refused >= self.refused_at_last.swap(refused, Relaxed) + span / FLOOD_SPACING;
        let is_flood = |next: Millis| many && now < next + CALM_GAP;
        let after = |next: Millis| {
            let gap = if is_flood(next) { FLOOD_GAP } else { CALM_GAP };
            (now >= next).then_some(next.max(now - SAVED_UP) + gap)
        };
        let earned = refused >= self.refused_at_check.load(Relaxed) + REFUSALS_A_FLOOD_CHECK;
        let turn = self.next.fetch_update(Relaxed, Relaxed, after);
        let checks = turn.is_ok_and(|next| earned || !is_flood(next));
        if checks {
            self.refused_at_check.store(refused, Relaxed);
        }
        checks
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
        assert!((4..=15).contains(&checked_in_ten_seconds(52_000, 10)), "a slow flood");
    }
}
