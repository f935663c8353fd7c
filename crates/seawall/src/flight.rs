//! One load per key in this process.
//!
//! A flight is registered before its leader asks Redis, and stays in the table until it lands or an
//! invalidation detaches it. Landing and invalidating both run under the key's lock, so a value is
//! either stored before the invalidation, which then removes it, or not at all.
//!
//! A leader that gives up leaves the flight vacant and wakes one waiter to take over, so a run of
//! failures costs each waiter one wake-up.
//!
//! Lock order: a shard, then a flight's state or the local tier.

use std::any::Any;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use event_listener::Event;
use hashbrown::HashTable;
use parking_lot::{Mutex, MutexGuard};

use crate::Error;
use crate::call::Call;
use crate::tags::{Era, Validity};

const SHARDS: usize = 16;

/// An empty shard keeps no more room than this after a burst.
const KEPT_ROOM: usize = 256;

/// What a flight's waiters are told.
pub(crate) enum Ending<T> {
    Found(T),
    /// The loader's error, for waiters that can clone it.
    Failed(Arc<dyn Any + Send + Sync>),
    Refused(Error),
    StartAnew,
}

type Listing<K, T> = HashTable<Arc<Flight<K, T>>>;

struct Shard<K, T>(Mutex<Listing<K, T>>);

pub(crate) struct Flights<K, T> {
    /// Each has its own count of holders, beside its lock, so no one count is written by every miss.
    shards: [Arc<Shard<K, T>>; SHARDS],
    hasher: foldhash::fast::RandomState,
}

struct Flight<K, T> {
    key: K,
    hash: u64,
    validity: Validity,
    /// A write holds its key's place only to learn whether anything else touched the key.
    joinable: bool,
    detached: AtomicBool,
    seats: AtomicUsize,
    leader: Mutex<Option<Arc<Call>>>,
    ending: OnceLock<Ending<T>>,
    changed: Event,
}

pub(crate) enum Boarded<K, T, R> {
    /// The caller found what it needed under the lock.
    Answered(R),
    Leads(Lead<K, T>),
    Waits(Seat<K, T>),
}

impl<K, T> Shard<K, T> {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Listing<K, T>> {
        #[cfg(test)]
        crate::interleavings::switch();
        self.0.lock()
    }

    fn seat(self: &Arc<Self>, flight: &Arc<Flight<K, T>>) -> Seat<K, T> {
        flight.seats.fetch_add(1, Ordering::SeqCst);
        Seat { shard: self.clone(), flight: flight.clone(), has_landed: false }
    }
}

fn unlist<K, T>(shard: &mut Listing<K, T>, flight: &Arc<Flight<K, T>>) -> bool {
    let listed = shard
        .find_entry(flight.hash, |other| Arc::ptr_eq(other, flight))
        .map(|entry| entry.remove())
        .is_ok();
    if shard.is_empty() && shard.capacity() > KEPT_ROOM {
        *shard = HashTable::new();
    }
    listed
}

impl<K: Hash + Eq + Clone, T> Flights<K, T> {
    pub(crate) fn new() -> Self {
        let shards = std::array::from_fn(|_| Arc::new(Shard(Mutex::default())));
        Self { shards, hasher: Default::default() }
    }

    #[inline]
    fn shard(&self, hash: u64) -> &Arc<Shard<K, T>> {
        // The table itself uses the lowest and the highest bits.
        &self.shards[(hash >> 32) as usize % SHARDS]
    }

    /// Joins or starts the key's flight, unless `look` has an answer. `look` runs under the lock,
    /// so no landing slips between the two, and is told whether a flight is under way.
    pub(crate) fn board<R>(
        &self,
        key: &K,
        call: &Arc<Call>,
        validity: Validity,
        look: impl FnOnce(bool) -> Option<R>,
    ) -> Boarded<K, T, R> {
        let hash = self.hasher.hash_one(key);
        let mut shard = self.shard(hash).lock();
        let under_way = shard
            .find(hash, |flight| flight.key == *key)
            .filter(|flight| flight.joinable && flight.validity.holds(validity.era));
        // A loader that asks for its own key must not get the old value, which it would store as new.
        let is_reentry = under_way.filter(|_| call.is_nested()).is_some_and(|flight| {
            let leader = flight.leader.lock();
            leader.iter().any(|leader| call.ancestors().any(|above| Arc::ptr_eq(above, leader)))
        });
        if !is_reentry && let Some(answer) = look(under_way.is_some()) {
            return Boarded::Answered(answer);
        }
        match under_way {
            Some(flight) => Boarded::Waits(self.shard(hash).seat(flight)),
            None => Boarded::Leads(self.start(&mut shard, hash, key, validity, Some(call))),
        }
    }

    /// Takes the key's place for a write. Any other use of the key detaches it.
    pub(crate) fn mark(&self, key: &K, validity: Validity) -> Lead<K, T> {
        let hash = self.hasher.hash_one(key);
        self.start(&mut self.shard(hash).lock(), hash, key, validity, None)
    }

    /// The key's flight will store nothing. `remove` runs under the lock.
    pub(crate) fn detach(&self, key: &K, remove: impl FnOnce()) {
        let hash = self.hasher.hash_one(key);
        let mut shard = self.shard(hash).lock();
        Self::detach_in(&mut shard, hash, key);
        remove();
    }

    fn detach_in(shard: &mut Listing<K, T>, hash: u64, key: &K) {
        if let Ok(entry) = shard.find_entry(hash, |flight| flight.key == *key) {
            entry.remove().0.detached.store(true, Ordering::SeqCst);
        }
    }

    fn start(
        &self,
        shard: &mut Listing<K, T>,
        hash: u64,
        key: &K,
        validity: Validity,
        leader: Option<&Arc<Call>>,
    ) -> Lead<K, T> {
        Self::detach_in(shard, hash, key);
        let flight = Arc::new(Flight {
            key: key.clone(),
            hash,
            validity,
            joinable: leader.is_some(),
            detached: false.into(),
            seats: 1.into(),
            leader: Mutex::new(leader.cloned()),
            ending: OnceLock::new(),
            changed: Event::new(),
        });
        shard.insert_unique(hash, flight.clone(), |flight| flight.hash);
        Lead(Seat { shard: self.shard(hash).clone(), flight, has_landed: false })
    }

    #[cfg(test)]
    pub(crate) fn len(&self) -> usize {
        self.shards.iter().map(|shard| shard.0.lock().len()).sum()
    }
}

/// A place on a flight. The last one to leave takes the flight off the table.
pub(crate) struct Seat<K, T> {
    shard: Arc<Shard<K, T>>,
    flight: Arc<Flight<K, T>>,
    /// This is the leader's seat, and the flight is over. With nobody to tell, it has no ending.
    has_landed: bool,
}

impl<K, T> Seat<K, T> {
    pub(crate) fn ending(&self) -> Option<&Ending<T>> {
        self.flight.ending.get()
    }

    pub(crate) fn leader(&self) -> Option<Arc<Call>> {
        self.flight.leader.lock().clone()
    }

    /// Returns when the flight has ended or is vacant. The caller must then try to take over at
    /// once, because no other waiter was woken.
    pub(crate) async fn wait(&self, nested: bool) {
        loop {
            event_listener::listener!(self.flight.changed => changed);
            match self.leader().filter(|_| self.ending().is_none()) {
                Some(leader) if nested => leader.want(),
                Some(_) => {}
                None => return,
            }
            changed.await;
        }
    }

    pub(crate) fn take_over(self, call: &Arc<Call>) -> Result<Lead<K, T>, Self> {
        #[cfg(test)]
        crate::interleavings::switch();
        let mut leader = self.flight.leader.lock();
        let vacant = leader.is_none();
        if vacant {
            *leader = Some(call.clone());
        }
        drop(leader);
        if vacant { Ok(Lead(self)) } else { Err(self) }
    }
}

impl<K, T> Drop for Seat<K, T> {
    fn drop(&mut self) {
        if self.has_landed || self.ending().is_some() {
            return;
        }
        let mut shard = self.shard.lock();
        if self.flight.seats.fetch_sub(1, Ordering::SeqCst) == 1 {
            unlist(&mut shard, &self.flight);
        } else if self.flight.leader.lock().is_none() {
            // Either the leader is leaving, or a waiter that may have been woken to replace it.
            self.flight.changed.notify(1);
        }
    }
}

/// The duty to end a flight. Dropping it hands that duty to one waiter.
pub(crate) struct Lead<K, T>(Seat<K, T>);

impl<K: Hash + Eq + Clone, T> Lead<K, T> {
    pub(crate) fn validity(&self) -> &Validity {
        &self.0.flight.validity
    }

    pub(crate) fn is_overtaken(&self, era: Era) -> bool {
        self.0.flight.detached.load(Ordering::SeqCst) || !self.validity().holds(era)
    }

    /// A seat for a leader that passes its duty to `successor`.
    pub(crate) fn pass_to(&self, successor: &Arc<Call>) -> Seat<K, T> {
        *self.0.flight.leader.lock() = Some(successor.clone());
        self.0.shard.seat(&self.0.flight)
    }

    /// Runs `store` under the lock unless the flight was detached, and says whether it did.
    /// `ending` runs only if somebody waits.
    pub(crate) fn land(
        mut self,
        store: impl FnOnce(&Validity),
        ending: impl FnOnce() -> Ending<T>,
    ) -> bool {
        let flight = &self.0.flight;
        let mut shard = self.0.shard.lock();
        let attached = unlist(&mut shard, flight);
        if attached {
            store(&flight.validity);
        }
        drop(shard);
        if flight.seats.load(Ordering::SeqCst) > 1 {
            flight.ending.get_or_init(ending);
            flight.changed.notify(usize::MAX);
        }
        self.0.has_landed = true;
        attached
    }

    pub(crate) fn end(self, ending: Ending<T>) {
        self.land(|_| {}, || ending);
    }
}

impl<K, T> Drop for Lead<K, T> {
    fn drop(&mut self) {
        if !self.0.has_landed {
            *self.0.flight.leader.lock() = None;
        }
    }
}
