//! Measures, on each database: how soon a change reaches two nodes, what the triggers cost a write,
//! and the memory that an UPDATE of a million rows takes to drain.
//!
//! It starts its own servers, and reads memory from Linux's `/proc`. Run it on a quiet machine:
//! `cargo run --release -p seawall-sqlx --example measure`

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use seawall::{Cache, Config, Seawall};
use seawall_sqlx::{Feed, Follower, View};
use seawall_testkit::{MariaDb, Postgres, Redis};
use sqlx::{AnyPool, AssertSqlSafe};
use tokio::time::sleep;

const ROWS: i64 = 1_000_000;
const CHANGES: i64 = 200;
const SINGLE_WRITES: i64 = 2_000;
const PATIENCE: Duration = Duration::from_secs(300);

#[tokio::main]
async fn main() -> Result<()> {
    sqlx::any::install_default_drivers();
    let redis = Redis::start();
    measure("PostgreSQL", &Postgres::start().url(), "SELECT 1", &redis).await?;
    measure("MariaDB", &MariaDb::start().url(), "SELECT 1", &redis).await?;
    let folder = tempfile::tempdir()?;
    let url = format!("sqlite://{}/shop.db?mode=rwc", folder.path().display());
    measure("SQLite", &url, "PRAGMA journal_mode = WAL", &redis).await
}

async fn measure(name: &str, url: &str, setup: &str, redis: &Redis) -> Result<()> {
    let pool = &AnyPool::connect(url).await?;
    run(pool, setup).await?;
    seed(pool).await?;
    let nodes = [Node::new(name, redis)?, Node::new(name, redis)?];
    println!("{name}");

    let bare_single = single_writes(pool).await?;
    let bare_bulk = run(pool, "UPDATE products SET price = price + 1").await?;
    nodes[0].feed().install(pool).await?;
    let single = single_writes(pool).await?;
    println!("  one-row UPDATE, median: {bare_single:.0?} without the triggers, {single:.0?} with");

    let followers = [nodes[0].follow(pool).await?, nodes[1].follow(pool).await?];
    let delays = delays(pool, &nodes).await?;
    let [p50, p95, worst] = [50, 95, 100].map(|share| percentile(&delays, share));
    println!(
        "  commit to both nodes, {CHANGES} changes: p50 {p50:.1?}, p95 {p95:.1?}, worst {worst:.1?}"
    );

    let before = resident_megabytes()?;
    let mut peak = before;
    let (bulk, drained) = tokio::select! {
        timings = bulk_update(pool, &nodes, &followers) => timings?,
        error = watch_memory(&mut peak) => return error,
    };
    let extra = bulk.saturating_sub(bare_bulk) / ROWS as u32;
    println!(
        "  UPDATE of {ROWS} rows: {bare_bulk:.1?} without the triggers, {bulk:.1?} with ({extra:.1?} more a row)"
    );
    println!(
        "  both nodes had it after {drained:.0?}; this process went from {before} MB to a peak of {peak} MB"
    );
    pool.close().await;
    Ok(())
}

async fn run(pool: &AnyPool, sql: &str) -> Result<Duration> {
    let mut connection = pool.acquire().await?;
    let start = Instant::now();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *connection).await?;
    Ok(start.elapsed())
}

async fn seed(pool: &AnyPool) -> Result<()> {
    run(pool, "CREATE TABLE products (id BIGINT PRIMARY KEY, price BIGINT NOT NULL)").await?;
    run(pool, "INSERT INTO products VALUES (0, 0)").await?;
    for rows in (0..).map(|doublings| 1 << doublings).take_while(|&rows| rows < ROWS) {
        let copied = ROWS - rows;
        run(
            pool,
            &format!(
                "INSERT INTO products SELECT id + {rows}, 0 FROM products WHERE id < {copied}"
            ),
        )
        .await?;
    }
    Ok(())
}

async fn single_writes(pool: &AnyPool) -> Result<Duration> {
    let mut times = Vec::new();
    for id in 0..SINGLE_WRITES {
        times.push(
            run(pool, &format!("UPDATE products SET price = price + 1 WHERE id = {id}")).await?,
        );
    }
    Ok(percentile(&times, 50))
}

/// Inserts, updates, deletes and key changes in turn, each of a row that both nodes hold.
async fn delays(pool: &AnyPool, nodes: &[Node]) -> Result<Vec<Duration>> {
    let mut delays = Vec::new();
    for change in 0..CHANGES {
        let (old, new) = (ROWS / 2 + change, ROWS + change);
        let (id, sql) = match change % 4 {
            0 => (new, format!("INSERT INTO products VALUES ({new}, 0)")),
            1 => (old, format!("UPDATE products SET price = price + 1 WHERE id = {old}")),
            2 => (old, format!("DELETE FROM products WHERE id = {old}")),
            _ => (new, format!("UPDATE products SET id = {new} WHERE id = {old}")),
        };
        // So that changes fall at every point of the polling cycle.
        sleep(Duration::from_micros(fastrand::u64(..20_000))).await;
        delays.push(write_and_wait(pool, nodes, id, &sql).await?.1);
    }
    Ok(delays)
}

async fn bulk_update(
    pool: &AnyPool,
    nodes: &[Node],
    followers: &[Follower],
) -> Result<(Duration, Duration)> {
    let timings = write_and_wait(pool, nodes, 0, "UPDATE products SET price = price + 1").await?;
    let start = Instant::now();
    while followers.iter().any(|follower| follower.status().backlog > 0) {
        ensure!(start.elapsed() < PATIENCE, "the outbox was not drained");
        sleep(Duration::from_millis(10)).await;
    }
    Ok(timings)
}

/// How long the write took, and how long after it every node read something new for `id`.
async fn write_and_wait(
    pool: &AnyPool,
    nodes: &[Node],
    id: i64,
    sql: &str,
) -> Result<(Duration, Duration)> {
    let mut before = None;
    for node in nodes {
        before = node.price(pool, id).await?;
    }
    let (written, committed) = (run(pool, sql).await?, Instant::now());
    for node in nodes {
        while node.price(pool, id).await? == before {
            ensure!(committed.elapsed() < PATIENCE, "a change never arrived: {sql}");
            sleep(Duration::from_micros(200)).await;
        }
    }
    Ok((written, committed.elapsed()))
}

fn percentile(times: &[Duration], share: usize) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort_unstable();
    sorted[(sorted.len() * share).div_ceil(100) - 1]
}

fn resident_megabytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? / 1_000)
}

async fn watch_memory(peak: &mut u64) -> Result<()> {
    loop {
        *peak = resident_megabytes()?.max(*peak);
        sleep(Duration::from_millis(5)).await;
    }
}

struct Node {
    handle: Seawall,
    prices: Cache<i64, i64>,
}

impl Node {
    fn new(namespace: &str, redis: &Redis) -> Result<Self> {
        let handle =
            Seawall::new(Config::new().ignore_env().redis_url(redis.url()).namespace(namespace))?;
        let prices = Cache::builder("prices").ttl(2 * PATIENCE).handle(&handle).build()?;
        Ok(Self { handle, prices })
    }

    fn feed(&self) -> Feed {
        Feed::new("measure").table("products", [View::key(&self.prices, ["id"])])
    }

    async fn follow(&self, pool: &AnyPool) -> Result<Follower> {
        Ok(self.handle.scope(self.feed().start(pool)).await?)
    }

    async fn price(&self, pool: &AnyPool, id: i64) -> Result<Option<i64>> {
        let sql = AssertSqlSafe(format!("SELECT price FROM products WHERE id = {id}"));
        let load = || sqlx::query_scalar(sql).persistent(false).fetch_optional(pool);
        Ok(self.prices.get(&id, load).await?)
    }
}
