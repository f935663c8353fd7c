//! Installing, starting, deploying another build, and removing.

use futures_util::future::join_all;
use seawall_sqlx::{Dialect, Error, Feed, View};
use seawall_testkit::eventually;

use crate::database::{Database, OUTBOX, pool};
use crate::fleet::{Node, REDIS, all_see, caught_up, config, reloaded};

on_each_database!(
    many_nodes_install_at_once_and_uninstall_leaves_nothing,
    the_sql_works_as_a_migration_run_twice,
    start_up_names_what_is_missing,
    builds_with_different_views_run_side_by_side,
    two_services_each_hear_of_a_change,
    triggers_lost_with_a_rebuilt_table_are_reported,
);

async fn objects(db: &Database) -> i64 {
    let lists: &[&str] = db.pick([
        &["SELECT relname AS name FROM pg_class", "SELECT proname FROM pg_proc", "SELECT tgname FROM pg_trigger"][..],
        &[
            "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()",
            "SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()",
            "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
        ],
        &["SELECT name FROM sqlite_master"],
    ]);
    db.number(&format!(
        "SELECT COUNT(*) FROM ({}) o WHERE name LIKE 'seawall%'",
        lists.join(" UNION ALL ")
    ))
    .await
}

async fn many_nodes_install_at_once_and_uninstall_leaves_nothing(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let feed = node.feed_of_all_views();
    let start = async |_| {
        let pool = pool(&db.url);
        feed.install(&pool).await.unwrap();
        node.handle.scope(feed.start(&pool)).await.unwrap()
    };
    for follower in join_all((0..6).map(start)).await {
        caught_up(&follower).await;
        follower.stop().await;
    }

    // Installing again takes no lock, so an open write is not in its way.
    let rows = db.outbox_rows().await;
    let writer = db.session("BEGIN; UPDATE products SET price = 0").await;
    feed.install(&db.pool).await.unwrap();
    assert_eq!(db.outbox_rows().await, rows);
    drop(writer);

    for _ in 0..2 {
        node.feed().uninstall(&db.pool).await.unwrap();
    }
    assert_eq!(objects(&db).await, 0);
    db.run("UPDATE products SET price = 1").await;
}

async fn the_sql_works_as_a_migration_run_twice(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let feed = node.feed_of_all_views();
    all_see(&[&node], &db, 1, Some(10)).await;
    db.run("UPDATE products SET price = 11").await;

    let statements = feed.install_sql(dialect).unwrap();
    for statement in &statements {
        db.run(statement).await;
    }
    let installed = objects(&db).await;
    db.run(&statements.join(";\n")).await;
    assert_eq!(objects(&db).await, installed);

    let follower = node.handle.scope(feed.start(&db.pool)).await.unwrap();
    all_see(&[&node], &db, 1, Some(11)).await;
    db.run("UPDATE products SET price = 12").await;
    all_see(&[&node], &db, 1, Some(12)).await;
    follower.stop().await;
    for _ in 0..2 {
        db.run(&feed.uninstall_sql(dialect).unwrap().join(";\n")).await;
    }
    assert_eq!(objects(&db).await, 0);
}

#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

async fn start_up_names_what_is_missing(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let by = |column: &str| View::key(&node.products, [column]);
    for (table, view, words) in [
        ("product", by("id"), r#"table "product" does not exist"#),
        ("shop.products", by("id"), "`table_in`"),
        ("products", by("sku"), r#"no column "sku": it has ["id", "name", "price", "category"]"#),
        ("products", by("id").depends_on(["nmae"]), r#"no column "nmae""#),
    ] {
        let feed = Feed::new("shop").table(table, [view]);
        assert_says(feed.install(&db.pool).await, words);
        assert_says(feed.start(&db.pool).await, words);
    }
    assert_eq!(objects(&db).await, 0);
    assert_says(node.feed().start(&db.pool).await, "is not installed");
    node.feed().install(&db.pool).await.unwrap();
    assert_says(
        node.feed_of_all_views().start(&db.pool).await,
        r#"cache "names" is not installed"#,
    );

    let denied = db.pick(["denied", "denied", "readonly"]);
    let reader = pool(&match dialect {
        Dialect::Sqlite => db.url.replace("rwc", "ro"),
        _ => db.user(&["SELECT, TRIGGER ON products", &format!("SELECT ON {OUTBOX}")]).await,
    });
    assert_says(node.feed().start(&reader).await, "could not delete from the outbox");
    assert_says(node.feed_of_all_views().install(&reader).await, denied);
}

async fn builds_with_different_views_run_side_by_side(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let (old, new) = (Node::new(&db).await, Node::new(&db).await);
    new.follow(&db, new.feed_of_all_views()).await.stop().await;
    let old_follower = old.follow(&db, old.feed()).await;
    assert!(old_follower.warnings().iter().any(|warning| warning.contains("Feed::prune")));
    reloaded(&new.names, [1, 2]).await;

    db.run("UPDATE products SET name = 'uno' WHERE id = 1").await;
    caught_up(&old_follower).await;
    new.follow(&db, new.feed_of_all_views()).await.stop().await;
    assert_eq!(reloaded(&new.names, [1, 2]).await, [1], "the old build left the row alone");

    db.run("UPDATE products SET name = 'dos' WHERE id = 2").await;
    old.feed().prune(&db.pool).await.unwrap();
    assert_says(new.feed_of_all_views().start(&db.pool).await, "is not installed");
    all_see(&[&old], &db, 3, Some(30)).await;
    db.run("UPDATE products SET name = 'tres', price = 31 WHERE id = 3").await;
    all_see(&[&old], &db, 3, Some(31)).await;
    eventually("the outbox is empty", async || db.outbox_rows().await == 0).await;
}

async fn two_services_each_hear_of_a_change(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let shop = Node::new(&db).await;
    let billing =
        Node::with(config(&db, &REDIS.url()).namespace(format!("{}-billing", db.name))).await;
    shop.follow(&db, shop.feed()).await;
    let billing_feed =
        Feed::new("shop_v1").table("products", [View::key(&billing.products, ["id"])]);
    billing.follow(&db, billing_feed).await;
    all_see(&[&shop, &billing], &db, 1, Some(10)).await;
    db.run("UPDATE products SET price = 11").await;
    all_see(&[&shop, &billing], &db, 1, Some(11)).await;

    shop.feed().uninstall(&db.pool).await.unwrap();
    db.run("UPDATE products SET price = 12").await;
    all_see(&[&billing], &db, 1, Some(12)).await;
}

async fn triggers_lost_with_a_rebuilt_table_are_reported(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed()).await;
    db.run("UPDATE products SET price = 11").await;
    all_see(&[&node], &db, 1, Some(11)).await;
    caught_up(&follower).await;
    all_see(&[&node], &db, 1, Some(11)).await;

    db.run("DROP TABLE products").await;
    db.create_products().await;
    eventually("it is reported", async || {
        follower.status().problem.is_some_and(|why| why.contains("not installed"))
    })
    .await;
    node.feed().install(&db.pool).await.unwrap();
    all_see(&[&node], &db, 1, Some(10)).await;
    eventually("the report ends", async || follower.status().problem.is_none()).await;
}
