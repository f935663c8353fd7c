//! No change is lost, whatever fails.

use std::time::Duration;

use seawall_sqlx::Dialect;
use seawall_testkit::{Mode, Proxy, eventually};

use crate::database::{Database, Server, run};
use crate::fleet::{Node, REDIS, all_see, caught_up, config, price, reloaded};

on_each_database!(
    another_node_delivers_what_a_dead_one_had_read,
    rows_stay_while_redis_is_down,
    following_resumes_after_the_database_restarts,
    changes_made_while_every_node_is_down_arrive,
    a_node_starts_while_redis_is_down,
);

/// SQLite has one writer at a time, so its commits are always in order.
#[tokio::test]
async fn transactions_that_commit_out_of_order_all_arrive() {
    for dialect in [Dialect::Postgres, Dialect::MySql] {
        let db = Database::new(dialect).await;
        let node = Node::new(&db).await;
        let follower = node.follow(&db, node.feed()).await;
        all_see(&[&node], &db, 2, Some(20)).await;

        let mut early = db.session("BEGIN; UPDATE products SET price = 11 WHERE id = 1").await;
        db.run("UPDATE products SET price = 21 WHERE id = 2").await;
        all_see(&[&node], &db, 2, Some(21)).await;
        caught_up(&follower).await;
        assert_eq!(price(&node, &db, 1).await, Some(10));
        run(&mut early, "COMMIT").await;
        all_see(&[&node], &db, 1, Some(11)).await;
    }
}

async fn another_node_delivers_what_a_dead_one_had_read(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let proxy = Proxy::to(REDIS.port());
    let (doomed, survivor) = (Node::with(config(&db, &proxy.url())).await, Node::new(&db).await);
    let follower = doomed.follow(&db, doomed.feed()).await;
    all_see(&[&survivor], &db, 1, Some(10)).await;

    proxy.set(Mode::Silent);
    db.run("UPDATE products SET price = 11 WHERE id = 1").await;
    eventually("it has seen the row", async || follower.status().backlog == 1).await;
    follower.stop().await;
    assert_eq!((db.outbox_rows().await, price(&survivor, &db, 1).await), (1, Some(10)));

    survivor.follow(&db, survivor.feed()).await;
    all_see(&[&survivor], &db, 1, Some(11)).await;
}

async fn rows_stay_while_redis_is_down(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let proxy = Proxy::to(REDIS.port());
    let (drainer, reader) = (Node::with(config(&db, &proxy.url())).await, Node::new(&db).await);
    let follower = drainer.follow(&db, drainer.feed()).await;
    all_see(&[&reader], &db, 1, Some(10)).await;
    all_see(&[&reader], &db, 2, Some(20)).await;

    proxy.set(Mode::Cut);
    db.run("UPDATE products SET price = 11 WHERE id = 1").await;
    eventually("Redis is blamed", async || {
        follower.status().problem.is_some_and(|why| why.contains("Redis"))
    })
    .await;
    db.run("UPDATE products SET price = 21 WHERE id = 2").await;
    eventually("the backlog and its age show", async || {
        let status = follower.status();
        status.backlog == 2 && status.lag > Duration::from_millis(600)
    })
    .await;
    assert_eq!(db.outbox_rows().await, 2);

    proxy.heal();
    all_see(&[&reader, &drainer], &db, 1, Some(11)).await;
    all_see(&[&reader, &drainer], &db, 2, Some(21)).await;
    caught_up(&follower).await;
    assert_eq!(follower.status().problem, None);
}

async fn following_resumes_after_the_database_restarts(dialect: Dialect) {
    let db = Database::on_own_server(dialect).await;
    let proxy = Proxy::to(REDIS.port());
    let (drainer, reader) = (Node::with(config(&db, &proxy.url())).await, Node::new(&db).await);
    let follower = drainer.follow(&db, drainer.feed()).await;
    for (id, price) in [(1, 10), (2, 20), (3, 30)] {
        all_see(&[&reader], &db, id, Some(price)).await;
    }

    // The second change is one that the node has not even tried to send when the database goes.
    proxy.set(Mode::Cut);
    db.run("UPDATE products SET price = 11 WHERE id = 1").await;
    eventually("the node is stuck", async || follower.status().problem.is_some()).await;
    db.run("UPDATE products SET price = 21 WHERE id = 2").await;
    match &*db.server {
        Server::Postgres(server) => server.restart(),
        Server::MariaDb(server) => server.restart(),
        // With no server, the nearest thing is a writer that goes away in mid-transaction.
        Server::Sqlite(_) => drop(db.session("BEGIN EXCLUSIVE; DELETE FROM products").await),
    }
    proxy.heal();
    db.run("UPDATE products SET price = 31 WHERE id = 3").await;
    for (id, price) in [(1, 11), (2, 21), (3, 31)] {
        all_see(&[&reader], &db, id, Some(price)).await;
    }
}

async fn changes_made_while_every_node_is_down_arrive(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let before = Node::new(&db).await;
    before.follow(&db, before.feed()).await.stop().await;
    all_see(&[&before], &db, 1, Some(10)).await;
    reloaded(&before.products, [2]).await;
    drop(before);

    db.run("UPDATE products SET price = 11 WHERE id = 1").await;
    let after = Node::new(&db).await;
    assert_eq!(price(&after, &db, 1).await, Some(10), "Redis still has the old value");
    after.follow(&db, after.feed()).await;
    assert_eq!(price(&after, &db, 1).await, Some(11), "the first pass is part of the start");
    assert_eq!(price(&after, &db, 2).await, Some(0), "other entries stay");
}

async fn a_node_starts_while_redis_is_down(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let proxy = Proxy::to(REDIS.port());
    let (drainer, reader) = (Node::with(config(&db, &proxy.url())).await, Node::new(&db).await);
    all_see(&[&reader], &db, 1, Some(10)).await;
    proxy.set(Mode::Cut);
    db.run("UPDATE products SET price = 11").await;
    assert!(drainer.follow(&db, drainer.feed()).await.status().problem.is_some());
    proxy.heal();
    all_see(&[&reader], &db, 1, Some(11)).await;
}
