//! From a row's columns to a cache's key.

use seawall_sqlx::{Dialect, Feed, View};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::database::Database;
use crate::fleet::{Node, caught_up, reloaded};

on_each_database!(
    columns_fill_keys_of_each_type,
    a_key_that_cannot_be_read_clears_and_never_fails_the_write,
    names_are_quoted,
);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Place {
    tenant: Tenant,
    kind: Kind,
    is_open: bool,
    floor: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Tenant(u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Kind {
    Shop,
}

async fn columns_fill_keys_of_each_type(dialect: Dialect) {
    let db = Database::new(dialect).await;
    db.run(db.pick(["CREATE DOMAIN bytes AS bytea", "SELECT 1", "SELECT 1"])).await;
    let [uuid, bytes, text] = db.pick([
        ["uuid", "bytes", "text"],
        ["UUID", "VARBINARY(16)", "VARCHAR(20) CHARACTER SET latin1"],
        ["TEXT", "BLOB", "TEXT"],
    ]);
    db.run(&format!(
        "CREATE TABLE things (tenant BIGINT, slug {text}, empty TEXT, kind TEXT, is_open BOOLEAN, \
         floor INT, uuid {uuid}, packed {bytes}, raw {bytes})"
    ))
    .await;
    let node = Node::new(&db).await;
    let (pairs, places) = (node.cache::<(i64, String, String)>("pairs"), node.cache("places"));
    let (uuids, raws, pages) =
        (node.cache::<Uuid>("uuids"), node.cache::<Vec<u8>>("raws"), node.cache("pages"));
    let views = [
        View::key(&pairs, ["tenant", "slug", "empty"]),
        View::key(&places, ["tenant", "kind", "is_open", "floor"]),
        View::key(&uuids, ["uuid"]),
        View::key(&uuids, ["packed"]),
        View::key(&raws, ["raw"]),
        View::keys_from(&pages, ["tenant"], |tenant: i64| [(tenant, 1), (tenant, 2)]),
    ];
    let follower = node.follow(&db, Feed::new("shop").table("things", views)).await;

    let pair = |slug: &str| (7, slug.to_owned(), String::new());
    let place = |floor| Place { tenant: Tenant(7), kind: Kind::Shop, is_open: true, floor };
    let (uuid, packed) = (Uuid::from_u128(0xfeed << 64), Uuid::from_bytes(*b"valid as UTF-8 !"));
    let read = async || {
        (
            reloaded(&pairs, [pair("é,'-"), pair("e")]).await,
            reloaded(&places, [place(None), place(Some(0))]).await,
            reloaded(&uuids, [uuid, packed, Uuid::nil()]).await,
            reloaded(&raws, [vec![0, 255, 44], vec![0]]).await,
            reloaded(&pages, [(7, 1), (7, 2), (8, 1)]).await,
        )
    };
    read().await;
    let binary =
        |hex: &str| db.pick([format!("'\\x{hex}'"), format!("X'{hex}'"), format!("X'{hex}'")]);
    let (packed_sql, raw_sql) = (binary(&packed.simple().to_string()), binary("00ff2c"));
    let settings =
        db.pick(["SET bytea_output = 'escape'", "SET sql_mode = 'ANSI_QUOTES'", "SELECT 1"]);
    let row = format!("7, 'é,''-', '', 'Shop', TRUE, NULL, '{uuid}', {packed_sql}, {raw_sql}");
    db.session(&format!("{settings}; INSERT INTO things VALUES ({row})")).await;
    db.run("INSERT INTO things (tenant) VALUES (NULL)").await;
    caught_up(&follower).await;
    let wanted = (
        vec![pair("é,'-")],
        vec![place(None)],
        vec![uuid, packed],
        vec![vec![0, 255, 44]],
        vec![(7, 1), (7, 2)],
    );
    assert_eq!(read().await, wanted);
}

async fn a_key_that_cannot_be_read_clears_and_never_fails_the_write(dialect: Dialect) {
    let db = Database::new(dialect).await;
    db.run(&format!("CREATE TABLE codes (code {})", db.pick(["TEXT", "LONGTEXT", "TEXT"]))).await;
    let node = Node::new(&db).await;
    let view = View::keys_from(&node.products, ["code"], |code: u8| [100 / i64::from(code)]);
    let follower = node.follow(&db, Feed::new("shop").table("codes", [view])).await;
    reloaded(&node.products, [1, 2]).await;

    let cut_to_a_number = format!("{}100 and more", "0".repeat(998));
    let (panics, overflows, huge) = ("0", "256", "7".repeat(3_000_000));
    for code in ["100", "text", panics, overflows, &cut_to_a_number, &huge, "100"] {
        db.run(&format!("INSERT INTO codes VALUES ('{code}')")).await;
        caught_up(&follower).await;
        let wanted: &[i64] = if code == "100" { &[1] } else { &[1, 2] };
        assert_eq!(reloaded(&node.products, [1, 2]).await, wanted, "{code:.20}");
    }
    assert_eq!(follower.status().clears, 1 + 5);
}

async fn names_are_quoted(dialect: Dialect) {
    let db = Database::new(dialect).await;
    let (table, column) = ("Order \"a\" `b` 'c'; %s $$ é?", "select \"a\" `b` 'c' %I $1 --");
    let quote = db.pick(["\"", "`", "\""]);
    let [table_sql, column_sql] = [table, column]
        .map(|name| format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2))));
    db.run(&format!("CREATE TABLE {table_sql} ({column_sql} BIGINT, old_key INT)")).await;
    let node = Node::new(&db).await;
    let feed = Feed::new("shop")
        .table(table, [View::key(&node.products, [column]).depends_on(["old_key"])]);
    let follower = node.follow(&db, feed.clone()).await;

    reloaded(&node.products, 1..=3).await;
    db.run(&format!(
        "INSERT INTO {table_sql} VALUES (1, 0); UPDATE {table_sql} SET {column_sql} = 2"
    ))
    .await;
    caught_up(&follower).await;
    assert_eq!(reloaded(&node.products, 1..=3).await, [1, 2]);
    follower.stop().await;
    feed.uninstall(&db.pool).await.unwrap();
}
