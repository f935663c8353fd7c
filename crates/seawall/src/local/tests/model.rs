//! Random operations, checked against a plain map.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const KEYS: u64 = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Item {
    version: u64,
    bytes: u64,
    class: Class,
}

type Model = BTreeMap<u64, Item>;

fn random_item(rng: &mut Rng, version: u64) -> Item {
    let bytes = if rng.u8(..20) == 0 { rng.u64(..400) } else { rng.u64(..12) };
    let class = match rng.u8(..10) {
        0 => Class::Pinned,
        1 | 2 => Class::Absent,
        _ => Class::Value,
    };
    Item { version, bytes, class }
}

fn total(model: &Model, class: Class) -> (u64, u64) {
    let items = model.values().filter(|item| item.class == class);
    items.fold((0, 0), |(entries, bytes), item| (entries + 1, bytes + item.bytes))
}

/// Inserts into both, and removes from the model what the table was entitled to evict.
fn insert(local: &Local<u64, Item>, model: &mut Model, bounds: Bounds, key: u64, item: Item) {
    let budget = match item.class {
        Class::Value => bounds,
        Class::Absent => Bounds {
            entries: (bounds.entries / 4).max(64),
            bytes: bounds.bytes.map(|bytes| bytes / 4),
        },
        Class::Pinned => entries(u64::MAX),
    };
    let mut evictions = local.usage().evictions;
    local.insert(key, item, item.bytes, item.class);
    model.remove(&key);
    if !budget.hold(1, item.bytes.into()) {
        return;
    }
    model.insert(key, item);
    let (entries, bytes) = total(model, item.class);
    if !budget.hold(entries, bytes.into()) {
        model.retain(|other, held| {
            let evicted =
                *other != key && held.class == item.class && local.peek(other, |_| ()).is_none();
            evictions += u64::from(evicted && item.class == Class::Value);
            !evicted
        });
    }
    assert_eq!(local.usage().evictions, evictions);
}

fn run(seed: u64, bounds: Bounds, eviction: Eviction) {
    let mut rng = Rng::with_seed(seed);
    let (local, mut model) = (Local::new(bounds, eviction), Model::new());
    for version in 0..1500 {
        let key = rng.u64(..KEYS).min(rng.u64(..KEYS));
        match rng.u8(..100) {
            0 => {
                let is_dead = |item: &Item| item.version.is_multiple_of(3);
                let dead = model.extract_if(.., |_, item| is_dead(item)).count();
                assert_eq!(local.sweep(usize::MAX, is_dead), dead);
            }
            1..10 => {
                local.remove(&key);
                model.remove(&key);
            }
            10..55 => insert(&local, &mut model, bounds, key, random_item(&mut rng, version)),
            _ => {}
        }
        let context = (seed, bounds, eviction, version);
        assert_eq!(local.get(&key, |item| *item), model.get(&key).copied(), "{context:?}");
        let usage = local.usage();
        assert_eq!((usage.entries, usage.bytes), total(&model, Class::Value), "{context:?}");
        assert_eq!(usage.absent_entries, total(&model, Class::Absent).0, "{context:?}");
        assert_eq!(local.table.len(), model.len(), "{context:?}");
        local.check();
    }
}

#[test]
fn the_table_agrees_with_the_model() {
    let both = Bounds { entries: 30, bytes: Some(250) };
    let all_bounds = [entries(1), entries(2), entries(50), bytes(300), both];
    for (seed, bounds) in (0..).zip(all_bounds) {
        for eviction in POLICIES {
            run(seed, bounds, eviction);
        }
    }
}

#[test]
fn threads_read_their_own_writes_while_others_churn() {
    for eviction in POLICIES {
        let local = Local::new(entries(50), eviction);
        let work = |thread: u64| {
            let mut rng = Rng::with_seed(thread);
            let own = 1000 + thread;
            for version in 0..3000 {
                local.insert(own, (own, version), 1, Class::Pinned);
                let key = rng.u64(..200);
                match rng.u8(..20) {
                    0 => local.remove(&key),
                    1 => drop(local.sweep(20, |item| item.0 < 20)),
                    2..10 => local.insert(key, (key, version), 1, Class::Value),
                    _ => assert!(local.get(&key, |item| item.0).is_none_or(|read| read == key)),
                }
                assert_eq!(local.get(&own, |item| *item), Some((own, version)));
                assert!(local.usage().entries <= 50);
            }
        };
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || work(thread));
            }
        });
        local.check();
        assert_eq!(local.held(0..200).len() as u64, local.usage().entries);
    }
}
