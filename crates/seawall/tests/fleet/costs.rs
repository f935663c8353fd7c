//! What a node costs Redis: round trips, keys and connections.

use seawall::Served;
use seawall_testkit::{Mode, Proxy, Redis, eventually};

use crate::support::*;

async fn round_trips(proxy: &Proxy, read: impl Future) -> usize {
    let count = || proxy.round_trips(&["GET", "MGET", "EVAL", "EVALSHA", "DEL", "PEXPIRE"]);
    let before = count();
    read.await;
    count() - before
}

#[tokio::test]
async fn a_redis_hit_is_one_round_trip_and_a_cold_miss_is_three() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    // Stops the log's own connection at its first read, so that it adds nothing to the count.
    proxy.set_for("XREAD", Mode::Silent);
    let (a, b) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    a.get_many(0..100).await;

    assert_eq!(round_trips(&proxy, b.get(0)).await, 1, "a first hit");
    assert_eq!(round_trips(&proxy, b.get(1)).await, 1, "a later hit");
    assert_eq!(round_trips(&proxy, b.get_many(2..100)).await, 1, "a batch of hits");
    assert_eq!(round_trips(&proxy, b.get_many(0..100)).await, 0, "local hits");
    assert_eq!(db.loads(), 1);
    // A load that a slow machine holds up also renews its lease.
    let (mut single, mut batch) = (usize::MAX, usize::MAX);
    for id in (100..200).step_by(20) {
        single = single.min(round_trips(&proxy, b.get(id)).await);
        batch = batch.min(round_trips(&proxy, b.get_many(id + 1..id + 20)).await);
    }
    assert_eq!((single, batch), (3, 3));
}

#[tokio::test]
async fn a_flood_of_absent_keys_leaves_a_bounded_number_in_redis() {
    let (redis, db) = (Redis::start(), Database::new());
    let a = db.node_with(patient(&redis.url()), |cache| cache.absent_ttl(LONG)).await;
    a.get(1).await;
    assert!(a.get_many(FIRST_ABSENT..FIRST_ABSENT + 12_000).await.is_empty());
    // 4,096 entries, and a tag for each.
    eventually("few keys are left", async || redis.query::<usize>(&["DBSIZE"]) < 8_300).await;
    let b = db.node_with(patient(&redis.url()), |cache| cache.absent_ttl(LONG)).await;
    assert_eq!(b.served(1).await, (1, Served::Redis));
    assert_eq!(seawall::observe(b.try_get(FIRST_ABSENT)).await.1, Served::Redis);
}

#[tokio::test]
async fn expired_tagged_entries_leave_nothing_behind() {
    let (redis, db) = (Redis::start(), Database::new());
    let a = db.node_with(patient(&redis.url()), |cache| cache.ttl(seconds(1))).await;
    for first in (0..100_000).step_by(5_000) {
        a.get_many(first..first + 5_000).await;
    }
    let left = async || keys(&redis, "seawall:[et]:*").is_empty();
    eventually("entries and tags are gone", left).await;
    assert!(redis.info("expired_keys").unwrap().parse::<u32>().unwrap() >= 100_000);
    for key in keys(&redis, "*") {
        assert!(redis.query::<i64>(&["PTTL", &key]) > 0, "{key} never expires");
    }
}

#[tokio::test]
async fn a_dropped_node_closes_its_connections() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let a = db.node_with(patient(&proxy.url()).settle(seconds(1) / 10), |cache| cache).await;
    a.get(1).await;
    a.change(By::Tag, 1).await;
    a.cache.put(&1, || async { db.write(1) }).await;
    a.hold(2).await.task.abort();
    assert!(proxy.connections() >= 2);
    drop(a);
    eventually("the connections are closed", async || proxy.connections() == 0).await;
}
