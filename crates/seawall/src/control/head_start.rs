//! A starting node copies the fleet's hot entries from Redis.
//!
//! An attribute's cache is made at its first call, and only then are its types known. So records
//! wait here as bytes, subject to invalidations like any entry, and a new store takes them in
//! before anybody can see it.
//!
//! An invalidation comes here first and to the stores second, and a store leaves here under the
//! lock that makes it visible. So each invalidation reaches one or the other.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::hot_keys::{self, HotKey};
use crate::key::{Key, Value};
use crate::node::{Member, Node};
use crate::remote::{Record, Remote, Target};
use crate::store::Store;

const MOST_CACHES: usize = 256;
const CACHES_AT_ONCE: usize = 8;
/// Larger transfers would hold up the reads that share the connection.
const BYTES_A_CACHE: u64 = 4 << 20;
const MOST_BYTES: u64 = 64 << 20;
/// Other programs in the namespace have caches that this one never makes.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(crate) struct HeadStart(Mutex<HashMap<String, Vec<Slot>>>);

#[derive(Clone)]
struct Slot {
    hot: HotKey,
    /// `None` while it is on its way.
    record: Option<Arc<Record>>,
}

impl HeadStart {
    pub(crate) fn invalidated(&self, target: &Target) {
        let mut caches = self.0.lock();
        match target {
            Target::Entry { cache, key } => {
                if let Some(slots) = caches.get_mut(&**cache) {
                    slots.retain(|slot| slot.hot.key != *key);
                }
            }
            Target::Cache(cache) => _ = caches.remove(&**cache),
            Target::Tag(tag) => caches.values_mut().for_each(|slots| {
                slots.retain(|slot| !slot.hot.tags.iter().any(|own| own == tag));
            }),
            Target::Filter(_) => {}
            Target::Everything => caches.clear(),
        }
    }

    pub(crate) fn discard(&self) {
        self.invalidated(&Target::Everything);
    }

    /// Fills a store that nobody can see yet. Call the result under the lock that publishes it.
    pub(crate) fn give_to<'a, K: Key, V: Value>(
        &'a self,
        store: &'a Arc<Store<K, V>>,
    ) -> impl FnOnce() {
        let slots = self.0.lock().get(&store.spec.name).cloned().unwrap_or_default();
        let records: Vec<_> = slots.iter().filter_map(|slot| slot.record.clone()).collect();
        if !records.is_empty() {
            store.adopt(store.keys_that_fit(slots.iter().map(|slot| &*slot.hot.key)), &records);
        }
        move || {
            let left = self.0.lock().remove(&store.spec.name).unwrap_or_default();
            if left.len() < slots.len() {
                store.forget_all();
            }
        }
    }

    /// False if the cache's store has been made meanwhile.
    fn deliver(&self, cache: &str, keys: &[HotKey], records: Vec<Option<Record>>) -> bool {
        let mut caches = self.0.lock();
        let Some(slots) = caches.get_mut(cache) else { return false };
        for (hot, record) in keys.iter().zip(records) {
            if let Some(slot) = slots.iter_mut().find(|slot| slot.hot.key == hot.key) {
                slot.record = record.map(Arc::new);
            }
        }
        true
    }
}

pub(super) async fn fetch(node: Weak<Node>, remote: Arc<Remote>) {
    let caches = remote.listed(hot_keys::CACHES).await.unwrap_or_default();
    let room = Mutex::new(MOST_BYTES);
    // The caches that were busy last come last.
    let fetches: Vec<_> = (caches.iter().rev().take(MOST_CACHES))
        .map(|cache| fetch_cache(&node, &remote, cache, &room))
        .collect();
    stream::iter(fetches).buffer_unordered(CACHES_AT_ONCE).count().await;
    node.upgrade().inspect(|node| _ = node.control.started.set(()));
    tokio::time::sleep(KEPT_FOR).await;
    node.upgrade().inspect(|node| node.control.head_start.discard());
}

async fn fetch_cache(node: &Weak<Node>, remote: &Arc<Remote>, cache: &str, room: &Mutex<u64>) {
    let mut keys = hot_keys::listed(remote, cache).await;
    let texts: Vec<_> = keys.iter().map(|hot| &*hot.key).collect();
    let (mut sizes, mut own_room) = (remote.sizes(cache, &texts).await.into_iter(), BYTES_A_CACHE);
    keys.retain(|_| {
        let (size, mut room) = (sizes.next().unwrap_or(0), room.lock());
        let fits = (1..=own_room.min(*room)).contains(&size);
        if fits {
            (own_room, *room) = (own_room - size, *room - size);
        }
        fits
    });
    let Some(node) = node.upgrade().filter(|node| !keys.is_empty() && node.is_enabled()) else {
        return;
    };
    let head_start = &node.control.head_start;
    let slots = keys.iter().map(|hot| Slot { hot: hot.clone(), record: None }).collect();
    head_start.0.lock().insert(cache.into(), slots);
    if node.member(cache).is_none() {
        let wanted = keys.iter().map(|hot| (hot.key.clone(), hot.tags.clone())).collect();
        if head_start.deliver(cache, &keys, remote.records(cache, wanted).await) {
            return;
        }
    }
    head_start.0.lock().remove(cache);
    let Some(member) = node.member(cache) else { return };
    let copy = move || member.fetch_encoded(&keys.iter().map(|hot| &*hot.key).collect::<Vec<_>>());
    _ = tokio::task::spawn_blocking(copy).await;
}
