//! The permissions that docs/redis.md lists are enough, on every topology, over TLS.

use seawall::Served;
use seawall_testkit::{Redis, RedisBuilder};

use crate::support::*;

/// The rules in the table under "Permissions", apart from the sentinels' own.
fn documented_rules() -> String {
    let page = include_str!("../../../../docs/redis.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Permissions")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|') && !line.contains("+sentinel"));
    let quoted = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    let rules: Vec<_> = quoted.filter(|text| text.starts_with(['+', '~'])).collect();
    rules.join(" ").replace(r"\|", "|")
}

fn locked_down() -> RedisBuilder {
    Redis::builder().tls().user("app", "s3cret", &documented_rules())
}

async fn use_every_command<'a>(url: &str, servers: impl IntoIterator<Item = &'a Redis>) {
    assert!(url.starts_with("rediss"));
    let db = Database::new();
    let (a, b) = (db.node(url).await, db.node(url).await);
    for by in By::ALL {
        a.get_many(0..20).await;
        b.assert_right(0..20).await;
        a.change(by, 1).await;
        b.hear(&a).await;
        b.assert_right(0..20).await;
    }
    let version = a.cache.put(&2, || async { db.write(2) }).await;
    b.hear(&a).await;
    assert_eq!(b.served(2).await, (version, Served::Redis));
    let held = a.hold(30).await;
    let (answer, _) = tokio::join!(b.served(30), async {
        // Long enough for a renewal.
        tokio::time::sleep(seconds(1) / 2).await;
        held.release().await
    });
    assert_eq!(answer, (1, Served::Redis));
    for server in servers {
        let refused: Vec<redis::Value> = server.query(&["ACL", "LOG"]);
        assert_eq!(refused, []);
    }
}

#[tokio::test]
async fn on_one_server() {
    let redis = locked_down().start();
    use_every_command(&redis.url().replace('?', "/3?"), [&redis]).await;
}

#[tokio::test]
async fn on_sentinel() {
    let group = locked_down().start_sentinel_with_password("other");
    use_every_command(&group.url(), [group.primary()]).await;
}

#[tokio::test]
async fn on_a_cluster() {
    let cluster = locked_down().start_cluster(3, 0);
    use_every_command(&cluster.url(), cluster.nodes()).await;
}
