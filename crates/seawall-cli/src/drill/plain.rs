//! Cache-aside as it is usually written: look, else load and store with a fixed lifetime, and
//! delete after a write. It never runs out of room, and takes a Redis error for a miss.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use seawall::__private::RawRedis;

pub struct Plain {
    pub ttl: Duration,
    pub store: Store,
}

pub enum Store {
    Memory(Mutex<HashMap<String, (String, Instant)>>),
    Redis { link: RawRedis, namespace: String },
}

impl Plain {
    pub async fn get(&self, keys: &[String]) -> Vec<Option<String>> {
        match &self.store {
            Store::Memory(entries) => {
                let (entries, now) = (entries.lock(), Instant::now());
                let live = |key| entries.get(key).filter(|(_, expiry)| now < *expiry);
                keys.iter().map(|key| live(key).map(|(value, _)| value.clone())).collect()
            }
            Store::Redis { link, namespace } => {
                let names: Vec<_> = keys.iter().map(|key| name(namespace, key)).collect();
                let values = link.get(&names).await.unwrap_or_else(|_| vec![None; keys.len()]);
                values.into_iter().map(|value| String::from_utf8(value?).ok()).collect()
            }
        }
    }

    pub async fn set(&self, rows: Vec<(String, String)>) {
        match &self.store {
            Store::Memory(entries) => {
                let expiry = Instant::now() + self.ttl;
                entries.lock().extend(rows.into_iter().map(|(key, value)| (key, (value, expiry))));
            }
            Store::Redis { link, namespace } => {
                let named = rows.into_iter().map(|(key, value)| (name(namespace, &key), value));
                _ = link.set(&named.collect::<Vec<_>>(), self.ttl).await;
            }
        }
    }

    pub async fn delete(&self, key: &str) {
        match &self.store {
            Store::Memory(entries) => _ = entries.lock().remove(key),
            Store::Redis { link, namespace } => _ = link.delete(&[&name(namespace, key)]).await,
        }
    }
}

fn name(namespace: &str, key: &str) -> String {
    format!("{namespace}:{key}")
}
