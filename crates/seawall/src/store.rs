//! One cache on one node: its local tier, its flights, and its ties to Redis and to its source.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::builder::Spec;
use crate::callers::Callers;
use crate::clock::{Millis, millis};
use crate::codec::{Codec, CodecError, Payload};
use crate::config::Policy;
use crate::entry::{Entry, Life, Verdict};
use crate::filter::Attached;
use crate::flight::{Ending, Flights, Lead};
use crate::guard::Guard;
use crate::key::{Key, Value};
use crate::local::Local;
use crate::node::{Member, Node};
use crate::read::Merger;
use crate::remote::{Address, Body, Finish, Shelf, Target, Ticket};
use crate::stats::Counters;
use crate::tags::{Era, Validity};
use crate::telemetry::Ranking;
use crate::warm::Pins;
use crate::{AsKey, Clock, Error, Served, Stats};

/// A sweep covers the table in this many steps.
const SWEEP_STEPS: u64 = 16;

pub(crate) struct Store<K, V> {
    pub local: Local<K, Entry<V>>,
    pub clock: Clock,
    era: AtomicU32,
    /// See `Remote::current_until`. For ever, in a cache that other nodes cannot invalidate.
    current_until: Arc<AtomicU64>,
    max_lag: Millis,
    pub counters: Counters,
    pub spec: Arc<Spec<K, V>>,
    pub policy: Policy,
    pub node: Arc<Node>,
    pub flights: Flights<K, Found<V>>,
    pub merger: Merger<K, V>,
    pub ranking: Box<Ranking<K>>,
    pub pins: Pins<K>,
    pub guard: Arc<Guard>,
    /// The last load ended in an outage or a timeout.
    pub failing: AtomicBool,
    pub shared: Option<Shared<K, V>>,
    pub filter: OnceLock<Attached<K, V>>,
    pub callers: Callers,
}

pub(crate) struct Shared<K, V> {
    pub shelf: Arc<Shelf>,
    pub codec: Codec<K, V>,
}

/// A value from a load or from Redis.
#[derive(Clone)]
pub(crate) struct Found<V> {
    pub value: Option<V>,
    pub born: Millis,
    pub spans: Life,
    pub checked: Millis,
    pub served: Served,
}

/// A new value that is fit to store, with its form in Redis if it is bound there and not "absent".
pub(crate) struct Storable(Option<Payload>);

impl Storable {
    pub(crate) fn bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |payload| payload.plain_len)
    }

    pub(crate) fn finish<V>(&self, found: &Found<V>) -> Finish<'_> {
        let body = self
            .0
            .as_ref()
            .map(|payload| Body { bytes: &payload.bytes, compressed: payload.compressed });
        Finish::Store { born: found.born, spans: found.spans, body }
    }
}

impl<K: Key, V: Value> Store<K, V> {
    pub(crate) fn new(
        node: &Arc<Node>,
        spec: &Arc<Spec<K, V>>,
        policy: Policy,
    ) -> Result<Self, Error> {
        if policy.bounds.bytes.is_some() && spec.codec.is_none() && spec.weigher.is_none() {
            let problem =
                format!("cache `{}` is local, so it needs a `weigher` to count bytes", spec.name);
            return Err(Error::config("max_bytes", problem));
        }
        let shared = node.remote.clone().zip(spec.codec.clone()).map(|(remote, codec)| Shared {
            shelf: Shelf::new(remote, &spec.name, &policy, codec.fingerprint()),
            codec,
        });
        Ok(Self {
            local: Local::new(policy.bounds, policy.eviction),
            clock: node.settings.clock.clone(),
            era: 0.into(),
            current_until: match &shared {
                Some(shared) => shared.shelf.remote.current_until.clone(),
                None => Arc::new(Millis::MAX.into()),
            },
            max_lag: node.settings.max_lag.saturating_sub(node.settings.clock.error()),
            counters: Counters::default(),
            spec: spec.clone(),
            node: node.clone(),
            flights: Flights::new(),
            merger: Merger::default(),
            ranking: Box::default(),
            pins: Pins::default(),
            guard: node.guard(&policy),
            failing: false.into(),
            shared,
            filter: OnceLock::new(),
            callers: Callers::new(policy.miss_budget, node.settings.clock.clone()),
            policy,
        })
    }

    /// The whole of a local hit. Its result comes back in registers, where a `Miss` would not.
    #[inline]
    pub(crate) fn hit<Q: AsKey<K> + ?Sized>(
        &self,
        key: &Q,
        needs_value: bool,
    ) -> Option<Option<V>> {
        // What `verdict` calls fresh, from the front of the entry alone.
        let fresh = |entry: &Entry<V>| {
            // Read here, it overlaps the wait for the entry's memory.
            let now = self.clock.now();
            now < entry.life.due
                && self.is_confirmed(&entry.checked, now)
                && self.may_serve(entry, needs_value)
        };
        let value = self.local.get(key, |entry| fresh(entry).then(|| entry.value.clone()))??;
        self.ranking.saw(self.counters.local_hit(), key, value.is_none());
        Some(value)
    }

    #[inline]
    pub(crate) fn verdict(&self, entry: &Entry<V>, now: Millis, needs_value: bool) -> Verdict {
        // Read before the era: a node that regains its footing after a gap clears first.
        let confirmed = self.is_confirmed(&entry.checked, now);
        if !self.may_serve(entry, needs_value) {
            return Verdict::Gone;
        }
        entry.life.verdict(now, confirmed)
    }

    #[inline]
    fn may_serve(&self, entry: &Entry<V>, needs_value: bool) -> bool {
        entry.holds(self.era()) && (!needs_value || entry.value.is_some())
    }

    /// `checked` is read only on a node that is cut off.
    #[inline]
    pub(crate) fn is_confirmed(&self, checked: &Millis, now: Millis) -> bool {
        now < self.current_until.load(Ordering::Acquire) || now < checked + self.max_lag
    }

    #[inline]
    pub(crate) fn era(&self) -> Era {
        self.era.load(Ordering::Acquire)
    }

    /// Take this before asking Redis or the database.
    pub(crate) fn validity(&self, key: &K) -> Validity {
        let era = self.era();
        match &self.spec.tags {
            Some(tags) => self.node.tags.capture(era, tags(key)),
            None => Validity::untagged(era),
        }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.policy.enabled && self.node.is_enabled()
    }

    /// `Ok(None)` without Redis. A key that fails is not cached at all: other nodes could not name it.
    pub(crate) fn address(
        &self,
        key: &K,
        validity: &Validity,
    ) -> Result<Option<Arc<Address>>, CodecError> {
        let Some(Shared { shelf, codec }) = &self.shared else { return Ok(None) };
        let key = codec.encode_key(key).inspect_err(|error| self.cannot_store("key", error))?;
        Ok(Some(shelf.address(&key, validity)))
    }

    pub(crate) fn ttl(&self, is_absent: bool) -> Millis {
        if is_absent { self.policy.absent_ttl } else { self.policy.ttl }
    }

    pub(crate) fn life(&self, spans: Life, born: Millis) -> Life {
        spans.from(born - self.clock.error())
    }

    /// Gives a value that was just loaded its life.
    #[inline]
    pub(crate) fn found(&self, value: Option<V>, born: Millis, now: Millis) -> Found<V> {
        let own_ttl =
            self.spec.ttl_from.as_ref().zip(value.as_ref()).map(|(ttl, value)| millis(ttl(value)));
        let ttl = self.ttl(value.is_none()).min(own_ttl.unwrap_or(Millis::MAX));
        let spans = Life::spans(&self.policy, ttl, now - born, fastrand::f64());
        Found { value, born, spans, checked: born, served: Served::Loaded }
    }

    pub(crate) fn storable(&self, found: &Found<V>) -> Option<Storable> {
        let Some(value) = &found.value else { return Some(Storable(None)) };
        if self.spec.skip_if.as_ref().is_some_and(|skip| skip(value)) {
            return None;
        }
        self.encode(value).inspect_err(|error| self.cannot_store("value", error)).ok().map(Storable)
    }

    fn encode(&self, value: &V) -> Result<Option<Payload>, CodecError> {
        if cfg!(debug_assertions)
            && let Some(codec) = &self.spec.codec
        {
            codec.check_round_trip(value)?;
            self.spec.equal.map_or(Ok(()), |equal| codec.check_equal(value, equal))?;
        }
        self.shared
            .as_ref()
            .map(|shared| shared.codec.encode(value, self.policy.max_value_bytes))
            .transpose()
    }

    fn cannot_store(&self, what: &str, error: &CodecError) {
        if self.counters.unstorable.bump() == 0 {
            let cache = &self.spec.name;
            tracing::error!(cache, %error, "a {what} cannot be cached; further ones are only counted");
            if cfg!(debug_assertions) {
                eprintln!("seawall: a {what} of cache `{cache}` cannot be cached: {error}");
            }
        }
    }

    /// Ends the flight with `found`. Unless it was detached, `found` replaces the local entry, or
    /// with no rough size in `bytes`, just removes it. Says whether it did.
    pub(crate) fn land(
        &self,
        lead: Lead<K, Found<V>>,
        key: &K,
        found: &Found<V>,
        bytes: Option<u64>,
    ) -> bool {
        self.screen().inspect(|screen| screen.learn(key, found.value.is_some(), found.born));
        let life = self.life(found.spans, found.born);
        // Cloned and weighed outside the key's lock.
        let kept = bytes
            .filter(|_| found.born < life.ends)
            .map(|bytes| (found.value.clone(), self.weigh(key, found.value.as_ref(), bytes)));
        if let Some((Some(_), bytes @ 1..)) =
            kept.as_ref().filter(|_| found.served == Served::Loaded)
        {
            self.counters.value_bytes.record(*bytes);
            self.ranking.stored(key, *bytes, life.ends);
        }
        let store = |validity: &Validity| {
            let Some((value, bytes)) = kept else { return self.local.remove(key) };
            let class = self.pins.class(key, value.is_none());
            let entry = Entry::new(value, validity, life, found.checked);
            self.local.insert(key.clone(), entry, bytes, class);
        };
        let _outside_the_lock = self.local.postpone_drops();
        lead.land(store, || Ending::Found(found.clone()))
    }

    /// Without a byte budget a rough size will do: it only says how soon to free evicted values.
    pub(crate) fn weigh(&self, key: &K, value: Option<&V>, rough: u64) -> u64 {
        if let Some((weigher, value)) = self.spec.weigher.as_ref().zip(value) {
            return weigher(key, value).max(1);
        }
        if self.policy.bounds.bytes.is_none() {
            return rough;
        }
        let encoded = self.spec.codec.as_ref().map_or(0, |codec| {
            let value = value.map_or(Ok(0), |value| codec.encoded_len(value)).unwrap_or(u64::MAX);
            value.saturating_add(codec.encode_key(key).map_or(0, |key| key.len() as u64))
        });
        encoded.saturating_add(size_of::<(K, Entry<V>)>() as u64)
    }

    /// `None` if there is nothing to tell other nodes.
    pub(crate) fn invalidate(&self, key: &K) -> Option<Ticket> {
        let ticket = self.with_target(key, |shelf, target| shelf.remote.invalidate(target));
        self.forget(key);
        ticket
    }

    pub(crate) fn with_target<T>(
        &self,
        key: &K,
        act: impl FnOnce(&Shelf, &Target) -> T,
    ) -> Option<T> {
        let Shared { shelf, codec } = self.shared.as_ref()?;
        // Unchecked: a key that cannot be cached must still reach other nodes' filters.
        let mut text = Vec::new();
        codec.write_key(key, &mut text).ok()?;
        let key = str::from_utf8(&text).ok()?.into();
        Some(act(shelf, &Target::Entry { cache: self.spec.name.as_str().into(), key }))
    }

    pub(crate) fn invalidate_all(&self) -> Option<Ticket> {
        let target = Target::Cache(self.spec.name.as_str().into());
        let ticket = self.shared.as_ref().map(|shared| shared.shelf.remote.invalidate(&target));
        self.forget_all();
        ticket
    }

    fn forget(&self, key: &K) {
        self.screen().inspect(|screen| screen.add(key));
        let _outside_the_lock = self.local.postpone_drops();
        self.flights.detach(key, || self.local.remove(key));
    }
}

impl<K: Key, V: Value> Member for Store<K, V> {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }

    fn follows_the_fleet(&self) -> bool {
        self.shared.is_some() || self.spec.tags.is_some()
    }

    fn forget_encoded(&self, key: &str) {
        match self.shared.as_ref().map(|shared| shared.codec.decode_key(key)) {
            Some(Ok(key)) => self.forget(&key),
            // This build cannot hold a key that it cannot read, but may know its row by another.
            _ => self.doubt_filter(),
        }
    }

    fn add_tag_to_filter(&self, tag: &str) {
        self.screen().inspect(|screen| screen.add_tag(tag));
    }

    fn doubt_filter(&self) {
        self.screen().inspect(|screen| screen.doubt());
    }

    fn rebuild_filter(&self) -> bool {
        self.start_filter_rebuild()
    }

    fn forget_all(&self) {
        self.doubt_filter();
        self.era.fetch_add(1, Ordering::SeqCst);
        self.node.review_leases();
    }

    fn sweep(&self) {
        let (usage, now) = (self.local.usage(), self.clock.now());
        let step = ((usage.entries + usage.absent_entries) / SWEEP_STEPS).max(4_096);
        self.local.sweep(step as usize, |entry| self.verdict(entry, now, false) == Verdict::Gone);
        self.age_ranking();
    }

    fn stats(&self) -> Stats {
        let mut stats = self.counters.snapshot(self.local.usage(), self.pins.len() as u64);
        self.screen().inspect(|screen| screen.describe(&mut stats));
        stats
    }
}
