//! Many changes at once, and an outbox that nobody drains.

use metrics_exporter_prometheus::PrometheusBuilder;
use seawall_sqlx::{Dialect, Feed, View};
use seawall_testkit::eventually;

use crate::database::{Database, run};
use crate::fleet::{Node, caught_up, reloaded};

on_each_database!(
    a_large_backlog_goes_key_by_key_and_a_huge_one_clears,
    an_undrained_outbox_stays_bounded_and_holds_up_no_writer,
);

async fn a_large_backlog_goes_key_by_key_and_a_huge_one_clears(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed()).await;
    let keys = [1, 1_000, 3_000, 5_499];
    reloaded(&node.products, keys).await;

    db.run(&Database::many_products(1_000, 4_500)).await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, keys).await, keys[1..]);

    db.run(&Database::many_products(10_000, 21_000)).await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, keys).await, keys);
    assert_eq!(follower.status().clears, 2, "one for the install, and one for the backlog");
}

async fn an_undrained_outbox_stays_bounded_and_holds_up_no_writer(dialect: Dialect) {
    let db = Database::new(dialect).await;
    db.run("CREATE TABLE quiet (id BIGINT)").await;
    let node = Node::new(&db).await;
    let feed = node.feed().table("quiet", [View::key(&node.names, ["id"])]);
    node.follow(&db, feed.clone()).await.stop().await;
    reloaded(&node.products, [1, 2]).await;
    reloaded(&node.names, [1]).await;
    db.run("UPDATE products SET price = 0 WHERE id = 1; INSERT INTO quiet VALUES (1)").await;

    // Trims must pass over this transaction's row, and leave no lock that stops the last writer.
    let has_many_writers = dialect != Dialect::Sqlite;
    let begin = if has_many_writers {
        "BEGIN; UPDATE products SET price = 0 WHERE id = 2"
    } else {
        "SELECT 1"
    };
    let mut slow = db.session(begin).await;
    db.run(&Database::many_products(100_000, 45_000)).await;
    let mut trimmer =
        db.session(&format!("BEGIN; {}", Database::many_products(200_000, 30_000))).await;
    if has_many_writers {
        db.run(&Database::many_products(300_000, 2_100)).await;
        run(&mut slow, "COMMIT").await;
    }
    run(&mut trimmer, "COMMIT").await;
    let rows = db.outbox_rows().await;
    assert!(rows < 70_000, "{rows} rows");

    caught_up(&node.follow(&db, feed).await).await;
    assert_eq!(reloaded(&node.products, [1, 2]).await, [1, 2]);
    assert_eq!(reloaded(&node.names, [1]).await, [1]);
    eventually("the outbox is empty", async || db.outbox_rows().await == 0).await;
}

#[tokio::test]
async fn a_clear_of_a_tag_view_reaches_every_tagged_entry() {
    let db = Database::new(Dialect::Sqlite).await;
    let node = Node::new(&db).await;
    let follower = node
        .follow(&db, Feed::new("shop").table("products", [View::tag("category:{category}")]))
        .await;
    reloaded(&node.lists, [100, 200]).await;
    db.run("INSERT INTO products (id, category) VALUES (9, X'ff')").await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.lists, [100, 200]).await, [100, 200]);
}

#[tokio::test]
async fn the_status_is_published_as_metrics() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _on_this_thread = metrics::set_default_local_recorder(&recorder);
    let db = Database::new(Dialect::Sqlite).await;
    let node = Node::new(&db).await;
    node.feed().install(&db.pool).await.unwrap();
    db.run("UPDATE products SET price = 0").await;
    node.follow(&db, node.feed()).await.stop().await;

    let published = recorder.handle().render();
    let value = |name: &str| {
        let series = format!("seawall_follow_{name}{{feed=\"shop\"}} ");
        published
            .lines()
            .find_map(|line| line.strip_prefix(&series)?.parse::<f64>().ok())
            .expect(name)
    };
    assert_eq!(
        ["backlog_rows", "delivered_total", "clears_total", "healthy"].map(value),
        [4.0, 4.0, 1.0, 1.0]
    );
    assert!(value("lag_seconds") > 0.0);
}
