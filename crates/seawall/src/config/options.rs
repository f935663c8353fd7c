//! Every option, once: its name, its type, how its text is read and which values are allowed.

use std::time::Duration;

use super::name::may_hold_password;
use super::parse::{self, Problem};
use super::priority::Priority;
use crate::error::Error;
use crate::link::RedisUrl;
use crate::local::Eviction;

/// Leaves room for the envelope within Redis's limit of 512 MiB.
const MAX_VALUE_BYTES: u64 = 500 << 20;
const MAX_SOURCE_BYTES: usize = 200;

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

fn require(holds: bool, problem: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(problem.into()) }
}

fn positive<T: Copy + Into<u64>>(count: &T) -> Result<(), Problem> {
    require((*count).into() > 0, "must be at least 1")
}

fn not_instant(span: &Duration) -> Result<(), Problem> {
    require(*span >= Duration::from_millis(1), "must be at least 1ms")
}

fn below_one(share: &f64) -> Result<(), Problem> {
    require(
        (0.0..1.0).contains(share),
        "must be at least 0 and below 1: 0.1 makes lifetimes up to 10% shorter",
    )
}

fn fits_redis(bytes: &u64) -> Result<(), Problem> {
    positive(bytes)?;
    require(*bytes <= MAX_VALUE_BYTES, "must be at most 500MiB")
}

fn source_name(name: &str) -> Result<(), Problem> {
    require(!may_hold_password(name), "expected a name for the database, not its URL")?;
    require(
        (1..=MAX_SOURCE_BYTES).contains(&name.trim().len()) && !name.contains(char::is_control),
        "expected a name of 1 to 200 bytes, without control characters",
    )
}
