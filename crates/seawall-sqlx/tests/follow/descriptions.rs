//! Feeds that cannot work, and the SQL of one that can.

use std::time::Duration;

use seawall::Cache;
use seawall_sqlx::{Dialect, Feed, View};

use crate::database::Database;
use crate::fleet::{Node, caught_up, reloaded};
use crate::setup::assert_says;

fn cache<K: seawall::Key>(name: &str) -> Cache<K, u8> {
    Cache::builder(name).ttl(Duration::from_secs(3_600)).build_local().unwrap()
}

/// Triggers stay in users' databases and migrations, and builds must agree on their names and on
/// what they write. A change to these files needs a new version in the names.
#[test]
fn the_sql_is_pinned() {
    let view = View::key(&cache::<(i64, String)>("page"), ["tenant", "slug"]).depends_on(["body"]);
    let feed = Feed::new("shop").table("pages", [view]);
    for (dialect, pinned) in [
        (Dialect::Postgres, include_str!("golden/postgres.sql")),
        (Dialect::MySql, include_str!("golden/mysql.sql")),
        (Dialect::Sqlite, include_str!("golden/sqlite.sql")),
    ] {
        let statements = [feed.install_sql(dialect).unwrap(), feed.uninstall_sql(dialect).unwrap()];
        let sql = statements.concat().join(";\n\n") + ";\n";
        assert_eq!(sql, pinned.replace("\r\n", "\n"));
    }
}

#[test]
fn a_bad_description_is_refused_with_its_cause() {
    let (one, two) = (cache::<i64>("one"), cache::<(i64, uuid::Uuid)>("two"));
    let feed = |view| Feed::new("shop").table("t", [view]);
    let good = || View::key(&one, ["id"]);
    for (feed, words) in [
        (Feed::new("Shop; --").table("t", [good()]), "its name must have"),
        (Feed::new("s".repeat(25)).table("t", [good()]), "its name must have"),
        (Feed::new("shop"), "no views"),
        (feed(good()).poll_every(Duration::ZERO), "`poll_every`"),
        (feed(good()).table("t", [good()]), "twice"),
        (feed(good()).table_in("s", "t", [good()]), "only PostgreSQL"),
        (
            feed(View::key(&one, ["a", "b"])),
            "more columns than the key has parts: the key is `i64`",
        ),
        (feed(View::key(&two, ["a"])), "fewer columns"),
        (feed(View::key(&two, ["a", "b", "c"])), "more columns"),
        (feed(View::key(&one, [""; 0])), "no key column"),
        (feed(View::key(&one, ["a\\"])), "backslash"),
        (feed(View::key(&one, ["$seawall$"])), "`$seawall`"),
        (feed(View::tag("user:{id")), "braces"),
        (feed(View::tag("user:id}")), "braces"),
        (feed(View::tag("user:{}")), "is empty"),
    ] {
        assert_says(feed.install_sql(Dialect::Sqlite), words);
    }
}

#[tokio::test]
async fn a_local_cache_in_a_fleet_is_followed_only_by_tag() {
    let db = Database::new(Dialect::Sqlite).await;
    let (drainer, reader) = (Node::new(&db).await, Node::new(&db).await);
    let builder = Cache::<i64, u8>::builder("local").ttl(Duration::from_secs(3_600));
    let local = builder.tags(|id| vec![format!("product:{id}")]).build_local().unwrap();
    let by_key = Feed::new("shop").table("products", [View::key(&local, ["id"])]);
    assert_says(drainer.handle.scope(by_key.start(&db.pool)).await, "the cache is local");

    let follower =
        drainer.follow(&db, Feed::new("shop").table("products", [View::tag("product:{id}")])).await;
    reader.hear_from(&drainer).await;
    reader.handle.scope(reloaded(&local, [1, 2])).await;
    db.run("UPDATE products SET price = 0 WHERE id = 1").await;
    caught_up(&follower).await;
    reader.hear_from(&drainer).await;
    assert_eq!(reader.handle.scope(reloaded(&local, [1, 2])).await, [1]);
}
