//! The miss budget.

use std::io;
use std::time::Duration;

use futures_util::future::join_all;
use seawall::{Error, caller};
use seawall_testkit::Redis;

use crate::rig::{Kind, Node, Table, absent_id, alone, on};

async fn ask(node: &Node, name: &str, id: u64) -> io::Result<Option<u64>> {
    let load = || async {
        tokio::task::yield_now().await;
        node.table.load(id)
    };
    caller(name, node.cache.get(&id, load)).await
}

async fn overspend(node: &Node, name: &str) -> usize {
    let mut answers = 0;
    while ask(node, name, absent_id()).await.is_ok() {
        answers += 1;
        assert!(answers < 1_000, "the caller is never refused");
    }
    answers
}

#[tokio::test]
async fn only_the_offenders_loads_are_refused() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let node = table.plain_node(on(redis.url()), |cache| cache.miss_budget(30)).await;
    let other_node = table.plain_node(on(redis.url()), |cache| cache).await;
    for id in 10..100 {
        ask(&node, "scraper", id).await.unwrap();
    }
    assert_eq!(overspend(&node, "scraper").await, 30, "rows that exist cost nothing");

    let error = ask(&node, "scraper", 1).await.unwrap_err();
    assert_eq!(
        error.get_ref().unwrap().downcast_ref(),
        Some(&Error::OverBudget { cache: "rows".into() })
    );
    assert!(error.to_string().contains("`miss_budget`"));
    assert_eq!(node.cache.stats().over_budget, 2);

    assert_eq!(ask(&node, "customer", absent_id()).await.unwrap(), None);
    assert!(node.finds(1).await && other_node.finds(2).await);
    for held_here_or_in_redis in [1, 2] {
        assert!(ask(&node, "scraper", held_here_or_in_redis).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn the_budget_comes_back_evenly_over_a_minute() {
    let node = Table::with(0..0).plain_node(alone(), |cache| cache).await;
    assert_eq!(overspend(&node, "scraper").await, 600);
    node.clock.advance(Duration::from_secs(1));
    assert_eq!(overspend(&node, "scraper").await, 10);
    node.clock.advance(Duration::from_secs(600));
    assert_eq!(overspend(&node, "scraper").await, 600);
}

#[tokio::test]
async fn a_burst_or_a_batch_is_stopped_part_way() {
    let table = Table::with(0..0);
    let node =
        table.plain_node(alone(), |cache| cache.miss_budget(20).max_loads(4).batch_size(10)).await;
    join_all((0..500).map(|_| ask(&node, "burst", absent_id()))).await;
    assert!((20..=24).contains(&table.loads()), "{} loads", table.loads());

    let loads = node.cache.stats().loads;
    let batch = node.cache.get_many(0..500, |_| async { io::Result::Ok([]) });
    caller("batch", batch).await.unwrap_err();
    assert_eq!(node.cache.stats().loads, loads + 2);
}

#[tokio::test]
async fn a_caller_that_waits_behind_a_refused_one_gets_its_row() {
    let (redis, table) = (Redis::start(), Table::with(0..3));
    let node = table.plain_node(on(redis.url()), |cache| cache.miss_budget(1)).await;
    overspend(&node, "scraper").await;
    let (refused, served) =
        tokio::join!(biased; ask(&node, "scraper", 1), ask(&node, "customer", 1));
    assert!(refused.is_err());
    assert_eq!(served.unwrap(), Some(1));
}

#[tokio::test]
async fn the_filters_answers_spend_the_budget_too() {
    let table = Table::with(0..3);
    let node = table.plain_node(alone(), |cache| cache.miss_budget(5)).await;
    node.attach(table.filter(Kind::Bloom)).await;
    for id in 100..105 {
        assert_eq!(ask(&node, "scraper", id).await.unwrap(), None);
    }
    ask(&node, "scraper", 1).await.unwrap_err();
}
