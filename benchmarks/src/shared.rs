//! The Redis tier, beside the code that one would write by hand with redis-rs and serde_json.

use std::hint::black_box;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncCommands, AsyncConnectionConfig};
use seawall::{Cache, CacheBuilder, Config, Eviction};
use seawall_testkit::{Cluster, Redis};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::report::{self, HOUR, config, medians, micros_each, node, number, percentile};

const SPAN: Duration = Duration::from_millis(200);
const COLUMNS: [&str; 4] = ["Inputs", "Seawall", "By hand", "Ratio"];

#[derive(Serialize, Deserialize)]
struct Item {
    id: u64,
    name: String,
    price_cents: u32,
    rating: f64,
    in_stock: bool,
}

type Items = Arc<Vec<Item>>;

/// About `bytes` of JSON.
fn items(bytes: usize) -> Items {
    let item = |_| Item {
        id: fastrand::u64(..10_000_000),
        name: std::iter::repeat_with(fastrand::alphanumeric).take(24).collect(),
        price_cents: fastrand::u32(..100_000),
        rating: f64::from(fastrand::u8(..50)) / 10.0,
        in_stock: fastrand::bool(),
    };
    Arc::new((0..bytes / 100).map(item).collect())
}

fn builder(config: Config, name: &str) -> CacheBuilder<u64, Items> {
    Cache::builder(name).ttl(HOUR).handle(&node(config))
}

/// A cache whose local tier always misses, as long as its `keys` are read in turn.
fn cycled(builder: CacheBuilder<u64, Items>, keys: u64) -> Cache<u64, Items> {
    builder.capacity(keys / 8).eviction(Eviction::Fifo).build().unwrap()
}

fn next(keys: u64) -> u64 {
    static TURN: AtomicU64 = AtomicU64::new(0);
    TURN.fetch_add(1, Relaxed) % keys
}

async fn connect(url: &str) -> MultiplexedConnection {
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    redis::Client::open(url)
        .unwrap()
        .get_multiplexed_async_connection_with_config(&config)
        .await
        .unwrap()
}

async fn get(mut connection: impl ConnectionLike + Send + Sync, key: u64) -> Option<Items> {
    let bytes: Option<Vec<u8>> = connection.get(key).await.unwrap();
    bytes.map(|bytes| serde_json::from_slice(&bytes).unwrap())
}

async fn set(mut connection: impl ConnectionLike + Send + Sync, key: u64, value: &Items) {
    let () =
        connection.set_ex(key, serde_json::to_vec(value).unwrap(), HOUR.as_secs()).await.unwrap();
}

async fn read(cache: &Cache<u64, Items>, key: u64, value: &Items) {
    black_box(
        cache.get::<_, io::Result<Items>, _>(&key, || async { Ok(value.clone()) }).await.unwrap(),
    );
}

/// Times two calls, each with its own clones of `captures`.
macro_rules! compare {
    ($runtime:ident, $label:expr, $callers:expr, [$($capture:ident),*], $ours:expr, $theirs:expr) => {
        let ours: &mut dyn FnMut() -> f64 = &mut || { $(#[allow(unused)] let $capture = $capture.clone();)* $runtime.block_on(micros_each($callers, SPAN, $ours)) };
        let theirs: &mut dyn FnMut() -> f64 = &mut || { $(#[allow(unused)] let $capture = $capture.clone();)* $runtime.block_on(micros_each($callers, SPAN, $theirs)) };
        let costs = medians(7, &mut [ours, theirs]);
        report::versus($label, costs[0], costs[1]);
    };
}

pub fn hits(runtime: &Runtime) {
    report::table("Redis hit, µs of wall time a call", &COLUMNS);
    for (size, bytes) in [("100 B", 100), ("10 kB", 10_000), ("1 MB", 1_000_000)] {
        let (redis, value) = (Redis::start(), items(bytes));
        let connection = runtime.block_on(connect(&redis.url()));
        // 256 MB in flight cannot arrive within the default `redis_timeout`, and the peer has none.
        let patient = config(Some(&redis.url())).redis_timeout(Duration::from_secs(30));
        let keys = if bytes < 1_000_000 { 8_192 } else { 1_024 };
        let cache = cycled(builder(patient, "hits"), keys);
        for key in 0..keys {
            runtime.block_on(async {
                tokio::join!(read(&cache, key, &value), set(connection.clone(), key, &value))
            });
        }
        for callers in [1, 16, 256] {
            compare!(
                runtime,
                format!("{size}, {callers} callers"),
                callers,
                [cache, value, connection],
                move |_| {
                    let (cache, value) = (cache.clone(), value.clone());
                    async move { read(&cache, next(keys), &value).await }
                },
                move |_| {
                    let hit = get(connection.clone(), next(keys));
                    async { drop(black_box(hit.await.unwrap())) }
                }
            );
        }
        let stats = cache.stats();
        assert!(stats.loads == keys && stats.local_hits * 10 < stats.redis_hits, "{stats:?}");
    }
}

pub fn cold_misses(runtime: &Runtime) {
    report::table(
        "Cold miss with Redis, µs of wall time a call (by hand: GET, load, SET, and no lease)",
        &COLUMNS,
    );
    let (redis, value) = (Redis::start(), items(100));
    let (connection, cache) = (
        runtime.block_on(connect(&redis.url())),
        builder(config(Some(&redis.url())), "cold").build().unwrap(),
    );
    for callers in [1, 256] {
        compare!(
            runtime,
            format!("{callers} callers"),
            callers,
            [cache, value, connection],
            move |_| {
                let (cache, value) = (cache.clone(), value.clone());
                async move { read(&cache, fastrand::u64(..), &value).await }
            },
            move |_| {
                let (connection, value, key) =
                    (connection.clone(), value.clone(), fastrand::u64(..));
                async move {
                    assert!(get(connection.clone(), key).await.is_none());
                    set(connection, key, &value).await;
                }
            }
        );
    }
}

pub fn batches(runtime: &Runtime) {
    report::table("Batch of 100 Redis hits, µs (by hand: 100 concurrent GETs)", &COLUMNS);
    let redis = Redis::start();
    batch(runtime, "1 shard", &redis.url(), runtime.block_on(connect(&redis.url())));
    for shards in [3, 6] {
        let cluster = Cluster::start(shards, 0);
        let client =
            redis::cluster::ClusterClient::new(cluster.nodes().iter().map(Redis::url)).unwrap();
        batch(
            runtime,
            &format!("{shards} shards"),
            &cluster.url(),
            runtime.block_on(client.get_async_connection()).unwrap(),
        );
    }
}

fn batch(
    runtime: &Runtime,
    label: &str,
    url: &str,
    connection: impl ConnectionLike + Clone + Send + Sync + 'static,
) {
    let (cache, value) = (cycled(builder(config(Some(url)), "batches"), 8_000), items(100));
    for key in 0..8_000 {
        runtime.block_on(async {
            tokio::join!(read(&cache, key, &value), set(connection.clone(), key, &value))
        });
    }
    let keys = || (0..100).map(|_| next(8_000));
    compare!(
        runtime,
        label,
        1,
        [cache, connection],
        move |_| {
            let cache = cache.clone();
            async move {
                assert_eq!(
                    cache.get_many(keys(), async |_| io::Result::Ok([])).await.unwrap().len(),
                    100
                )
            }
        },
        move |_| {
            let hits = join_all(keys().map(|key| get(connection.clone(), key)));
            async { assert!(hits.await.iter().all(Option::is_some)) }
        }
    );
}

pub fn invalidations(runtime: &Runtime) {
    report::table(
        "Invalidation with 4 nodes following, µs of wall time each (by hand: DEL and PUBLISH)",
        &COLUMNS,
    );
    let (redis, value) = (Redis::start(), items(100));
    let [cache, followers @ ..] =
        [(); 5].map(|()| builder(config(Some(&redis.url())), "rows").build().unwrap());
    let connection = runtime.block_on(connect(&redis.url()));
    for _ in &followers {
        let mut subscriber =
            runtime.block_on(redis::Client::open(redis.url()).unwrap().get_async_pubsub()).unwrap();
        runtime.block_on(subscriber.subscribe("changes")).unwrap();
        let local = quick_cache::sync::Cache::<u64, Items>::new(10_000);
        runtime.spawn(subscriber.into_on_message().for_each(move |message| {
            local.remove(&message.get_payload::<u64>().unwrap());
            async {}
        }));
    }
    // Milliseconds from an invalidation's start until the last follower has dropped its copy.
    let keys = AtomicU64::new(0);
    let lag = async || {
        let key = keys.fetch_add(1, Relaxed);
        join_all(followers.iter().map(|follower| read(follower, key, &value))).await;
        let began = Instant::now();
        cache.invalidate(&key).await;
        while followers.iter().any(|follower| follower.stats().entries > 0) {
            tokio::time::sleep(Duration::ZERO).await;
        }
        began.elapsed().as_secs_f64() * 1e3
    };
    let p95 = |samples| {
        percentile(&mut (0..samples).map(|_| runtime.block_on(lag())).collect::<Vec<_>>(), 0.95)
    };
    let write = |cache: Cache<u64, Items>| {
        move |_| {
            let invalidation = cache.invalidate(&fastrand::u64(1 << 32..));
            async { assert_eq!(invalidation.await, seawall::Delivery::Delivered) }
        }
    };
    compare!(runtime, "256 writers", 256, [cache, connection], write(cache), move |_| {
        let (mut connection, key) = (connection.clone(), fastrand::u64(..));
        async move {
            redis::pipe()
                .del(key)
                .publish("changes", key)
                .exec_async(&mut connection)
                .await
                .unwrap()
        }
    });

    report::table("Other nodes follow a write, ms", &["Load", "p95"]);
    report::row(["idle".into(), number(p95(500))]);
    let writers = runtime.spawn(micros_each(256, Duration::from_secs(3), write(cache.clone())));
    report::row(["256 writers".into(), number(p95(100))]);
    runtime.block_on(writers).unwrap();
}
