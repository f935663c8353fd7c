//! Plain functions that are called on threads which also run async loads.

use std::thread;

use futures_util::future::join_all;
use seawall::block_on;
use seawall_testkit::eventually_blocking;

use crate::rig::*;

fn queued(rig: &Rig) -> u64 {
    rig.handle.status().sources.values().map(|source| source.queued).sum()
}

/// Makes this a thread that runs async loads.
fn become_executor() {
    Rig::new(|cache| cache).read(0).unwrap();
}

#[test]
fn plain_calls_on_executor_threads_wait_for_each_other() {
    let rig = &Rig::new(|cache| cache.max_loads(2));
    rig.db.hold(usize::MAX);
    thread::scope(|threads| {
        for key in 0..8 {
            threads.spawn(move || {
                become_executor();
                rig.cache.get_blocking(&key, || block_on(rig.db.row(key))).unwrap();
            });
        }
        eventually_blocking("all have come", || rig.db.loads() as u64 + queued(rig) == 8);
        rig.db.release();
    });
    assert_eq!((rig.db.loads(), rig.db.state.lock().peak), (8, 2));
}

#[test]
fn a_burst_under_block_on_keeps_the_ceiling() {
    let rig = &Rig::new(|cache| cache);
    become_executor();
    rig.db.hold(usize::MAX);
    let read = |key| async move { rig.cache.get(&key, || rig.db.row(key)).await };
    block_on(async {
        tokio::join!(biased; join_all((0..100).map(read)), async { rig.db.release() })
    });
    assert_eq!((rig.db.loads(), rig.db.state.lock().peak), (100, 32));
}

#[test]
fn a_plain_call_on_an_executor_thread_hurries_the_queued_load_that_it_joins() {
    let rig = &Rig::new(|cache| cache.max_loads(1));
    rig.db.hold(1);
    let _holding_the_permit = rig.start(1);
    thread::scope(|threads| {
        threads.spawn(|| rig.cache.get_blocking(&2, || 7));
        eventually_blocking("the leader queues", || queued(rig) == 1);
        assert_eq!(rig.cache.get_blocking(&2, || 8), 7);
    });
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_plain_call_does_not_wait_for_a_background_load_on_its_own_thread() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    let (db, cache) = (rig.db.clone(), rig.cache.clone());
    rig.db.hold(1);
    let _holding_the_permit =
        Call::start(rig.cache.get_in_background(&1, || async move { db.row(1).await }));
    eventually_blocking("the load runs", || rig.db.loads() == 1);
    assert_eq!(tokio::spawn(async move { cache.get_blocking(&2, || 7) }).await.unwrap(), 7);
}
