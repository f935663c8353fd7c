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
    // Nodes vouch only for what is surely younger than they are, by a clock that heartbeats read.
    tokio::time::sleep(seconds(1) / 2).await;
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
    fill(&b).await;
    lose_writes();
    change_all(&a).await;
    let primaries = fail_over();

    // These may get old values, but must not keep them.
    tokio::join!(a.get_many(CHANGED), b.get_many(CHANGED));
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

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_read_that_is_sent_on_to_the_new_primary_does_not_outrun_the_repair() {
    let (group, db) = (Sentinel::start(), Database::new());
    let a = db.node(&group.url()).await;
    fill(&a).await;
    fall_behind(group.replica(), group.primary());
    change_all(&a).await;
    group.primary().freeze();
    // The repair has to queue behind this.
    drop(a.cache.invalidate(&UNTOUCHED.start));
    let read = tokio::spawn(async move { a.assert_right(CHANGED).await });
    group.fail_over();
    read.await.unwrap();
}

#[tokio::test]
async fn one_witness_is_enough_when_the_writer_is_gone() {
    let (redis, db) = (Redis::start(), Database::new());
    let links = [(); 2].map(|()| Proxy::to(redis.port()));
    let (witness, deaf) = (db.node(&links[0].url()).await, db.node(&links[1].url()).await);
    let writer = db.node(&redis.url()).await;
    fill(&deaf).await;
    redis.run(&["SAVE"]);
    links[1].set(Mode::Cut);
    change_all(&writer).await;
    witness.hear(&writer).await;
    links[0].set(Mode::Cut);
    drop(writer);
    redis.restart_from_snapshot();

    links[1].heal();
    eventually("it reads what came back", async || deaf.served(0).await.1 == Served::Redis).await;
    deaf.get_many(CHANGED).await;
    links[0].heal();
    until_noticed(&witness.handle, &redis, |_| true).await;
    deaf.hear(&witness).await;
    deaf.assert_right(CHANGED).await;
}
