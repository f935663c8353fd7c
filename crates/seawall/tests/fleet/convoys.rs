//! Calls that go to Redis together stay independent of each other.

use futures_lite::future::poll_once;

use futures_util::future::join_all;
use seawall_testkit::Redis;

use crate::support::*;

const ROUNDS: u32 = 20;
const BURST: u32 = 10;

/// Runs `round` with two ids that only Redis has, each time just after a burst of concurrent reads.
async fn after_bursts(round: impl AsyncFn(&Node, u32, u32)) {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    a.get_many(0..ROUNDS * BURST).await;
    for first in (0..ROUNDS * BURST).step_by(BURST as usize) {
        join_all((first + 2..first + BURST).map(|id| b.get(id))).await;
        let ended = tokio::time::timeout(seconds(20), round(&b, first, first + 1)).await;
        ended.expect("a call waits for another");
    }
    assert_eq!(db.loads(), 1);
}

#[tokio::test]
async fn a_call_that_is_not_polled_holds_up_no_other() {
    after_bursts(async |node, parked, other| {
        let mut parked = Box::pin(node.get(parked));
        let early = poll_once(&mut parked).await;
        assert_eq!(node.get(other).await, 1);
        assert!(early == Some(1) || parked.await == 1);
    })
    .await;
}

#[tokio::test]
async fn a_cancelled_call_holds_up_no_other() {
    after_bursts(async |node, cancelled, other| {
        let (mut first, mut second) = (Box::pin(node.get(cancelled)), Box::pin(node.get(other)));
        let (_, early) = (poll_once(&mut first).await, poll_once(&mut second).await);
        drop(first);
        assert!(early == Some(1) || second.await == 1);
        assert_eq!(node.get(cancelled).await, 1);
    })
    .await;
}

#[tokio::test]
async fn a_plain_function_needs_no_task_of_the_thread_that_it_blocks() {
    after_bursts(async |node, parked, plain| {
        let mut parked = Box::pin(node.get(parked));
        let early = poll_once(&mut parked).await;
        assert_eq!(node.cache.get_blocking(&plain, || node.db.load_one(plain)).unwrap(), Some(1));
        assert!(early == Some(1) || parked.await == 1);
    })
    .await;
}

#[tokio::test]
async fn a_loaded_value_reaches_redis_though_its_caller_is_not_polled_again() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    for first in (0..ROUNDS * BURST).step_by(BURST as usize) {
        join_all((first + 1..first + BURST).map(|id| a.get(id))).await;
        let (loads, mut parked) = (db.loads(), Box::pin(a.get(first)));
        while db.loads() == loads {
            poll_once(&mut parked).await;
        }
        let shared = tokio::time::timeout(seconds(20), b.get(first)).await;
        assert_eq!((shared.ok(), db.loads()), (Some(1), loads + 1));
    }
}
