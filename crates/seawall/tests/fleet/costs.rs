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

    // The fewest of several tries, as heartbeats to the fleet and renewals use the same commands.
    let mut fewest = [usize::MAX; 5];
    for hot in (0..100).step_by(20) {
        let cold = hot + 100;
        let trips = [
            round_trips(&proxy, b.get(hot)).await,
            round_trips(&proxy, b.get_many(hot + 1..hot + 20)).await,
            round_trips(&proxy, b.get(cold)).await,
            round_trips(&proxy, b.get_many(cold + 1..cold + 20)).await,
            round_trips(&proxy, b.get_many(cold..cold + 20)).await,
        ];
        fewest = std::array::from_fn(|case| fewest[case].min(trips[case]));
    }
    assert_eq!(fewest, [1, 1, 3, 3, 0]);
    assert_eq!(db.loads(), 11);
}

#[tokio::test]
async fn a_flood_of_absent_keys_leaves_a_bounded_number_in_redis() {
    let (redis, db) = (Redis::start(), Database::new());
    let a = db.node_with(patient(&redis.url()), |cache| cache.absent_ttl(LONG)).await;
    a.get(1).await;
    assert!(a.get_many(FIRST_ABSENT..FIRST_ABSENT + 10_000).await.is_empty());
    // 4,096 entries, and a tag for each.
    eventually("few keys are left", async || redis.query::<usize>(&["DBSIZE"]) < 8_300).await;
    let b = db.node_with(patient(&redis.url()), |cache| cache.absent_ttl(LONG)).await;
    assert_eq!(b.cached(1).await, Some(1));
    assert!(seawall::observe(b.try_get(FIRST_ABSENT)).await.1 <= Served::Redis);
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
