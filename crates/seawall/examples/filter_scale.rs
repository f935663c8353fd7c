//! Measures a filter over many keys, on two nodes and a Redis of its own:
//!
//! ```text
//! cargo run --release -p seawall --example filter_scale -- 50000000 [bloom|cuckoo]
//! ```

use std::convert::Infallible;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use futures_util::stream::{self, BoxStream, StreamExt};
use seawall::{Cache, Clock, Config, Filter, Seawall};
use seawall_testkit::Redis;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: filter_scale KEYS [bloom|cuckoo]";
const RATE: f64 = 0.001;
const PROBES: u64 = 1_000_000;
/// Past the most keys that a filter holds.
const FIRST_TIMED: u64 = 4_000_000_000;

fn ids(count: &u64) -> BoxStream<'_, std::result::Result<u64, Infallible>> {
    stream::iter((0..*count).map(Ok)).boxed()
}

async fn node(redis: &Redis, clock: Clock) -> Result<Cache<u64, u64>> {
    let config = Config::new().ignore_env().redis_url(redis.url()).clock(clock);
    let handle = Seawall::new(config.redis_timeout(Duration::from_secs(5)))?;
    let cache = Cache::builder("rows").handle(&handle).ttl(Duration::from_secs(600)).build()?;
    // So that connecting and starting threads is not counted as the filter's memory.
    cache.get(&0, || async { Some(0) }).await;
    Ok(cache)
}

/// A line of Linux's `/proc/self/status`, in bytes.
fn memory(name: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)).ok_or("no such line")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0)
}

/// How many keys do not pass. `begin` is the part of a read that comes before Redis.
fn refused(cache: &Cache<u64, u64>, keys: impl Iterator<Item = u64>) -> u64 {
    let before = cache.stats().filtered;
    keys.for_each(|key| _ = black_box(cache.begin(black_box(&key), false)));
    cache.stats().filtered - before
}

fn nanos_each(mut work: impl FnMut(u64)) -> f64 {
    let round = |_| {
        let began = Instant::now();
        (FIRST_TIMED..FIRST_TIMED + PROBES).for_each(|key| work(black_box(key)));
        began.elapsed().as_nanos() as f64 / PROBES as f64
    };
    (0..3).map(round).fold(f64::MAX, f64::min)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let count =
        arguments.next().and_then(|count| count.parse::<u64>().ok()).filter(|&count| count > 0);
    let count = count.ok_or(USAGE)?;
    let filter = match arguments.next().as_deref() {
        None | Some("bloom") => Filter::bloom(count, ids),
        Some("cuckoo") => Filter::cuckoo(count, ids),
        Some(_) => return Err(USAGE.into()),
    };
    let (redis, filter) = (Redis::start(), filter.false_positive_rate(RATE));

    let first = node(&redis, Clock::default()).await?;
    let (before, began) = (memory("RssAnon")?, Instant::now());
    first.filter(filter.clone()).await?;
    // Less the program's own code, which is paged in as it runs.
    let peak = memory("VmHWM")? - before - memory("RssFile")?;
    let (stats, took) = (first.stats(), began.elapsed());
    let bytes = stats.filter_bytes as f64;
    println!("keys                  {}", stats.filter_keys);
    println!("bits a key            {:.2}", 8.0 * bytes / count as f64);
    println!("build                 {took:.1?}, {} passes over the keys", stats.filter_scans);
    println!("peak memory of build  {:.1} MB, {:.2} times the filter", peak / 1e6, peak / bytes);

    // On a clock that stands still, spot checks run out and every answer is the filter's own.
    let (joiner, began) = (node(&redis, Clock::manual()).await?, Instant::now());
    joiner.filter(filter).await?;
    println!(
        "joining node          {:.1?}, {} scans",
        began.elapsed(),
        joiner.stats().filter_scans
    );
    refused(&joiner, (count + PROBES..).take(100));
    let rate = 1.0 - refused(&joiner, count..count + PROBES) as f64 / PROBES as f64;
    println!("false-positive rate   {:.4}%, set to {}%", 100.0 * rate, 100.0 * RATE);
    println!("rows hidden           {}", refused(&joiner, 0..count));

    let mut bare = fastbloom::BloomFilter::with_false_pos(RATE).expected_items(count as usize);
    (0..count).for_each(|key| _ = bare.insert(&key));
    let check = nanos_each(|key| _ = black_box(bare.contains(&key)));
    let read = nanos_each(|key| _ = black_box(first.begin(&key, false)));
    let hit = nanos_each(|_| _ = black_box(first.begin(black_box(&0), false)));
    println!(
        "refused read          {read:.1} ns; bare fastbloom check {check:.1} ns, local hit {hit:.1} ns"
    );
    Ok(())
}
