//! Nodes with several caches of the `products` table, and ways to see what they hold.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use seawall::{Cache, Config, Key, Seawall, Served};
use seawall_sqlx::{Feed, Follower, View};
use seawall_testkit::{Redis, eventually};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::database::Database;

const LONG: Duration = Duration::from_secs(3_600);

pub static REDIS: LazyLock<Redis> = LazyLock::new(Redis::start);

/// With nothing that ends an entry but an invalidation.
pub fn config(database: &Database, redis_url: &str) -> Config {
    let config = Config::new().ignore_env().redis_url(redis_url).namespace(&database.name);
    config
        .redis_timeout(Duration::from_secs(20))
        .max_lag(Duration::from_secs(120))
        .settle(Duration::ZERO)
}

pub struct Node {
    pub handle: Seawall,
    /// By id, with all columns.
    pub products: Cache<i64, u8>,
    /// By id, with only the name.
    pub names: Cache<i64, u8>,
    /// By category, through a tag.
    pub lists: Cache<i64, u8>,
    signal: Cache<i64, u8>,
}

impl Node {
    pub async fn new(database: &Database) -> Self {
        Self::with(config(database, &REDIS.url())).await
    }

    pub async fn with(config: Config) -> Self {
        let handle = Seawall::new(config).unwrap();
        eventually("the node has joined", async || handle.connected().await).await;
        let builder = |name| Cache::builder(name).ttl(LONG).absent_ttl(LONG).handle(&handle);
        Self {
            products: builder("products").build().unwrap(),
            names: builder("names").build().unwrap(),
            lists: builder("lists").tags(|id| vec![format!("category:{id}")]).build().unwrap(),
            signal: builder("signal").build().unwrap(),
            handle,
        }
    }

    pub fn cache<K: Key + Serialize + DeserializeOwned>(&self, name: &str) -> Cache<K, u8> {
        Cache::builder(name).ttl(LONG).handle(&self.handle).build().unwrap()
    }

    /// Only `products`.
    pub fn feed(&self) -> Feed {
        Feed::new("shop").table("products", [View::key(&self.products, ["id"])])
    }

    pub fn feed_of_all_views(&self) -> Feed {
        let names = View::key(&self.names, ["id"]).depends_on(["name"]);
        self.feed()
            .table("products", [names, View::tag("category:{category}").depends_on(["price"])])
    }

    /// Installs the feed and starts it.
    pub async fn follow(&self, database: &Database, feed: Feed) -> Follower {
        feed.install(&database.pool).await.unwrap();
        self.handle.scope(feed.start(&database.pool)).await.unwrap()
    }

    /// Waits until this node has had all that `sender` has delivered.
    pub async fn hear_from(&self, sender: &Self) {
        reloaded(&self.signal, [0]).await;
        sender.signal.invalidate(&0).await;
        eventually("the signal arrives", async || !reloaded(&self.signal, [0]).await.is_empty())
            .await;
    }
}

/// Reads the keys, and returns those that were not in the node's own tier.
pub async fn reloaded<K: Key>(cache: &Cache<K, u8>, keys: impl IntoIterator<Item = K>) -> Vec<K> {
    let mut missed = Vec::new();
    for key in keys {
        let read = cache.get(&key, async || 0);
        if seawall::observe(read).await.1 != Served::Local {
            missed.push(key);
        }
    }
    missed
}

/// The product's price, through the cache.
pub async fn price(node: &Node, database: &Database, id: i64) -> Option<u8> {
    let sql = format!("SELECT COALESCE(MAX(price), -1) FROM products WHERE id = {id}");
    let load = async || std::io::Result::Ok(u8::try_from(database.number(&sql).await).ok());
    node.products.get(&id, load).await.unwrap()
}

pub async fn all_see(nodes: &[&Node], database: &Database, id: i64, wanted: Option<u8>) {
    for node in nodes {
        let what = format!("product {id} costs {wanted:?}");
        eventually(&what, async || price(node, database, id).await == wanted).await;
    }
}

/// Waits until all that has been committed is delivered.
pub async fn caught_up(follower: &Follower) {
    // Two looks in a row, as the first may have begun before this call.
    for _ in 0..2 {
        let since = Instant::now();
        eventually("the outbox is drained", async || {
            let (waited, status) = (since.elapsed(), follower.status());
            status.backlog == 0 && status.lag < waited
        })
        .await;
    }
}
