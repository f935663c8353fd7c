//! Changes that only some databases have, or fire no trigger for.

use seawall_sqlx::{Dialect, Feed, Follower, View};

use crate::database::{Database, OUTBOX, run};
use crate::fleet::{Node, all_see, caught_up, reloaded};
use crate::setup::assert_says;

on_each_database!(
    emptying_the_table_clears_or_is_warned_of,
    a_cascade_is_followed_or_warned_of,
    a_key_that_ignores_case_is_warned_of,
);

fn warns(follower: &Follower, words: &str) -> bool {
    follower.warnings().iter().any(|warning| warning.contains(words))
}

async fn emptying_the_table_clears_or_is_warned_of(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed()).await;
    reloaded(&node.products, [1]).await;
    db.run(db.pick(["TRUNCATE products", "TRUNCATE products", "DELETE FROM products"])).await;
    caught_up(&follower).await;
    let is_missed = reloaded(&node.products, [1]).await.is_empty();
    assert_eq!([is_missed, warns(&follower, "TRUNCATE")], [dialect == Dialect::MySql; 2]);
    assert_eq!(follower.warnings().len(), usize::from(is_missed));
}

async fn a_cascade_is_followed_or_warned_of(dialect: Dialect) {
    let db = Database::new(dialect).await;
    db.run("CREATE TABLE reviews (id BIGINT, product BIGINT, FOREIGN KEY (product) REFERENCES products (id) ON DELETE CASCADE)").await;
    db.run("INSERT INTO reviews VALUES (5, 1)").await;
    let node = Node::new(&db).await;
    let follower = node
        .follow(&db, Feed::new("shop").table("reviews", [View::key(&node.names, ["id"])]))
        .await;
    reloaded(&node.names, [5]).await;
    db.run("DELETE FROM products WHERE id = 1").await;
    caught_up(&follower).await;
    let is_missed = reloaded(&node.names, [5]).await.is_empty();
    assert_eq!([is_missed, warns(&follower, "foreign key")], [dialect == Dialect::MySql; 2]);
}

async fn a_key_that_ignores_case_is_warned_of(dialect: Dialect) {
    let db = Database::new(dialect).await;
    db.run(db.pick([
        "CREATE EXTENSION citext; CREATE TABLE users (email citext PRIMARY KEY)",
        "CREATE TABLE users (email VARCHAR(99) PRIMARY KEY)",
        "CREATE TABLE users (email TEXT COLLATE NOCASE PRIMARY KEY)",
    ]))
    .await;
    let node = Node::new(&db).await;
    let view = View::key(&node.cache::<String>("users"), ["email"]);
    assert!(warns(
        &node.follow(&db, Feed::new("shop").table("users", [view])).await,
        "ignores case"
    ));
}

#[tokio::test]
async fn postgres_partitions_and_replica_sessions_are_followed() {
    let db = Database::new(Dialect::Postgres).await;
    db.run(
        "CREATE SCHEMA \"Sales\"; CREATE TABLE \"Sales\".parts (id BIGINT) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF \"Sales\".parts FOR VALUES FROM (0) TO (10)",
    )
    .await;
    let node = Node::new(&db).await;
    let feed = Feed::new("shop").table_in("Sales", "parts", [View::key(&node.products, ["id"])]);
    let follower = node.follow(&db, feed.clone()).await;
    assert!(warns(&follower, "partitions"));
    db.run("CREATE TABLE high PARTITION OF \"Sales\".parts FOR VALUES FROM (10) TO (20)").await;

    let keys = [1, 2, 11];
    reloaded(&node.products, keys).await;
    for (sql, wanted) in [
        ("INSERT INTO low VALUES (1)", &[1][..]),
        ("UPDATE \"Sales\".parts SET id = 11", &[1, 11]),
        ("SET session_replication_role = replica; DELETE FROM high", &[11]),
        ("TRUNCATE low", &keys),
    ] {
        db.session(sql).await;
        caught_up(&follower).await;
        assert_eq!(reloaded(&node.products, keys).await, wanted, "{sql}");
    }

    db.run("ALTER TABLE \"Sales\".parts DISABLE TRIGGER ALL").await;
    assert_says(feed.start(&db.pool).await, "disabled");
    node.follow(&db, feed.clone()).await;
    feed.uninstall(&db.pool).await.unwrap();
}

#[tokio::test]
async fn after_an_install_by_another_role_the_owner_can_add_partitions() {
    let db = Database::new(Dialect::Postgres).await;
    let owner = crate::database::pool(&db.user(&["ALL ON SCHEMA public"]).await);
    let mut owner = owner.acquire().await.unwrap();
    run(&mut owner, "CREATE TABLE parts (id BIGINT) PARTITION BY RANGE (id)").await;
    let node = Node::new(&db).await;
    let feed = Feed::new("shop").table("parts", [View::key(&node.products, ["id"])]);
    let follower = node.follow(&db, feed).await;
    reloaded(&node.products, [1, 2]).await;
    run(&mut owner, "CREATE TABLE low PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (1)")
        .await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, [1, 2]).await, [1]);
}

/// Only PostgreSQL 18 can make one, so the catalogue is told that the column is one.
#[tokio::test]
async fn a_virtual_postgres_column_is_refused() {
    let db = Database::new(Dialect::Postgres).await;
    db.run(
        "UPDATE pg_attribute SET attgenerated = 'v' \
         WHERE attrelid = 'products'::regclass AND attname = 'price'",
    )
    .await;
    let view = View::key(&Node::new(&db).await.products, ["id"]).depends_on(["price"]);
    assert_says(Feed::new("shop").table("products", [view]).install(&db.pool).await, "STORED");
}

#[tokio::test]
async fn one_postgres_transaction_notes_a_bounded_number_of_rows() {
    let db = Database::new(Dialect::Postgres).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed()).await;
    reloaded(&node.products, [1]).await;
    let undone = format!("SAVEPOINT s; {}; ROLLBACK TO s", Database::many_products(10, 51_000));
    let mut writer = db
        .session(&format!("BEGIN; {undone}; UPDATE products SET price = 0 WHERE id = 1; COMMIT"))
        .await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, [1]).await, [1], "a rollback also undoes the count");

    run(
        &mut writer,
        &format!("BEGIN; {}; DELETE FROM products; COMMIT", Database::many_products(10, 51_000)),
    )
    .await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, [1]).await, [1]);
    assert!(follower.status().delivered < 50_010);
}

#[tokio::test]
async fn sqlite_warns_of_replace_and_of_a_rollback_journal() {
    let db = Database::new(Dialect::Sqlite).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed_of_all_views()).await;
    assert!(
        matches!(follower.warnings(), [only] if only.contains("category:") && only.contains("REPLACE"))
    );

    let pool = crate::database::pool(&db.url.replace('?', "-plain?"));
    sqlx::raw_sql("CREATE TABLE products (id INTEGER PRIMARY KEY)").execute(&pool).await.unwrap();
    node.feed().install(&pool).await.unwrap();
    assert!(
        matches!(node.feed().start(&pool).await.unwrap().warnings(), [only] if only.contains("WAL"))
    );
}

#[tokio::test]
async fn a_mariadb_sweep_collects_what_a_rolled_back_trim_left() {
    let db = Database::new(Dialect::MySql).await;
    let node = Node::new(&db).await;
    node.follow(&db, node.feed()).await.stop().await;
    reloaded(&node.products, [1]).await;
    db.run("UPDATE products SET price = 0 WHERE id = 1").await;
    let old_rows = format!("SELECT COUNT(*) FROM {OUTBOX} WHERE id BETWEEN 1 AND 9");
    // A jump in the ids stands for the many changes between trims.
    let skip_to_trim = async |trim: i64| {
        let id = 50_000 + trim * 1_021 - 1;
        db.run(&format!("INSERT INTO {OUTBOX} VALUES ({id}, 0, 0, '', '')")).await;
    };

    skip_to_trim(1).await;
    let mut trimmer = db.session("BEGIN; UPDATE products SET price = 0 WHERE id = 2").await;
    for trim in [2, 4_999] {
        skip_to_trim(trim).await;
        db.run("UPDATE products SET price = 0 WHERE id = 3").await;
    }
    run(&mut trimmer, "ROLLBACK").await;
    assert_eq!(db.number(&old_rows).await, 1);

    skip_to_trim(2 * 4_999).await;
    db.run("UPDATE products SET price = 0 WHERE id = 2").await;
    assert_eq!(db.number(&old_rows).await, 0);
    node.follow(&db, node.feed()).await;
    assert_eq!(reloaded(&node.products, [1]).await, [1]);
}

#[tokio::test]
async fn one_mariadb_statement_notes_a_bounded_number_of_rows() {
    let db = Database::new(Dialect::MySql).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed()).await;
    let bulk = Database::many_products(10, 51_000);
    db.run(&format!(
        "CREATE PROCEDURE undone() BEGIN START TRANSACTION; {bulk}; ROLLBACK; \
         UPDATE products SET price = 0 WHERE id = 1; END"
    ))
    .await;
    reloaded(&node.products, [1, 2]).await;
    db.run("CALL undone()").await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, [1, 2]).await, [1], "each statement counts anew");

    db.run(&bulk).await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, [1, 2]).await, [1, 2]);
    assert!(follower.status().delivered < 50_010);
}

#[tokio::test]
async fn a_mariadb_import_does_not_lock_the_drained_outbox() {
    let db = Database::new(Dialect::MySql).await;
    let node = Node::new(&db).await;
    node.follow(&db, node.feed()).await;
    db.run(&format!("OPTIMIZE TABLE {OUTBOX}")).await;
    let unchecked = "SET unique_checks = 0, foreign_key_checks = 0";
    let _import =
        db.session(&format!("{unchecked}; BEGIN; INSERT INTO products (id) VALUES (7)")).await;
    all_see(&[&node], &db, 1, Some(10)).await;
    db.run("UPDATE products SET price = 11 WHERE id = 1").await;
    all_see(&[&node], &db, 1, Some(11)).await;
}
