//! What the fleet and its operators need of a store, without its types.

use std::sync::Arc;

use super::hot_keys::HotKey;
use crate::key::{Key, Value};
use crate::stats::Counters;
use crate::store::Store;

pub(crate) trait Managed {
    fn counters(&self) -> &Counters;
    /// Empty for a cache that never leaves the process.
    fn hot_keys(&self, at_most: usize) -> Vec<HotKey>;
    /// Copies these encoded keys from Redis. It blocks.
    fn fetch_encoded(self: Arc<Self>, keys: &[&str]);
}

impl<K: Key, V: Value> Managed for Store<K, V> {
    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn hot_keys(&self, at_most: usize) -> Vec<HotKey> {
        let hot_key = |(key, rate)| {
            let tags = self.spec.tags.as_ref().map(|tags| tags(&key)).unwrap_or_default();
            HotKey::new(self.key_text(&key)?, tags, rate)
        };
        self.ranking.hottest(at_most).into_iter().filter_map(hot_key).collect()
    }

    fn fetch_encoded(self: Arc<Self>, keys: &[&str]) {
        self.fetch(self.keys_that_fit(keys.iter().copied()));
    }
}

impl<K: Key, V: Value> Store<K, V> {
    fn key_text(&self, key: &K) -> Option<String> {
        self.spec.codec.as_ref()?.encode_key(key).ok()
    }

    /// Reads a key as a person types it: JSON, or a string without its quotes.
    pub(crate) fn read_key(&self, typed: &str) -> Option<K> {
        let codec = self.spec.codec.as_ref()?;
        let quoted = || codec.decode_key(&serde_json::to_string(typed).ok()?).ok();
        codec.decode_key(typed).ok().or_else(quoted)
    }

    /// The first of the encoded `keys`, as many as the local tier holds.
    pub(super) fn keys_that_fit<'a>(&self, keys: impl Iterator<Item = &'a str>) -> Vec<K> {
        let capacity = self.policy.bounds.entries.try_into().unwrap_or(usize::MAX);
        keys.filter_map(|key| self.read_key(key)).take(capacity).collect()
    }
}
