//! One node scans, and the others fetch its snapshot.

use futures_util::stream::StreamExt;
use seawall::{Cache, Delivery, Filter, Seawall};
use seawall_testkit::{Cluster, Proxy, Redis, eventually};

use crate::rig::{KINDS, Kind, LONG, Table, keys, on};

const SNAPSHOTS: &str = "seawall:f:*";

#[tokio::test]
async fn nodes_that_start_together_scan_once() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    futures_util::future::join_all((0..4).map(|_| table.node(on(redis.url()), Kind::Bloom))).await;
    assert_eq!(table.scans(), 1);
}

#[tokio::test]
async fn a_large_filter_is_sized_to_fit_and_shared_in_chunks_on_a_cluster() {
    const ROWS: u64 = 140_000;
    let (cluster, table) = (Cluster::start(3, 0), Table::with(0..ROWS));
    let first = table.node(on(cluster.url()), Kind::Bloom).await;
    assert_eq!(table.scans(), 2, "one pass counts, and one fills");
    assert!(first.cache.stats().filter_bytes * 8 <= 18 * ROWS);

    first.cache.rebuild_filter().await.unwrap();
    first.insert(ROWS).await;
    let joiner = table.node(on(cluster.url()), Kind::Bloom).await;
    joiner.assert_finds((0..=ROWS).step_by(500)).await;
    assert_eq!(table.scans(), 3, "a rebuild knows the count, and a joiner needs none");
    let pieces = || cluster.nodes().iter().flat_map(|node| keys(node, SNAPSHOTS)).count();
    eventually("two chunks and a manifest are left", async || pieces() == 3).await;
}

#[tokio::test]
async fn a_joiner_has_the_rows_since_the_snapshot_with_its_own_pending_ones() {
    for kind in KINDS {
        let (redis, table) = (Redis::start(), Table::with(0..100));
        let (first, proxy) = (table.node(on(redis.url()), kind).await, Proxy::to(redis.port()));
        for id in 360..500 {
            first.insert(id).await;
        }
        let joiner = table.plain_node(on(proxy.url()), |cache| cache).await;
        joiner.insert(500).await;
        redis.run(&["ACL", "SETUSER", "default", "-del"]);
        table.insert(501);
        assert_eq!(joiner.cache.invalidate(&501).await, Delivery::Pending);
        let build = joiner.cache.filter(table.filter(kind));
        eventually("it has seen the snapshot", async || proxy.commands("PTTL") > 0).await;
        redis.run(&["ACL", "SETUSER", "default", "+del"]);
        build.await.unwrap();
        joiner.until_filtering().await;
        joiner.assert_finds((360..502).rev().step_by(10).chain([500, 360])).await;
        assert_eq!(table.scans(), 1);
    }
}

#[tokio::test]
async fn a_joiner_scans_if_the_log_since_the_snapshot_is_not_whole_or_has_a_clear() {
    for is_trimmed in [true, false] {
        let (redis, table) = (Redis::start(), Table::with(0..100));
        drop(table.node(on(redis.url()), Kind::Bloom).await);
        let writer = table.plain_node(on(redis.url()), |cache| cache).await;
        if is_trimmed {
            writer.insert(200).await;
            writer.insert(201).await;
            redis.run(&["XTRIM", "seawall:log", "MAXLEN", "1"]);
        } else {
            table.insert(200);
            writer.cache.clear().await;
        }
        assert!(table.node(on(redis.url()), Kind::Bloom).await.finds(200).await);
    }
}

#[tokio::test]
async fn a_snapshot_with_any_piece_missing_or_damaged_is_not_used() {
    let damages: [&[&[&str]]; 5] = [
        &[&["DEL"]],
        &[&["SETRANGE", "16", "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"]],
        &[&["APPEND", "12345678"]],
        &[&["SET", "garbage"]],
        &[&["DEL"], &["LPUSH", "garbage"]],
    ];
    let (redis, table) = (Redis::start(), Table::with(0..3_000));
    for (damage, piece) in damages.iter().flat_map(|damage| [(damage, ":0"), (damage, ":manifest")])
    {
        redis.run(&["FLUSHALL"]);
        drop(table.node(on(redis.url()), Kind::Cuckoo).await);
        let (key, scans) = (keys(&redis, &format!("{SNAPSHOTS}{piece}")).remove(0), table.scans());
        damage.iter().for_each(|words| redis.run(&[&[words[0], &key], &words[1..]].concat()));
        table.node(on(redis.url()), Kind::Cuckoo).await;
        assert_eq!(table.scans(), scans + 1, "{damage:?} of {piece}");
    }
}

#[tokio::test]
async fn builds_that_differ_in_key_type_version_or_kind_share_no_snapshot() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let _first = table.node(on(redis.url()), Kind::Bloom).await;
    table.node(on(redis.url()), Kind::Cuckoo).await;
    let next_version = table.plain_node(on(redis.url()), |cache| cache.version(1)).await;
    next_version.attach(table.filter(Kind::Bloom)).await;
    let handle = Seawall::new(on(redis.url())).unwrap();
    let by_text = Cache::<String, u64>::builder("rows").handle(&handle).ttl(LONG).build().unwrap();
    let texts = Filter::bloom(table.clone(), |table| {
        table.scan().map(|id| id.map(|id| id.to_string())).boxed()
    });
    by_text.filter(texts).await.unwrap();
    assert_eq!(table.scans(), 4);
}

#[tokio::test]
async fn the_names_in_redis_are_pinned_and_all_expire() {
    let redis = Redis::start();
    Table::with(0..100).node(on(redis.url()), Kind::Bloom).await;
    assert_eq!(keys(&redis, "*:manifest"), ["seawall:f:rows=3eab9288f86a4310:manifest"]);
    assert!(keys(&redis, SNAPSHOTS).iter().all(|key| redis.query::<i64>(&["PTTL", key]) != -1));
}
