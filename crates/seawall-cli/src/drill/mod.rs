//! `seawall drill`: the same traffic with no cache, a plain cache and Seawall, side by side.
//!
//! A `scenario` makes a plan, the `stage` plays it each `way` against the `database`, and the
//! `figures` go to the `summary` and the `report`. `trace` replays an access log instead.

mod args;
mod chart;
mod database;
mod figures;
mod keys;
mod own;
mod pace;
mod plain;
mod redis;
mod rehearsal;
mod relay;
mod report;
mod sample;
mod scenario;
mod stage;
mod summary;
mod threshold;
mod trace;
mod way;

use anyhow::{Result, anyhow};
use humantime::format_duration;
use seawall::{Config, Seawall};

pub use self::args::Args;
use self::redis::Redis;
use crate::exit::{self, Verdict};
use crate::output::{self, Output};

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    // The application's own variables would point the drill at its Redis and namespace.
    let config = Config::new().ignore_env();
    let config = args.set.iter().fold(config, |config, (name, value)| config.set(name, value));
    Seawall::new(config.clone())?;
    let redis = match &args.redis {
        Some(url) => Some(Redis::connect(url).await?),
        None => None,
    };
    let work = async {
        if let Some(path) = &args.trace {
            return trace::run(path, &args, config, redis.as_ref(), output).await;
        }
        let rehearsal = rehearsal::run(&args, config, redis.as_ref(), output);
        let ended = tokio::time::timeout(args.max_time, rehearsal).await;
        ended
            .map_err(|_| anyhow!("stopped after {} (--max-time)", format_duration(args.max_time)))?
    };
    let verdict = until_interrupted(work).await;
    let Some(redis) = redis else { return verdict };
    let left = || format!("keys that start with {} may be left in Redis", redis.prefix);
    let tidied = anyhow::Context::with_context(until_interrupted(redis.tidy()).await, left);
    match (verdict, tidied) {
        (Err(error), Err(untidy)) => {
            output::note(exit::describe(&untidy));
            Err(error)
        }
        (verdict, tidied) => tidied.and(verdict),
    }
}

async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        Ok(()) = exit::interrupted() => Err(anyhow!("interrupted")),
        result = work => result,
    }
}
