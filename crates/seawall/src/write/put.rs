//! Storing a write's result.
//!
//! The writer marks the key, here and in Redis, before it writes. Any load, write or invalidation
//! of that key removes the mark. It stores only if both marks are still there, and else invalidates.
//! So the last writer to finish either was alone, or leaves nothing cached.

use smallvec::smallvec;

use super::Evictions;
use super::backlog::note_if_early;
use crate::Cache;
use crate::context::Context;
use crate::flight::Lead;
use crate::key::{Key, Value};
use crate::remote::{Budget, Claim, Lease};
use crate::store::{Found, Store};

pub(crate) async fn put<K: Key, V: Value, E>(
    cache: &Cache<K, V>,
    key: K,
    write: impl Future<Output = Result<Option<V>, E>>,
) -> Result<Option<V>, E> {
    let mut in_doubt = Evictions::new();
    in_doubt.key(cache, key.clone());
    let context = Context::current();
    let store = cache.store(context.handle.as_ref()).ok().filter(|_| !context.bypasses_cache());
    let marked = match &store {
        Some(store) => mark(store, &key).await.map(|marks| (store, marks, store.clock.now())),
        None => None,
    };

    let mut result = write.await;
    if let (Some((store, marks, born)), Ok(value)) = (marked, &mut result) {
        let found = store.found(value.take(), born, store.clock.now());
        let stored = keep(store, &key, marks, &found).await;
        *value = found.value;
        if stored && in_doubt.list.iter().all(|eviction| note_if_early(&store.node, eviction)) {
            in_doubt.list.clear();
            let ticket = store.with_target(&key, |shelf, target| shelf.remote.announce(target));
            store.screen().inspect(|screen| screen.add(&key));
            if let Some(ticket) = ticket {
                ticket.delivered().await;
            }
        }
    }
    in_doubt.send().await;
    result
}

struct Marks<K, V> {
    here: Lead<K, Found<V>>,
    in_redis: Option<Lease>,
}

async fn mark<K: Key, V: Value>(store: &Store<K, V>, key: &K) -> Option<Marks<K, V>> {
    let validity = store.validity(key);
    let address = store.address(key, &validity).ok().filter(|_| store.is_enabled())?;
    let here = store.flights.mark(key, validity);
    let Some((shared, address)) = store.shared.as_ref().zip(address) else {
        return Some(Marks { here, in_redis: None });
    };
    let mut budget = Budget::new(&store.node.settings, 1);
    match shared.shelf.claim(smallvec![(address, Vec::new(), None)], &mut budget).await.pop()? {
        Claim::Granted(lease) => Some(Marks { here, in_redis: Some(lease) }),
        _ => None,
    }
}

async fn keep<K: Key, V: Value>(
    store: &Store<K, V>,
    key: &K,
    marks: Marks<K, V>,
    found: &Found<V>,
) -> bool {
    let Some(storable) = store.storable(found).filter(|_| !marks.here.is_overtaken(store.era()))
    else {
        return false;
    };
    if let Some((shared, lease)) = store.shared.as_ref().zip(marks.in_redis) {
        let ending = shared.shelf.ending(lease, storable.finish(found));
        if shared.shelf.finish(vec![ending], &mut Budget::new(&store.node.settings, 1)).await[..]
            != [Some(true)]
        {
            return false;
        }
    }
    store.land(marks.here, key, found, Some(storable.bytes()))
}
