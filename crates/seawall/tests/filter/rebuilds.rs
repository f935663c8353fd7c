//! When a filter is rebuilt, and what may happen while it is.

use std::time::Duration;

use seawall_testkit::{Redis, eventually};

use crate::rig::{Ending, KINDS, Kind, Table, absent_id, alone, on};

#[tokio::test]
async fn rows_written_around_a_scan_are_in_its_table_and_the_old_one_serves_meanwhile() {
    for kind in KINDS {
        let (redis, table) = (Redis::start(), Table::with(0..100));
        let (a, b) =
            (table.node(on(redis.url()), kind).await, table.node(on(redis.url()), kind).await);
        // Its transaction commits only after the scan has begun.
        b.cache.invalidate(&200).await;
        a.hear(&b).await;
        table.insert(300);

        let gate = table.gate.write().await;
        let rebuild = a.cache.rebuild_filter();
        eventually("the scan has begun", async || table.scans() == 2).await;
        table.insert(200);
        a.insert(201).await;
        b.insert(202).await;
        assert!(a.refuses(absent_id()).await && b.refuses(absent_id()).await);
        drop(gate);
        rebuild.await.unwrap();

        a.hear(&b).await;
        b.until_filter_passes(300).await;
        for node in [a, b, table.node(on(redis.url()), kind).await] {
            node.assert_finds(200..203).await;
        }
        assert_eq!(table.scans(), 2);
    }
}

#[tokio::test]
async fn a_scan_that_a_clear_overtook_is_not_used() {
    let node = Table::with(0..100).node(alone(), Kind::Bloom).await;
    let gate = node.table.gate.write().await;
    let rebuild = node.cache.rebuild_filter();
    eventually("the scan has begun", async || node.table.scans() == 2).await;
    node.table.insert(200);
    node.cache.clear().await;
    drop(gate);
    rebuild.await.unwrap();
    node.until_filtering().await;
    assert!(node.finds(200).await);
}

#[tokio::test]
async fn a_scan_that_fails_is_never_used_and_is_tried_again() {
    let endings =
        [(Ending::Error, "was reset"), (Ending::Panic, "panicked"), (Ending::Never, "`timeout`")];
    let attempts = endings.map(async |(ending, cause)| {
        let table = Table::with(0..100);
        *table.ending.lock() = ending;
        let node =
            table.plain_node(alone(), |cache| cache.timeout(Duration::from_millis(50))).await;
        let error = node.cache.filter(table.filter(Kind::Bloom)).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!node.cache.stats().filter_active);

        *table.ending.lock() = Ending::Well;
        node.until_filtering().await;
        *table.ending.lock() = ending;
        node.cache.rebuild_filter().await.unwrap_err();
        assert!(node.refuses(absent_id()).await, "the old table still serves");
    });
    futures_util::future::join_all(attempts).await;
}

#[tokio::test]
async fn a_full_filter_hides_nothing_and_grows() {
    for kind in KINDS {
        let node = Table::with(0..100).node(alone(), kind).await;
        let (small, gate) = (node.cache.stats().filter_bytes, node.table.gate.write().await);
        for id in 100..12_000 {
            node.insert(id).await;
        }
        node.assert_finds((0..12_000).step_by(2)).await;
        drop(gate);
        eventually("it has grown", async || node.cache.stats().filter_bytes > 2 * small).await;
        node.until_filtering().await;
        node.assert_finds((1..12_000).step_by(2)).await;
    }
}

#[tokio::test]
async fn a_bloom_filter_forgets_deleted_rows_on_schedule_and_on_churn() {
    for (deletes, wait) in [(1, 3_600), (3_000, 61)] {
        let node = Table::with(0..3_000).node(alone(), Kind::Bloom).await;
        for id in 0..deletes {
            node.delete(id).await;
        }
        node.clock.advance(Duration::from_secs(wait));
        eventually("it is rebuilt", async || node.cache.stats().filter_keys == 3_000 - deletes)
            .await;
        node.until_filtering().await;
        assert!(node.refuses(0).await);
    }
}

#[tokio::test]
async fn one_scan_serves_all_the_nodes_that_were_told_to_rebuild() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let config = || on(redis.url()).settle(Duration::from_millis(500));
    let (a, b) = (table.node(config(), Kind::Bloom).await, table.node(config(), Kind::Bloom).await);
    table.insert(200);
    for rebuild in [a.cache.rebuild_filter(), b.cache.rebuild_filter()] {
        rebuild.await.unwrap();
    }
    assert!(a.finds(200).await && b.finds(200).await);
    assert_eq!(table.scans(), 2);
}
