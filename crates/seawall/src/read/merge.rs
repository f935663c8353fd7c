//! Merges concurrent misses into one batch load.
//!
//! The first caller is the host. Others hand it the flights that they lead and become plain
//! waiters, so sharing a failure and taking over from a cancelled host need nothing new.

use std::mem::take;
use std::sync::Arc;

use event_listener::Event;
use parking_lot::Mutex;

use super::{Job, Read};
use crate::call::Call;
use crate::clock::Millis;
use crate::entry::Verdict;
use crate::key::{Key, Value};

pub(crate) struct Merger<K, V>(Mutex<Option<Arc<Gathering<K, V>>>>);

struct Gathering<K, V> {
    host: Arc<Call>,
    room: usize,
    guests: Mutex<Vec<Job<K, V>>>,
    full: Event,
}

impl<K, V> Default for Merger<K, V> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

/// Closes the gathering even if its host is cancelled.
struct Hosting<'a, K, V>(&'a Merger<K, V>, &'a Arc<Gathering<K, V>>);

impl<K, V> Drop for Hosting<'_, K, V> {
    fn drop(&mut self) {
        self.0.0.lock().take_if(|open| Arc::ptr_eq(open, self.1));
    }
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    pub(super) async fn merge(&mut self, window: Millis) {
        let store = self.store.clone();
        let plain_misses =
            self.to_lead.iter().all(|job| job.lead.is_some() && job.holds == Verdict::Gone);
        if !plain_misses
            || self.call.is_nested()
            || store.callers.has_overspent(&self.context)
            || !(1..store.policy.batch_size).contains(&self.to_lead.len())
        {
            return;
        }
        let (gathering, full) = {
            let mut open = store.merger.0.lock();
            if open.as_ref().is_some_and(|gathering| self.join_gathering(gathering)) {
                return;
            }
            let room = store.policy.batch_size - self.to_lead.len();
            let gathering = Arc::new(Gathering {
                host: self.call.clone(),
                room,
                guests: Mutex::default(),
                full: Event::new(),
            });
            *open = Some(gathering.clone());
            let full = gathering.full.listen();
            (gathering, full)
        };
        let hosting = Hosting(&store.merger, &gathering);
        store.clock.until(store.clock.now() + window, full).await;
        drop(hosting);
        // A key that was invalidated meanwhile can come twice, and a loader answers each key once.
        // The later flight goes back to its own caller.
        let guests = take(&mut *gathering.guests.lock());
        let mut keys: foldhash::HashSet<_> =
            self.to_lead.iter().map(|job| job.key.clone()).collect();
        self.to_lead.extend(guests.into_iter().filter(|job| keys.insert(job.key.clone())));
    }

    /// False if there is no room.
    fn join_gathering(&mut self, gathering: &Gathering<K, V>) -> bool {
        let mut guests = gathering.guests.lock();
        let room = gathering.room - guests.len();
        if room <= self.to_lead.len() {
            gathering.full.notify(1);
        }
        if room < self.to_lead.len() || gathering.host.blocking != self.call.blocking {
            return false;
        }
        for job in take(&mut self.to_lead) {
            self.waiting.extend(
                job.lead.as_ref().map(|lead| (job.key.clone(), lead.pass_to(&gathering.host))),
            );
            guests.push(Job { guest: true, ..job });
        }
        true
    }
}
