//! A server that missed acknowledged deletes takes over, and nobody keeps the old values.

use std::ops::Range;

use seawall::Served;
use seawall_testkit::{Cluster, Mode, Proxy, Redis, Sentinel, eventually};

use crate::support::*;

const CHANGED: Range<u32> = 0..60;
const UNTOUCHED: Range<u32> = 100..160;

/// Changes each row of `CHANGED` by key, by tag or with a put.
async fn change_all(writer: &Node) {
    for id in CHANGED {
        match id % 3 {
            0 => writer.change(By::Key, id).await,
            1 => writer.change(By::Tag, id).await,
            _ => writer.cache.put(&id, || async { writer.db.write(id) }).await,
        };
    }
}

async fn fill(node: &Node) {
    node.get_many(CHANGED).await;
    node.get_many(UNTOUCHED).await;
}

/// Two nodes see `lose_writes`, the changes and `fail_over`, which returns the new primaries.
async fn survive<'a>(
    url: &str,
    lose_writes: impl FnOnce(),
    fail_over: impl FnOnce() -> Vec<&'a Redis>,
    holds: impl Fn(usize, &str) -> bool,
) {
    let db = Database::new();
    let (a, b) = (db.node(url).await, db.node(url).await);
    // Nodes vouch only for what is surely younger than they are.
    tokio::time::sleep(seconds(1) / 4).await;
    fill(&b).await;
    lose_writes();
    change_all(&a).await;
    let primaries = fail_over();

    a.assert_right(CHANGED).await;
    for (shard, primary) in primaries.into_iter().enumerate() {
        for node in [&a, &b] {
            until_noticed(&node.handle, primary, |key| holds(shard, key)).await;
        }
    }
    b.hear(&a).await;
    let loads = db.loads();
    a.assert_right(UNTOUCHED).await;
    assert_eq!(db.loads(), loads, "entries that nobody invalidated outlive a failover");
    for node in [&db.node(url).await, &a, &b] {
        node.assert_right(CHANGED).await;
    }
    a.until_sharing_with(&b).await;
}

fn fall_behind(replica: &Redis, primary: &Redis) {
    replica.catch_up_with(primary);
    replica.miss_writes();
}

#[tokio::test]
async fn on_a_restart_from_a_snapshot() {
    let redis = Redis::start();
    let restart = || {
        redis.restart_from_snapshot();
        vec![&redis]
    };
    survive(&redis.url(), || redis.run(&["SAVE"]), restart, |_, _| true).await;
}

#[tokio::test]
async fn on_a_swap_of_roles_under_open_connections() {
    let old = Redis::start();
    let new = old.start_replica();
    let swap = || {
        new.promote();
        old.follow(&new);
        vec![&new]
    };
    survive(&old.url(), || fall_behind(&new, &old), swap, |_, _| true).await;
}

#[tokio::test]
async fn on_sentinel() {
    let group = Sentinel::start();
    let fail_over = || {
        group.fail_over();
        vec![group.primary()]
    };
    let lose_writes = || fall_behind(group.replica(), group.primary());
    survive(&group.url(), lose_writes, fail_over, |_, _| true).await;
}

#[tokio::test]
async fn on_a_cluster() {
    let cluster = Cluster::start(3, 1);
    let lose_writes =
        || (0..3).for_each(|shard| fall_behind(cluster.replica(shard), cluster.primary(shard)));
    let fail_over = |shard| {
        cluster.primary(shard).kill();
        cluster.fail_over(shard);
        cluster.primary(shard)
    };
    let holds = |shard, key: &str| cluster.shard_of(key) == shard;
    survive(&cluster.url(), lose_writes, || (0..3).map(fail_over).collect(), holds).await;
}

/// An entry and its generations live on different shards, so one can come back without the other.
#[tokio::test]
async fn a_node_that_joins_a_cluster_after_the_witnesses_left_trusts_nothing_that_came_back() {
    let (cluster, db) = (Cluster::start(3, 1), Database::new());
    let shard = cluster.shard_of("seawall:c:rows");
    let witness = db.node(&cluster.url()).await;
    fill(&witness).await;
    fall_behind(cluster.replica(shard), cluster.primary(shard));
    change_all(&witness).await;
    UNTOUCHED.for_each(|id| _ = db.write(id));
    witness.cache.clear().await;
    drop(witness);
    cluster.primary(shard).kill();
    cluster.fail_over(shard);

    let newcomer = db.node(&cluster.url()).await;
    newcomer.assert_right(CHANGED).await;
    newcomer.assert_right(UNTOUCHED).await;
}

#[tokio::test]
async fn a_node_that_missed_the_news_and_outlived_the_writer_does_not_vouch_for_old_entries() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (writer, b) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    tokio::time::sleep(seconds(1) / 4).await;
    fill(&b).await;
    redis.run(&["SAVE"]);
    proxy.set(Mode::Cut);
    change_all(&writer).await;
    drop(writer);
    redis.restart_from_snapshot();
    proxy.heal();

    eventually("it has noticed", async || b.served(UNTOUCHED.start).await.1 != Served::Local).await;
    b.until_connected().await;
    b.assert_right(CHANGED).await;
}
