//! The feed neither fails nor holds up the user's writes.

use futures_util::future::join_all;
use seawall_sqlx::Dialect;
use seawall_testkit::eventually;
use sqlx::{AnyConnection, Connection, Row};

use crate::database::{Database, OUTBOX, run};
use crate::fleet::{Node, all_see, caught_up, price, reloaded};

const SERVERS: [Dialect; 2] = [Dialect::Postgres, Dialect::MySql];

on_each_database!(
    busy_writers_and_two_drainers_end_with_no_stale_entry,
    the_writer_gets_its_own_last_id
);

async fn busy_writers_and_two_drainers_end_with_no_stale_entry(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let nodes = [&Node::new(&db).await, &Node::new(&db).await];
    for node in nodes {
        node.follow(&db, node.feed_of_all_views()).await;
    }
    let write = async |id: i64| {
        let snapshot = "SET default_transaction_isolation = 'repeatable read'";
        let mut writer =
            db.session(db.pick([snapshot, "SELECT 1", "PRAGMA busy_timeout = 60000"])).await;
        for round in 1..=60 {
            run(
                &mut writer,
                &format!("BEGIN; UPDATE products SET price = {round} WHERE id = {id}"),
            )
            .await;
            price(nodes[round % 2], &db, id).await;
            run(&mut writer, "COMMIT").await;
        }
    };
    join_all((1..=3).map(write)).await;
    for id in 1..=3 {
        all_see(&nodes, &db, id, Some(60)).await;
    }
}

async fn the_writer_gets_its_own_last_id(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let id = db.pick([
        "BIGSERIAL PRIMARY KEY",
        "BIGINT AUTO_INCREMENT PRIMARY KEY",
        "INTEGER PRIMARY KEY",
    ]);
    db.run(&format!("DROP TABLE products; CREATE TABLE products (id {id}, price INT)")).await;
    node.feed().install(&db.pool).await.unwrap();
    let last_id = db.pick(["lastval()", "CAST(LAST_INSERT_ID() AS SIGNED)", "last_insert_rowid()"]);
    let mut writer =
        db.session("INSERT INTO products (price) VALUES (1); UPDATE products SET price = 2").await;
    let row = sqlx::raw_sql(sqlx::AssertSqlSafe(format!("SELECT {last_id}")))
        .fetch_one(&mut writer)
        .await;
    assert_eq!(row.unwrap().get::<i64, _>(0), 1);
}

#[tokio::test]
async fn a_writer_needs_no_rights_on_the_outbox_and_no_search_path() {
    for dialect in SERVERS {
        let db = Database::new(dialect).await;
        let node = Node::new(&db).await;
        node.follow(&db, node.feed()).await;
        all_see(&[&node], &db, 1, Some(10)).await;
        let mut writer =
            AnyConnection::connect(&db.user(&["UPDATE ON products"]).await).await.unwrap();
        let shadow = format!(
            "CREATE TEMP TABLE {OUTBOX} (x INT); SET search_path = ''; UPDATE public.products SET price = 11"
        );
        run(&mut writer, db.pick([&shadow, "UPDATE products SET price = 11", ""])).await;
        all_see(&[&node], &db, 1, Some(11)).await;
    }
}

#[tokio::test]
async fn a_user_who_is_no_superuser_installs_and_follows() {
    for dialect in SERVERS {
        let db = Database::new(dialect).await;
        let node = Node::new(&db).await;
        let all = format!("ALL ON {}.*", db.name);
        let grants =
            db.pick([vec!["CREATE ON SCHEMA public", "TRIGGER ON products"], vec![&all], vec![]]);
        let pool = crate::database::pool(&db.user(&grants).await);
        node.feed().install(&pool).await.unwrap();
        let follower = node.feed().start(&pool).await.unwrap();
        let warns_of = db.pick(["session_replication_role", "TRUNCATE", ""]);
        assert!(
            matches!(follower.warnings(), [only] if only.contains(warns_of)),
            "{:?}",
            follower.warnings()
        );
        all_see(&[&node], &db, 1, Some(10)).await;
        db.run("UPDATE products SET price = 11").await;
        all_see(&[&node], &db, 1, Some(11)).await;
        node.feed().uninstall(&pool).await.unwrap();
    }
}

#[tokio::test]
async fn an_open_transaction_and_the_drain_do_not_wait_for_each_other() {
    for dialect in SERVERS {
        let db = Database::new(dialect).await;
        let node = Node::new(&db).await;
        node.follow(&db, node.feed()).await;
        let mut slow = db.session("BEGIN").await;
        for round in 0..3 {
            db.run(&Database::many_products(1_000 * (round + 1), 600)).await;
            run(&mut slow, &format!("UPDATE products SET price = {round} WHERE id = 1")).await;
            db.run(&format!("UPDATE products SET price = {round} WHERE id = 2")).await;
            eventually("committed rows go", async || db.outbox_rows().await == 0).await;
        }
    }
}

/// SQLite refuses to drop a column that a trigger names.
#[tokio::test]
async fn writes_outlive_a_dropped_column_and_a_dropped_outbox() {
    for dialect in SERVERS {
        let db = Database::new(dialect).await;
        let node = Node::new(&db).await;
        let follower = node.follow(&db, node.feed_of_all_views()).await;
        db.run("UPDATE products SET price = 1").await;
        db.run("ALTER TABLE products DROP COLUMN name").await;
        caught_up(&follower).await;
        reloaded(&node.names, [1, 2]).await;
        db.run("UPDATE products SET price = 2 WHERE id = 1").await;
        caught_up(&follower).await;
        assert_eq!(reloaded(&node.names, [1, 2]).await, [1, 2]);

        db.run(&format!("DROP TABLE {OUTBOX}")).await;
        db.run("UPDATE products SET price = 3").await;
        eventually("it is reported", async || follower.status().problem.is_some()).await;
    }
}

#[tokio::test]
async fn a_drain_does_not_write_to_sqlite_between_a_transactions_read_and_write() {
    let db = Database::new(Dialect::Sqlite).await;
    let node = Node::new(&db).await;
    node.follow(&db, node.feed()).await.stop().await;
    let mut writer =
        db.session("UPDATE products SET price = 11; BEGIN; SELECT * FROM products").await;
    let follower = node.follow(&db, node.feed()).await;
    follower.stop().await;
    run(&mut writer, "UPDATE products SET price = 12; COMMIT").await;
}
