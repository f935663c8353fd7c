//! An entry's life, and what to do with it at a given time. Nothing here reads a clock.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::clock::Millis;
use crate::config::Policy;
use crate::tags::Validity;

const FIRST_BACKOFF: Millis = 100;
const LONGEST_BACKOFF: Millis = 5_000;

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

    pub(crate) fn from(self, start: Millis) -> Self {
        Self { due: start + self.due, expires: start + self.expires, ends: start + self.ends }
    }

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
#[repr(C)]
pub(crate) struct Entry<V> {
    /// `None` is "absent".
    pub value: Option<V>,
    pub validity: Validity,
    pub life: Life,
    /// When the database or Redis last vouched for it.
    pub checked: Millis,
    pub backoff: Backoff,
}

/// When a refresh may next be tried, above a byte that counts the failures so far.
#[derive(Default)]
pub(crate) struct Backoff(AtomicU64);

impl Backoff {
    pub(crate) fn is_over(&self, now: Millis) -> bool {
        now >= self.0.load(Ordering::Relaxed) >> 8
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.0.load(Ordering::Relaxed) & 0xff > 0
    }

    /// Leaves the refresh to whoever has it for a moment. True for one of several racing callers.
    pub(crate) fn pause(&self, now: Millis) -> bool {
        let pause =
            |old: u64| (now >= old >> 8).then_some((now + FIRST_BACKOFF / 2) << 8 | old & 0xff);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, pause).is_ok()
    }

    pub(crate) fn fail(&self, now: Millis, dice: f64) {
        let failures = (self.0.load(Ordering::Relaxed) & 0xff).min(16);
        let longest = (FIRST_BACKOFF << failures).min(LONGEST_BACKOFF);
        let wait = longest - (longest as f64 * dice / 2.0) as Millis;
        self.0.store((now + wait) << 8 | (failures + 1), Ordering::Relaxed);
    }
}
