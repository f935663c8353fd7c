//! What a large fleet asks of Redis, and how core traffic fares when the database is overloaded.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use seawall::{Cache, Priority, Seawall};
use seawall_testkit::Redis;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::report::{self, HOUR, config, node, number, percentile};

const SPAN: Duration = Duration::from_secs(5);

pub fn size(runtime: &Runtime) {
    rlimit::increase_nofile_limit(8_192).unwrap();
    report::table(
        "What each node asks of Redis, a second",
        &["Fleet", "Commands", "Bytes out", "Redis CPU, µs"],
    );
    for nodes in [30, 100, 300] {
        let redis = Redis::start();
        let cache = |_| {
            Cache::<u64, u64>::builder("rows")
                .ttl(HOUR)
                .handle(&node(config(Some(&redis.url()))))
                .build()
                .unwrap()
        };
        let caches: Vec<_> = (0..nodes).map(cache).collect();
        caches.iter().for_each(|cache| assert_eq!(cache.get_blocking(&1, || 1), 1));
        // Until every node has counted the others.
        std::thread::sleep(Duration::from_secs(2));
        for writes in [0, 100, 1_000] {
            let info = |field: &str| redis.info(field).unwrap().parse::<f64>().unwrap();
            let totals = || {
                [
                    info("total_commands_processed"),
                    info("total_net_output_bytes"),
                    1e6 * (info("used_cpu_user") + info("used_cpu_sys")),
                ]
            };
            let (before, began) = (totals(), Instant::now());
            runtime.block_on(async {
                tokio::join!(
                    tokio::time::sleep(SPAN),
                    at_rate(writes, |key| drop(caches[0].invalidate(&key)))
                )
            });
            let (after, node_seconds) =
                (totals(), began.elapsed().as_secs_f64() * f64::from(nodes));
            let costs = (0..3).map(|at| number((after[at] - before[at]) / node_seconds));
            report::row(
                [format!("{nodes} nodes, {writes} invalidations a second")]
                    .into_iter()
                    .chain(costs),
            );
        }
    }
}

/// Calls `act` on a fixed schedule, however long earlier calls take.
async fn at_rate<T>(per_second: u64, mut act: impl FnMut(u64) -> T) -> Vec<T> {
    let (began, mut results) = (tokio::time::Instant::now(), Vec::new());
    for number in 0..per_second * SPAN.as_secs() {
        tokio::time::sleep_until(began + Duration::from_secs(number) / per_second as u32).await;
        results.push(act(number));
    }
    results
}

/// The database is a model: 32 connections and 20 ms a query, so 1,600 queries a second at most.
pub fn overload(runtime: &Runtime) {
    report::table(
        "Core traffic at half of the database's capacity",
        &["Other traffic", "Core answered, %", "Core p99, ms", "Others answered, %"],
    );
    for (label, priority, rate) in [
        ("none", Priority::Normal, 0),
        ("normal, to 5x capacity", Priority::Normal, 7_200),
        ("optional, to 5x capacity", Priority::Optional, 7_200),
    ] {
        let (handle, database) = (node(config(None)), Arc::new(Semaphore::new(32)));
        let streams = [
            traffic(&handle, &database, Priority::Core, 800),
            traffic(&handle, &database, priority, rate),
        ];
        let [(core, mut took), (others, _)] =
            runtime.block_on(join_all(streams)).try_into().unwrap();
        report::row([
            label.into(),
            number(core),
            number(percentile(&mut took, 0.99)),
            if rate > 0 { number(others) } else { String::new() },
        ]);
    }
}

/// The percentage answered, and each call's milliseconds.
async fn traffic(
    handle: &Seawall,
    database: &Arc<Semaphore>,
    priority: Priority,
    rate: u64,
) -> (f64, Vec<f64>) {
    let cache = Cache::<u64, u64>::builder(priority.to_string())
        .ttl(HOUR)
        .priority(priority)
        .handle(handle)
        .build()
        .unwrap();
    let call = |key| {
        let (cache, database, began) = (cache.clone(), database.clone(), Instant::now());
        let query = async move || {
            let _connection = database.acquire().await;
            tokio::time::sleep(Duration::from_millis(20)).await;
            io::Result::Ok(key)
        };
        tokio::spawn(async move {
            (
                cache.get(&key, || async move { query().await }).await.is_ok(),
                began.elapsed().as_secs_f64() * 1e3,
            )
        })
    };
    let calls = try_join_all(at_rate(rate, call).await).await.unwrap();
    let answered = calls.iter().filter(|(answered, _)| *answered).count();
    (
        100.0 * answered as f64 / calls.len() as f64,
        calls.into_iter().map(|(_, took)| took).collect(),
    )
}
