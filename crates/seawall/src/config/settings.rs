//! The outcome of all layers, and what it means for one cache.

use std::collections::HashMap;
use std::time::Duration;

use super::assignment::{Assignment, Layer, Level};
use super::name::shown;
use super::options::{CacheOptions, SourceOptions, TopOptions};
use super::priority::Priority;
use super::saturated;
use crate::clock::{Clock, Millis, millis};
use crate::error::Error;
use crate::link::RedisUrl;
use crate::local::{Bounds, Eviction};

/// How one cache behaves, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Policy {
    pub ttl: Millis,
    pub stale: Millis,
    pub absent_ttl: Millis,
    pub timeout: Millis,
    pub merge: Option<Millis>,
    pub jitter: f64,
    pub early_refresh: bool,
    /// False if either the cache or the whole handle is switched off.
    pub enabled: bool,
    pub bounds: Bounds,
    pub max_value_bytes: u64,
    pub eviction: Eviction,
    pub priority: Priority,
    pub version: u32,
    pub batch_size: usize,
    pub miss_budget: u32,
    pub source: String,
    /// Of that source.
    pub limits: Limits,
}

/// What protects one source, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Limits {
    pub max_loads: u32,
    pub max_queue: u32,
    pub max_wait: Option<Millis>,
    /// Loads a second.
    pub rate: Option<u32>,
    pub fleet_max_loads: Option<u32>,
    pub breaker: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_loads: 32,
            max_queue: 10_000,
            max_wait: None,
            rate: None,
            fleet_max_loads: None,
            breaker: true,
        }
    }
}

impl Limits {
    fn with(&self, options: &SourceOptions) -> Self {
        Self {
            max_loads: options.max_loads.unwrap_or(self.max_loads),
            max_queue: options.max_queue.unwrap_or(self.max_queue),
            max_wait: options.max_wait.map(millis).or(self.max_wait),
            rate: options.rate.or(self.rate),
            fleet_max_loads: options.fleet_max_loads.or(self.fleet_max_loads),
            breaker: options.breaker.unwrap_or(self.breaker),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub redis: Option<RedisUrl>,
    pub namespace: String,
    pub redis_timeout: Duration,
    pub max_lag: Millis,
    pub settle: Millis,
    pub enabled: bool,
    pub clock: Clock,
    /// The defaults of every source.
    limits: Limits,
    /// For named caches and sources, all checked already.
    named: Vec<Assignment>,
}

impl Settings {
    /// Checks every assignment, overridden ones too, so that a mistake shows at start-up.
    pub(super) fn new(mut assignments: Vec<Assignment>, clock: Clock) -> Result<Self, Error> {
        let mut top = TopOptions::default();
        let mut caches = HashMap::<_, CacheOptions>::new();
        let mut seen = HashMap::new();
        for Assignment { origin, level, name, option, text } in &assignments {
            let twin = seen.insert((origin.layer, level, name, option), origin);
            match (twin, level) {
                (Some(twin), _) if origin.layer != Layer::Code => {
                    Err(format!("it is also set as `{}`", twin.setting))
                }
                (_, Level::Top) => top.set(option, text),
                (_, Level::Source) => SourceOptions::default().set(option, text),
                (_, Level::Cache) => {
                    let cache = caches.entry(name).or_default();
                    cache.set(option, text).and_then(|()| cache.check_source())
                }
            }
            .map_err(|problem| origin.error(problem))?;
        }
        assignments.retain(|assignment| assignment.level != Level::Top);
        Ok(Self {
            redis: top.redis_url,
            namespace: top.namespace.unwrap_or_else(|| "seawall".into()),
            redis_timeout: top.redis_timeout.map_or(Duration::from_millis(250), saturated),
            max_lag: top.max_lag.map_or(2_000, millis),
            settle: top.settle.map_or(1_000, millis),
            enabled: top.enabled.unwrap_or(true),
            clock,
            limits: Limits::default().with(&top.limits),
            named: assignments,
        })
    }

    /// The configuration overrides what the attribute or the builder says.
    pub(crate) fn policy(&self, cache_name: &str, in_code: &CacheOptions) -> Result<Policy, Error> {
        in_code.validate()?;
        let mut cache = in_code.clone();
        for Assignment { origin, option, text, .. } in self.about(Level::Cache, cache_name) {
            cache.set(option, text).and_then(|()| cache.check_source()).map_err(|problem| {
                origin.error(format!("for cache `{}`: {problem}", shown(cache_name)))
            })?;
        }
        let Some(ttl) = cache.ttl.map(millis) else {
            let problem = format!(r#"cache `{}` needs one, such as ttl = "5m""#, shown(cache_name));
            return Err(Error::config("ttl", problem));
        };

        let unnamed = if cache.has_limits() { cache_name } else { "default" };
        // Two spellings of one name must not make two sources, each with the full ceiling.
        let named = cache.source.map(|name| name.trim().to_lowercase());
        if let Some(source) = &named
            && let Some(nearest) = self.likely_meant(source)
        {
            tracing::warn!(
                cache = cache_name,
                source,
                nearest,
                "a source has no settings, but one with a similar name has"
            );
        }
        let source = named.unwrap_or_else(|| unnamed.into());
        for Assignment { origin, option, text, .. } in self.about(Level::Source, &source) {
            cache.limits.set(option, text).map_err(|problem| origin.error(problem))?;
        }

        Ok(Policy {
            ttl,
            stale: cache.stale.map_or(0, millis),
            absent_ttl: cache.absent_ttl.map_or(15_000, millis).min(ttl),
            timeout: cache.timeout.map_or(30_000, millis),
            // Rounded up, so that only zero turns merging off.
            merge: cache.merge.filter(|span| !span.is_zero()).map(|span| millis(span).max(1)),
            jitter: cache.jitter.unwrap_or(0.1),
            early_refresh: cache.early_refresh.unwrap_or(true),
            enabled: self.enabled && cache.enabled.unwrap_or(true),
            bounds: Bounds {
                entries: cache.capacity.unwrap_or(cache.max_bytes.map_or(10_000, |_| u64::MAX)),
                bytes: cache.max_bytes,
            },
            max_value_bytes: cache.max_value_bytes.unwrap_or(16 << 20),
            eviction: cache.eviction.unwrap_or_default(),
            priority: cache.priority.unwrap_or_default(),
            version: cache.version.unwrap_or(0),
            batch_size: cache.batch_size.unwrap_or(500) as usize,
            miss_budget: cache.miss_budget.unwrap_or(600),
            limits: self.limits.with(&cache.limits),
            source,
        })
    }

    /// A source needs no settings, so a misspelt one is not an error. It gets the default limits.
    pub(super) fn likely_meant(&self, source: &str) -> Option<&str> {
        if self.about(Level::Source, source).next().is_some() {
            return None;
        }
        self.named
            .iter()
            .filter(|assignment| assignment.level == Level::Source)
            .map(|assignment| assignment.name.as_str())
            .find(|name| strsim::damerau_levenshtein(source, name) <= 2)
    }

    /// What is said of one cache or source, weakest first: by layer, then by how full the name is.
    fn about(&self, level: Level, full_name: &str) -> impl Iterator<Item = &Assignment> {
        let mut matching: Vec<_> = self
            .named
            .iter()
            .filter(|assignment| assignment.level == level)
            .filter_map(|assignment| {
                let layer = assignment.origin.layer;
                let specificity = layer.spelling().specificity(&assignment.name, full_name)?;
                Some(((layer, specificity), assignment))
            })
            .collect();
        matching.sort_by_key(|(rank, _)| *rank);
        matching.into_iter().map(|(_, assignment)| assignment)
    }
}
