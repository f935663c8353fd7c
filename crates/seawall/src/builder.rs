//! Describing a cache.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::Codec;
use crate::config::CacheOptions;
use crate::failure::{Errors, is_known_outage};
use crate::key::{Key, Value};
use crate::{Cache, Error, Eviction, Priority, Seawall};

const LONGEST_NAME: usize = 1_024;

type FromKey<K, T> = Option<Box<dyn Fn(&K) -> T + Send + Sync>>;
type FromEntry<K, V, T> = Option<Box<dyn Fn(&K, &V) -> T + Send + Sync>>;

/// Everything that the code says about a cache, before configuration has its say.
pub(crate) struct Spec<K, V> {
    pub name: String,
    pub options: CacheOptions,
    /// `None` for a cache that never leaves the process.
    pub codec: Option<Codec<K, V>>,
    pub tags: FromKey<K, Vec<String>>,
    pub weigher: FromEntry<K, V, u64>,
    pub ttl_from: FromKey<V, Duration>,
    pub skip_if: FromKey<V, bool>,
    /// The value's `PartialEq`, where an attribute found one.
    pub equal: Option<fn(&V, &V) -> bool>,
    /// An `Errors<E>`, for the typed API.
    errors: Option<Box<dyn Any + Send + Sync>>,
    /// The place of an attribute whose name is a default: it must share with no other.
    origin: Option<&'static str>,
}

impl<K, V> Spec<K, V> {
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let traits = |spec: &Self| {
            (
                spec.origin,
                [
                    spec.codec.is_some(),
                    spec.tags.is_some(),
                    spec.weigher.is_some(),
                    spec.ttl_from.is_some(),
                    spec.skip_if.is_some(),
                ],
            )
        };
        traits(self) == traits(other)
    }

    pub(crate) fn described_errors<E: 'static>(&self) -> Option<Errors<E>> {
        self.errors.as_ref()?.downcast_ref().copied()
    }

    pub(crate) fn errors<E: 'static>(&self, refusable: bool) -> Errors<E> {
        let described = self.described_errors();
        Errors {
            refusable,
            ..described.unwrap_or_else(|| Errors::new(refusable).outage_if(is_known_outage))
        }
    }
}

/// Builds a [`Cache`]. The options have the same names on the attribute and in configuration, and
/// configuration overrides them.
#[must_use]
pub struct CacheBuilder<K, V> {
    spec: Spec<K, V>,
    handle: Option<Seawall>,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty => $($field:ident).+;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.spec.options.$($field).+ = Some($name.into());
            self
        }
    )*};
}

impl<K: Key, V: Value> CacheBuilder<K, V> {
    pub(crate) fn new(name: String) -> Self {
        let options = CacheOptions::default();
        let spec = Spec {
            name,
            options,
            codec: None,
            tags: None,
            weigher: None,
            ttl_from: None,
            skip_if: None,
            equal: None,
            errors: None,
            origin: None,
        };
        Self { spec, handle: None }
    }

    setters! {
        /// How old a value may be, counted from the start of its load. Required.
        ttl: Duration => ttl;
        /// How much longer a value may be served while it is refreshed, or its load fails. Default: none.
        stale: Duration => stale;
        /// How long "absent" is remembered. Default: 15 s, and at most `ttl`.
        absent_ttl: Duration => absent_ttl;
        /// The largest share of `ttl` that is taken off at random, to spread expiry. Default: 0.1.
        jitter: f64 => jitter;
        /// Whether one caller refreshes an entry shortly before it expires. Default: true.
        early_refresh: bool => early_refresh;
        /// How many values this process holds. Default: 10,000.
        capacity: u64 => capacity;
        /// How many bytes this process holds, by encoded size or by the [`weigher`](Self::weigher).
        max_bytes: u64 => max_bytes;
        /// A value that encodes to more is not cached. Default: 16 MiB.
        max_value_bytes: u64 => max_value_bytes;
        /// Which entry goes when the cache is full.
        eviction: Eviction => eviction;
        /// The limit on a call, waits included. Default: 30 s.
        timeout: Duration => timeout;
        /// Change it when a value's meaning changes and its type does not.
        version: u32 => version;
        /// Whether the cache is used at all. Default: true.
        enabled: bool => enabled;
        /// The most keys that a batch loader gets at once. Default: 500.
        batch_size: u32 => batch_size;
        /// How long a batch read waits for other callers' misses, to load them together. Default: never.
        merge: Duration => merge;
        /// How many "absent" answers a minute one [`caller`](crate::caller) may get. Default: 600.
        miss_budget: u32 => miss_budget;
        /// Which loads go first, and which are shed first.
        priority: Priority => priority;
        /// The database that it loads from. Caches of one source share a ceiling.
        source: &str => source;
        /// The ceiling on loads at once. Like the next five, it gives the cache a source of its own. Default: 32.
        max_loads: u32 => limits.max_loads;
        /// How many loads may wait for the ceiling. Default: 10,000.
        max_queue: u32 => limits.max_queue;
        /// A load that has waited this long for its turn is refused.
        max_wait: Duration => limits.max_wait;
        /// The most loads a second.
        rate: u32 => limits.rate;
        /// A ceiling for the whole fleet, divided among its live nodes.
        fleet_max_loads: u32 => limits.fleet_max_loads;
        /// Whether a run of outages or timeouts stops loads for a moment. Default: true.
        breaker: bool => limits.breaker;
    }

    /// An entry's tags. [`invalidate_tag`](crate::invalidate_tag) ends every entry that has one.
    pub fn tags(mut self, tags: impl Fn(&K) -> Vec<String> + Send + Sync + 'static) -> Self {
        self.spec.tags = Some(Box::new(tags));
        self
    }

    /// An entry's size in bytes, for `max_bytes`.
    pub fn weigher(mut self, weigher: impl Fn(&K, &V) -> u64 + Send + Sync + 'static) -> Self {
        self.spec.weigher = Some(Box::new(weigher));
        self
    }

    /// A lifetime taken from the value, such as a token's. `ttl` stays the upper limit.
    pub fn ttl_from(mut self, ttl: impl Fn(&V) -> Duration + Send + Sync + 'static) -> Self {
        self.spec.ttl_from = Some(Box::new(ttl));
        self
    }

    /// Values for which this is true are returned and not stored.
    pub fn skip_if(mut self, skip: impl Fn(&V) -> bool + Send + Sync + 'static) -> Self {
        self.spec.skip_if = Some(Box::new(skip));
        self
    }

    /// Gives waiters a clone of a failed load's error. Otherwise they take turns to load.
    pub fn clone_errors<E: Clone + Send + Sync + 'static>(mut self) -> Self {
        self.spec.errors = Some(Box::new(self.spec.errors::<E>(true).cloned()));
        self
    }

    /// Which errors mean that the source is down. They count against the breaker and fail all
    /// waiters at once. By default: [`is_outage`](crate::is_outage), for `io::Error`, `sqlx::Error`,
    /// `anyhow::Error` and boxed errors.
    pub fn outage_if<E: 'static>(mut self, is_outage: fn(&E) -> bool) -> Self {
        self.spec.errors = Some(Box::new(self.spec.errors::<E>(true).outage_if(is_outage)));
        self
    }

    /// Ties the cache to one handle. Otherwise each call uses [`Seawall::current`].
    pub fn handle(mut self, handle: &Seawall) -> Self {
        self.handle = Some(handle.clone());
        self
    }

    pub(crate) fn compare_with(mut self, equal: fn(&V, &V) -> bool) -> Self {
        self.spec.equal = Some(equal);
        self
    }

    #[doc(hidden)]
    pub fn origin(mut self, origin: &'static str) -> Self {
        self.spec.origin = Some(origin);
        self
    }

    /// A cache that the fleet shares, if its handle has Redis.
    ///
    /// # Errors
    ///
    /// If an option is missing or out of range, or the name belongs to a different cache.
    pub fn build(mut self) -> Result<Cache<K, V>, Error>
    where
        K: Serialize + DeserializeOwned,
        V: Serialize + DeserializeOwned,
    {
        self.spec.codec = Some(Codec::new());
        self.build_local()
    }

    /// A cache that never leaves the process, and so needs no serde.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_local(self) -> Result<Cache<K, V>, Error> {
        if !(1..=LONGEST_NAME).contains(&self.spec.name.len()) {
            return Err(Error::config(
                "name",
                format!("a cache's name has 1 to {LONGEST_NAME} bytes"),
            ));
        }
        if self.spec.options.ttl.is_none() && self.handle.is_none() {
            return Err(Error::config(
                "ttl",
                format!("cache `{}` needs one: how old may a value be?", self.spec.name),
            ));
        }
        self.spec.options.validate()?;
        Cache::new(self.spec, self.handle)
    }
}

impl<K, V> fmt::Debug for CacheBuilder<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CacheBuilder").field("name", &self.spec.name).finish_non_exhaustive()
    }
}
