//! One load at a time across the fleet, however its holder fares.

use std::io;
use std::sync::atomic::Ordering::SeqCst;

use seawall::{Clock, Served};
use seawall_testkit::{Mode, Proxy, Redis, eventually, eventually_blocking};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::support::*;

/// The lease's token, and its end in Redis's milliseconds.
fn lease(redis: &Redis, id: u32) -> [u64; 2] {
    let bytes: Vec<u8> = redis.query(&["GETRANGE", &entry_key(id), "4", "19"]);
    [0, 1].map(|field| u64::from_be_bytes(bytes.as_chunks().0[field]))
}

async fn waiter(redis: &Redis, node: &Node, id: u32) -> JoinHandle<(u64, Served)> {
    let node = node.clone();
    let read = tokio::spawn(async move { node.served(id).await });
    until_waited_for(redis, id).await;
    read
}

/// Only a lease that its holder ended is announced. One that ran out is not.
async fn until_released(redis: &Redis, id: u32) {
    let line = format!("w:e:rows={id}");
    let is_announced = async || log(redis).iter().any(|(_, _, text)| text.contains(&line));
    eventually("the end of the lease is announced", is_announced).await;
}

#[tokio::test]
async fn a_load_that_stores_nothing_hands_its_lease_on() {
    let (redis, db, clock) = (Redis::start(), Database::new(), Clock::manual());
    let config = patient(&redis.url()).clock(clock.clone());
    let a = db.node_with(config, |cache| cache.skip_if(|_| true).timeout(seconds(30))).await;
    let b = db.node(&redis.url()).await;
    for (id, ending) in (0..).zip(["error", "cancellation", "skip", "timeout"]) {
        db.is_down.store(ending == "error", SeqCst);
        let held = a.hold(id).await;
        db.is_down.store(false, SeqCst);
        let read = waiter(&redis, &b, id).await;
        match ending {
            "cancellation" => held.task.abort(),
            "timeout" => {
                clock.advance(seconds(31));
                assert_eq!(held.task.await.unwrap().unwrap_err().kind(), io::ErrorKind::TimedOut);
            }
            _ => assert_eq!(held.try_release().await.is_err(), ending == "error"),
        }
        assert_eq!(read.await.unwrap(), (1, Served::Loaded), "{ending}");
        until_released(&redis, id).await;
    }
}

#[tokio::test]
async fn a_holder_that_was_paused_past_its_lease_stores_nothing() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&proxy.url()).await, db.node(&redis.url()).await);
    let paused = a.hold(1).await;
    proxy.set(Mode::Silent);
    db.write(1);
    let successor = b.hold(1).await;
    let [token, _] = lease(&redis, 1);

    proxy.heal();
    assert_eq!(paused.release().await, Some(1));
    assert_eq!(lease(&redis, 1)[0], token);
    assert_eq!(successor.release().await, Some(2));
    assert_eq!(a.served(1).await, (2, Served::Redis));
}

#[tokio::test]
async fn another_node_takes_over_from_a_holder_that_is_gone() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&proxy.url()).await, db.node(&redis.url()).await);
    let _never_released = a.hold(1).await;
    let read = waiter(&redis, &b, 1).await;
    drop(proxy);
    assert_eq!(read.await.unwrap(), (1, Served::Loaded));
}

#[tokio::test]
async fn the_reply_to_a_dropped_read_goes_to_no_other() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (a, b) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    db.write(2);
    a.get_many(1..3).await;
    proxy.set_for("MGET", Mode::HoldReplies);
    let sent =
        async |count| eventually("it is sent", async || proxy.commands("MGET") == count).await;
    tokio::select! {
        _ = b.get(1) => panic!("the reply was not held"),
        () = sent(1) => {}
    }
    let (answer, ()) = tokio::join!(b.served(2), async {
        sent(2).await;
        proxy.heal();
    });
    assert_eq!(answer, (2, Served::Redis));
}

fn single_threaded() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn a_lease_and_the_heartbeats_outlast_a_runtime_that_stands_still_for_four_seconds() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (blocked, running) = (single_threaded(), Runtime::new().unwrap());
    let a = blocked.block_on(db.node(&proxy.url()));
    let held = blocked.block_on(a.hold(1));
    let other = running.block_on(db.node(&redis.url()));
    let read = running.block_on(waiter(&redis, &other, 1));

    let ([token, end], beats) = (lease(&redis, 1), proxy.commands("PING"));
    eventually_blocking("the lease is renewed", || lease(&redis, 1)[1] > end + 4_000);
    assert_eq!(lease(&redis, 1)[0], token);
    assert!(proxy.commands("PING") > beats);
    blocked.block_on(held.release());
    assert_eq!(running.block_on(read).unwrap(), (1, Served::Redis));
    assert_eq!(db.loads(), 1);
}

#[test]
fn a_node_outlives_the_runtime_that_it_was_made_on() {
    let (redis, db) = (Redis::start(), Database::new());
    let first = single_threaded();
    let a = first.block_on(db.node(&redis.url()));
    first.block_on(a.get(1));
    let _dropped_with_its_runtime = first.block_on(a.hold(2));
    drop(first);

    single_threaded().block_on(async {
        let b = db.node(&redis.url()).await;
        assert_eq!(b.served(2).await, (1, Served::Loaded));
        b.change(By::Key, 1).await;
        a.hear(&b).await;
        assert_eq!(
            [a.served(1).await, a.served(2).await],
            [(2, Served::Loaded), (1, Served::Redis)]
        );
    });
}

/// Starts a load of `outer` that, once released, reads `inner`.
async fn nested(node: &Node, outer: u32, inner: u32) -> Held<Option<u64>> {
    let node = node.clone();
    Held::start(move |gate| async move {
        let load = || async {
            gate.pass(|| ()).await;
            node.try_get(inner).await
        };
        node.cache.get(&outer, load).await
    })
    .await
}

#[tokio::test]
async fn nested_calls_that_wait_for_each_others_nodes_at_the_ceiling_finish() {
    let (redis, db) = (Redis::start(), Database::new());
    let node = || db.node_with(patient(&redis.url()).max_loads(1), |cache| cache);
    let (a, b) = (node().await, node().await);
    let (on_a, on_b) = (nested(&a, 1, 20).await, nested(&b, 2, 10).await);
    // Each takes the lease that the other node's load needs, and queues behind its own node's.
    let queued = async { tokio::join!(a.get(10), b.get(20)) };
    let outer = async {
        eventually("both are leased", async || keys(&redis, "seawall:e:rows=?0").len() == 2).await;
        tokio::join!(on_a.release(), on_b.release())
    };
    let answers = tokio::time::timeout(seconds(90), async { tokio::join!(queued, outer) }).await;
    assert_eq!(answers, Ok(((1, 1), (Some(1), Some(1)))));
    assert_eq!(db.loads(), 2);
}

#[tokio::test]
async fn loaders_on_two_nodes_that_ask_for_each_other_time_out() {
    let (redis, db, clock) = (Redis::start(), Database::new(), Clock::manual());
    let config = || patient(&redis.url()).clock(clock.clone());
    let node = || db.node_with(config(), |cache| cache.timeout(seconds(30)));
    let (a, b) = (node().await, node().await);
    let (on_a, on_b) = (nested(&a, 1, 2).await, nested(&b, 2, 1).await);
    let (first, second, ()) = tokio::join!(on_a.try_release(), on_b.try_release(), async {
        until_waited_for(&redis, 1).await;
        until_waited_for(&redis, 2).await;
        clock.advance(seconds(31));
    });
    assert!(first.is_err() && second.is_err());
    assert_eq!((a.get(2).await, b.get(1).await), (1, 1));
}

#[tokio::test]
async fn a_node_with_many_leases_renews_them_for_longer() {
    let (redis, db) = (Redis::start(), Database::new());
    let node = db.node_with(patient(&redis.url()), |cache| cache.batch_size(1_500)).await;
    let held = node.hold_many(0..1_500).await;
    let left = || redis.query::<i64>(&["PTTL", &entry_key(0)]);
    eventually("a lease outlasts the usual 1.2 s", async || left() > 1_200).await;
    assert_eq!(held.release().await.len(), 1_500);
}
