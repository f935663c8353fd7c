//! Keys, batches and moving slots on a Cluster.

use seawall::{Cache, Served};
use seawall_testkit::{Cluster, Proxy, eventually};

use crate::support::*;
use crate::traffic::Traffic;

#[tokio::test]
async fn keys_with_braces_spread_over_all_shards() {
    let (cluster, db) = (Cluster::start(3, 0), Database::new());
    let cache = async || {
        let cache = Cache::<String, u64>::builder("{braces}").ttl(LONG);
        let node = db.node(&cluster.url()).await;
        cache.handle(&node.handle).tags(|key| vec![key.clone()]).build().unwrap()
    };
    let (a, b) = (cache().await, cache().await);
    for pattern in ["{}", "{", "}", "}{", "{same}", "{{same}}"] {
        let entries = || [0, 1, 2].map(|shard| keys(cluster.primary(shard), "seawall:e:*").len());
        let before = entries();
        for number in 0..40 {
            let key = format!("{pattern}{number}");
            a.get(&key, || async { number }).await;
            let answer = seawall::observe(b.get(&key, || async { 99u64 })).await;
            assert_eq!(answer, (number, Served::Redis), "{key}");
        }
        assert!(entries().iter().zip(before).all(|(now, before)| *now > before), "{pattern}");
    }
}

#[tokio::test]
async fn large_batches_take_few_loads_and_are_shared() {
    let (cluster, db) = (Cluster::start(3, 0), Database::new());
    let (a, b) = (db.node(&cluster.url()).await, db.node(&cluster.url()).await);
    tokio::join!(a.assert_right(0..3_000), b.assert_right(0..3_000));
    assert!(db.loads() <= 12, "{} loads", db.loads());

    a.assert_right(10_000..30_000).await;
    let loads = db.loads();
    b.assert_right(10_000..30_000).await;
    assert_eq!(db.loads(), loads);
}

#[tokio::test]
async fn a_batch_asks_each_shard_for_all_its_keys_in_one_round_trip() {
    let (cluster, db) = (Cluster::start(3, 0), Database::new());
    let proxies: Vec<_> = cluster.nodes().iter().map(|shard| Proxy::to(shard.port())).collect();
    for (shard, proxy) in cluster.nodes().iter().zip(&proxies) {
        shard.run(&["CONFIG", "SET", "cluster-announce-port", &proxy.port().to_string()]);
        let bus = (shard.port() + 10_000).to_string();
        shard.run(&["CONFIG", "SET", "cluster-announce-bus-port", &bus]);
        // Redis 6.2 takes up its own announced port only when it starts.
        shard.run(&["CONFIG", "REWRITE"]);
        shard.restart_empty();
    }
    cluster.configure("cluster-node-timeout", "2000");
    eventually("the shards name the proxies", async || {
        cluster.nodes().iter().all(|shard| {
            let view: String = shard.query(&["CLUSTER", "NODES"]);
            shard.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
                && proxies.iter().all(|proxy| view.contains(&format!(":{}@", proxy.port())))
        })
    })
    .await;
    cluster.configure("cluster-node-timeout", "120000");

    db.node(&cluster.url()).await.get_many(0..200).await;
    let node = db.node(&cluster.url()).await;
    let trips = || [0, 1, 2].map(|shard| proxies[shard].round_trips(&["GET", "MGET"]));
    // Several tries, as a node that has just started also reads other keys.
    let mut tries = Vec::new();
    for first in (0..200).step_by(40) {
        let before = trips();
        node.assert_right(first..first + 40).await;
        tries.push([0, 1, 2].map(|shard| trips()[shard] - before[shard]));
    }
    assert!(tries.contains(&[1; 3]), "{tries:?}");
    assert_eq!(db.loads(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn resharding_under_load_gives_no_error_and_loses_no_invalidation() {
    let (cluster, db) = (Cluster::start(3, 0), Database::new());
    let node = || db.node_with(patient(&cluster.url()), |cache| cache.capacity(20));
    let (a, b) = (node().await, node().await);
    let traffic = [&a, &b].map(|node| Traffic::start(node, 4, 100));
    let shared = ["log", "all", "c:rows"].map(|name| format!("seawall:{name}"));
    for (round, id) in (100..112).enumerate() {
        let moving = [entry_key(id), entry_key(id - 100), format!("seawall:t:{}", tag_of(id))];
        for key in moving.iter().chain([&shared[round % 3]]) {
            let (slot, to) = (cluster.slot_of(key), (cluster.shard_of(key) + 1) % 3);
            b.get(id).await;
            cluster.begin_move(slot, to);
            a.change(By::ALL[round % 3], id).await;
            a.assert_right(id..id + 1).await;
            cluster.finish_move(slot, to);
            b.hear(&a).await;
            b.assert_right(id..id + 1).await;
        }
    }
    for traffic in traffic {
        traffic.until_more_reads(100).await;
        traffic.stop().await;
    }
    a.until_sharing_with(&b).await;
}
