//! Every kind of write reaches the filter, and no delete hides another row.

use std::io;
use std::time::Duration;

use seawall::{Cache, Served};
use seawall_testkit::{Redis, eventually};

use crate::rig::{KINDS, Kind, LONG, Table, absent_id, alone, on};

#[tokio::test]
async fn new_rows_are_found_on_every_node_whoever_wrote_them() {
    for kind in KINDS {
        let (redis, table) = (Redis::start(), Table::with(0..100));
        let (a, b) =
            (table.node(on(redis.url()), kind).await, table.node(on(redis.url()), kind).await);
        let no_filter = table.plain_node(on(redis.url()), |cache| cache).await;
        for (writer, id) in [(&a, 200), (&no_filter, 300)] {
            writer.insert(id).await;
            let write = || async {
                table.insert(id + 1);
                io::Result::Ok(id + 1)
            };
            writer.cache.put(&(id + 1), write).await.unwrap();
            seawall::transaction(async {
                writer.cache.invalidate(&(id + 2)).await;
                table.insert(id + 2);
            })
            .await;
        }
        for node in [&a, &b] {
            node.hear(&no_filter).await;
            node.assert_finds((200..203).chain(300..303)).await;
            assert!(node.refuses(absent_id()).await);
        }
        assert_eq!(table.scans(), 1);
    }
}

#[tokio::test]
async fn a_row_that_was_put_passes_once_its_entry_is_gone() {
    let table = Table::with(0..100);
    let node = table.plain_node(alone(), |cache| cache.ttl(Duration::from_secs(1))).await;
    node.attach(table.filter(Kind::Bloom)).await;
    table.insert(200);
    node.cache.put(&200, || async { 200 }).await;
    node.clock.advance(Duration::from_secs(2));
    node.until_filtering().await;
    assert_eq!(node.read(200).await, (Some(200), Served::Loaded));
}

#[tokio::test]
async fn a_clear_may_stand_for_any_insert() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let (a, b) = (
        table.node(on(redis.url()), Kind::Bloom).await,
        table.node(on(redis.url()), Kind::Bloom).await,
    );
    (200..204).for_each(|id| table.insert(id));
    a.cache.clear().await;
    b.hear(&a).await;
    assert!(a.finds(200).await && b.finds(201).await);
    a.until_filter_passes(202).await;
    b.until_filter_passes(203).await;
}

#[tokio::test]
async fn a_tag_lets_its_own_keys_pass_and_no_others() {
    for kind in KINDS {
        let (redis, table) = (Redis::start(), Table::with(0..100));
        let tagged = async || {
            let by_tens = |id: &u64| vec![format!("tens{}", id / 10)];
            let node = table.plain_node(on(redis.url()), |cache| cache.tags(by_tens)).await;
            node.attach(table.filter(kind)).await;
            node
        };
        let (a, b) = (tagged().await, tagged().await);
        (200..203).for_each(|id| table.insert(id));
        a.handle.invalidate_tag("tens20").await;
        b.hear(&a).await;
        for (node, id) in [(a, 200), (b, 201), (tagged().await, 202)] {
            assert!(node.finds(id).await && node.refuses(210).await);
        }
        assert_eq!(table.scans(), 1);
    }
}

#[tokio::test]
async fn a_key_in_another_builds_form_may_stand_for_any_insert() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let node = table.node(on(redis.url()), Kind::Bloom).await;
    let other_build = seawall::Seawall::new(on(redis.url())).unwrap();
    let rows =
        Cache::<String, u64>::builder("rows").handle(&other_build).ttl(LONG).build().unwrap();
    table.insert(200);
    rows.invalidate("id-200").await;
    node.until_filter_passes(200).await;
}

#[tokio::test]
async fn repeated_deletes_and_deletes_of_rows_that_never_were_hide_nothing() {
    for kind in KINDS {
        let table = Table::with(0..3_000);
        let node = table.plain_node(alone(), |cache| cache).await;
        // So that hundreds of the deleted ids share a fingerprint with a row.
        node.attach(table.filter(kind).false_positive_rate(0.1)).await;
        for id in (0..100).chain(10_000..15_000) {
            for _ in 0..2 {
                node.delete(id).await;
                node.clock.advance(Duration::from_millis(1));
                assert!(!node.finds(id).await);
            }
        }
        node.until_filtering().await;
        node.assert_finds(100..3_000).await;
    }
}

#[tokio::test]
async fn a_cuckoo_filter_forgets_a_deleted_row_and_takes_it_back() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let (a, b) = (
        table.node(on(redis.url()), Kind::Cuckoo).await,
        table.node(on(redis.url()), Kind::Cuckoo).await,
    );
    a.insert(200).await;
    let keys_before = a.cache.stats().filter_keys;
    for id in [7, 200] {
        a.delete(id).await;
        b.hear(&a).await;
        for node in [&a, &b] {
            // Each step ends the cached absence, which would answer before the filter.
            let is_forgotten = async || {
                node.clock.advance(Duration::from_secs(20));
                node.until_filtering().await;
                node.refuses(id).await
            };
            eventually("the deleted row is refused", is_forgotten).await;
        }
    }
    assert_eq!(a.cache.stats().filter_keys, keys_before - 1, "the new row's slot is free again");
    for id in [7, 200] {
        a.insert(id).await;
        b.hear(&a).await;
        assert!(a.finds(id).await && b.finds(id).await);
    }
    assert_eq!(table.scans(), 1);
}

#[tokio::test]
async fn a_cuckoo_filter_keeps_a_listed_key_that_was_absent_but_not_invalidated() {
    let node = Table::with(0..100).node(alone(), Kind::Cuckoo).await;
    node.table.rows.lock().remove(&7);
    node.clock.advance(Duration::from_secs(1));
    assert!(!node.finds(7).await);
    node.table.insert(7);
    node.clock.advance(Duration::from_secs(20));
    node.until_filtering().await;
    assert!(node.finds(7).await);
}

#[tokio::test]
async fn a_cuckoo_filter_gives_a_write_time_to_commit() {
    let table = Table::with(0..100);
    let node = table.node(alone().settle(Duration::from_millis(200)), Kind::Cuckoo).await;
    node.cache.invalidate(&200).await;
    node.clock.advance(Duration::from_millis(100));
    assert!(!node.finds(200).await);
    table.insert(200);
    node.clock.advance(Duration::from_secs(20));
    node.until_filtering().await;
    assert!(node.finds(200).await);
}
