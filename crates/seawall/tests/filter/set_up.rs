//! Attaching a filter: mistakes, scopes, the off switch and `install`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use seawall::{Cache, Clock, Filter, Seawall};
use seawall_testkit::{Redis, eventually};

use crate::rig::{Kind, LONG, Table, absent_id, alone, on};

#[tokio::test]
async fn mistakes_are_errors_that_name_their_cause() {
    let (redis, table) = (Redis::start(), Table::with(0..3));
    let (node, filter) =
        (table.plain_node(on(redis.url()), |cache| cache).await, table.filter(Kind::Bloom));
    let local =
        Cache::<u64, u64>::builder("local").handle(&node.handle).ttl(LONG).build_local().unwrap();
    let at_rate = |rate| node.cache.filter(filter.clone().false_positive_rate(rate));
    for (build, cause) in [
        (node.cache.rebuild_filter(), "has none"),
        (at_rate(0.0), "false_positive_rate"),
        (at_rate(1.0), "false_positive_rate"),
        (at_rate(f64::NAN), "false_positive_rate"),
        (node.cache.filter(filter.clone().rebuild_every(Duration::ZERO)), "rebuild_every"),
        (local.filter(filter.clone()), "is local"),
    ] {
        let error = build.await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    node.attach(filter.clone().rebuild_every(Duration::MAX)).await;
    assert!(node.cache.filter(filter).await.unwrap_err().to_string().contains("has one already"));
}

#[test]
fn a_local_cache_with_borrowed_keys_needs_no_runtime_and_no_serde() {
    let handle = Seawall::new(alone().clock(Clock::manual())).unwrap();
    let cache =
        Cache::<String, usize>::builder("words").handle(&handle).ttl(LONG).build_local().unwrap();
    let words = Filter::cuckoo((), |()| stream::iter([Ok::<_, String>("sea".to_owned())]).boxed());
    seawall::block_on(cache.filter(words).into_future()).unwrap();
    (0..100).for_each(|n| _ = cache.get_blocking(&n.to_string(), || None));
    assert_eq!(cache.stats().filtered, 90);
    assert_eq!(cache.get_blocking("sea", || Some(3)), Some(3));
}

#[tokio::test]
async fn a_filter_belongs_to_the_scope_that_it_was_attached_in() {
    let cache = Cache::<u64, u64>::builder("scoped").ttl(LONG).build().unwrap();
    let [with, without] = [(); 2].map(|()| Seawall::new(alone().clock(Clock::manual())).unwrap());
    with.scope(async { cache.filter(Table::with(0..3).filter(Kind::Bloom)).await }).await.unwrap();
    let flood = async || {
        for id in 100..200 {
            cache.get(&id, || async { None }).await;
        }
        cache.stats().filtered
    };
    assert_eq!((with.scope(flood()).await, without.scope(flood()).await), (90, 0));
}

#[tokio::test]
async fn switching_the_cache_off_switches_its_filter_off() {
    let node = Table::with(0..3).node(alone(), Kind::Bloom).await;
    node.handle.set_enabled(false);
    node.cache.rebuild_filter().await.unwrap_err();
    assert!(!node.refuses(absent_id()).await);
    node.handle.set_enabled(true);
    node.until_filtering().await;
}

#[tokio::test]
async fn dropping_the_cache_ends_its_scans() {
    let table = Table::with(0..3);
    drop(table.node(alone(), Kind::Bloom).await);
    eventually("nothing holds the source", async || Arc::strong_count(&table) == 1).await;
}

/// The only test here that uses the process-wide default.
#[tokio::test]
async fn a_filter_attached_before_install_moves_to_the_fleet() {
    let (redis, table) = (Redis::start(), Table::with(0..3));
    let cache = Cache::<u64, u64>::builder("rows").ttl(LONG).build().unwrap();
    cache.filter(table.filter(Kind::Bloom)).await.unwrap();
    let other = table.node(on(redis.url()), Kind::Bloom).await;
    other.insert(200).await;

    let clock = Clock::manual();
    let handle = seawall::install(on(redis.url()).clock(clock.clone())).unwrap();
    let node = crate::rig::Node { handle, cache, clock, table };
    node.until_filtering().await;
    assert!(node.finds(200).await);
}
