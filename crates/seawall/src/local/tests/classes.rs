//! Budgets, replacement and sweeping.

use super::*;

#[test]
fn a_borrowed_key_finds_its_entry() {
    let local = Local::new(entries(10), Eviction::Adaptive);
    local.insert("key".to_owned(), 7, 1, Class::Value);
    assert_eq!(local.get("key", |item| *item), Some(7));
    assert_eq!(local.get("Key", |item| *item), None);
}

#[test]
fn keys_with_one_hash_stay_apart() {
    #[derive(Clone, PartialEq, Eq)]
    struct Colliding(u8);
    impl Hash for Colliding {
        fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
    }

    let local = Local::new(entries(4), Eviction::Fifo);
    for n in 0..8 {
        local.insert(Colliding(n), n, 1, Class::Value);
    }
    let found: Vec<_> = (0..8).filter_map(|n| local.get(&Colliding(n), |item| *item)).collect();
    assert_eq!(found, [4, 5, 6, 7]);
}

#[test]
fn a_flood_of_absences_evicts_no_value() {
    for eviction in POLICIES {
        let local = Local::new(entries(1000), eviction);
        local.replay(0..1000);
        for key in 1000..6000 {
            local.insert(key, 0, 1, Class::Absent);
        }
        assert_eq!(local.held(0..6000), Vec::from_iter((0..1000).chain(5750..6000)));
        let usage = Usage { entries: 1000, absent_entries: 250, bytes: 1000, evictions: 0 };
        assert_eq!(local.usage(), usage);
    }
}

#[test]
fn absences_have_a_least_budget_and_a_quarter_of_the_bytes() {
    for (bounds, expected) in [(entries(1), 64), (bytes(400), 10)] {
        let local = Local::new(bounds, Eviction::Adaptive);
        for key in 0..100 {
            local.insert(key, (), 10, Class::Absent);
        }
        assert_eq!(local.usage().absent_entries, expected);
    }
}

#[test]
fn a_pinned_entry_is_outside_the_bounds_until_it_changes_class() {
    for eviction in POLICIES {
        let local = Local::new(Bounds { entries: 2, bytes: Some(2) }, eviction);
        local.insert(0, 0, u64::MAX, Class::Pinned);
        local.replay(1..100);
        assert_eq!(local.held(0..100).len(), 3);
        assert_eq!(local.held(0..1), [0]);

        local.insert(0, 0, 1, Class::Value);
        assert_eq!(local.held(0..100).len(), 2);
        assert_eq!(local.held(0..1), [0]);
    }
}

#[test]
fn an_item_that_can_never_fit_removes_only_its_own_key() {
    for eviction in POLICIES {
        let local = Local::new(bytes(10), eviction);
        local.replay(0..3);
        local.insert(1, 1, 11, Class::Value);
        assert_eq!(local.held(0..3), [0, 2]);
    }
}

#[test]
fn a_heavier_replacement_evicts_others_and_never_itself() {
    for eviction in POLICIES {
        for key in 0..10 {
            let local = Local::new(bytes(10), eviction);
            local.replay(0..10);
            local.insert(key, key, 10, Class::Value);
            assert_eq!(local.held(0..10), [key]);
        }
    }
}

#[test]
fn extreme_bounds_and_weights_hold() {
    for eviction in POLICIES {
        let local = Local::new(bytes(u64::MAX), eviction);
        for key in 0..5 {
            local.insert(key, key, u64::MAX, Class::Value);
        }
        assert_eq!(local.held(0..5), [4]);

        let local = Local::new(entries(0), eviction);
        assert_eq!(local.replay([1, 1]), 0.0);
    }
}

#[test]
fn sweeps_resume_where_they_stopped() {
    let local = Local::new(entries(1000), Eviction::Adaptive);
    assert_eq!(local.sweep(10, |_| true), 0);
    local.replay(0..900);
    for _ in 0..3 {
        assert_eq!(local.sweep(300, |item| item % 3 > 0), 200);
    }
    assert_eq!(local.held(0..900), Vec::from_iter((0..900).step_by(3)));
    assert_eq!(local.sweep(usize::MAX, |_| true), 300);
    assert_eq!(local.usage(), Usage::default());
}
