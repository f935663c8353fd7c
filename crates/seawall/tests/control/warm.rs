//! Warm-up.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream;
use seawall::{Clock, Degradation, Served};
use seawall_testkit::{Redis, eventually};
use tokio::sync::Barrier;

use crate::support::*;

#[tokio::test]
async fn three_nodes_that_start_together_read_each_row_once() {
    let (redis, table) = (Redis::start(), Table::default());
    let start = |_| table.on(seawall::Seawall::new(patient(&redis.url())).unwrap(), |cache| cache);
    let nodes: Vec<_> = (0..3).map(start).collect();
    let runs = join_all(nodes.iter().map(|node| node.cache.warm(1..=5_000, table.loader()))).await;
    let runs: Vec<_> = runs.into_iter().map(Result::unwrap).collect();
    assert!(runs.iter().all(|run| run.keys == 5_000));
    assert_eq!(runs.iter().map(|run| run.loaded).sum::<u64>(), 5_000);
    assert!((1..=5_000).all(|id| table.reads_of(id) == 1));
    for node in &nodes {
        assert_eq!(node.cache.stats().misses, 0, "a warm-up answers nobody");
        assert_eq!(node.served(4_321).await, (0, Served::Local));
    }
}

#[tokio::test]
async fn a_tag_or_a_clear_during_warm_up_wins() {
    for by_tag in [true, false] {
        let (redis, table) = (Redis::start(), Table::default());
        let handle = connect(patient(&redis.url())).await;
        let builder = seawall::Cache::builder("tagged").handle(&handle).ttl(LONG);
        let cache = builder.tags(|id| vec![format!("row:{id}")]).build().unwrap();
        let read_then_write = |ids| async {
            let rows = table.read(ids);
            table.write(1);
            if by_tag { handle.invalidate_tag("row:1") } else { cache.clear() }.await;
            rows
        };
        cache.warm(1..=3, read_then_write).await.unwrap();
        assert_eq!(cache.get_many([1], |ids| async { table.read(ids) }).await.unwrap()[&1], 1);
    }
}

#[tokio::test]
async fn a_write_during_warm_up_wins() {
    let (redis, table) = (Redis::start(), Table::default());
    let (a, b) = (table.node(patient(&redis.url())).await, table.node(patient(&redis.url())).await);
    let read_then_write = |ids| async {
        let rows = table.read(ids);
        for (id, writer) in [(1, &a), (2, &b)] {
            table.write(id);
            writer.cache.invalidate(&id).await;
        }
        rows
    };
    a.cache.warm(1..=3, read_then_write).await.unwrap();
    for node in [&a, &b] {
        assert_eq!(
            join_all([1, 2, 3].map(|id| node.served(id)))
                .await
                .iter()
                .map(|it| it.0)
                .collect::<Vec<_>>(),
            [1, 1, 0]
        );
    }
    assert_eq!(table.reads_of(3), 1);
}

#[tokio::test]
async fn a_loader_may_call_the_cached_function_and_gets_new_values_from_it() {
    let (clock, table) = (Clock::manual(), Table::default());
    let options = |cache: Builder| cache.stale(LONG).max_loads(1);
    let node = table.node_with(alone().clock(clock.clone()), options).await;
    for version in 0..2 {
        node.cache.warm(1..=600, |ids| node.clone().get_many(ids)).await.unwrap();
        assert_eq!(node.served(600).await, (version, Served::Local));
        assert_eq!(table.reads(), 600 * (version + 1));
        table.write(600);
        clock.advance(LONG);
    }
}

#[tokio::test]
async fn a_shed_batch_is_tried_again_and_its_waiters_load_for_themselves() {
    let (clock, table) = (Clock::manual(), Table::default());
    let node = table.node_with(alone().clock(clock.clone()), |cache| cache.max_loads(1)).await;
    let (gate, queued) =
        (Arc::new(Barrier::new(2)), || node.handle.status().sources["rows"].queued);
    let busy = node.cache.get(&0, || async { (gate.wait().await, gate.wait().await, 0).2 });
    let warmer = node.cache.warmer(|| stream::iter((1..=10).map(Ok)), table.loader());
    let rest = async {
        gate.wait().await;
        let caller = async {
            eventually("the batch is queued", async || queued() == 1).await;
            node.try_get(5).await
        };
        let pressure = async {
            eventually("the caller has joined", async || node.cache.stats().waits == 1).await;
            clock.advance(Duration::from_secs(1));
            eventually("the batch is shed", async || warmer.progress().retries == 1).await;
            gate.wait().await;
        };
        tokio::join!(warmer.run(), caller, pressure)
    };
    let (_, (run, answer, ())): (u64, _) = tokio::join!(busy, rest);
    assert_eq!((answer.unwrap(), run.unwrap().keys, table.reads()), (0, 10, 10));
}

#[tokio::test]
async fn a_failed_batch_ends_the_run_and_fails_no_caller() {
    let node = Table::default().node(alone()).await;
    let outage = |_| async {
        eventually("the caller has joined", async || node.cache.stats().waits == 1).await;
        Rows::Err(io::ErrorKind::ConnectionRefused.into())
    };
    let (run, answer) = tokio::join!(biased; node.cache.warm(1..=3, outage), node.try_get(2));
    assert_eq!(run.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
    assert_eq!(answer.unwrap(), 0);

    let broken = || stream::iter([Ok(7), Err(io::Error::other("the scan broke"))]);
    let error = node.cache.warmer(broken, node.table.loader()).run().await.unwrap_err();
    assert_eq!(error.to_string(), "the scan broke");
}

#[tokio::test]
async fn warm_up_waits_out_a_degradation() {
    let node = Table::default().node(alone()).await;
    node.handle.degrade(Degradation::ShedOptional, LONG).await;
    let restore = async {
        eventually("it has been shed twice", async || node.cache.stats().shed >= 2).await;
        assert_eq!(node.table.reads(), 0);
        node.handle.degrade(Degradation::Off, LONG).await;
    };
    let (run, ()) = tokio::join!(node.cache.warm(1..=10, node.table.loader()), restore);
    assert_eq!(run.unwrap().loaded, 10);
}

#[tokio::test]
async fn warmed_entries_expire_apart_and_within_ttl() {
    let (clock, table) = (Clock::manual(), Table::default());
    let options = |cache: Builder| cache.jitter(0.0).early_refresh(false);
    let node = table.node_with(alone().clock(clock.clone()), options).await;
    node.cache.warm(0..1_000, table.loader()).await.unwrap();
    let mut reloads = Vec::new();
    for step in [69, 11, 10, 10] {
        let before = table.reads();
        clock.advance(LONG * step / 100);
        node.clone().get_many((0..1_000).collect()).await.unwrap();
        reloads.push(table.reads() - before);
    }
    assert_eq!((reloads[0], table.reads()), (0, 2_000));
    assert!(reloads[1..].iter().all(|count| (200..470).contains(count)), "{reloads:?}");
}

#[cfg(feature = "cron")]
#[tokio::test]
async fn a_scheduled_run_lists_its_keys_on_one_node() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    let (redis, table, lists) = (Redis::start(), Table::default(), Arc::new(AtomicUsize::new(0)));
    let nodes = join_all((0..3).map(|_| table.node(patient(&redis.url())))).await;
    let warmer = |node: &Node, pattern| {
        let lists = lists.clone();
        let list = move || {
            lists.fetch_add(1, SeqCst);
            stream::iter((1..=10).map(Ok))
        };
        node.cache.warmer(list, table.loader()).schedule(pattern)
    };
    let _warmers: Vec<_> = nodes.iter().map(|node| warmer(node, "* * * * * *").unwrap()).collect();
    eventually("it has run three times", async || lists.load(SeqCst) >= 3).await;
    assert!(lists.load(SeqCst) <= keys(&redis, "seawall:once:*:c:rows").len());
    assert_eq!(table.reads(), 10);

    for pattern in ["daily", "61 * * * *", "", "0 0 30 2 *"] {
        assert!(warmer(&nodes[0], pattern).unwrap_err().to_string().contains("`schedule`"));
    }
}
