//! The history checker: nodes read and write under seeded random faults, and every answer is held
//! against promises 1 to 3.
//!
//! - `ledger` is the database, and the judge of answers.
//! - `workload` has the caches and their callers. A new kind of cache is one more row in `KINDS`.
//! - `filters` has caches with filters, and judges their verdicts.
//! - `faults` breaks things.
//!
//! `HISTORY_SECONDS` sets the length of a run on each topology (default 6), and `HISTORY_SEED`
//! its seed. The seed fixes the faults and each caller's steps, but not how they interleave.

mod faults;
mod filters;
mod ledger;
mod workload;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use fastrand::Rng;
use seawall::Served;
use seawall_testkit::{Proxy, Redis, eventually};
use tokio::sync::Mutex;

use self::faults::Servers;
use self::filters::Filters;
use self::ledger::{Ledger, Promise};
use self::workload::Fleet;

/// Each run keeps a core busy. Side by side they would mostly show nodes that are starved.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

fn variable(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Goes on until the time is up and every fault has struck.
async fn check(start: fn() -> Servers) {
    let _turn = ONE_AT_A_TIME.lock().await;
    let servers = start();
    let seed = variable("HISTORY_SEED").unwrap_or(1);
    let length = Duration::from_secs(variable("HISTORY_SECONDS").unwrap_or(6));
    let (mut random, ledger) = (Rng::with_seed(seed), Arc::new(Ledger::new()));
    let fleet = Fleet::start(servers.urls(), &ledger, &mut random).await;
    let [url, ..] = servers.urls();
    let (filters, filter_tasks) = Filters::start(&fleet, url, &ledger, &mut random);

    let (began, mut strikes) = (Instant::now(), 0);
    let mut deck = servers.faults();
    let kinds = deck.len();
    while (began.elapsed() < length || strikes < kinds) && ledger.violations().is_empty() {
        if strikes % kinds == 0 {
            random.shuffle(&mut deck);
        }
        servers.strike(deck[strikes % kinds], &fleet, &ledger, &mut random).await;
        strikes += 1;
    }
    // A run in which the nodes never shared, or nothing was binding, would prove nothing.
    let before = (ledger.answers(Served::Redis), ledger.bound_answers());
    let is_healed =
        async || ledger.answers(Served::Redis) > before.0 && ledger.bound_answers() > before.1;
    eventually("the fleet shares again", is_healed).await;
    let probes = filters.bound_probes.load(SeqCst);
    eventually("filters are in use again", async || filters.bound_probes.load(SeqCst) > probes)
        .await;
    drop(filter_tasks);
    fleet.stop().await;
    println!("{}, seed {seed}: {strikes} faults, {probes} filter probes, {ledger}", servers.name());
    assert_eq!(ledger.violations(), []);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn holds_on_one_server() {
    check(Servers::single).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn holds_on_sentinel() {
    check(Servers::sentinel).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn holds_on_a_cluster() {
    check(Servers::cluster).await;
}

/// A proxy swaps the script that stores a value for one that does not look at the lease.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn fails_without_the_lease_check() {
    let _turn = ONE_AT_A_TIME.lock().await;
    let script = concat!(
        include_str!("../../../src/remote/lua/entry.lua"),
        include_str!("../../../src/remote/lua/finish.lua")
    );
    let redis = Redis::start();
    let [careful, careless] = [script, &script.replace("if not mine then", "if false then")]
        .map(|source| redis.query::<String>(&["SCRIPT", "LOAD", source]));
    let proxy = Proxy::to(redis.port());
    proxy.rewrite(&careful, &careless);

    let ledger = Arc::new(Ledger::new());
    let fleet =
        Fleet::start(std::array::from_fn(|_| proxy.url()), &ledger, &mut Rng::with_seed(1)).await;
    let is_broken = |promise| ledger.violations().iter().any(|it| it.promise == promise);
    eventually("the checker sees overtaken values", async || {
        is_broken(Promise::OwnInvalidation) && is_broken(Promise::DeliveredInvalidation)
    })
    .await;
    fleet.stop().await;
    println!("without the lease check: {ledger}");
}
