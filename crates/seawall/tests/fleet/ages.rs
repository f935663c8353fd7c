//! Lifetimes and refreshes across nodes. Redis's clock cannot be moved, so these run in real time,
//! and assert only what a slow machine cannot make false.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use seawall::{Clock, Served};
use seawall_testkit::Redis;
use tokio::time::{sleep, sleep_until};

use crate::support::*;

#[tokio::test]
async fn a_copy_ends_when_the_original_does() {
    let (redis, db, ttl) = (Redis::start(), Database::new(), seconds(2));
    let options = |cache: Builder| cache.ttl(ttl).jitter(0.0).early_refresh(false);
    let node = || db.node_with(patient(&redis.url()), options);
    let (a, b) = (node().await, node().await);
    // Again, if the machine was too slow for the copy to be made.
    for id in 0..20 {
        a.get(id).await;
        let loaded = tokio::time::Instant::now();
        db.write(id);
        sleep_until(loaded + ttl * 3 / 4).await;
        if b.served(id).await == (1, Served::Redis) {
            sleep_until(loaded + ttl).await;
            return assert_eq!(b.get(id).await, 2);
        }
    }
    panic!("no value was ever shared");
}

#[tokio::test]
async fn a_hot_key_is_refreshed_early_by_one_caller_in_the_fleet() {
    let (redis, db, ttl) = (Redis::start(), Database::new(), seconds(1));
    let node = |_| db.node_with(patient(&redis.url()), |cache| cache.ttl(ttl).jitter(0.0));
    let nodes = join_all((0..4).map(node)).await;
    let (running, answered_meanwhile) = (Mutex::new(0), Mutex::new(0));
    let load = || async {
        *running.lock() += 1;
        sleep(ttl / 5).await;
        assert_eq!(std::mem::take(&mut *running.lock()), 1, "two loads ran at once");
        db.load_one(1)
    };
    let began = Instant::now();
    let caller = async |node: &Node| {
        while db.loads() < 5 || *answered_meanwhile.lock() == 0 {
            assert!(began.elapsed() < seconds(90), "no refresh was early");
            let (_, served) = seawall::observe(node.cache.get(&1, load)).await;
            if served == Served::Local {
                *answered_meanwhile.lock() += *running.lock();
            }
            sleep(Duration::from_millis(5)).await;
        }
    };
    join_all(nodes.iter().chain(&nodes).map(caller)).await;
    // No refresh is due in the first half of a life.
    let most = 1.0 + began.elapsed().div_duration_f64(ttl * 9 / 20);
    assert!(db.loads() as f64 <= most, "{} loads in {:?}", db.loads(), began.elapsed());
}

#[tokio::test]
async fn while_one_node_refreshes_a_stale_value_the_others_serve_it() {
    let (redis, db) = (Redis::start(), Database::new());
    let node = || db.node_with(patient(&redis.url()), always_stale);
    let (a, b) = (node().await, node().await);
    b.get(1).await;
    db.write(1);
    let refresh = a.hold(1).await;
    for reader in [&a, &b, &node().await] {
        assert_eq!(reader.served(1).await, (1, Served::Stale));
    }
    assert_eq!(refresh.release().await, Some(2));
    assert_eq!(db.loads(), 2);
}

#[tokio::test]
async fn nodes_whose_clocks_are_fifteen_minutes_apart_share_as_usual() {
    let (redis, db) = (Redis::start(), Database::new());
    let node = async |ahead| {
        let clock = Clock::manual();
        clock.advance(ahead);
        let config = patient(&redis.url()).clock(clock);
        db.node_with(config, |cache| cache).await
    };
    let (a, b) = (node(seconds(0)).await, node(seconds(15 * 60)).await);
    for (id, loader, reader) in [(1, &a, &b), (2, &b, &a)] {
        let held = loader.hold(id).await;
        let (answer, _) = tokio::join!(reader.served(id), async {
            until_waited_for(&redis, id).await;
            held.release().await
        });
        assert_eq!(answer, (1, Served::Redis));
        loader.change(By::Key, id).await;
        reader.hear(loader).await;
        assert_eq!(reader.get(id).await, 2);
    }
}
