//! What a flood of absent ids costs, and what calm traffic finds.

use std::io;
use std::time::Duration;

use seawall::{Cache, Served};
use seawall_testkit::{Redis, eventually};

use crate::rig::{KINDS, Kind, LONG, Table, absent_id, alone, keys, on};

#[tokio::test]
async fn twenty_thousand_absent_ids_on_two_nodes_cost_few_queries_and_keys() {
    for kind in KINDS {
        let (redis, table) = (Redis::start(), Table::with(0..10_000));
        let nodes =
            [table.node(on(redis.url()), kind).await, table.node(on(redis.url()), kind).await];
        // A thousand a second.
        for id in 0..20_000 {
            nodes.iter().for_each(|node| node.clock.advance(Duration::from_millis(1)));
            assert!(!nodes[id % 2].finds(absent_id()).await);
        }
        assert!(table.loads() <= 200, "{kind:?}: {} queries", table.loads());
        assert!(keys(&redis, "*").len() <= 400);
        assert_eq!(table.scans(), 1);
        nodes[1].assert_finds((0..10_000).step_by(50)).await;
    }
}

#[tokio::test]
async fn a_batch_loads_only_the_keys_that_pass() {
    for kind in KINDS {
        let node = Table::with(0..3).node(alone(), kind).await;
        let mut asked = Vec::new();
        let batch = node.cache.get_many([1, 50, 2, 51, 50], |ids| {
            asked.extend(ids.clone());
            std::future::ready(io::Result::Ok(ids.into_iter().map(|id| (id, id))))
        });
        let (rows, served) = seawall::observe(batch).await;
        assert_eq!((rows.unwrap(), served), ([(1, 1), (2, 2)].into(), Served::Filtered));
        assert_eq!(asked, [1, 2]);
    }
}

#[tokio::test]
async fn a_verdict_is_stored_nowhere_even_inside_another_value() {
    let node = Table::with(0..3).node(alone(), Kind::Bloom).await;
    let outer =
        Cache::<u64, bool>::builder("outer").handle(&node.handle).ttl(LONG).build().unwrap();
    let (before, id) = (node.cache.stats(), 77);
    assert!(!outer.get(&id, || node.finds(id)).await);
    let after = node.cache.stats();
    assert_eq!(
        (after.filtered, after.absent_entries),
        (before.filtered + 1, before.absent_entries)
    );
    node.insert(id).await;
    assert!(outer.get(&id, || node.finds(id)).await);
}

#[tokio::test]
async fn calls_that_bypass_the_cache_or_cannot_say_absent_are_not_filtered() {
    let node = Table::with(0..3).node(alone(), Kind::Bloom).await;
    node.table.insert(50);
    assert!(node.refuses(50).await);
    assert!(seawall::uncached(node.finds(50)).await);
    assert!(seawall::transaction(node.finds(50)).await);
    assert_eq!(node.cache.get(&50, || async { 50 }).await, 50);
}

#[tokio::test]
async fn in_calm_traffic_a_row_inserted_by_plain_sql_is_found_at_once() {
    for kind in KINDS {
        let node = Table::with(0..100).node(alone(), kind).await;
        for _ in 0..50 {
            node.clock.advance(Duration::from_millis(100));
            assert_eq!(node.read(absent_id()).await, (None, Served::Loaded));
        }
        node.clock.advance(Duration::from_millis(100));
        (500..600).for_each(|id| node.table.insert(id));
        node.assert_finds(500..600).await;
    }
}

#[tokio::test]
async fn a_filter_caught_wrong_is_rebuilt_on_every_node() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let config = || on(redis.url()).max_lag(Duration::from_millis(500));
    let (a, b) = (table.node(config(), Kind::Bloom).await, table.node(config(), Kind::Bloom).await);
    (500..510).for_each(|id| table.insert(id));
    a.clock.advance(Duration::from_millis(200));
    assert!(a.finds(500).await);
    b.until_filter_passes(509).await;
    a.until_filter_passes(508).await;
    assert_eq!((table.scans(), a.cache.stats().filter_mistakes), (2, 1));
}

#[tokio::test]
async fn a_row_read_just_before_its_invalidation_is_no_mistake() {
    let node = Table::with(0..100).node(alone().max_lag(LONG), Kind::Bloom).await;
    node.table.insert(500);
    node.clock.advance(Duration::from_millis(100));
    assert!(node.finds(500).await);
    assert!(!node.cache.stats().filter_active);
    node.cache.invalidate(&500).await;
    eventually("it filters again", async || node.refuses(absent_id()).await).await;
    assert_eq!(node.table.scans(), 1);
}
