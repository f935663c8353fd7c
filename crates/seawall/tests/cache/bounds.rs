//! Promise 7 in the local tier.

use std::sync::Arc;

use seawall::{Cache, Eviction};
use seawall_testkit::eventually_blocking;

use crate::rig::*;

#[test]
fn every_policy_keeps_to_the_capacity() {
    for eviction in [Eviction::Adaptive, Eviction::Lru, Eviction::Lfu, Eviction::Fifo] {
        let rig = Rig::new(|cache| cache.capacity(100).eviction(eviction));
        (0..2_000).for_each(|key| _ = rig.read(key));
        let stats = rig.cache.stats();
        assert_eq!((stats.entries, stats.evictions), (100, 1_900), "{eviction}");
    }
}

#[test]
fn a_flood_of_absent_keys_pushes_out_no_value() {
    let rig = Rig::new(|cache| cache.capacity(1_000));
    rig.start_many(0..1_000).done().unwrap();
    rig.start_many(ABSENT..ABSENT + 10_000).done().unwrap();
    let stats = rig.cache.stats();
    assert_eq!((stats.entries, stats.absent_entries), (1_000, 250));
}

#[test]
fn a_byte_budget_counts_encoded_size_or_the_weigher() {
    let rig = Rig::new(|cache| cache);
    let texts = |name| {
        Cache::<u32, String>::builder(name).handle(&rig.handle).ttl(secs(100)).max_bytes(100_000)
    };
    let weighed = texts("weighed").weigher(|_, text| 2 * text.len() as u64).build_local().unwrap();
    for (cache, entries) in [(texts("encoded").build().unwrap(), 9), (weighed, 5)] {
        (0..50).for_each(|key| _ = cache.get_blocking(&key, || "x".repeat(10_000)));
        assert_eq!(cache.get_blocking(&99, || "x".repeat(200_000)).len(), 200_000);
        assert_eq!(cache.stats().entries, entries);
    }
    assert!(texts("unweighed").build_local().unwrap_err().to_string().contains("`weigher`"));
}

#[test]
fn expired_values_and_those_of_a_dropped_cache_are_freed() {
    let (rig, value) = (Rig::new(|cache| cache), Arc::new(()));
    let cache = Cache::<u32, Arc<()>>::builder("arcs")
        .handle(&rig.handle)
        .ttl(secs(1))
        .build_local()
        .unwrap();
    let fill = || (0..500).for_each(|key| _ = cache.get_blocking(&key, || value.clone()));
    fill();
    rig.clock.advance(secs(1));
    eventually_blocking("the sweep frees them", || Arc::strong_count(&value) == 1);
    fill();
    drop(cache);
    eventually_blocking("they go with the cache", || Arc::strong_count(&value) == 1);
}

#[test]
fn too_many_settling_writes_become_one_clear() {
    let rig = Rig::new(|cache| cache);
    rig.read(0).unwrap();
    let mut evictions = seawall::__private::Evictions::new();
    (1..=250_100).for_each(|key| _ = evictions.key(&rig.cache, key));
    drop(evictions);
    let version = rig.db.write();
    assert_eq!(rig.read(0), Ok(Some(0)));
    rig.clock.advance(secs(2));
    seawall::block_on(rig.handle.flush());
    assert_eq!(rig.read(0), Ok(Some(version)));
}
