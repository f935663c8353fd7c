//! Measures how a fleet fares when Redis or a node fails, under the default settings.
//!
//! Run it on an idle machine: `cargo run -p seawall --example outages`. It starts its own
//! `redis-server`, and needs `faketime` to set one node's wall clock.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use seawall::{Cache, Config, Seawall, Served, observe};
use seawall_testkit::{Mode, Proxy, Redis};
use tokio::time::sleep;

const LONG_TTL: Duration = Duration::from_secs(60);
const SHORT_TTL: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(1);

type Rows = Cache<u32, u64>;

async fn node(url: &str, ttl: Duration) -> anyhow::Result<Rows> {
    let handle = Seawall::new(Config::new().ignore_env().redis_url(url))?;
    anyhow::ensure!(handle.connected().await, "cannot reach Redis");
    let cache = Cache::builder("rows").handle(&handle).ttl(ttl);
    Ok(cache.jitter(0.0).early_refresh(false).build()?)
}

/// Reads a key whose row holds `value`.
async fn read(cache: &Rows, id: u32, value: u64) -> (u64, Served) {
    observe(cache.get(&id, || async { value })).await
}

async fn time_until(mut condition: impl AsyncFnMut() -> bool) -> Duration {
    let began = Instant::now();
    while !condition().await {
        sleep(TICK).await;
    }
    began.elapsed()
}

#[derive(Default)]
struct Figures {
    reads: AtomicU64,
    failures: AtomicU64,
    slowest_millis: AtomicU64,
    most_loads: AtomicU64,
}

async fn keep_reading(cache: &Rows, loads: &AtomicU64, figures: &Figures) {
    loop {
        let (id, began) = (fastrand::u32(..20_000), Instant::now());
        let load = || async {
            figures.most_loads.fetch_max(loads.fetch_add(1, SeqCst) + 1, SeqCst);
            sleep(Duration::from_millis(20)).await;
            loads.fetch_sub(1, SeqCst);
            io::Result::Ok(u64::from(id))
        };
        let answer = cache.get(&id, load).await;
        figures.reads.fetch_add(1, SeqCst);
        figures.failures.fetch_add(u64::from(answer.ok() != Some(id.into())), SeqCst);
        figures.slowest_millis.fetch_max(began.elapsed().as_millis() as u64, SeqCst);
        sleep(TICK).await;
    }
}

async fn redis_fails() -> anyhow::Result<()> {
    let (redis, figures) = (Redis::start(), Figures::default());
    let (a, b) = (node(&redis.url(), LONG_TTL).await?, node(&redis.url(), LONG_TTL).await?);
    let nodes = [(&a, AtomicU64::new(0)), (&b, AtomicU64::new(0))];
    let callers = nodes.iter().cycle().take(128);
    let callers = callers.map(|(cache, loads)| keep_reading(cache, loads, &figures));
    let faults = async {
        let steps: [fn(&Redis); 3] = [Redis::freeze, Redis::kill, Redis::restart_empty];
        for step in steps {
            sleep(Duration::from_secs(3)).await;
            step(&redis);
        }
        let mut id = u32::MAX;
        let resumed = time_until(async || {
            id -= 1;
            read(&a, id, 0).await;
            read(&b, id, 0).await.1 == Served::Redis
        });
        tokio::join!(resumed, sleep(Duration::from_secs(3))).0
    };
    let resumed = tokio::select! {
        resumed = faults => resumed,
        _ = join_all(callers) => unreachable!("the callers never stop"),
    };
    let Figures { reads, failures, slowest_millis, most_loads } = figures;
    println!("Redis frozen for 3 s, killed for 3 s, then empty; 128 callers on 2 nodes");
    println!("  {reads:?} reads, {failures:?} failed; the slowest took {slowest_millis:?} ms");
    println!("  at most {most_loads:?} loads at once on a node");
    println!("  sharing resumed {resumed:.0?} after the restart");
    Ok(())
}

async fn link_is_silent() -> anyhow::Result<()> {
    let redis = Redis::start();
    let (writer, mut longest) = (node(&redis.url(), LONG_TTL).await?, Duration::ZERO);
    for id in 0..5 {
        let link = Proxy::to(redis.port());
        let reader = node(&link.url(), LONG_TTL).await?;
        read(&reader, id, 1).await;
        sleep(Duration::from_millis(110) * id).await;
        link.set(Mode::Silent);
        writer.invalidate(&id).await;
        let (delivered, mut stale) = (Instant::now(), Duration::ZERO);
        time_until(async || {
            let began = delivered.elapsed();
            let is_new = read(&reader, id, 2).await.0 == 2;
            stale = if is_new { stale } else { began };
            is_new
        })
        .await;
        longest = longest.max(stale);
    }
    println!("A node's link is silent, 5 times\n  it was stale for {longest:.2?} at most");
    Ok(())
}

/// This program again, as a node in a process of its own.
struct Peer(Child, Lines<BufReader<ChildStdout>>);

impl Peer {
    fn start(url: &str, wall_clock: Option<&str>) -> anyhow::Result<Self> {
        let program = std::env::current_exe()?;
        let mut command = Command::new(wall_clock.map_or(&*program, |_| "faketime".as_ref()));
        if let Some(offset) = wall_clock {
            command.args(["--exclude-monotonic", "-f", offset]).arg(&program);
        }
        let child = command.arg(url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let name = command.get_program().display();
        let mut child = child.map_err(|error| anyhow::anyhow!("cannot run {name}: {error}"))?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        Ok(Self(child, replies))
    }

    fn ask(&mut self, request: &str, id: u32) -> anyhow::Result<String> {
        writeln!(self.0.stdin.as_ref().expect("it is piped"), "{request} {id}")?;
        Ok(self.1.next().ok_or_else(|| anyhow::anyhow!("the other node has ended"))??)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Closes its input, which ends it.
        _ = self.0.wait();
    }
}

async fn serve_as_peer(url: &str) -> anyhow::Result<()> {
    let cache = node(url, SHORT_TTL).await?;
    for line in io::stdin().lines() {
        let line = line?;
        let (request, id) = line.split_once(' ').unwrap_or_default();
        let id: u32 = id.parse()?;
        match request {
            "read" => println!("{:?}", read(&cache, id, 1).await.1),
            "time" => println!("{}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64()),
            "hold" => {
                let load = || async {
                    println!("loading");
                    sleep(LONG_TTL).await;
                    1
                };
                cache.get(&id, load).await;
            }
            _ => anyhow::bail!("no such request: {request}"),
        }
    }
    Ok(())
}

async fn holder_is_killed() -> anyhow::Result<()> {
    let redis = Redis::start();
    let (survivor, mut longest) = (node(&redis.url(), SHORT_TTL).await?, Duration::ZERO);
    for id in 0..5 {
        let mut holder = Peer::start(&redis.url(), None)?;
        holder.ask("hold", id)?;
        let kill = async {
            sleep(Duration::from_millis(1_500 + 70 * u64::from(id))).await;
            holder.0.kill().map(|()| Instant::now())
        };
        let answer = async { (read(&survivor, id, 2).await, Instant::now()) };
        let (killed, (_, answered)) = tokio::join!(kill, answer);
        let killed = killed?;
        anyhow::ensure!(answered > killed, "the lease did not hold while its holder lived");
        longest = longest.max(answered - killed);
    }
    println!("A lease holder's process is killed, 5 times");
    println!("  another node had the value after {longest:.2?} at most");
    Ok(())
}

async fn wall_clocks_differ(offset: &str) -> anyhow::Result<()> {
    let redis = Redis::start();
    let here = node(&redis.url(), SHORT_TTL).await?;
    let mut there = Peer::start(&redis.url(), Some(offset))?;
    let ahead =
        there.ask("time", 0)?.parse::<f64>()? - SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
    println!("Another node's wall clock is {ahead:+.0} s off; ttl is {SHORT_TTL:?}");

    there.ask("read", 1)?;
    let served = read(&here, 1, 2).await.1;
    let life = time_until(async || read(&here, 1, 2).await.1 == Served::Loaded).await;
    println!("  its value came here from {served:?}, and lived {life:.2?}");

    read(&here, 2, 2).await;
    let served = there.ask("read", 2)?;
    let life = time_until(async || !there.ask("read", 2).is_ok_and(|it| it == "Local")).await;
    println!("  our value got there from {served}, and lived {life:.2?}");
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if let Some(url) = std::env::args().nth(1) {
        return serve_as_peer(&url).await;
    }
    redis_fails().await?;
    link_is_silent().await?;
    holder_is_killed().await?;
    wall_clocks_differ("+15m").await?;
    wall_clocks_differ("-15m").await
}
