//! The additions that a new table needs besides its scan.

use std::collections::VecDeque;

use crate::clock::Millis;

/// How long a transaction may stay open after its invalidation and still reach the next table.
const LOOK_BACK: Millis = 60_000;
const MOST_LOOKED_BACK: usize = 1 << 16;
/// A build that is overtaken by more additions than this fails.
const MOST_HELD: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Journal {
    additions: VecDeque<(Millis, u64)>,
    /// A table is in the making, so nothing may be dropped.
    held: bool,
}

impl Journal {
    pub(super) fn note(&mut self, hash: u64, now: Millis) {
        self.additions.push_back((now, hash));
        if self.additions.len() > MOST_HELD {
            self.held = false;
        }
        self.trim(now);
    }

    fn trim(&mut self, now: Millis) {
        while !self.held
            && let Some(&(oldest, _)) = self.additions.front()
            && (oldest + LOOK_BACK < now || self.additions.len() > MOST_LOOKED_BACK)
        {
            self.additions.pop_front();
        }
    }

    pub(super) fn hold(&mut self, now: Millis) {
        self.trim(now);
        self.held = true;
    }

    pub(super) fn release(&mut self, now: Millis) {
        self.held = false;
        self.trim(now);
        self.additions.shrink_to(2 * MOST_LOOKED_BACK);
    }

    /// Whether it has kept everything since [`hold`](Self::hold).
    pub(super) fn is_held(&self) -> bool {
        self.held
    }

    pub(super) fn len(&self) -> usize {
        self.additions.len()
    }

    pub(super) fn after(&self, skipped: usize) -> impl Iterator<Item = u64> {
        self.additions.range(skipped..).map(|&(_, hash)| hash)
    }
}
