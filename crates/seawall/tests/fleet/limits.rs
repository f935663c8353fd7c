//! Each stated limit: at it, two nodes share the value; past it, each still gets the right answer.

use seawall::{Cache, Key, Served, Value};
use seawall_testkit::Redis;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::*;

/// Whether a second node got the value without loading it.
async fn is_shared<K, V>(key: K, value: V) -> bool
where
    K: Key + Serialize + DeserializeOwned,
    V: Value + Serialize + DeserializeOwned + PartialEq,
{
    let (redis, db) = (Redis::start(), Database::new());
    let mut served = Served::Loaded;
    for _ in 0..2 {
        let node = db.node(&redis.url()).await;
        let cache =
            Cache::<K, V>::builder("limits").handle(&node.handle).ttl(LONG).build().unwrap();
        let load = || async { std::io::Result::Ok(Some(value.clone())) };
        let answer: std::io::Result<Option<V>>;
        (answer, served) = seawall::observe(cache.get(&key, load)).await;
        assert!(answer.unwrap().as_ref() == Some(&value));
    }
    served <= Served::Redis
}

#[tokio::test]
async fn a_key_may_have_64_kib() {
    let key = |bytes: usize| "k".repeat(bytes - "\"\"".len());
    assert!(is_shared(key(64 << 10), 7).await);
    assert!(!is_shared(key((64 << 10) + 1), 7).await);
}

#[tokio::test]
async fn a_value_may_have_16_mib_however_well_it_compresses() {
    const STRING_HEADER: usize = 5;
    let mut random = fastrand::Rng::with_seed(1);
    // It repeats too far apart for LZ4 to see.
    let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(1 << 17).collect();
    for piece in [&noise, "v"] {
        let mut value = piece.repeat((16 << 20) / piece.len());
        value.truncate((16 << 20) - STRING_HEADER);
        assert!(is_shared(1, value.clone()).await);
        assert!(!is_shared(1, value + "v").await);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Nested(Vec<Nested>);

#[tokio::test]
async fn a_value_may_be_200_levels_deep() {
    let nested = |levels| (1..levels).fold(Nested::default(), |inner, _| Nested(vec![inner]));
    assert!(is_shared(1, nested(200)).await);
    assert!(!is_shared(1, nested(201)).await);
}
