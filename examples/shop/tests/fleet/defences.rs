//! What a fleet of shops asks of its database.

use std::time::Instant;

use futures_util::future::join;
use seawall_testkit::eventually;

use crate::rig::Fleet;

fn v(version: u32) -> Result<String, u16> {
    Ok(format!("v{version}"))
}

#[tokio::test]
async fn a_thousand_callers_on_four_nodes_make_one_query() {
    let fleet = Fleet::start(4, &[]).await;
    for (queries, (id, delay, answer)) in
        (1..).zip([(1, 50, v(0)), (-1, 50, Err(404)), (2, 4_000, v(0))])
    {
        fleet.delay_queries(delay).await;
        assert_eq!(fleet.names([id; 1_000]).await, vec![answer; 1_000]);
        assert_eq!(fleet.queries().await, queries);
    }
}

#[tokio::test]
async fn a_hot_key_costs_the_fleet_one_query_for_each_refresh() {
    let fleet = Fleet::start(4, &["--ttl", "1s"]).await;
    let began = Instant::now();
    let five_lifetimes = async || {
        assert_eq!(fleet.names([1; 8]).await, vec![v(0); 8]);
        fleet.queries().await >= 5
    };
    eventually("five lifetimes pass", five_lifetimes).await;
    // No refresh is due in the first 400 ms of a life, however slow its load was.
    assert!(fleet.queries().await as u128 <= 1 + began.elapsed().as_millis() / 400);
    assert_eq!(fleet.peak().await, 1);
}

#[tokio::test]
async fn only_the_refreshing_caller_waits() {
    let fleet = Fleet::start(4, &["--ttl", "200ms", "--stale", "1h"]).await;
    assert_eq!(fleet.shops[0].name(1).await, v(0));
    fleet.hold_next_query().await;
    fleet.postgres.sql("UPDATE product_rows SET name = 'v1' WHERE id = 1");
    let refresher = eventually("a refresh ends", async || fleet.shops[0].name(1).await == v(1));
    let others = async {
        eventually("the refresh is held", async || fleet.queries().await == 2).await;
        assert_eq!((fleet.names([1; 200]).await, fleet.queries().await), (vec![v(0); 200], 2));
        fleet.release().await;
    };
    join(refresher, others).await;
}

#[tokio::test]
async fn a_load_overtaken_by_a_write_on_another_node_is_stored_nowhere() {
    let fleet = Fleet::start(3, &[]).await;
    for id in 1..=100 {
        let before = fleet.queries().await;
        fleet.hold_next_query().await;
        let write = async {
            eventually("the load has read its row", async || fleet.queries().await > before).await;
            fleet.shops[1].rename(id, "v1").await;
            fleet.release().await;
        };
        assert_eq!(join(fleet.shops[0].name(id), write).await.0, v(0));
        assert_eq!(fleet.names([id; 3]).await, [v(1), v(1), v(1)]);
    }
}

#[tokio::test]
async fn a_burst_of_cold_keys_is_all_answered_under_the_ceiling() {
    let fleet = Fleet::start(1, &[]).await;
    fleet.delay_queries(50).await;
    assert_eq!(fleet.names(1..=800).await, vec![v(0); 800]);
    assert_eq!(fleet.queries().await, 800);
    assert!((2..=32).contains(&fleet.peak().await));
}

#[tokio::test]
async fn a_batch_takes_a_few_queries_and_fills_the_fleet() {
    let fleet = Fleet::start(2, &[]).await;
    let ids: Vec<_> = (1..=3_000).map(|id| id.to_string()).collect();
    for shop in &fleet.shops {
        let products = shop.json(&format!("/products?ids={}", ids.join(","))).await;
        assert!(
            products
                .as_array()
                .unwrap()
                .iter()
                .map(|product| product["id"].as_i64().unwrap())
                .eq(1..=3_000)
        );
    }
    assert_eq!((fleet.names(1..=100).await, fleet.queries().await), (vec![v(0); 100], 6));
}

#[tokio::test]
async fn with_redis_and_then_the_database_gone_cached_keys_are_still_answered() {
    let fleet = Fleet::start(1, &["--ttl", "100ms", "--stale", "1h"]).await;
    fleet.redis.kill();
    assert_eq!(fleet.names(1..=20).await, vec![v(0); 20]);
    fleet.shops[0].rename(20, "v1").await;
    fleet.postgres.kill();
    assert_eq!(fleet.shops[0].name(20).await, Err(503));
    assert_eq!(fleet.names(1..=19).await, vec![v(0); 19]);
}
