//! The hottest and largest keys, and a starting node's head start.

use seawall::{Cache, Seawall, Served};
use seawall_testkit::{Redis, eventually};

use crate::support::*;

/// Reads keys 0 to 99 often and 1,000 others seldom, until Redis lists the hundred first.
async fn heat(redis: &Redis, node: &Node) {
    node.clone().get_many((0..1_100).collect()).await.unwrap();
    eventually("Redis lists the hot keys", async || {
        for _ in 0..20 {
            node.clone().get_many((0..100).collect()).await.unwrap();
        }
        let list: Option<String> = redis.query(&["GET", "seawall:hot:c:rows"]);
        let has_all = |list: String| (0..100).all(|id| list.contains(&format!("\"row{id}\"")));
        let is_indexed = !keys(redis, "seawall:hot").is_empty();
        is_indexed && list.is_some_and(has_all)
    })
    .await;
}

#[tokio::test]
async fn a_restarted_node_serves_the_hottest_keys_locally_from_its_first_request() {
    let (redis, table) = (Redis::start(), Table::default());
    heat(&redis, &table.node(patient(&redis.url())).await).await;

    // An attribute's cache is made after the node has connected, and a typed one often before.
    let late = table.node(patient(&redis.url())).await;
    let early = table.on(Seawall::new(patient(&redis.url())).unwrap(), |cache| cache);
    assert!(early.handle.connected().await);
    for node in [late, early] {
        for id in 0..100 {
            assert_eq!(node.served(id).await, (0, Served::Local), "key {id}");
        }
    }
    assert_eq!(table.reads(), 1_100);
}

#[tokio::test]
async fn records_that_wait_for_their_cache_are_invalidated_like_entries() {
    let (redis, table) = (Redis::start(), Table::default());
    let writer = table.node(patient(&redis.url())).await;
    heat(&redis, &writer).await;
    let (one, all) = (connect(patient(&redis.url())).await, connect(patient(&redis.url())).await);
    let hear = async |handle: &Seawall| {
        let markers = |handle| Cache::builder("markers").handle(handle).ttl(LONG).build().unwrap();
        let (here, there): (Cache<u32, u32>, _) = (markers(handle), markers(&writer.handle));
        let marker = fastrand::u32(..);
        here.get(&marker, || async { 0 }).await;
        there.invalidate(&marker).await;
        eventually("it has heard", async || here.get(&marker, || async { 1 }).await == 1).await;
    };

    (1..=3).for_each(|id| table.write(id));
    writer.cache.invalidate(&1).await;
    writer.handle.invalidate_tag("row2").await;
    one.invalidate_tag("row3").await;
    hear(&one).await;
    let one = table.on(one, |cache| cache);
    for id in 1..=3 {
        assert_eq!(one.served(id).await, (1, Served::Loaded));
    }
    assert_eq!(one.served(4).await, (0, Served::Local));

    table.write(4);
    writer.cache.clear().await;
    hear(&all).await;
    assert_eq!(table.on(all, |cache| cache).served(4).await, (1, Served::Loaded));
}

#[tokio::test]
async fn a_head_start_loads_nothing_and_takes_no_other_build_s_values() {
    let (redis, table) = (Redis::start(), Table::default());
    heat(&redis, &table.node(patient(&redis.url())).await).await;
    redis.run(&["DEL", "seawall:e:rows=1"]);
    redis.run(&["SET", "seawall:e:rows=2", "garbage"]);
    let node = table.node_with(patient(&redis.url()), |cache| cache.version(2)).await;
    assert_eq!((node.cache.stats().entries, table.reads()), (0, 1_100));
    let node = table.node(patient(&redis.url())).await;
    assert_eq!(table.reads(), 1_100);
    assert_eq!([node.served(1).await.1, node.served(2).await.1], [Served::Loaded; 2]);
}

#[tokio::test]
async fn a_cache_names_its_hottest_and_largest_keys() {
    let handle = connect(alone()).await;
    let texts = Cache::<String, String>::builder("texts").handle(&handle).ttl(LONG);
    let texts = texts.weigher(|_, text| text.len() as u64).build_local().unwrap();
    for length in (1..=30).chain([7; 50]).chain([9; 20]) {
        let key = length.to_string();
        texts.get(key.as_str(), || async { "x".repeat(length) }).await;
    }
    let hottest: Vec<_> = texts.hottest(2).into_iter().map(|(key, _)| key).collect();
    assert_eq!(hottest, ["7", "9"]);
    texts.invalidate("30").await;
    assert_eq!(texts.largest()[..2], [("29".into(), 29), ("28".into(), 28)]);
}
