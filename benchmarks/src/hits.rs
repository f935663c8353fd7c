//! A local hit, through each interface.

use std::borrow::Borrow;
use std::hash::Hash;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use cached::{Cached, LruTtlCache, ShardedLruTtlCache};
use parking_lot::Mutex;
use seawall::{Cache, Key, block_on};
use seawall_testkit::Redis;

use crate::patterns::zipf;
use crate::report::{self, HOUR, medians, nanos_each, number, times};

const CALLS: usize = 400_000;

type Row = Arc<u64>;

/// The two attributes of each pair share one cache, which the typed API then uses too.
macro_rules! attributes {
    ($name:literal, $async:ident, $plain:ident, ($($argument:ident: $type:ty),+)) => {
        #[seawall::cached(name = $name, ttl = "1h", capacity = 2_000_000)]
        async fn $async($($argument: $type),+) -> std::io::Result<Option<Row>> {
            unreachable!("{:?} was loaded beforehand", ($($argument,)+))
        }

        #[seawall::cached(name = $name, ttl = "1h", capacity = 2_000_000)]
        fn $plain($($argument: $type),+) -> std::io::Result<Option<Row>> {
            unreachable!("{:?} was loaded beforehand", ($($argument,)+))
        }
    };
}

attributes!("integers", by_id, by_id_plain, (id: u64));
attributes!("strings", by_name, by_name_plain, (name: &str));
attributes!("tuples", by_pair, by_pair_plain, (tenant: u32, id: u64));

pub fn run() {
    let columns = [
        "Keys",
        "Async",
        "Plain",
        "Typed",
        "moka",
        "cached",
        "quick_cache + expiry",
        "Async vs best",
        "quick_cache, no expiry",
    ];
    report::table("Local hit, ns (no Redis)", &columns);
    all_key_types();
    let redis = Redis::start();
    let handle = seawall::install(report::config(Some(&redis.url()))).unwrap();
    assert!(block_on(handle.connected()));
    report::table("Local hit, ns (Redis attached)", &columns);
    all_key_types();
    handle.set_enabled(false);
}

fn all_key_types() {
    key_type::<u64, u64>(
        "integer",
        by_id_cache(),
        |id| id,
        async |&id| drop(black_box(by_id(id).await)),
        |&id| drop(black_box(by_id_plain(id))),
    );
    key_type::<String, str>(
        "`&str`",
        by_name_cache(),
        |id| format!("product-{id:08}"),
        async |name| drop(black_box(by_name(name).await)),
        |name| drop(black_box(by_name_plain(name))),
    );
    key_type::<(u32, u64), (u32, u64)>(
        "tuple",
        by_pair_cache(),
        |id| (id as u32 % 64, id),
        async |&(tenant, id)| drop(black_box(by_pair(tenant, id).await)),
        |&(tenant, id)| drop(black_box(by_pair_plain(tenant, id))),
    );
}

fn key_type<K, Q>(
    label: &str,
    cache: &Cache<K, Row>,
    key: fn(u64) -> K,
    by_async: impl AsyncFn(&Q) + Sync,
    by_plain: impl Fn(&Q) + Sync,
) where
    K: Key + Borrow<Q>,
    Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
{
    for count in [1_000, 100_000, 1_000_000] {
        let room = 2 * count as usize;
        let moka =
            moka::sync::Cache::builder().max_capacity(room as u64).time_to_live(HOUR).build();
        let (sharded, locked) =
            (ShardedLruTtlCache::new(room, HOUR), Mutex::new(LruTtlCache::new(room, HOUR)));
        let (expiring, bare) =
            (quick_cache::sync::Cache::new(room), quick_cache::sync::Cache::new(room));
        let each =
            |insert: &dyn Fn(K, Row)| (0..count).for_each(|id| insert(key(id), Arc::new(id)));
        each(&|key, row| moka.insert(key, row));
        each(&|key, row| drop(sharded.set(key, row)));
        each(&|key, row| drop(locked.lock().cache_set(key, row)));
        each(&|key, row| expiring.insert(key, (row, Instant::now() + HOUR)));
        each(&|key, row| bare.insert(key, row));
        moka.run_pending_tasks();
        for first in (0..count).step_by(1_000) {
            let load = async |keys: Vec<K>| {
                std::io::Result::Ok(keys.into_iter().map(|key| (key, Arc::new(first))))
            };
            block_on(cache.get_many((first..first + 1_000).map(key), load)).unwrap();
        }

        // Ranks are scattered over the ids, so that hot entries are not neighbours in memory.
        let mut rank = zipf(count, 0.99);
        let skewed: Vec<_> = (0..CALLS).map(|_| key(rank() % count * 7_919 % count)).collect();
        for (pattern, keys) in [("Zipf", skewed), ("one hot", vec![key(7); CALLS])] {
            for threads in [1, 2] {
                macro_rules! time {
                    (|$key:ident| $call:expr) => {
                        &mut || {
                            nanos_each(&keys, threads, |keys| {
                                block_on(async {
                                    for $key in keys.iter().map(<K as Borrow<Q>>::borrow) {
                                        black_box($call);
                                    }
                                })
                            })
                        }
                    };
                }
                let contenders: &mut [&mut dyn FnMut() -> f64] = &mut [
                    time!(|key| by_async(key).await),
                    time!(|key| by_plain(key)),
                    time!(|key| cache
                        .get::<Q, std::io::Result<Option<Row>>, _>(key, || async { unreachable!() })
                        .await
                        .unwrap()),
                    time!(|key| moka.get(key).unwrap()),
                    time!(|key| sharded.get(key).unwrap()),
                    time!(|key| locked.lock().cache_get(key).cloned().unwrap()),
                    time!(|key| expiring
                        .get(key)
                        .filter(|(_, ends)| Instant::now() < *ends)
                        .unwrap()),
                    time!(|key| bare.get(key).unwrap()),
                ];
                let [ours, plain, typed, moka, sharded, locked, expiring, bare] =
                    medians(5, contenders)[..]
                else {
                    unreachable!()
                };
                let cached = sharded.min(locked);
                let label = format!("{count} {label}, {pattern}, {threads} thr");
                let costs = [ours, plain, typed, moka, cached, expiring].map(number);
                report::row(
                    [label]
                        .into_iter()
                        .chain(costs)
                        .chain([times(moka.min(cached).min(expiring) / ours), number(bare)]),
                );
            }
        }
    }
}
