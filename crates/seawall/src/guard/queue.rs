//! The count of a source's loads, and the line of those that wait.
//!
//! A load that is waiting for a nested call *lends* its place. New work needs `admitted` under the
//! ceiling. Work that an admitted load is waiting for, a *borrower*, needs only `running` under it.
//! So nesting cannot deadlock, and `running` never passes the ceiling.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::oneshot;

use crate::Priority;

/// Lower goes first. Nested loads have no priority: they come before all, as they free a place.
pub(super) type Place = (Option<Priority>, u64);

#[derive(Default)]
pub(super) struct Queue {
    pub ceiling: u32,
    pub admitted: u32,
    pub lent: u32,
    arrivals: u64,
    waiting: BTreeMap<Place, Waiter>,
    borrowers: BTreeSet<Place>,
}

struct Waiter {
    /// Told `true` when admitted, and `false` when pushed out.
    tell: oneshot::Sender<bool>,
    refusable: bool,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn has_room(&self, borrower: bool) -> bool {
        self.admitted - if borrower { self.lent } else { 0 } < self.ceiling
    }

    pub(super) fn join(
        &mut self,
        rank: Option<Priority>,
        refusable: bool,
    ) -> (Place, oneshot::Receiver<bool>) {
        self.arrivals += 1;
        let place = (rank, self.arrivals);
        let (tell, told) = oneshot::channel();
        self.waiting.insert(place, Waiter { tell, refusable });
        if rank.is_none() {
            self.borrowers.insert(place);
        }
        (place, told)
    }

    /// Makes room in a full queue by refusing the last waiter, if it ranks lower.
    pub(super) fn push_out_below(&mut self, rank: Option<Priority>) -> bool {
        match self.waiting.last_key_value() {
            Some((&place, waiter)) if place.0 > rank && waiter.refusable => self.tell(place, false),
            _ => return false,
        }
        true
    }

    pub(super) fn let_borrow(&mut self, place: Place) {
        if self.waiting.contains_key(&place) {
            self.borrowers.insert(place);
            self.admit_waiters();
        }
    }

    pub(super) fn leave(&mut self, place: Place) {
        self.borrowers.remove(&place);
        self.waiting.remove(&place);
    }

    /// Called after every change that can make room.
    pub(super) fn admit_waiters(&mut self) {
        while self.has_room(true) {
            let next = if self.has_room(false) {
                self.waiting.keys().next()
            } else {
                self.borrowers.first()
            };
            let Some(&place) = next else { return };
            self.admitted += 1;
            self.tell(place, true);
        }
    }

    fn tell(&mut self, place: Place, admitted: bool) {
        self.borrowers.remove(&place);
        if let Some(waiter) = self.waiting.remove(&place) {
            // A waiter leaves the queue before it drops its receiver.
            let _ = waiter.tell.send(admitted);
        }
    }
}
