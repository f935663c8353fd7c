//! Pinned keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use seawall::{Clock, Eviction, Served};
use seawall_testkit::{Redis, eventually};

use crate::support::*;

#[tokio::test]
async fn a_pinned_key_outlasts_any_scan_until_its_last_pin_ends() {
    let table = Table::default();
    let node = table.node_with(alone(), |cache| cache.capacity(10).eviction(Eviction::Lru)).await;
    let scan = async |from: u32| node.clone().get_many((from..from + 100).collect()).await.unwrap();
    node.served(1).await;
    let (first, second) =
        (node.cache.pin([1, 2], table.loader()), node.cache.pin([1], table.loader()));
    tokio::join!(first.ready(), second.ready());
    scan(100).await;
    assert_eq!([node.served(1).await, node.served(2).await], [(0, Served::Local); 2]);
    assert_eq!([table.reads_of(1), table.reads_of(2)], [1, 1]);

    first.unpin();
    eventually("one pin is left", async || node.cache.stats().pinned == 1).await;
    scan(200).await;
    assert_eq!([node.served(1).await.1, node.served(2).await.1], [Served::Local, Served::Loaded]);
    drop(second);
    eventually("none is left", async || node.cache.stats().pinned == 0).await;
    assert_eq!(node.cache.stats().entries, 10);
}

#[tokio::test]
async fn a_pinned_key_is_refreshed_unread_through_its_own_cached_function() {
    let (clock, table) = (Clock::manual(), Table::default());
    let node = table.node_with(alone().clock(clock.clone()), |cache| cache.jitter(0.0)).await;
    let cached = node.clone();
    let pinned = node.cache.pin([1], move |ids| cached.clone().get_many(ids));
    pinned.ready().await;
    for version in 1..=3 {
        table.write(1);
        clock.advance(LONG * 95 / 100);
        eventually("it is refreshed", async || table.reads() == 1 + version).await;
        assert_eq!(node.served(1).await, (version, Served::Local));
    }
}

#[tokio::test]
async fn a_pinned_key_comes_back_after_each_kind_of_invalidation() {
    let (redis, table) = (Redis::start(), Table::default());
    let (a, b) = (table.node(patient(&redis.url())).await, table.node(patient(&redis.url())).await);
    let pinned = a.cache.pin([1], table.loader());
    pinned.ready().await;
    for version in 1..=3 {
        table.write(1);
        match version {
            1 => b.cache.invalidate(&1).await,
            2 => b.handle.invalidate_tag("row1").await,
            _ => b.cache.clear().await,
        };
        eventually("it is loaded again", async || table.reads() == 1 + version).await;
        eventually("it is held", async || a.served(1).await == (version, Served::Local)).await;
    }
    assert_eq!(table.reads(), 4);
}

#[tokio::test]
async fn a_pin_backs_off_and_outlives_its_loader_s_failures() {
    let (clock, tries) = (Clock::manual(), Arc::new(AtomicU32::new(0)));
    let node = Table::default().node(alone().clock(clock.clone())).await;
    let counted = tries.clone();
    let pinned = node.cache.pin([1], move |_| {
        std::future::ready(match counted.fetch_add(1, SeqCst) {
            0 => Rows::Err(std::io::Error::other("down")),
            1 => panic!("a loader's own bug"),
            _ => Ok(vec![(1, 9)]),
        })
    });
    for tried in 1..=2 {
        eventually("it has tried", async || tries.load(SeqCst) == tried).await;
        clock.advance(Duration::from_secs(10));
    }
    pinned.ready().await;
    assert_eq!((node.served(1).await, tries.load(SeqCst)), ((9, Served::Local), 3));
}
