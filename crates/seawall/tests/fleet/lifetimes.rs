//! What a node owes the fleet outlasts its handle, and users' code that panics.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use seawall::{Cache, Clock, Delivery, Seawall};
use seawall_testkit::{Mode, Proxy, Redis, eventually};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[tokio::test]
async fn an_invalidation_is_delivered_after_its_handle_is_dropped() {
    let (redis, db) = (Redis::start(), Database::new());
    let proxy = Proxy::to(redis.port());
    let (reader, writer) = (db.node(&redis.url()).await, db.node(&proxy.url()).await);
    reader.get_many(1..3).await;

    let (version, brief) = (db.write(1), db.start_node(patient(&redis.url()), |cache| cache));
    brief.cache.invalidate(&1);
    drop(brief);
    eventually("the reader follows", async || reader.get(1).await == version).await;

    proxy.set(Mode::Cut);
    let version = db.write(2);
    assert_eq!(writer.cache.invalidate(&2).await, Delivery::Pending);
    drop(writer);
    proxy.heal();
    eventually("the reader follows later", async || reader.get(2).await == version).await;
}

/// Key 0 cannot be hashed on Seawall's own thread.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Touchy(u32);

impl Hash for Touchy {
    fn hash<H: Hasher>(&self, state: &mut H) {
        assert!(self.0 > 0 || std::thread::current().name() != Some("seawall"));
        self.0.hash(state);
    }
}

fn touchy(handle: &Seawall) -> Cache<Touchy, u64> {
    Cache::builder("touchy").handle(handle).ttl(LONG).build().unwrap()
}

async fn until_read(cache: &Cache<Touchy, u64>, id: u32, version: u64) {
    let is_read = async || cache.get(&Touchy(id), || async { version }).await == version;
    eventually("the version is read", is_read).await;
}

#[tokio::test]
async fn a_key_that_panics_does_not_stop_a_node_from_following_the_log() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    let (reader, writer) = (touchy(&a.handle), touchy(&b.handle));
    for id in [0, 1] {
        until_read(&reader, id, 1).await;
        writer.invalidate(&Touchy(id)).await;
        until_read(&reader, id, 2).await;
    }
}

#[tokio::test]
async fn a_key_that_panics_does_not_stop_writes_from_settling() {
    let (clock, settle) = (Clock::manual(), Duration::from_secs(1));
    let config = seawall::Config::new().ignore_env().clock(clock.clone()).settle(settle);
    let cache = touchy(&Seawall::new(config).unwrap());
    for id in [0, 1] {
        cache
            .put(&Touchy(id), || async { Err::<u64, _>(std::io::Error::other("lost")) })
            .await
            .ok();
        until_read(&cache, id, 1).await;
        clock.advance(settle);
        until_read(&cache, id, 2).await;
    }
}
