//! An invalidation beats whatever it races with, on any node.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use seawall::{Cache, Clock, Delivery, Served};
use seawall_testkit::{Mode, Proxy, Redis, eventually};

use crate::support::*;

const RACES: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Load {
    Single,
    Batch,
    Refresh,
}

/// Holds `RACES` loads on node 0, and has node `writer` overtake each.
async fn overtake(redis: &Redis, load: Load, by: By, writer: usize) {
    redis.run(&["FLUSHALL"]);
    let db = Database::new();
    let node = || {
        db.node_with(patient(&redis.url()).max_loads(2 * RACES), |cache| match load {
            Load::Refresh => always_stale(cache),
            _ => cache,
        })
    };
    let nodes = [node().await, node().await];
    let (a, ids) = (&nodes[0], 0..RACES);
    if load == Load::Refresh {
        a.get_many(ids.clone()).await;
    }
    let (singles, batches) = match load {
        Load::Batch => (vec![], join_all(ids.clone().map(|id| a.hold_many(id..id + 1))).await),
        _ => (join_all(ids.clone().map(|id| a.hold(id))).await, vec![]),
    };
    join_all(ids.clone().map(|id| nodes[writer].change(by, id))).await;
    tokio::join!(
        join_all(singles.into_iter().map(Held::release)),
        join_all(batches.into_iter().map(Held::release))
    );

    // With the database down, only a stored value could answer.
    nodes[1 - writer].hear(&nodes[writer]).await;
    db.is_down.store(true, SeqCst);
    for reader in [&node().await, &nodes[0], &nodes[1]] {
        let answers = join_all(ids.clone().map(|id| reader.try_get(id))).await;
        let stored = answers.iter().flatten().count();
        assert_eq!(stored, 0, "{load:?} overtaken by {by:?} from node {writer}");
    }
}

#[tokio::test]
async fn an_overtaken_load_is_stored_nowhere_100_times_of_100() {
    let redis = Redis::start();
    for load in [Load::Single, Load::Batch, Load::Refresh] {
        for by in By::ALL {
            overtake(&redis, load, by, 0).await;
            overtake(&redis, load, by, 1).await;
        }
    }
}

#[tokio::test]
async fn a_later_read_neither_joins_an_overtaken_load_nor_is_replaced_by_it() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    let mut ids = 0..;
    for by in By::ALL {
        for (writer, reader) in [(&a, &a), (&a, &b), (&b, &a), (&b, &b)] {
            let id = ids.next().unwrap();
            let held = a.hold(id).await;
            writer.change(by, id).await;
            reader.hear(writer).await;
            assert_eq!(reader.get(id).await, 2, "{by:?}");
            assert_eq!(held.release().await, Some(1));
            assert_eq!(db.node(&redis.url()).await.cached(id).await, Some(2), "{by:?}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_was_held_during_an_invalidation_stays_out_of_the_local_tier() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    let cases = By::ALL.into_iter().flat_map(|by| [(by, true), (by, false)]);
    for (id, (by, own)) in (0..).zip(cases) {
        a.get(id).await;
        proxy.set_for("MGET", Mode::HoldReplies);
        let (lookups, reader) = (redis.info("cmdstat_mget"), b.clone());
        let read = tokio::spawn(async move { reader.get(id).await });
        eventually("Redis has answered", async || redis.info("cmdstat_mget") != lookups).await;
        if own {
            db.write(id);
            drop(b.invalidate(by, id));
        } else {
            let polls = proxy.commands("XREAD");
            a.change(by, id).await;
            eventually("the log is read", async || proxy.commands("XREAD") > polls).await;
        }
        proxy.heal();
        read.await.unwrap();
        b.hear(&a).await;
        assert_eq!(b.get(id).await, 2, "{by:?}");
        a.hear(&b).await;
    }
}

#[tokio::test]
async fn an_invalidated_value_is_not_served_as_stale() {
    let (redis, db) = (Redis::start(), Database::new());
    let node = || db.node_with(patient(&redis.url()), always_stale);
    let (a, b) = (node().await, node().await);
    for by in By::ALL {
        db.is_down.store(false, SeqCst);
        let version = a.get(1).await;
        db.is_down.store(true, SeqCst);
        assert_eq!(b.served(1).await, (version, Served::Stale));
        a.change(by, 1).await;
        b.hear(&a).await;
        assert!(a.try_get(1).await.is_err() && b.try_get(1).await.is_err(), "{by:?}");
    }
}

#[tokio::test]
async fn a_node_whose_log_is_silent_stops_trusting_its_entries_at_max_lag() {
    let (redis, db) = (Redis::start(), Database::new());
    let (proxy, clock, max_lag) = (Proxy::to(redis.port()), Clock::manual(), seconds(2));
    let a = db.node(&redis.url()).await;
    for by in By::ALL {
        proxy.heal();
        let config = patient(&proxy.url()).max_lag(max_lag).clock(clock.clone());
        let b = db.node_with(config, |cache| cache).await;
        let old = b.get(1).await;
        proxy.set_for("XREAD", Mode::Silent);
        let new = a.change(by, 1).await;
        assert_eq!(b.served(1).await, (old, Served::Local));
        clock.advance(max_lag);
        assert_eq!(b.get(1).await, new, "{by:?}");
    }
}

#[tokio::test]
async fn a_writer_that_was_cut_off_never_reads_the_old_value_back() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&proxy.url()).await, db.node(&redis.url()).await);
    for by in By::ALL {
        b.get_many(0..RACES).await;
        proxy.set(Mode::Cut);
        for id in 0..RACES {
            db.write(id);
            assert_eq!(a.invalidate(by, id).await, Delivery::Pending);
        }
        proxy.heal();
        for id in 0..RACES {
            assert_eq!(Some(a.get(id).await), db.row(id), "{by:?}");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        a.until_delivered().await;
        b.hear(&a).await;
        b.assert_right(0..RACES).await;
    }
}

#[tokio::test]
async fn more_pending_invalidations_than_the_queue_holds_become_a_clear() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&proxy.url()).await, db.node(&redis.url()).await);
    b.get_many(0..10).await;
    proxy.set(Mode::Cut);
    (0..10).for_each(|id| _ = db.write(id));
    (0..100_010).for_each(|id| drop(a.cache.invalidate(&id)));
    proxy.heal();
    a.assert_right(0..10).await;
    a.until_delivered().await;
    assert!(proxy.commands("DEL") < 2_000, "{} deletes", proxy.commands("DEL"));
    b.hear(&a).await;
    b.assert_right(0..10).await;
}

#[tokio::test]
async fn a_missing_generation_is_a_miss() {
    let (redis, db) = (Redis::start(), Database::new());
    let a = db.node(&redis.url()).await;
    for generation in ["seawall:t:row1", "seawall:c:rows", "seawall:all"] {
        for invalidated in [false, true] {
            db.node(&redis.url()).await.get(1).await;
            let version = if invalidated { a.change(By::Tag, 1).await } else { db.write(1) };
            redis.run(&["DEL", generation]);
            let newcomer = db.node(&redis.url()).await;
            assert_eq!(newcomer.served(1).await, (version, Served::Loaded), "{generation}");
        }
    }
}

#[tokio::test]
async fn a_short_entry_does_not_shorten_a_tag_that_a_long_one_shares() {
    let (redis, db) = (Redis::start(), Database::new());
    let a = db.node(&redis.url()).await;
    let short = Cache::<u32, u64>::builder("short").handle(&a.handle).ttl(seconds(1));
    let short = short.tags(|id| vec![tag_of(*id)]).build().unwrap();
    a.get(1).await;
    for id in [1, 2] {
        short.get(&id, || async { 0u64 }).await;
    }
    let is_gone = async || keys(&redis, "seawall:t:row2").is_empty();
    eventually("the tag that only a short entry has is gone", is_gone).await;

    assert_eq!(db.node(&redis.url()).await.cached(1).await, Some(1));
    a.change(By::Tag, 1).await;
    assert_eq!(db.node(&redis.url()).await.served(1).await, (2, Served::Loaded));
}

#[tokio::test]
async fn racing_puts_never_leave_the_older_value() {
    let (redis, db) = (Redis::start(), Database::new());
    let nodes = [db.node(&redis.url()).await, db.node(&redis.url()).await];
    let mut random = fastrand::Rng::with_seed(1);
    let put = |node: &Node, id, writes_early: bool| {
        let node = node.clone();
        Held::start(move |gate| async move {
            let write = || async {
                let early = gate.pass(|| writes_early.then(|| node.db.write(id))).await;
                Ok(early.unwrap_or_else(|| node.db.write(id)))
            };
            node.cache.put(&id, write).await
        })
    };
    for id in 0..RACES {
        nodes[random.usize(..2)].get(id).await;
        let mut puts = Vec::new();
        for _ in 0..2 {
            puts.push(put(&nodes[random.usize(..2)], id, random.bool()).await);
        }
        random.shuffle(&mut puts);
        for put in puts {
            let _version: u64 = put.release().await;
        }
    }
    nodes[0].hear(&nodes[1]).await;
    nodes[1].hear(&nodes[0]).await;
    for node in [&db.node(&redis.url()).await, &nodes[0], &nodes[1]] {
        node.assert_right(0..RACES).await;
    }
}
