//! What each kind of change invalidates, and what it leaves alone.

use std::time::Duration;

use seawall::{Cache, Clock, Config, Filter, Served};
use seawall_sqlx::{Dialect, Feed, Pool, View};
use seawall_testkit::eventually;

use crate::database::{Database, run};
use crate::fleet::{Node, REDIS, all_see, caught_up, config, price, reloaded};

on_each_database!(
    plain_sql_reaches_two_nodes,
    an_update_invalidates_only_the_views_whose_columns_changed,
    a_rollback_invalidates_nothing,
    an_upsert_is_followed,
    no_comparison_hides_a_change,
    a_change_is_invalidated_again_after_settle,
    a_native_pool_works_without_redis,
    inserts_and_deletes_reach_the_filter,
);

async fn plain_sql_reaches_two_nodes(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let nodes = [&Node::new(&db).await, &Node::new(&db).await];
    for node in nodes {
        node.follow(&db, node.feed()).await;
    }
    all_see(&nodes, &db, 7, None).await;
    db.run("INSERT INTO products VALUES (7, 'seven', 70, NULL)").await;
    all_see(&nodes, &db, 7, Some(70)).await;

    db.run("UPDATE products SET price = 71 WHERE id = 7").await;
    all_see(&nodes, &db, 7, Some(71)).await;

    all_see(&nodes, &db, 8, None).await;
    db.run("UPDATE products SET id = 8 WHERE id = 7").await;
    all_see(&nodes, &db, 7, None).await;
    all_see(&nodes, &db, 8, Some(71)).await;

    db.run("DELETE FROM products WHERE id = 8").await;
    all_see(&nodes, &db, 8, None).await;
    eventually("the outbox is empty", async || db.outbox_rows().await == 0).await;
}

async fn an_update_invalidates_only_the_views_whose_columns_changed(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let (drainer, reader) = (Node::new(&db).await, Node::new(&db).await);
    let totals = View::all(&drainer.cache::<i64>("totals")).depends_on(["category"]);
    let follower =
        drainer.follow(&db, drainer.feed_of_all_views().table("products", [totals])).await;
    let totals = reader.cache::<i64>("totals");
    let reloaded_after = async |sql: &str| {
        db.run(sql).await;
        caught_up(&follower).await;
        reader.hear_from(&drainer).await;
        [
            reloaded(&reader.products, 1..=4).await,
            reloaded(&reader.names, 1..=4).await,
            reloaded(&reader.lists, [100, 200, 300]).await,
            reloaded(&totals, [0]).await,
        ]
    };
    reloaded_after("SELECT 1").await;
    let cases: [(_, [&[i64]; 4]); 7] = [
        ("UPDATE products SET name = 'uno' WHERE id = 1", [&[1], &[1], &[], &[]]),
        ("UPDATE products SET price = 21 WHERE id = 2", [&[2], &[], &[200], &[]]),
        ("UPDATE products SET name = NULL WHERE id = 3", [&[3], &[3], &[], &[]]),
        ("UPDATE products SET name = name, price = price WHERE id = 3", [&[3], &[], &[], &[]]),
        ("UPDATE products SET category = 300 WHERE id = 1", [&[1], &[], &[100, 300], &[0]]),
        ("INSERT INTO products VALUES (4, 'four', 40, NULL)", [&[4], &[4], &[], &[0]]),
        ("DELETE FROM products WHERE id = 2", [&[2], &[2], &[200], &[0]]),
    ];
    for (sql, wanted) in cases {
        assert_eq!(reloaded_after(sql).await, wanted, "{sql}");
    }
}

async fn a_rollback_invalidates_nothing(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed()).await;
    reloaded(&node.products, 1..=3).await;

    let mut writer = db.session("BEGIN; UPDATE products SET price = 0").await;
    caught_up(&follower).await;
    run(&mut writer, "ROLLBACK").await;
    run(&mut writer, "BEGIN; SAVEPOINT s; DELETE FROM products; ROLLBACK TO SAVEPOINT s").await;
    run(&mut writer, "UPDATE products SET price = 0 WHERE id = 2; COMMIT").await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, 1..=3).await, [2]);
}

async fn an_upsert_is_followed(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let node = Node::new(&db).await;
    let follower = node.follow(&db, node.feed_of_all_views()).await;
    let on_conflict = "ON CONFLICT (id) DO UPDATE SET";
    let or_update = db.pick([on_conflict, "ON DUPLICATE KEY UPDATE", on_conflict]);
    let mut writes = vec![(
        format!("INSERT INTO products (id) VALUES (1) {or_update} category = 200"),
        [100, 200],
    )];
    if dialect != Dialect::Postgres {
        let pragma = db.pick(["", "", "PRAGMA recursive_triggers = ON;"]);
        writes.push((
            format!("{pragma} REPLACE INTO products VALUES (1, 'one', 10, 300)"),
            [200, 300],
        ));
    }
    for (sql, lists) in writes {
        reloaded(&node.products, 1..=3).await;
        reloaded(&node.lists, [100, 200, 300]).await;
        db.run(&sql).await;
        caught_up(&follower).await;
        assert_eq!(reloaded(&node.products, 1..=3).await, [1]);
        assert_eq!(reloaded(&node.lists, [100, 200, 300]).await, lists);
    }
}

async fn no_comparison_hides_a_change(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let title = db.pick(["citext", "VARCHAR(9) COLLATE utf8mb4_general_ci", "TEXT COLLATE NOCASE"]);
    db.run(db.pick(["CREATE EXTENSION citext", "SELECT 1", "SELECT 1"])).await;
    db.run(&format!(
        "CREATE TABLE notes (id BIGINT, title {title}, body JSON, weight FLOAT4, other INT)"
    ))
    .await;
    db.run("INSERT INTO notes VALUES (1, 'a', '[1]', 1.0000001, 0)").await;
    let node = Node::new(&db).await;
    let view = View::key(&node.products, ["id"]).depends_on(["title", "body", "weight"]);
    let follower = node.follow(&db, Feed::new("shop").table("notes", [view])).await;
    reloaded(&node.products, [1, 2]).await;

    for change in ["title = 'A'", "title = 'A '", "body = '[2]'", "weight = 1.0000002", "other = 1"]
    {
        db.run(&format!("UPDATE notes SET {change}")).await;
        caught_up(&follower).await;
        let wanted: &[i64] = if change == "other = 1" { &[] } else { &[1] };
        assert_eq!(reloaded(&node.products, [1, 2]).await, wanted, "{change}");
    }
}

async fn a_change_is_invalidated_again_after_settle(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let (clock, settle) = (Clock::manual(), Duration::from_secs(5));
    let node = Node::with(config(&db, &REDIS.url()).clock(clock.clone()).settle(settle)).await;
    let follower = node.follow(&db, node.feed()).await;
    reloaded(&node.products, [2]).await;
    db.run("UPDATE products SET price = 11 WHERE id = 1").await;
    caught_up(&follower).await;

    let from_a_lagging_replica = node.products.get(&1, async || 10).await;
    assert_eq!(price(&node, &db, 1).await, Some(from_a_lagging_replica));
    clock.advance(settle);
    all_see(&[&node], &db, 1, Some(11)).await;
    assert_eq!(reloaded(&node.products, [2]).await, [0; 0], "the install's clear is not repeated");
}

async fn a_native_pool_works_without_redis(dialect: Dialect) {
    async fn follow_through(db: &Database, pool: &impl Pool) {
        let node = Node::with(Config::new().ignore_env()).await;
        node.feed().install(pool).await.unwrap();
        let follower = node.feed().start(pool).await.unwrap();
        assert!(follower.warnings().iter().any(|warning| warning.contains("without Redis")));
        all_see(&[&node], db, 1, Some(10)).await;
        db.run("UPDATE products SET price = 11").await;
        all_see(&[&node], db, 1, Some(11)).await;
        eventually("the outbox is empty", async || db.outbox_rows().await == 0).await;
        follower.stop().await;
        node.feed().uninstall(pool).await.unwrap();
    }
    fn one_connection<D: sqlx::Database>(url: &str) -> sqlx::Pool<D> {
        sqlx::pool::PoolOptions::new().max_connections(1).connect_lazy(url).unwrap()
    }
    let db = Database::new(dialect).await;
    match dialect {
        Dialect::Postgres => follow_through(&db, &one_connection::<sqlx::Postgres>(&db.url)).await,
        Dialect::MySql => follow_through(&db, &one_connection::<sqlx::MySql>(&db.url)).await,
        _ => follow_through(&db, &one_connection::<sqlx::Sqlite>(&db.url)).await,
    }
}

async fn inserts_and_deletes_reach_the_filter(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let (drainer, reader) = (Node::new(&db).await, Node::new(&db).await);
    let ids = |node: &Node| {
        let builder = Cache::<i64, i64>::builder("ids").ttl(Duration::from_secs(3_600));
        // A cached absence would answer before the filter.
        builder.absent_ttl(Duration::from_millis(1)).handle(&node.handle).build().unwrap()
    };
    drainer
        .follow(&db, Feed::new("shop").table("products", [View::key(&ids(&drainer), ["id"])]))
        .await;
    reader.hear_from(&drainer).await;
    let ids = ids(&reader);
    let filter = Filter::cuckoo(db.pool.clone(), |pool| {
        sqlx::query_scalar("SELECT id FROM products").fetch(pool)
    });
    ids.filter(filter).await.unwrap();
    let read = async |id: i64| {
        let sql = sqlx::AssertSqlSafe(format!("SELECT id FROM products WHERE id = {id}"));
        let (row, served) =
            seawall::observe(ids.get(&id, || sqlx::query_scalar(sql).fetch_optional(&db.pool)))
                .await;
        (row.unwrap(), served)
    };

    db.run("INSERT INTO products (id) VALUES (7)").await;
    eventually("the filter holds the new key", async || ids.stats().filter_keys == 4).await;
    assert_eq!(read(7).await.0, Some(7));

    db.run("DELETE FROM products WHERE id = 1").await;
    // Many reads at a time, as the filter only bites in a flood.
    eventually("the filter refuses the deleted key", async || {
        for absent in 1_000..1_020 {
            read(absent).await;
        }
        read(1).await.1 == Served::Filtered
    })
    .await;
    assert_eq!((ids.stats().filter_scans, ids.stats().filter_mistakes), (1, 0));
}
