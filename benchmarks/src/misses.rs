//! Miss, load, insert and evict in one process, and waking waiters.

use std::hint::black_box;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use futures_util::future::try_join_all;
use seawall::{Cache, block_on};
use seawall_testkit::{Redis, eventually};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::report::{self, HOUR, config, medians, nanos_each, node, number, percentile, times};

const CAPACITY: u64 = 10_000;
const CALLS: u64 = 200_000;
const WAITERS: u64 = 10_000;

pub fn run() {
    report::table(
        "Miss, load, insert and evict, ns a call",
        &["Workload", "Async", "Plain", "moka async", "moka sync", "Async ratio", "Plain ratio"],
    );
    for (label, hits) in [("90% hits", 0.9), ("50% hits", 0.5), ("a scan", 0.0)] {
        for threads in [1, 2] {
            let handle = node(config(None));
            let [ours, plain] = ["async", "plain"].map(|name| {
                Cache::<u64, Arc<u64>>::builder(name).ttl(HOUR).handle(&handle).build().unwrap()
            });
            let moka_async =
                moka::future::Cache::builder().max_capacity(CAPACITY).time_to_live(HOUR).build();
            let moka_sync =
                moka::sync::Cache::builder().max_capacity(CAPACITY).time_to_live(HOUR).build();
            let unseen = AtomicU64::new(CAPACITY);
            let key = |_| {
                if fastrand::f64() < hits {
                    fastrand::u64(..CAPACITY / 10)
                } else {
                    unseen.fetch_add(1, Relaxed)
                }
            };
            let load = |key: u64| io::Result::Ok(Arc::new(key));
            macro_rules! time {
                (|$key:ident| $call:expr) => {
                    &mut || {
                        nanos_each(&(0..CALLS).map(key).collect::<Vec<_>>(), threads, |keys| {
                            block_on(async {
                                for &$key in keys {
                                    let value: Result<Arc<u64>, _> = $call;
                                    black_box(value.unwrap());
                                }
                            })
                        })
                    }
                };
            }
            let contenders: &mut [&mut dyn FnMut() -> f64] = &mut [
                time!(|key| ours.get(&key, || async { load(key) }).await),
                time!(|key| plain.get_blocking(&key, || load(key))),
                time!(|key| moka_async.try_get_with(key, async { load(key) }).await),
                time!(|key| moka_sync.try_get_with(key, || load(key))),
            ];
            let costs = medians(5, contenders);
            let ratios = [times(costs[2] / costs[0]), times(costs[3] / costs[1])];
            report::row(
                [format!("{label}, {threads} thr")]
                    .into_iter()
                    .chain(costs.into_iter().map(number))
                    .chain(ratios),
            );
        }
    }
}

pub fn waiters(runtime: &Runtime) {
    report::table(
        "Waking 10,000 waiters, ms from the load's end",
        &["Nodes", "Seawall", "moka", "Ratio"],
    );
    let redis = Redis::start();
    let cache = |url: Option<&str>| {
        Cache::<u64, u64>::builder("waiters").ttl(HOUR).handle(&node(config(url))).build().unwrap()
    };
    let (alone, fleet) = ([cache(None)], [(); 4].map(|()| cache(Some(&redis.url()))));
    let moka = moka::future::Cache::<u64, u64>::new(CAPACITY);
    let ours = |waiters, caches: &[Cache<u64, u64>]| {
        runtime.block_on(wake(waiters, |waiter, key, gate| {
            let cache = caches[waiter as usize % caches.len()].clone();
            async move { cache.get::<_, io::Result<u64>, _>(&key, || load(gate)).await.unwrap() }
        }))
    };
    let theirs = || {
        runtime.block_on(wake(WAITERS, |_, key, gate| {
            let moka = moka.clone();
            async move { moka.try_get_with(key, load(gate)).await.unwrap() }
        }))
    };
    let costs = medians(
        9,
        &mut [
            &mut || ours(WAITERS, &alone),
            &mut || ours(WAITERS, &fleet),
            &mut { theirs },
            &mut || ours(4, &fleet),
        ],
    );
    report::versus("one", costs[0], costs[2]);
    for (label, cost) in [("four", costs[1]), ("four, with one waiter each", costs[3])] {
        report::row([label.into(), number(cost), String::new(), String::new()]);
    }
}

async fn load(mut gate: watch::Receiver<bool>) -> io::Result<u64> {
    gate.wait_for(|open| *open).await.map(|_| 7).map_err(io::Error::other)
}

/// Milliseconds from opening the gate until the last caller has its value.
async fn wake<F: Future<Output = u64> + Send + 'static>(
    count: u64,
    call: impl Fn(u64, u64, watch::Receiver<bool>) -> F,
) -> f64 {
    let (gate, started, key) =
        (watch::Sender::new(false), Arc::new(AtomicU64::new(0)), fastrand::u64(..));
    let spawn = |waiter| {
        let (call, started) = (call(waiter, key, gate.subscribe()), started.clone());
        tokio::spawn(async move { (started.fetch_add(1, Relaxed), call.await, Instant::now()).2 })
    };
    let waiters: Vec<_> = (0..count).map(spawn).collect();
    eventually("all are waiting", async || started.load(Relaxed) == count).await;
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    let opened = Instant::now();
    gate.send_replace(true);
    let woken = try_join_all(waiters).await.unwrap();
    percentile(
        &mut woken.iter().map(|at| (*at - opened).as_secs_f64() * 1e3).collect::<Vec<_>>(),
        1.0,
    )
}
