//! The read path's steps inside the process: who leads a key's load, and who waits for it.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Job, Read, Refresh};
use crate::entry::Verdict;
use crate::failure::Failure;
use crate::flight::{Boarded, Ending, Lead, Seat};
use crate::key::{Key, Value};
use crate::store::Found;
use crate::{Error, runtime};

/// A loader may ask for its own key, say with a retry flag, this many calls deep.
const MOST_REENTRIES: usize = 8;

/// What the local entry means for a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    Serve,
    ServeThenRefresh,
    Load(Verdict),
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    pub(super) fn board(&mut self) -> Result<(), Failure<E>> {
        for key in take(&mut self.to_board) {
            // Before the switch is read, so that turning it off overtakes this flight.
            let validity = self.store.validity(&key);
            if self.context.bypasses_cache() || !self.store.is_enabled() {
                self.to_lead.push(Job::unshared(key));
                continue;
            }
            let mut held = Held::Load(Verdict::Gone);
            let boarded = self.store.flights.board(&key, &self.call, validity, |under_way| {
                held = self.held(&key, under_way);
                (!matches!(held, Held::Load(_))).then_some(())
            });
            match boarded {
                Boarded::Answered(()) => self.serve(key, held),
                Boarded::Leads(lead) => self.lead(key, lead, held),
                Boarded::Waits(seat) => self.join(key, seat)?,
            }
        }
        Ok(())
    }

    pub(super) fn held(&self, key: &K, under_way: bool) -> Held {
        let held = self.store.local.peek(key, |entry| {
            let verdict = self.store.verdict(entry, self.began, self.needs_value);
            match (verdict, self.refresh) {
                (Verdict::Fresh, _) => Held::Serve,
                (Verdict::Due | Verdict::Stale, _) if under_way => Held::Serve,
                (Verdict::Gone, _) | (_, Refresh::Now) => Held::Load(verdict),
                (Verdict::Due | Verdict::Stale, Refresh::Later)
                    if entry.backoff.pause(self.began) =>
                {
                    Held::ServeThenRefresh
                }
                // A mere pause was granted to a confirmed entry.
                (Verdict::Unconfirmed, _) if !entry.backoff.has_failed() => Held::Load(verdict),
                _ if !entry.backoff.is_over(self.began) => Held::Serve,
                _ => Held::Load(verdict),
            }
        });
        held.unwrap_or(Held::Load(Verdict::Gone))
    }

    fn serve(&mut self, key: K, held: Held) {
        let later = (held == Held::ServeThenRefresh).then(|| key.clone());
        match self.answer_with_held(key) {
            Ok(()) => self.to_refresh_later.extend(later),
            Err(key) => self.to_board.push(key),
        }
    }

    fn lead(&mut self, key: K, lead: Lead<K, Found<V>>, held: Held) {
        let Held::Load(holds) = held else { return self.serve(key, held) };
        self.call.has_led.store(true, Ordering::Relaxed);
        self.to_lead.push(match self.store.address(&key, lead.validity()) {
            Ok(address) => Job { holds, lead: Some(lead), address, ..Job::unshared(key) },
            Err(_) => {
                lead.end(Ending::StartAnew);
                Job::unshared(key)
            }
        });
    }

    fn join(&mut self, key: K, seat: Seat<K, Found<V>>) -> Result<(), Failure<E>> {
        let leader = seat.leader();
        if leader.as_ref().is_some_and(|leader| {
            self.call.ancestors().any(|ancestor| Arc::ptr_eq(ancestor, leader))
        }) {
            if self.call.ancestors().filter(|call| call.reentered.load(Ordering::Relaxed)).count()
                >= MOST_REENTRIES
            {
                return Err(Failure::Cache(Error::Cycle { cache: self.name() }));
            }
            self.call.reentered.store(true, Ordering::Relaxed);
            self.to_lead.push(Job::unshared(key));
        } else if runtime::blocks_an_executor()
            && leader.as_ref().is_some_and(|leader| !leader.blocking)
        {
            // The leader may need the very thread that this call blocks.
            self.to_lead.push(Job::unshared(key));
        } else {
            // The leader may be queued behind loads that need this thread.
            leader.filter(|_| runtime::blocks_an_executor()).inspect(|leader| leader.hurry());
            self.store.counters.waits.bump();
            self.waiting.push((key, seat));
        }
        Ok(())
    }

    /// Returns early, with keys to lead, when a leader gives up.
    pub(super) async fn wait_for_flights(&mut self) -> Result<(), Failure<E>> {
        let clock = self.store.clock.clone();
        for (key, seat) in take(&mut self.waiting) {
            if self.to_lead.is_empty()
                && clock.until(self.patience(), seat.wait(self.call.is_nested())).await.is_none()
            {
                self.stop_waiting(key)?;
            } else if let Some(ending) = seat.ending() {
                self.take_ending(key, ending)?;
            } else {
                match seat.take_over(&self.call) {
                    Ok(lead) => {
                        let held = self.held(&key, false);
                        self.lead(key, lead, held);
                    }
                    Err(seat) => self.waiting.push((key, seat)),
                }
            }
        }
        Ok(())
    }

    fn take_ending(&mut self, key: K, ending: &Ending<Found<V>>) -> Result<(), Failure<E>> {
        let failure = match ending {
            Ending::Found(found) if self.accepts(found) => {
                self.answer(key, found.value.clone(), found.served);
                return Ok(());
            }
            Ending::Failed(error) => {
                self.errors.cloning.and_then(|cloning| (cloning.take)(error)).map(Failure::Loader)
            }
            Ending::Refused(error) => self.errors.refusable.then(|| Failure::Cache(error.clone())),
            Ending::Found(_) | Ending::StartAnew => None,
        };
        match failure {
            Some(failure) => self.answer_with_held(key).map_err(|_| failure),
            None => {
                self.to_board.push(key);
                Ok(())
            }
        }
    }

    /// A call that joined a slow load late may be too young for its value.
    fn accepts(&self, found: &Found<V>) -> bool {
        let verdict = self
            .store
            .life(found.spans, found.born)
            .verdict(self.began, self.store.is_confirmed(&found.checked, self.began));
        let young_enough = match verdict {
            _ if self.began <= found.born => true,
            Verdict::Fresh | Verdict::Due => true,
            Verdict::Stale => found.served.is_doubtful(),
            Verdict::Unconfirmed | Verdict::Gone => false,
        };
        young_enough && (found.value.is_some() || !self.needs_value)
    }
}
