//! The count of a source's loads, and the line of those that wait.
//!
//! A load that is waiting for a nested call *lends* its place. New work needs `admitted` under the
//! ceiling. Work that an admitted load is waiting for, a *borrower*, needs only `running` under it.
//! So nesting cannot deadlock, and `running` never passes the ceiling.
//!
//! A load is *hurried* if it keeps an executor's thread blocked. The others may need that thread,
//! so it waits only for hurried loads, and goes over the ceiling if the others alone fill it.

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
    /// How many of the running loads are hurried.
    pub running_hurried: u32,
    arrivals: u64,
    waiting: BTreeMap<Place, Waiter>,
    borrowers: BTreeSet<Place>,
    hurried: BTreeSet<Place>,
}

struct Waiter {
    /// Told on admission whether it counts as hurried. Dropped if it is pushed out.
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
            Some((&place, waiter)) if place.0 > rank && waiter.refusable => _ = self.leave(place),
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

    pub(super) fn hurry(&mut self, place: Place) {
        if self.waiting.contains_key(&place) {
            self.hurried.insert(place);
            self.admit_waiters();
        }
    }

    pub(super) fn leave(&mut self, place: Place) -> Option<oneshot::Sender<bool>> {
        self.borrowers.remove(&place);
        self.hurried.remove(&place);
        Some(self.waiting.remove(&place)?.tell)
    }

    /// Called after every change that can make room.
    pub(super) fn admit_waiters(&mut self) {
        while let Some(&place) = self.hurried.first()
            && (self.has_room(true)
                || self.admitted - self.lent - self.running_hurried >= self.ceiling)
        {
            self.admit(place, true);
        }
        while self.has_room(true) {
            let next = if self.has_room(false) {
                self.waiting.keys().next()
            } else {
                self.borrowers.first()
            };
            let Some(&place) = next else { return };
            self.admit(place, false);
        }
    }

    fn admit(&mut self, place: Place, hurried: bool) {
        if let Some(tell) = self.leave(place) {
            self.admitted += 1;
            self.running_hurried += u32::from(hurried);
            // A waiter leaves the queue before it drops its receiver.
            let _ = tell.send(hurried);
        }
    }
}
