//! Replays an access log through real caches. One pass over the file feeds them all.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use console::{Style, style};
use futures_util::future::try_join_all;
use seawall::{Cache, Config, Eviction};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::Args;
use super::redis::Redis;
use super::summary::{failures, wrap};
use super::way::seawall_cache;
use crate::exit::Verdict;
use crate::key_file::KeyFile;
use crate::output::{self, Output, count};
use crate::table::Table;

/// A log has no times, so nothing may expire while it is replayed.
const TTL: Duration = Duration::from_secs(24 * 60 * 60);
const CHUNK: usize = 2_048;
const POLICIES: [Eviction; 4] = [Eviction::Adaptive, Eviction::Lru, Eviction::Lfu, Eviction::Fifo];

#[derive(Serialize)]
struct Replay {
    trace: String,
    /// What the next three figures are for.
    setup: String,
    requests: u64,
    loads: u64,
    hit_ratio: f64,
    sizes: Vec<Size>,
    breaches: Vec<String>,
}

/// One node, without Redis.
#[derive(Serialize)]
struct Size {
    capacity: u64,
    policy: String,
    loads: u64,
    hit_ratio: f64,
}

/// A cache, and its share of the requests: every `of`th, starting at `turn`.
struct Player {
    cache: Cache<String, String>,
    turn: usize,
    of: usize,
    loads: u64,
}

pub async fn run(
    path: &Path,
    args: &Args,
    config: Config,
    redis: Option<&Redis>,
    output: Output,
) -> Result<Verdict> {
    let mut capacities = args.capacity.clone();
    capacities.sort_unstable();
    capacities.dedup();
    let largest = capacities.last().copied().unwrap_or_default();
    let grid: Vec<_> =
        capacities.iter().flat_map(|&size| POLICIES.map(|policy| (size, policy))).collect();

    let mut players = Vec::new();
    for &(capacity, policy) in &grid {
        // Without --set, which could override the very options that are compared.
        let cache = seawall_cache(&Config::new().ignore_env(), None).await?.ttl(TTL);
        let cache = cache.capacity(capacity).eviction(policy).build_local()?;
        players.push(Player { cache, turn: 0, of: 1, loads: 0 });
    }
    let place = redis.map(Redis::new_place);
    let nodes = if redis.is_some() { args.nodes as usize } else { 1 };
    for turn in 0..nodes {
        let cache =
            seawall_cache(&config, place.as_ref()).await?.ttl(TTL).capacity(largest).build()?;
        players.push(Player { cache, turn, of: nodes, loads: 0 });
    }

    let requests = replay(path, &mut players).await?;
    let ratio = |loads: u64| 1.0 - loads as f64 / requests as f64;
    let loads = players[grid.len()..].iter().map(|player| player.loads).sum();
    let size = |(&(capacity, policy), player): (&(u64, Eviction), &Player)| Size {
        capacity,
        policy: policy.to_string(),
        loads: player.loads,
        hit_ratio: ratio(player.loads),
    };
    let setup = match redis {
        Some(redis) => {
            format!("{} Each holds {} entries.", redis.describe(args.nodes), count(largest))
        }
        None => format!("One node holds {} entries, with no Redis.", count(largest)),
    };
    let breach = args
        .min_hit_ratio
        .filter(|least| (requests - loads) as f64 * 100.0 < least * requests as f64);
    let breach = breach.map(|least| {
        format!("the hit ratio is {}, below the limit of {least}%", percent(ratio(loads)))
    });
    output.result(&Replay {
        trace: path.display().to_string(),
        setup,
        requests,
        loads,
        hit_ratio: ratio(loads),
        sizes: grid.iter().zip(&players).map(size).collect(),
        breaches: breach.iter().cloned().collect(),
    })?;
    Ok(if breach.is_none() { Verdict::Passed } else { Verdict::Failed })
}

/// Returns the number of requests.
async fn replay(path: &Path, players: &mut Vec<Player>) -> Result<u64> {
    let progress = output::progress("Replaying", Some(0));
    let (path, bar) = (path.to_owned(), progress.clone());
    let mut file = spawn_blocking(move || KeyFile::open(&path, &bar)).await??;
    let mut requests = 0;
    loop {
        let keys: Result<Arc<[String]>>;
        (keys, file) =
            spawn_blocking(|| (file.by_ref().take(CHUNK).map(|key| Ok(key?.text)).collect(), file))
                .await?;
        let keys = keys?;
        if keys.is_empty() {
            return Ok(requests);
        }
        requests += keys.len() as u64;
        let playing = players.drain(..).map(|player| tokio::spawn(player.play(keys.clone())));
        *players = try_join_all(playing).await?.into_iter().collect::<Result<_>>()?;
    }
}

impl Player {
    async fn play(mut self, keys: Arc<[String]>) -> Result<Self> {
        for key in keys.iter().skip(self.turn).step_by(self.of) {
            let load = || {
                self.loads += 1;
                async { anyhow::Ok(String::new()) }
            };
            self.cache.get(key, load).await?;
        }
        Ok(self)
    }
}

fn percent(ratio: f64) -> String {
    format!("{:.1}%", ratio * 100.0)
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", style(output::printable(&self.trace)).bold(), wrap(&self.setup, 0))?;
        let mut totals = Table::new(0, ["requests", "loads", "hit ratio"]);
        totals.row(
            [count(self.requests), count(self.loads), percent(self.hit_ratio)],
            Style::new().bold(),
        );
        writeln!(f, "{totals}")?;

        writeln!(
            f,
            "{}",
            style("Hit ratio by capacity and policy, for one node without Redis").bold()
        )?;
        let header = ["capacity".to_owned()].into_iter().chain(POLICIES.map(|it| it.to_string()));
        let mut table = Table::new(0, header);
        for sizes in self.sizes.chunks(POLICIES.len()) {
            let ratios = sizes.iter().map(|size| percent(size.hit_ratio));
            table.row([count(sizes[0].capacity)].into_iter().chain(ratios), Style::new());
        }
        let legend = "Loads are counted in the loader, which queries nothing. Nothing expires.";
        write!(f, "{table}\n{}\n{}", style(legend).dim(), failures(&self.breaches))
    }
}
