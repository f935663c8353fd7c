//! Rehearsing on a user's own database.

use seawall_testkit::{MariaDb, Port, Postgres, Redis};
use sqlx::{Connection, SqliteConnection};

use crate::command::{PATIENT, Ran, figure, file, path, seawall};

fn rehearse(words: &str, database: &str, query: &str, keys: &str) -> Ran {
    let keys = file(keys);
    let words = format!("drill {words} --connections 2");
    seawall(&words, &["--database", database, "--query", query, "--keys", path(&keys)])
}

#[test]
fn postgres_gets_only_protected_reads_unless_asked() {
    let (postgres, redis) = (Postgres::start(), Redis::start());
    postgres.sql(
        "CREATE TABLE items (id int PRIMARY KEY, code uuid, price numeric, added timestamptz, note text);
         INSERT INTO items SELECT n, md5(n::text)::uuid, 1.5, now(), NULL FROM generate_series(1, 3) n",
    );
    let (url, query) = (postgres.url(), "SELECT * FROM items WHERE id = $1");
    let words = format!(
        "penetration stampede cold-start --rate 20 --json {PATIENT} --redis {}",
        redis.url()
    );
    let drill = rehearse(&words, &url, query, "\u{feff}id\r\n1\r\n\r\n2\r\n2\r\n3\r\n").json();
    for (scenario, loads) in [("penetration", 6), ("stampede", 1), ("cold-start", 3)] {
        assert_eq!(
            ["loads", "errors"].map(|name| figure(&drill, scenario, "seawall", name)),
            [loads, 0]
        );
    }
    assert!(!drill["scenarios"].to_string().contains("cache-aside"));
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);

    let drill = rehearse("stampede --rate 20 --json --unprotected", &url, query, "1").json();
    assert_eq!(
        ["loads", "errors"].map(|name| figure(&drill, "stampede", "no-cache", name)),
        [10, 0]
    );

    let by_code = "SELECT * FROM items WHERE code = $1";
    let code = "c4ca4238-a0b9-2382-0dcc-509a6f75849b";
    rehearse("stampede", &url, by_code, code).gave_up("write $1::text::uuid");
    rehearse("stampede --rate 20", &url, &format!("{by_code}::text::uuid"), code).text();
    rehearse("stampede", &url, query, "1\n2\nthree")
        .gave_up("line 3: --query needs a whole number");
    rehearse("stampede", &url, query, "77").gave_up("finds no row");
    rehearse("stampede", &url, "SELECT * FROM items", "1").gave_up("exactly one parameter");
    rehearse("stale-race", &url, query, "1").gave_up("only on the built-in database");
}

#[test]
fn postgres_refuses_writes_however_they_are_dressed() {
    let postgres = Postgres::start();
    postgres.sql(
        "CREATE TABLE items AS SELECT 1 AS id;
         CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM items RETURNING id'",
    );
    for (query, cause) in [
        ("DELETE FROM items WHERE id = $1", "must return rows"),
        ("DELETE FROM items WHERE id = $1 RETURNING id", "read-only transaction"),
        ("SELECT wipe() WHERE $1 = 1", "read-only transaction"),
        (
            "SELECT set_config('transaction_read_only', 'off', false), wipe() WHERE $1 = 1",
            "read-write mode",
        ),
        ("SELECT $1::int; COMMIT; DELETE FROM items", "multiple commands"),
    ] {
        rehearse("stampede", &postgres.url(), query, "1").gave_up(cause);
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM items").trim(), "1");
}

#[test]
fn mysql_is_read_and_refuses_writes() {
    let mariadb = MariaDb::start();
    mariadb.sql(
        "CREATE TABLE items (id int PRIMARY KEY, price decimal(5, 2), added datetime, note text);
         INSERT INTO items VALUES (1, 1.5, now(), NULL)",
    );
    let query = "SELECT * FROM items WHERE id = ? AND @@max_statement_time = 5";
    let drill =
        rehearse("stampede --rate 20 --json --unprotected", &mariadb.url(), query, "1").json();
    assert_eq!(
        ["loads", "errors"].map(|name| figure(&drill, "stampede", "no-cache", name)),
        [10, 0]
    );

    rehearse("stampede", &mariadb.url(), "DELETE FROM items WHERE id = ? RETURNING id", "1")
        .gave_up("--query");
    assert_eq!(mariadb.sql("SELECT count(*) FROM items").trim(), "1");
}

#[tokio::test]
async fn sqlite_is_only_read_and_keys_and_queries_stay_text() {
    let (database, report) = (file(""), file(""));
    let url = format!("sqlite:{}?mode=rwc", path(&database));
    let key = "<script>'\"\x1b[2J&";
    let mut connection = SqliteConnection::connect(&url).await.unwrap();
    let create = sqlx::query("CREATE TABLE items AS SELECT ? AS id, 1.5 AS price, NULL AS note");
    create.bind(key).execute(&mut connection).await.unwrap();
    let before = std::fs::read(&database).unwrap();

    let words = format!("stampede --rate 20 --report {}", path(&report));
    let ran = rehearse(&words, &url, "SELECT * FROM items WHERE id = ? -- <img>\x07", key);
    assert!(ran.never_said("\x1b").never_said("\x07").text().contains(r#"<script>'"\u{1b}[2J&"#));
    let page = std::fs::read_to_string(&report).unwrap();
    assert!(page.contains(r#"&lt;script&gt;'"\u{1b}[2J&amp;"#) && page.contains("-- &lt;img&gt;"));

    let write = "SELECT ?; PRAGMA query_only = OFF; DELETE FROM items";
    rehearse("stampede", &url, write, key).gave_up("readonly");
    assert_eq!(std::fs::read(&database).unwrap(), before);
}

#[test]
fn an_unusable_database_is_an_error_with_the_cause_and_no_password() {
    let closed = Port::reserve();
    for (url, cause) in [
        ("postgres://app:hunter2@127.0.0.1:PORT/shop", "refused"),
        ("mysql://app:hunter2@127.0.0.1:PORT/shop", "refused"),
        ("postgres://app:hunter2/@127.0.0.1:PORT/shop", "not a valid URL"),
        ("oracle://app:hunter2@127.0.0.1:PORT", "must start with"),
    ] {
        let url = url.replace("PORT", &closed.number().to_string());
        rehearse("", &url, "SELECT $1", "1").gave_up(cause).never_said("hunter2");
    }
}
