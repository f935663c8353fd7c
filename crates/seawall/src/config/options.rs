//! Every option, once: its name, its type, how its text is read and which values are allowed.

use std::time::Duration;

use seawall_options::check::{below_one, fits_redis, not_instant, positive, require, source_name};

use super::parse::{self, Problem};
use super::priority::Priority;
use crate::error::Error;
use crate::link::RedisUrl;
use crate::local::Eviction;

/// Declares a set of options, each as `name: Type = parser, range check;`.
macro_rules! options {
    (
        $(#[$meta:meta])*
        $set:ident { $($name:ident: $type:ty = $parse:expr $(, $check:expr)?;)* $(..$rest:ident: $rest_type:ty)? }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default)]
        pub(crate) struct $set {
            $(pub $name: Option<$type>,)*
            $(pub $rest: $rest_type,)?
        }

        impl $set {
            pub(super) fn names() -> impl Iterator<Item = &'static str> {
                [$(stringify!($name)),*].into_iter()$(.chain(<$rest_type>::names()))?
            }

            /// Reads and checks one option, which must be among `names`.
            pub(super) fn set(&mut self, option: &str, text: &str) -> Result<(), Problem> {
                $(if option == stringify!($name) {
                    let value = $parse(text)?;
                    $($check(&value)?;)?
                    self.$name = Some(value);
                })*
                $(self.$rest.set(option, text)?;)?
                Ok(())
            }
        }

        impl Ranges for $set {
            fn check_ranges(&self) -> Result<(), Error> {
                $($(if let Some(value) = &self.$name {
                    $check(value).map_err(|problem| Error::config(stringify!($name), problem))?;
                })?)*
                $(self.$rest.check_ranges()?;)?
                Ok(())
            }
        }
    };
}

/// For options that were given as values, not as text.
trait Ranges {
    fn check_ranges(&self) -> Result<(), Error>;
}

options! {
    /// The top level. Its source options are the defaults of every source.
    TopOptions {
        redis_url: RedisUrl = RedisUrl::parse;
        namespace: String = parse::namespace;
        redis_timeout: Duration = parse::duration, not_instant;
        max_lag: Duration = parse::duration, not_instant;
        settle: Duration = parse::duration;
        enabled: bool = parse::switch;
        ..limits: SourceOptions
    }
}

options! {
    /// What protects one database.
    #[derive(PartialEq)]
    SourceOptions {
        max_loads: u32 = parse::count, positive;
        max_queue: u32 = parse::count;
        max_wait: Duration = parse::duration, not_instant;
        rate: u32 = parse::count, positive;
        fleet_max_loads: u32 = parse::count, positive;
        breaker: bool = parse::switch;
    }
}

options! {
    /// What the attribute, a builder or the configuration says about one cache.
    #[derive(PartialEq)]
    CacheOptions {
        ttl: Duration = parse::duration;
        stale: Duration = parse::duration;
        absent_ttl: Duration = parse::duration;
        timeout: Duration = parse::duration, not_instant;
        merge: Duration = parse::duration;
        jitter: f64 = parse::fraction, below_one;
        early_refresh: bool = parse::switch;
        enabled: bool = parse::switch;
        capacity: u64 = parse::count, positive;
        max_bytes: u64 = parse::size, positive;
        max_value_bytes: u64 = parse::size, fits_redis;
        eviction: Eviction = parse::choice;
        source: String = |text: &str| Ok::<_, Problem>(text.to_owned()), source_name;
        priority: Priority = parse::choice;
        version: u32 = parse::count;
        batch_size: u32 = parse::count, positive;
        miss_budget: u32 = parse::count, positive;
        ..limits: SourceOptions
    }
}

impl CacheOptions {
    /// Checks options given in code. A missing `ttl` may still come from the configuration.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.check_ranges()?;
        self.check_source().map_err(|problem| Error::config("source", problem))
    }

    pub(super) fn has_limits(&self) -> bool {
        self.limits != SourceOptions::default()
    }

    pub(super) fn check_source(&self) -> Result<(), Problem> {
        require(
            self.source.is_none() || !self.has_limits(),
            "a cache either names a `source` or has limits of its own, such as `max_loads`: \
             set a shared source's limits under [sources.NAME]",
        )
    }
}
