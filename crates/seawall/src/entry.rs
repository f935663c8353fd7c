//! An entry's life, and what to do with it at a given time. Nothing here reads a clock.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::clock::Millis;
use crate::config::Policy;
use crate::tags::{Era, HeldTags, Validity};

const FIRST_BACKOFF: Millis = 100;
const LONGEST_BACKOFF: Millis = 5_000;
const FAILURE_BITS: u32 = 3;
const MOST_FAILURES: u32 = (1 << FAILURE_BITS) - 1;

/// The three turning points of a life: as spans from the start of the load, or as moments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Life {
    pub due: Millis,
    pub expires: Millis,
    pub ends: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fresh,
    /// Valid, and one caller should refresh it.
    Due,
    /// Past `ttl`, within `stale`.
    Stale,
    /// Young enough, but this node may have missed its invalidation.
    Unconfirmed,
    /// Missing, expired or invalidated.
    Gone,
}

impl Verdict {
    /// Whether callers take the entry rather than wait for somebody else's load.
    pub(crate) fn is_refreshable(self) -> bool {
        matches!(self, Self::Due | Self::Stale)
    }
}

impl Life {
    /// `dice` is uniform in `0..1`.
    #[inline]
    pub(crate) fn spans(policy: &Policy, ttl: Millis, load_took: Millis, dice: f64) -> Self {
        let expires = ttl - (ttl as f64 * policy.jitter * dice) as Millis;
        // Early enough for a load like the last to end in time, but never in the first half.
        let lead = (expires / 10).max(2 * load_took).min(expires / 2);
        Self {
            due: if policy.early_refresh { expires - lead } else { expires },
            expires,
            ends: if policy.stale == 0 { expires } else { ttl + policy.stale },
        }
    }

    /// Another build may have stored the entry under longer limits than ours.
    pub(crate) fn within(self, policy: &Policy, ttl: Millis) -> Self {
        if self.expires > ttl {
            return Self::spans(policy, ttl, 0, 0.0);
        }
        let ends = if policy.stale == 0 { self.expires } else { self.ends.min(ttl + policy.stale) };
        Self { due: self.due.min(self.expires), ends, ..self }
    }

    #[inline]
    pub(crate) fn from(self, start: Millis) -> Self {
        Self { due: start + self.due, expires: start + self.expires, ends: start + self.ends }
    }

    #[inline]
    pub(crate) fn verdict(&self, now: Millis, confirmed: bool) -> Verdict {
        match now {
            _ if now >= self.ends => Verdict::Gone,
            _ if !confirmed => Verdict::Unconfirmed,
            _ if now >= self.expires => Verdict::Stale,
            _ if now >= self.due => Verdict::Due,
            _ => Verdict::Fresh,
        }
    }
}

/// What the local tier holds for a key. All that a hit reads comes first.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Entry<V> {
    /// `None` is "absent".
    pub value: Option<V>,
    /// A `Validity` in two parts, so that `backoff` takes what would be its padding.
    tags: HeldTags,
    era: Era,
    pub backoff: Backoff,
    pub life: Life,
    /// When the database or Redis last vouched for it.
    pub checked: Millis,
}

impl<V> Entry<V> {
    pub(crate) fn new(value: Option<V>, validity: &Validity, life: Life, checked: Millis) -> Self {
        let Validity { era, tags } = validity.clone();
        Self { value, tags, era, backoff: Backoff::default(), life, checked }
    }

    /// Whether it has escaped clears and tags.
    #[inline]
    pub(crate) fn holds(&self, era: Era) -> bool {
        self.era == era && self.tags.stand()
    }
}

/// The low bits of the time when a refresh may next be tried, above a count of the failures so far.
#[derive(Default)]
pub(crate) struct Backoff(AtomicU32);

impl Clone for Backoff {
    fn clone(&self) -> Self {
        Self(self.0.load(Ordering::Relaxed).into())
    }
}

impl Backoff {
    fn word(until: Millis, failures: u32) -> u32 {
        (until as u32) << FAILURE_BITS | failures
    }

    /// The time wraps after six days, so one that seems far ahead has passed.
    fn has_passed(word: u32, now: Millis) -> bool {
        let ahead = word.wrapping_sub(Self::word(now, 0)) >> FAILURE_BITS;
        word == 0 || !(1..=2 * LONGEST_BACKOFF).contains(&ahead.into())
    }

    pub(crate) fn is_over(&self, now: Millis) -> bool {
        Self::has_passed(self.0.load(Ordering::Relaxed), now)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.0.load(Ordering::Relaxed) & MOST_FAILURES > 0
    }

    /// Leaves the refresh to whoever has it for a moment. True for one of several racing callers.
    pub(crate) fn pause(&self, now: Millis) -> bool {
        let pause = |old: u32| {
            Self::has_passed(old, now)
                .then(|| Self::word(now + FIRST_BACKOFF / 2, old & MOST_FAILURES))
        };
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, pause).is_ok()
    }

    pub(crate) fn fail(&self, now: Millis, dice: f64) {
        let failures = self.0.load(Ordering::Relaxed) & MOST_FAILURES;
        let longest = (FIRST_BACKOFF << failures).min(LONGEST_BACKOFF);
        let wait = longest - (longest as f64 * dice / 2.0) as Millis;
        self.0.store(Self::word(now + wait, MOST_FAILURES.min(failures + 1)), Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backoff_doubles_to_its_limit_wherever_the_clock_stands() {
        for mut now in [1 << 40, (1 << 40) - 150, (1 << 41) + 12_345] {
            let backoff = Backoff::default();
            assert!(backoff.is_over(now));
            for wait in [100, 200, 400, 800, 1_600, 3_200, 5_000, 5_000, 5_000] {
                backoff.fail(now, 0.0);
                now += wait;
                let later = now + 24 * 3_600_000;
                assert_eq!(
                    [now - 1, now, later].map(|at| backoff.is_over(at)),
                    [false, true, true]
                );
                assert!(backoff.has_failed());
            }
        }
    }
}
