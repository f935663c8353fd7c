//! `--filter`, `--follow`, `--warm` and `/metrics`.

use futures_util::future::join;
use seawall_testkit::{MariaDb, Postgres, Redis, eventually};

use crate::rig::{Fleet, Shop};

#[tokio::test]
async fn a_flood_of_absent_ids_reaches_neither_the_database_nor_redis() {
    for kind in ["bloom", "cuckoo"] {
        let fleet = Fleet::start(2, &["--filter", kind]).await;
        fleet.postgres.sql("INSERT INTO product_rows VALUES (-7, 'behind our back', 1)");
        for first in (100_000..120_000).step_by(200) {
            assert_eq!(fleet.names(first..first + 200).await, vec![Err(404); 200]);
            if first == 110_000 {
                fleet.shops[0].rename(-1, "new").await;
                assert_eq!(fleet.shops[0].name(-1).await.as_deref(), Ok("new"));
            }
        }
        let (queries, keys) = (fleet.queries().await, fleet.redis.query::<i64>(&["DBSIZE"]));
        assert!(queries <= 200 && keys <= 400, "{kind}: {queries} queries, {keys} keys");
        eventually("calm traffic finds the row", async || fleet.shops[1].name(-7).await.is_ok())
            .await;
    }
}

#[tokio::test]
async fn three_nodes_warm_each_row_once() {
    let fleet = Fleet::start(3, &["--warm", "5000"]).await;
    let warm_up = fleet.queries().await;
    assert_eq!(fleet.postgres.sql("SELECT sum(ids) FROM spans").trim(), "5000");
    assert!(fleet.names((1..=5_000).step_by(49)).await.iter().all(Result::is_ok));
    assert_eq!(fleet.queries().await, warm_up);

    let (_, metrics) = fleet.shops[0].request("GET", "/metrics").await;
    assert!(
        metrics.contains("seawall_") && metrics.contains("shop::products::product"),
        "{metrics}"
    );
}

async fn follows(url: &str) {
    let redis = Redis::start();
    let flags = ["--database", url, "--redis", &redis.url(), "--follow"];
    let (first, second) = join(Shop::start(&flags), Shop::start(&flags)).await;
    sqlx::any::install_default_drivers();
    let other_writer = sqlx::AnyPool::connect(url).await.unwrap();
    let see = async |expected: [Result<&str, u16>; 2]| {
        let expected = expected.map(|name| name.map(String::from));
        for shop in [&first, &second] {
            eventually("the change arrives", async || {
                [shop.name(1).await, shop.name(-1).await] == expected
            })
            .await;
        }
    };
    see([Ok("Product 1"), Err(404)]).await;
    for (statement, expected) in [
        ("UPDATE products SET name = 'a' WHERE id = 1", [Ok("a"), Err(404)]),
        ("UPDATE products SET id = -1 WHERE id = 1", [Err(404), Ok("a")]),
        ("INSERT INTO products VALUES (1, 'b', 1)", [Ok("b"), Ok("a")]),
        ("DELETE FROM products WHERE id = -1", [Ok("b"), Err(404)]),
    ] {
        sqlx::query(statement).execute(&other_writer).await.unwrap();
        see(expected).await;
    }
}

#[tokio::test]
async fn plain_sql_reaches_two_nodes_on_each_database() {
    follows(&Postgres::start().url()).await;
    follows(&MariaDb::start().url()).await;
    let folder = tempfile::tempdir().unwrap();
    follows(&format!("sqlite://{}/shop.db?mode=rwc", folder.path().display())).await;
}
