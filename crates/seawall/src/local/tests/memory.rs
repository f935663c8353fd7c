//! When items are dropped, and that bookkeeping levels off.

use std::sync::{Arc, Weak};

use super::*;

/// How many clones of `token` are alive.
fn alive(token: &Arc<()>) -> u64 {
    Arc::strong_count(token) as u64 - 1
}

#[test]
fn evicted_and_replaced_items_are_dropped_soon() {
    // Each of these holds 80 items.
    for (bounds, weight) in [(entries(80), 0), (bytes(80_000), 1000)] {
        let (local, token) = (Local::new(bounds, Eviction::Adaptive), Arc::new(()));
        for key in 0..5000_u64 {
            local.insert(key / 2, token.clone(), weight, Class::Value);
            assert!(alive(&token) <= 90, "{} alive", alive(&token));
        }
        drop(local);
        assert_eq!(alive(&token), 0);
    }
}

#[test]
fn a_large_item_is_dropped_at_once() {
    let (local, token) = (Local::new(bytes(1 << 40), Eviction::Adaptive), Arc::new(()));
    local.insert(0, token.clone(), 1 << 20, Class::Value);
    local.remove(&0);
    assert_eq!(alive(&token), 0);
}

#[test]
fn a_sweep_drops_what_was_removed_before_it() {
    let (local, token) = (Local::new(entries(1000), Eviction::Adaptive), Arc::new(()));
    local.insert(0, token.clone(), 1, Class::Value);
    local.remove(&0);
    local.sweep(1, |_| false);
    assert_eq!(alive(&token), 0);
}

#[test]
fn drops_wait_while_they_are_postponed() {
    let (local, token) = (Local::new(entries(1), Eviction::Adaptive), Arc::new(()));
    local.insert(0, token.clone(), 1, Class::Value);
    let postponed = local.postpone_drops();
    local.remove(&0);
    assert_eq!(alive(&token), 1);
    drop(postponed);
    assert_eq!(alive(&token), 0);
}

#[test]
fn items_are_dropped_outside_the_mutex() {
    struct Probe(Weak<Local<u64, Probe>>);
    impl Drop for Probe {
        fn drop(&mut self) {
            if let Some(local) = self.0.upgrade() {
                assert!(!local.ledger.0.is_locked());
                local.remove(&0);
            }
        }
    }

    let local = Arc::new(Local::new(bytes(600), Eviction::Adaptive));
    for key in 0..3000 {
        let weight = if key % 100 == 0 { 601 } else { 1 };
        local.insert(key / 2, Probe(Arc::downgrade(&local)), weight, Class::Value);
    }
    local.sweep(usize::MAX, |_| true);
    assert_eq!(Arc::weak_count(&local), 0);
}

#[test]
fn churn_reuses_slots() {
    let local = Local::new(entries(100), Eviction::Adaptive);
    local.replay(0..20_000);
    for key in 20_000..40_000 {
        local.insert(key, key, 1, Class::Value);
        local.remove(&key);
    }
    assert_eq!(local.ledger.0.lock().slot_count(), 101);
    local.check();
}
