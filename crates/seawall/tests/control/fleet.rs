//! The roster, the fleet's ceiling and forced degradation.

use std::io::ErrorKind::ResourceBusy;
use std::time::Duration;

use futures_util::future::join_all;
use seawall::{Cache, Clock, Degradation, Delivery, Priority, Served};
use seawall_testkit::{Redis, eventually};

use crate::support::*;

#[tokio::test]
async fn the_fleet_s_ceiling_is_shared_and_the_share_stands_while_redis_is_away() {
    let (redis, table) = (Redis::start(), Table::default());
    let start = || table.node(patient(&redis.url()).fleet_max_loads(12));
    let ceiling = |node: &Node| node.handle.status().sources["default"].ceiling;
    let first = start().await;
    assert_eq!(ceiling(&first), 12);
    let mut others = join_all([start(), start(), start()]).await;
    eventually("four nodes share it", async || ceiling(&first) == 3).await;
    others.pop();
    eventually("three nodes share it", async || ceiling(&first) == 4).await;

    redis.kill();
    let stuck = |id: u32| {
        let cache = first.cache.clone();
        tokio::spawn(async move { cache.get(&id, std::future::pending::<u64>).await })
    };
    let _loads: Vec<_> = (0..10).map(stuck).collect();
    let source = || first.handle.status().sources["default"].clone();
    eventually("the rest queue", async || source().queued == 6).await;
    assert_eq!((source().running, first.handle.status().redis_up), (4, Some(false)));
}

#[tokio::test]
async fn each_level_sheds_its_priorities_until_it_expires() {
    let clock = Clock::manual();
    let handle = connect(alone().clock(clock.clone())).await;
    let caches = [Priority::Optional, Priority::Normal, Priority::Core].map(|priority| {
        let cache = Cache::<u32, u32>::builder(priority.to_string()).handle(&handle);
        cache.ttl(LONG).priority(priority).build().unwrap()
    });
    let shed = async |key: u32| {
        let get = caches.iter().map(|cache| cache.get(&key, || async { std::io::Result::Ok(1) }));
        join_all(get).await.iter().map(Result::is_err).collect::<Vec<_>>()
    };
    for (key, level, expected) in [
        (1, Degradation::ShedOptional, [true, false, false]),
        (2, Degradation::CoreOnly, [true, true, false]),
        (3, Degradation::CacheOnly, [true; 3]),
    ] {
        handle.degrade(level, Duration::from_secs(60)).await;
        assert_eq!(shed(key).await, expected, "{level}");
    }
    assert_eq!(caches[0].get(&9, || async { 9 }).await, 9, "it has no way to be refused");
    clock.advance(Duration::from_secs(60));
    assert_eq!((shed(4).await, handle.status().degradation), (vec![false; 3], Degradation::Off));
}

#[tokio::test]
async fn a_shed_load_gets_the_held_value_or_a_clear_error() {
    let (clock, table) = (Clock::manual(), Table::default());
    let node = table.node_with(alone().clock(clock.clone()), |cache| cache.stale(LONG)).await;
    node.served(1).await;
    clock.advance(LONG);
    node.handle.degrade(Degradation::CoreOnly, Duration::MAX).await;
    assert_eq!(node.served(1).await, (0, Served::Stale));
    let error = node.try_get(2).await.unwrap_err();
    assert!(error.to_string().contains("the fleet is degraded"), "{error}");
    assert_eq!((table.reads(), node.handle.status().degraded_for.as_secs()), (1, 86_400));
}

#[tokio::test]
async fn a_level_reaches_running_and_later_nodes_and_survives_eviction() {
    let (redis, table) = (Redis::start(), Table::default());
    let (a, b) = (table.node(patient(&redis.url())).await, table.node(patient(&redis.url())).await);
    redis.run(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(a.handle.degrade(Degradation::CoreOnly, LONG).await, Delivery::Delivered);
    redis.run(&["CONFIG", "SET", "maxmemory", "0"]);
    let level = |node: &Node| node.handle.status().degradation;
    eventually("it arrives", async || level(&b) == Degradation::CoreOnly).await;
    let late = table.node(patient(&redis.url())).await;
    assert_eq!(late.try_get(1).await.unwrap_err().kind(), ResourceBusy);

    redis.run(&["DEL", "seawall:degradation", "seawall:nodes"]);
    let listed = || redis.query::<u32>(&["ZCARD", "seawall:nodes"]);
    eventually("each node has looked again", async || listed() == 3).await;
    assert_eq!(level(&b), Degradation::CoreOnly);

    b.handle.degrade(Degradation::Off, LONG).await;
    eventually("it ends", async || a.try_get(1).await.is_ok() && late.try_get(2).await.is_ok())
        .await;
}

#[tokio::test]
async fn a_level_set_while_redis_is_away_is_sent_when_it_is_back() {
    let (redis, table) = (Redis::start(), Table::default());
    let (a, b) = (table.node(patient(&redis.url())).await, table.node(patient(&redis.url())).await);
    redis.kill();
    assert_eq!(a.handle.degrade(Degradation::CacheOnly, LONG).await, Delivery::Pending);
    assert_eq!(a.try_get(1).await.unwrap_err().kind(), ResourceBusy);
    redis.restart_empty();
    eventually("it arrives", async || b.handle.status().degradation == Degradation::CacheOnly)
        .await;
}

#[tokio::test]
async fn garbage_under_the_fleet_s_keys_is_harmless_and_every_key_expires() {
    const NAMES: [&str; 4] = ["nodes", "degradation", "hot", "hot:c:rows"];
    let (redis, table) = (Redis::start(), Table::default());
    for garbage in [&["SET", "SW1:cache-only"][..], &["LPUSH", "x"], &["ZADD", "inf", "ghost"]] {
        redis.run(&["FLUSHALL"]);
        for name in NAMES.map(|name| format!("seawall:{name}")) {
            redis.run(&["DEL", &name]);
            _ = redis.try_query::<()>(&[&[garbage[0], &name], &garbage[1..]].concat());
        }
        let node = table.node(patient(&redis.url())).await;
        assert_eq!(node.handle.status().degradation, Degradation::Off);
        node.handle.degrade(Degradation::Off, LONG).await;
        eventually("the keys are mended", async || {
            node.served(1).await;
            let expires = |key: &String| redis.query::<i64>(&["PTTL", key]) != -1;
            keys(&redis, "*").iter().all(expires) && node.handle.status().nodes == 1
        })
        .await;
    }
}

/// The default handle belongs to a process and reads its variables, so the test starts itself anew.
#[tokio::test]
async fn a_default_handle_that_install_replaced_is_not_a_node() {
    const NAME: &str = "fleet::a_default_handle_that_install_replaced_is_not_a_node";
    if std::env::var_os("TEST_IS_CHILD").is_none() {
        let redis = Redis::start();
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", NAME]).env("TEST_IS_CHILD", "1");
        let output = child.env("SEAWALL_REDIS_URL", redis.url()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        return assert!(said.contains("1 passed"), "{said}");
    }
    let witness = connect(patient(&std::env::var("SEAWALL_REDIS_URL").unwrap())).await;
    let nodes = || witness.status().nodes;
    seawall::Seawall::current().unwrap();
    eventually("the early default counts", async || nodes() == 2).await;
    seawall::install(patient(&std::env::var("SEAWALL_REDIS_URL").unwrap()).namespace("other"))
        .unwrap();
    eventually("it counts no more", async || nodes() == 1).await;
}
