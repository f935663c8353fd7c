//! Every route, on each database.

use futures_util::future::join;
use seawall_testkit::{MariaDb, Postgres};
use serde_json::json;

use crate::rig::Shop;

async fn every_route(shop: &Shop) {
    assert_eq!(
        shop.json("/products/2").await,
        json!({ "id": 2, "name": "Product 2", "price_cents": 200 })
    );
    assert_eq!(shop.name(-1).await, Err(404));

    let name = "it's \"new\"; -- 海堤 🌊";
    for id in [2, -1] {
        shop.rename(id, name).await;
        assert_eq!(shop.name(id).await.as_deref(), Ok(name));
    }
    assert_eq!(shop.request("DELETE", "/products/2").await.0, 204);
    let many = shop.json("/products?ids=3,2,-1,3").await;
    assert_eq!([0, 1, 2, 3].map(|at| many[at]["id"].as_i64()), [Some(3), None, Some(-1), Some(3)]);
    assert_eq!(shop.json("/products?ids=").await, json!([]));
    assert_eq!(shop.request("GET", "/products?ids=1,x").await.0, 400);
}

/// Two shops race to create the table.
async fn on(url: &str) {
    let flags = ["--database", url];
    let (shop, other) = join(Shop::start(&flags), Shop::start(&flags)).await;
    every_route(&shop).await;
    assert_eq!(other.name(10_000).await.as_deref(), Ok("Product 10000"));
}

#[tokio::test]
async fn with_no_flags() {
    every_route(&Shop::start(&[]).await).await;
}

#[tokio::test]
async fn on_postgres() {
    on(&Postgres::start().url()).await;
}

#[tokio::test]
async fn on_mariadb() {
    on(&MariaDb::start().url()).await;
}

#[test]
fn a_bad_redis_url_stops_the_shop_without_showing_the_password() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_shop"))
        .args(["--redis", "redsi://:hunter2@localhost"])
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && message.contains("redis_url") && !message.contains("hunter2"),
        "{message}"
    );
}
