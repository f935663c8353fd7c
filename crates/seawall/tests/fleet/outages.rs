//! One Redis server that is away, full or full of nonsense.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use seawall::{Clock, Delivery, Served};
use seawall_testkit::{Mode, Proxy, Redis, eventually};
use tokio::time::sleep;

use crate::support::*;
use crate::traffic::Traffic;

#[tokio::test]
async fn a_node_that_starts_without_redis_joins_later() {
    let (redis, db) = (Redis::start(), Database::new());
    redis.kill();
    let a = db.start_node(patient(&redis.url()), |cache| cache);
    assert_eq!(a.served(1).await, (1, Served::Loaded));
    assert!(!a.handle.connected().await);
    assert_eq!(a.cache.invalidate(&2).await, Delivery::Pending);

    redis.restart_empty();
    let b = db.node(&redis.url()).await;
    b.change(By::Key, 1).await;
    a.until_sharing_with(&b).await;
    a.until_connected().await;
    a.hear(&b).await;
    assert_eq!(a.get(1).await, 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn reads_go_on_under_the_ceiling_while_redis_is_frozen_killed_and_emptied() {
    let (redis, db) = (Redis::start(), Database::new());
    let config = || patient(&redis.url()).redis_timeout(Duration::from_millis(250));
    let node = || db.node_with(config().max_lag(seconds(2)).max_loads(4), |cache| cache);
    let (a, b) = (node().await, node().await);
    let traffic = [&a, &b].map(|node| Traffic::start(node, 16, 100_000));
    let faults: [fn(&Redis); 3] = [Redis::freeze, Redis::kill, Redis::restart_empty];
    for (fault, lasts) in faults.into_iter().zip([3, 3, 0]) {
        fault(&redis);
        sleep(seconds(lasts)).await;
        join_all(traffic.iter().map(|traffic| traffic.until_more_reads(100))).await;
    }
    a.until_sharing_with(&b).await;
    for traffic in traffic {
        assert_eq!(traffic.stop().await, 4, "the most loads at once");
    }
}

#[tokio::test]
async fn a_node_that_was_cut_off_reloads_only_what_was_invalidated_meanwhile() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    b.get_many(0..1_000).await;
    proxy.set(Mode::Cut);
    for id in (0..1_000).step_by(100) {
        a.change(By::Key, id).await;
    }
    proxy.heal();
    b.until_connected().await;
    b.hear(&a).await;
    for id in 0..1_000 {
        let expected = if id % 100 == 0 { (2, Served::Loaded) } else { (1, Served::Local) };
        assert_eq!(b.served(id).await, expected, "id {id}");
    }
}

#[tokio::test]
async fn a_node_that_finds_a_gap_in_the_log_checks_its_entries_against_redis() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    for loss in [&["XTRIM", "seawall:log", "MAXLEN", "1"][..], &["DEL", "seawall:log"]] {
        b.get_many(1..3).await;
        proxy.set(Mode::Cut);
        let version = a.change(By::Key, 1).await;
        a.change(By::Key, 3).await;
        redis.run(loss);
        proxy.heal();
        eventually("the entry is dropped", async || b.get(1).await == version).await;
        b.until_connected().await;
        assert_eq!(b.served(2).await, (1, Served::Redis));
    }
}

#[tokio::test]
async fn a_cut_off_node_reloads_old_entries_with_half_its_permits_and_else_says_unconfirmed() {
    let (redis, db, clock) = (Redis::start(), Database::new(), Clock::manual());
    let config = patient(&redis.url()).max_lag(seconds(2)).max_loads(4).clock(clock.clone());
    let a = db.node_with(config, |cache| cache).await;
    a.get_many(0..5).await;
    (0..5).for_each(|id| _ = db.write(id));
    redis.kill();
    assert_eq!(a.served(0).await, (1, Served::Local));
    clock.advance(seconds(2));

    let reloads = [a.hold(0).await, a.hold(1).await];
    assert_eq!(a.served(2).await, (1, Served::Unconfirmed));
    assert_eq!(a.served(9).await, (1, Served::Loaded));
    assert_eq!(join_all(reloads.map(Held::release)).await, [Some(2); 2]);
    assert_eq!(a.served(2).await, (2, Served::Loaded));
    db.is_down.store(true, SeqCst);
    assert_eq!(a.served(3).await, (1, Served::Unconfirmed));
    clock.advance(LONG);
    assert!(a.try_get(4).await.is_err());
}

#[tokio::test]
async fn leaving_a_refresh_to_another_node_does_not_stretch_max_lag() {
    let (redis, db, clock) = (Redis::start(), Database::new(), Clock::manual());
    let config = patient(&redis.url()).max_lag(seconds(2)).clock(clock.clone());
    let proxy = Proxy::to(redis.port());
    proxy.set_for("XREAD", Mode::Silent);
    let a = db.node_with(patient(&redis.url()), always_stale).await;
    let b = db.node_with(config.redis_url(proxy.url()), always_stale).await;
    b.get(1).await;
    let _refresh = a.hold(1).await;
    clock.advance(Duration::from_millis(1_999));
    assert_eq!(b.served(1).await, (1, Served::Stale));
    a.change(By::Key, 1).await;
    clock.advance(Duration::from_millis(1));
    assert_eq!(b.served(1).await, (2, Served::Loaded));
}

/// Each node in turn invalidates in each way, and both must then give right answers.
async fn assert_right_through_writes(a: &Node, b: &Node, ids: std::ops::Range<u32>) {
    for (by, (writer, reader)) in By::ALL.into_iter().zip([(a, b), (b, a), (a, b)]) {
        reader.get_many(ids.clone()).await;
        let version = writer.change(by, ids.start).await;
        writer.assert_right(ids.clone()).await;
        eventually("the reader follows", async || reader.get(ids.start).await == version).await;
        reader.assert_right(ids.clone()).await;
    }
}

#[tokio::test]
async fn a_full_or_evicting_redis_gives_right_answers_and_heals() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    for policy in ["noeviction", "allkeys-random", "volatile-lru"] {
        a.get_many(0..2_000).await;
        let used: i64 = redis.info("used_memory").unwrap().parse().unwrap();
        redis.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
        let limit = if policy == "noeviction" { 1 } else { used - 100_000 };
        redis.run(&["CONFIG", "SET", "maxmemory", &limit.to_string()]);
        assert_right_through_writes(&a, &b, 0..3_000).await;
        redis.run(&["CONFIG", "SET", "maxmemory", "0"]);
        a.until_sharing_with(&b).await;
    }
    assert_ne!(redis.info("evicted_keys").unwrap(), "0");
}

#[tokio::test]
async fn a_node_soon_stops_storing_under_a_generation_that_redis_has_evicted() {
    let (redis, db, clock) = (Redis::start(), Database::new(), Clock::manual());
    let a = db.node_with(patient(&redis.url()).clock(clock.clone()), |cache| cache).await;
    a.get(1).await;
    redis.run(&["DEL", "seawall:c:rows"]);
    let b = db.node(&redis.url()).await;
    b.get(2).await;
    clock.advance(seconds(2));
    a.get(3).await;
    assert_eq!(b.cached(3).await, Some(1));
}

#[tokio::test]
async fn flushed_data_or_scripts_give_right_answers_and_heal() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    for flush in [&["FLUSHALL"][..], &["SCRIPT", "FLUSH"]] {
        let held = a.hold(fastrand::u32(100..FIRST_ABSENT)).await;
        redis.run(flush);
        assert_eq!(held.release().await, Some(1));
        assert_right_through_writes(&a, &b, 0..10).await;
        a.until_sharing_with(&b).await;
    }
}

#[tokio::test]
async fn garbage_or_the_wrong_type_under_any_key_gives_right_answers_and_heals() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    let endless_lease = [&b"SW\x01\0"[..], &[0x7f; 16]].concat();
    let bad_record = [&endless_lease[..], &[7; 100]].concat();
    let garbage: [&[&[u8]]; 8] = [
        &[b"SET", b""],
        &[b"SET", b"\xff\0garbage"],
        &[b"SET", b"SW1:"],
        &[b"SET", &endless_lease],
        &[b"SET", &bad_record],
        &[b"RPUSH", b"item"],
        &[b"HSET", b"field", b"value"],
        &[b"XADD", b"18446744073709551615-18446744073709551615", b"1", b"x\nall"],
    ];
    a.get(1).await;
    let ours = ["all", "c:rows", "e:rows=1", "log", "t:row1"].map(|name| format!("seawall:{name}"));
    assert!(ours.iter().all(|key| redis.query(&["EXISTS", key])));
    for key in &ours {
        for command in garbage {
            // One step, as a node could make the key anew in between.
            let script =
                b"redis.call('DEL', KEYS[1]) redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))";
            redis.run(&[&[&b"EVAL"[..], script, b"1", key.as_bytes()], command].concat());
            let newcomer = db.node(&redis.url()).await;
            newcomer.assert_right(1..2).await;
            assert_eq!(db.node(&redis.url()).await.cached(1).await, db.row(1), "{key}");
            let version = a.change(By::Key, 1).await;
            eventually("the reader follows", async || b.get(1).await == version).await;
        }
    }
}
