//! Surviving a failover, or a restart from a snapshot: both can bring deleted entries back.
//!
//! Each node remembers the names that it recently invalidated or read in the log. When a primary
//! starts a new term, the node deletes them all again before it reads any of them.
//!
//! That vouches only for entries born since its memory begins. So an entry carries the terms that
//! it and its generations were read under, and one from another term counts only if it is that
//! young. A node that joins after the failover vouches for none, and needs nobody's word.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Remote;
use super::pending::Steps;
use crate::clock::Millis;
use crate::link::Term;

const MOST_NAMES: usize = 50_000;
const MOST_BYTES: usize = 8 << 20;
const LONGEST: Millis = 10 * 60 * 1000;

/// An entry that seems born later than this from now was stamped by a clock that has since jumped.
const CLOCK_TOLERANCE: Millis = 1_000;

#[derive(Default)]
pub(super) struct Recent(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    names: VecDeque<Deleted>,
    bytes: usize,
    /// Every invalidation since then is in `names`. `None` until the node follows the log.
    complete_since: Option<Millis>,
    repairs: u64,
}

struct Deleted {
    name: Arc<str>,
    ours: bool,
    at: Millis,
}

impl Memory {
    fn trim(&mut self, now: Millis) {
        while let Some(oldest) = self.names.front()
            && (self.names.len() > MOST_NAMES
                || self.bytes > MOST_BYTES
                || oldest.at + LONGEST < now)
        {
            self.bytes -= oldest.name.len();
            self.complete_since = self.complete_since.map(|since| since.max(oldest.at + 1));
            self.names.pop_front();
        }
    }
}

impl Recent {
    pub(super) fn note(&self, name: Arc<str>, ours: bool, now: Millis) {
        let mut memory = self.0.lock();
        memory.bytes += name.len();
        memory.names.push_back(Deleted { name, ours, at: now });
        memory.trim(now);
    }

    /// If this changes while a command is under way, the command may have been sent on to the new
    /// primary ahead of the repair, and its reply is not to be trusted.
    pub(super) fn repairs(&self) -> u64 {
        self.0.lock().repairs
    }

    /// Invalidations before `now` may have gone unheard.
    pub(super) fn restart(&self, now: Millis) {
        self.0.lock().complete_since = Some(now);
    }
}

impl Remote {
    pub(super) fn repair(&self) {
        let mut memory = self.recent.0.lock();
        memory.repairs += 1;
        memory.trim(self.clock.now());
        for deleted in &memory.names {
            // Our own records may have been lost with the deletes.
            self.outbox.add(
                deleted.name.clone(),
                Steps { delete: true, announce: deleted.ours, apply_here: false },
            );
        }
    }

    /// When an entry's load began, on this node's clock. `None` if the entry cannot be trusted.
    /// `same_terms` says that neither its server nor its generations' have changed since.
    pub(super) fn birth(
        &self,
        stored_under: Term,
        born: Millis,
        same_terms: bool,
    ) -> Option<Millis> {
        let born = born.checked_add_signed(-self.link.clock_offset(stored_under)?)?;
        let now = self.clock.now();
        let vouched = || self.recent.0.lock().complete_since.is_some_and(|since| born >= since);
        (born <= now + CLOCK_TOLERANCE && (same_terms || vouched())).then_some(born.min(now))
    }
}
