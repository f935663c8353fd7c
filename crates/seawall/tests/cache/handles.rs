//! Scopes, names, overrides and the off switch.

use seawall::{Cache, Config, block_on, uncached};

use crate::rig::*;

#[test]
fn each_scope_has_its_own_entries() {
    let cache = Cache::<String, u32>::builder("scoped").ttl(secs(100)).build().unwrap();
    let rigs = [(); 2].map(|()| Rig::new(|cache| cache));
    let read =
        |rig: &Rig, value: u32| block_on(rig.handle.scope(cache.get("key", || async { value })));
    assert_eq!([read(&rigs[0], 1), read(&rigs[1], 2), read(&rigs[0], 3)], [1, 2, 1]);
    assert_eq!(cache.get_blocking("key", || 4), 4);

    block_on(rigs[0].handle.scope(async { cache.invalidate("key").await }));
    assert_eq!([read(&rigs[0], 5), read(&rigs[1], 6)], [5, 2]);
}

#[test]
fn one_name_is_one_cache_and_a_clash_is_an_error() {
    let rig = Rig::new(|cache| cache);
    let twin = rig.other("rows", |cache| cache);
    rig.read(1).unwrap();
    rig.db.write();
    twin.invalidate(&1);
    assert_eq!(rig.read(1), Ok(Some(1)));

    let other_ttl =
        Cache::<u32, u32>::builder("rows").handle(&rig.handle).ttl(secs(1)).build().unwrap_err();
    let other_type = Cache::<u32, u64>::builder("rows")
        .handle(&rig.handle)
        .ttl(secs(100))
        .jitter(0.0)
        .build()
        .unwrap_err();
    assert!(
        [other_ttl, other_type].iter().all(|error| error.to_string().contains("a different cache"))
    );
}

#[test]
fn configuration_overrides_the_code_and_a_ttl_is_required() {
    let rig = Rig::with(Config::new().set("caches.rows.ttl", "1s"), |cache| cache);
    rig.read(1).unwrap();
    rig.clock.advance(secs(1));
    assert_eq!((rig.read(1), rig.db.loads()), (Ok(Some(0)), 2));
    assert!(
        Cache::<u32, u32>::builder("no ttl").build().unwrap_err().to_string().contains("`ttl`")
    );
}

#[test]
fn an_uncached_call_neither_reads_nor_stores() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    rig.db.write();
    assert_eq!(block_on(uncached(rig.cache.get(&1, || rig.db.row(1)))), Ok(Some(1)));
    assert_eq!(rig.read(1), Ok(Some(0)));
}

#[test]
fn switched_off_every_call_loads_under_the_ceiling() {
    let rig = Rig::new(|cache| cache.max_loads(2));
    rig.read(1).unwrap();
    rig.db.hold(10);
    let mut calls = vec![rig.start(2)];
    rig.handle.set_enabled(false);
    calls.extend((0..5).map(|_| rig.start(1)));
    rig.db.release();
    finish(calls);
    assert_eq!((rig.read(2), rig.db.loads(), rig.db.state.lock().peak), (Ok(Some(0)), 8, 2));

    rig.handle.set_enabled(true);
    assert_eq!((rig.read(1), rig.read(1), rig.db.loads()), (Ok(Some(0)), Ok(Some(0)), 9));
}

#[test]
fn outside_a_scope_a_tag_reaches_caches_on_their_own_handles() {
    let [rig, elsewhere] = [(); 2].map(|()| Rig::new(|cache| cache.tags(|_| vec!["tied".into()])));
    rig.read(1).unwrap();
    rig.db.write();
    block_on(elsewhere.handle.scope(async { seawall::invalidate_tag("tied").await }));
    assert_eq!(rig.read(1), Ok(Some(0)));
    seawall::invalidate_tag("tied");
    assert_eq!(rig.read(1), Ok(Some(1)));
}
