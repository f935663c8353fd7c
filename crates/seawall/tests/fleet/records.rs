//! What is kept in Redis, and what other builds make of it.

use seawall::{Cache, Served, observe};
use seawall_testkit::Redis;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::*;

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[tokio::test]
async fn version_1_of_the_log_and_of_a_generation_is_pinned() {
    let (redis, db) = (Redis::start(), Database::new());
    let a = db.node(&redis.url()).await;
    a.get(7).await;
    for name in ["all", "c:rows", "t:row7"] {
        let generation: String = redis.query(&["GET", &format!("seawall:{name}")]);
        assert!(is_hex(generation.strip_prefix("SW1:").unwrap(), 16), "{generation}");
    }
    for by in By::ALL {
        a.change(by, 7).await;
    }

    let log = log(&redis);
    let (epoch, sender) = (log[0].0.split_once('-').unwrap().0, &log[1].2[..16]);
    assert!(epoch.len() == 16 && is_hex(sender, 16), "{log:?}");
    let masked = log.iter().map(|(id, field, text)| {
        format!("{id} {field} {text}").replace(epoch, "EPOCH").replace(sender, "SENDER")
    });
    assert_eq!(
        masked.collect::<Vec<_>>(),
        [
            "EPOCH-0 1 ",
            "EPOCH-49 1 SENDER\ne:rows=7",
            "EPOCH-96 1 SENDER\nt:row7",
            "EPOCH-143 1 SENDER\nc:rows"
        ]
    );
}

async fn build<V>(redis: &Redis, version: u32) -> (Node, Cache<u32, V>)
where
    V: seawall::Value + Serialize + DeserializeOwned,
{
    let node = Database::new().node(&redis.url()).await;
    let cache = Cache::builder("sizes").handle(&node.handle).ttl(LONG).version(version);
    (node, cache.max_value_bytes(100).build().unwrap())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Size {
    width: u32,
    height: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Size")]
struct Swapped {
    height: u32,
    width: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Size")]
struct Deeper {
    width: u32,
    height: u32,
    depth: Option<u32>,
}

#[tokio::test]
async fn another_builds_value_is_a_miss_or_right_and_its_invalidations_reach_both() {
    let redis = Redis::start();
    let (old_node, old) = build::<Size>(&redis, 0).await;
    for id in 0..3 {
        old.get(&id, || async { Size { width: 1, height: 2 } }).await;
    }

    let right = Swapped { width: 1, height: 2 };
    let (_, swapped) = build::<Swapped>(&redis, 0).await;
    assert_eq!(swapped.get(&0, || async { right.clone() }).await, right);

    let right = Deeper { width: 1, height: 2, depth: Some(3) };
    let (new_node, deeper) = build::<Deeper>(&redis, 0).await;
    assert_eq!(deeper.get(&1, || async { right.clone() }).await, right);
    // It may also have met the other two, while copying the fleet's hot keys.
    assert!(deeper.stats().unreadable >= 1);

    let right = Size { width: 10, height: 20 };
    let (_, in_millimetres) = build::<Size>(&redis, 1).await;
    assert_eq!(in_millimetres.get(&2, || async { right.clone() }).await, right);

    deeper.invalidate(&1).await;
    old_node.hear(&new_node).await;
    assert_eq!(old.get(&1, || async { right.clone() }).await, right);
}

#[tokio::test]
async fn awkward_values_arrive_equal_or_are_refused() {
    let redis = Redis::start();
    type Awkward = (serde_json::Value, Option<Option<u8>>);
    let ((_, a), (_, b)) = (build::<Awkward>(&redis, 0).await, build::<Awkward>(&redis, 0).await);
    let json = serde_json::json!({"a": [1, -2.5, null, {"b": "é"}]});
    for (id, value) in (0..).zip([(json.clone(), Some(Some(1))), (json, Some(None))]) {
        a.get(&id, || async { value.clone() }).await;
        let (answer, served) = observe(b.get(&id, || async { value.clone() })).await;
        assert_eq!(answer, value);
        assert!(served == Served::Redis || id == 1 && a.stats().unstorable == 1);
    }
}

#[tokio::test]
async fn a_value_over_the_limit_is_returned_and_the_small_one_is_gone() {
    let redis = Redis::start();
    let ((writer, a), (reader, b)) = (build(&redis, 0).await, build(&redis, 0).await);
    let large = "x".repeat(101);
    b.get(&1, || async { "small".to_owned() }).await;
    assert_eq!(a.put(&1, || async { large.clone() }).await, large);
    reader.hear(&writer).await;
    let answer: (String, _) = observe(b.get(&1, || async { large.clone() })).await;
    assert_eq!(answer, (large, Served::Loaded));
    assert_eq!([&a, &b].map(|cache: &Cache<u32, String>| cache.stats().unstorable), [1, 1]);
    assert_eq!(keys(&redis, "seawall:e:sizes*"), [""; 0]);
}

#[tokio::test]
async fn a_refresh_that_outgrows_the_limit_removes_the_small_value() {
    let (redis, db) = (Redis::start(), Database::new());
    let options = |cache| always_stale(cache).max_value_bytes(2);
    let a = db.node_with(patient(&redis.url()), options).await;
    a.get(1).await;
    assert_eq!(a.cache.get(&1, || async { u64::MAX }).await, u64::MAX);
    assert_eq!((a.cache.stats().unstorable, a.cache.stats().entries), (1, 0));
    assert_eq!(keys(&redis, &entry_key(1)), [""; 0]);
}
