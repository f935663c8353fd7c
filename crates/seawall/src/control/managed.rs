//! What the fleet and its operators need of a store, without its types.

use std::sync::Arc;

use super::hot_keys::HotKey;
use super::messages::{CacheReport, Finding};
use crate::entry::{Entry, Verdict};
use crate::key::{Key, Value};
use crate::node::Member;
use crate::stats::Counters;
use crate::store::Store;

const HOTTEST_REPORTED: usize = 10;
/// A longer key is cut short in a report.
const LONGEST_REPORTED: usize = 256;

pub(crate) trait Managed {
    /// Whether other nodes get what this one loads.
    fn is_shared(&self) -> bool;
    fn report(&self) -> CacheReport;
    fn find(&self, typed: &str) -> Finding;
    fn is_key(&self, typed: &str) -> bool;
    fn counters(&self) -> &Counters;
    /// Empty for a cache that never leaves the process.
    fn hot_keys(&self, at_most: usize) -> Vec<HotKey>;
    /// Copies these encoded keys from Redis. It blocks.
    fn fetch_encoded(self: Arc<Self>, keys: &[&str]);
}

impl<K: Key, V: Value> Managed for Store<K, V> {
    fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    fn report(&self) -> CacheReport {
        let text = |key: K| Some(self.key_text(&key)?.chars().take(LONGEST_REPORTED).collect());
        let hottest = self.ranking.hottest(HOTTEST_REPORTED).into_iter();
        let largest = self.largest().into_iter();
        CacheReport {
            stats: self.stats(),
            hottest: hottest.filter_map(|(key, rate)| Some((text(key)?, rate as f32))).collect(),
            largest: largest.filter_map(|(key, bytes)| Some((text(key)?, bytes))).collect(),
        }
    }

    fn find(&self, typed: &str) -> Finding {
        let Some(codec) = &self.spec.codec else { return Finding::LocalCache };
        let Some((text, key)) =
            self.read_key(typed).and_then(|key| Some((self.key_text(&key)?, key)))
        else {
            return Finding::NotAKey { key_type: std::any::type_name::<K>().into() };
        };
        let is_usable =
            |entry: &Entry<V>| self.verdict(entry, self.clock.now(), false) != Verdict::Gone;
        Finding::Key {
            key: text,
            tags: self.tags_of(&key),
            is_held: self.local.peek(&key, is_usable) == Some(true),
            is_sealed: codec.is_sealed(),
        }
    }

    fn is_key(&self, typed: &str) -> bool {
        self.read_key(typed).is_some()
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn hot_keys(&self, at_most: usize) -> Vec<HotKey> {
        let hot_key = |(key, rate)| HotKey::new(self.key_text(&key)?, self.tags_of(&key), rate);
        self.ranking.hottest(at_most).into_iter().filter_map(hot_key).collect()
    }

    fn fetch_encoded(self: Arc<Self>, keys: &[&str]) {
        self.fetch(self.keys_that_fit(keys.iter().copied()));
    }
}

impl<K: Key, V: Value> Store<K, V> {
    fn tags_of(&self, key: &K) -> Vec<String> {
        self.spec.tags.as_ref().map(|tags| tags(key)).unwrap_or_default()
    }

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
