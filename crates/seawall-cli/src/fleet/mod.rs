//! The commands that see and steer a running fleet. They reach it only through Redis.

mod acted;
mod doctor;
mod inspect;
mod overview;
mod screen;
mod sheet;
mod steer;
mod top;
mod warm;

use std::time::Duration;

use anyhow::{Error, Result};
use clap::Subcommand;
use seawall::__private::operator::{Location, Operator};

use crate::exit::Verdict;
use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Watch nodes and caches: hit ratios, loads, hot keys and breakers
    Top(top::Args),
    /// List the caches, or show one cache or one entry
    Inspect(inspect::Args),
    /// End one entry, or all with a tag, on every node
    Invalidate(steer::Invalidate),
    /// End all entries of a cache, on every node
    Clear(steer::OfCache),
    /// Have one node run a cache's warmer, on its own keys or a file's
    Warm(warm::Args),
    /// Make the whole fleet shed loads for a while
    Degrade(steer::Degrade),
    /// Have a cache's filter built anew from the database
    RebuildFilter(steer::OfCache),
    /// Check a Redis for what Seawall needs
    Doctor(Place),
}

pub async fn run(command: Command, output: Output) -> Result<Verdict> {
    match command {
        Command::Top(args) => top::run(args, output).await,
        Command::Inspect(args) => inspect::run(args, output).await,
        Command::Invalidate(args) => steer::invalidate(args, output).await,
        Command::Clear(args) => steer::clear(args, output).await,
        Command::Warm(args) => warm::run(args, output).await,
        Command::Degrade(args) => steer::degrade(args, output).await,
        Command::RebuildFilter(args) => steer::rebuild_filter(args, output).await,
        Command::Doctor(place) => doctor::run(place, output).await,
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Finding the fleet")]
pub struct Place {
    /// The fleet's Redis [default: SEAWALL_REDIS_URL, or the file in SEAWALL_CONFIG]
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// The fleet's namespace [default: SEAWALL_NAMESPACE, that file, or seawall]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long to wait for Redis, and for each node's answer
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = span)]
    wait: Duration,
}

impl Place {
    fn locate(&self) -> Result<Location> {
        Location::new(self.redis.as_deref(), self.namespace.as_deref(), self.wait).plainly()
    }

    async fn connect(&self) -> Result<Operator> {
        self.locate()?.connect().await.plainly()
    }

    /// With the cache's full name.
    async fn connect_to(&self, cache: &str) -> Result<(Operator, String)> {
        let operator = self.connect().await?;
        let cache = operator.cache_called(cache).await.plainly()?;
        Ok((operator, cache))
    }
}

fn span(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(24 * 60 * 60);
    let span = humantime::parse_duration(text).ok().filter(|span| allowed.contains(span));
    span.ok_or("write a time from 1ms to 24h, such as 30s or 10m")
}

/// The library's errors here are already words for a person.
trait Plainly<T> {
    fn plainly(self) -> Result<T>;
}

impl<T> Plainly<T> for Result<T, String> {
    fn plainly(self) -> Result<T> {
        self.map_err(Error::msg)
    }
}
