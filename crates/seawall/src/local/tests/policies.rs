//! Which entries each policy keeps. The adaptive policy's history depends on the random hash seed,
//! so its tests leave a margin.

use fastrand::Rng;

use super::*;

fn held_after(eviction: Eviction, keys: &[u64]) -> Vec<u64> {
    let local = Local::new(entries(3), eviction);
    local.replay(keys.iter().copied());
    local.held(0..10)
}

fn adaptive(capacity: u64) -> Local<u64, u64> {
    Local::new(entries(capacity), Eviction::Adaptive)
}

fn rounds(keys: Range<u64>, rounds: usize) -> impl Iterator<Item = u64> {
    std::iter::repeat_n(keys, rounds).flatten()
}

#[test]
fn each_named_policy_evicts_its_own_victim() {
    // 1 is the oldest, 2 the least recently used, and 3 the least frequently used.
    let keys = [1, 2, 3, 2, 2, 3, 1, 1, 4];
    assert_eq!(held_after(Eviction::Fifo, &keys), [2, 3, 4]);
    assert_eq!(held_after(Eviction::Lru, &keys), [1, 3, 4]);
    assert_eq!(held_after(Eviction::Lfu, &keys), [1, 2, 4]);
}

#[test]
fn lfu_evicts_the_oldest_of_equals_and_tells_large_counts_apart() {
    assert_eq!(held_after(Eviction::Lfu, &[1, 2, 3, 4]), [2, 3, 4]);
    let keys = [[1; 1002].as_slice(), &[2; 1000], &[3; 1001], &[4]].concat();
    assert_eq!(held_after(Eviction::Lfu, &keys), [1, 3, 4]);
}

#[test]
fn lru_is_exact() {
    let local = Local::new(entries(20), Eviction::Lru);
    let (mut rng, mut by_last_use) = (Rng::with_seed(1), Vec::new());
    for _ in 0..5000 {
        let key = rng.u64(..40);
        let expected = by_last_use.iter().rev().take(20).any(|&used| used == key);
        assert_eq!(local.replay([key]) == 1.0, expected);
        by_last_use.retain(|&used| used != key);
        by_last_use.push(key);
    }
}

#[test]
fn a_peek_is_not_a_use() {
    let local = Local::new(entries(2), Eviction::Lru);
    local.replay([1, 2]);
    assert_eq!(local.held(1..2), [1]);
    local.replay([3]);
    assert_eq!(local.held(0..4), [2, 3]);
}

#[test]
fn a_replacement_keeps_the_standing_of_its_key() {
    for (eviction, expected) in
        [(Eviction::Lfu, [1, 3]), (Eviction::Lru, [1, 3]), (Eviction::Fifo, [2, 3])]
    {
        let local = Local::new(entries(2), eviction);
        local.replay([1, 2, 1, 1, 2]);
        local.insert(1, 1, 1, Class::Value);
        local.replay([3]);
        assert_eq!(local.held(0..4), expected, "{eviction}");
    }
}

#[test]
fn a_hot_set_outlasts_a_long_scan() {
    // A table that has only just filled learns faster.
    for keys_before in [200, 1000] {
        let local = adaptive(200);
        local.replay(1000..1000 + keys_before);
        local.replay(rounds(0..100, 20));
        local.replay(2000..22_000);
        let held = local.held(0..100).len();
        assert!(held >= 95, "{held} after {keys_before}");
    }
}

#[test]
fn a_hot_set_outlasts_a_scan_of_mixed_sizes() {
    let (local, mut rng) = (Local::new(bytes(4000), Eviction::Adaptive), Rng::with_seed(1));
    for key in 0..100 {
        local.insert(key, key, 20, Class::Value);
    }
    local.replay(rounds(0..100, 20));
    for key in 1000..11_000 {
        local.insert(key, key, rng.u64(1..40), Class::Value);
    }
    assert!(local.held(0..100).len() >= 95);
}

#[test]
fn a_loop_larger_than_the_table_keeps_the_part_that_fits() {
    for length in [240, 400, 1000] {
        let local = adaptive(200);
        local.replay(rounds(0..length, 20));
        let (hits, best) = (local.replay(rounds(0..length, 5)), 200.0 / length as f64);
        assert!(hits > 0.9 * best, "{hits} of {best}");
    }
}

/// The hit ratios of the adaptive policy and of LRU, with room for 200.
fn against_lru(requests: u64, key: impl Fn(u64, &mut Rng) -> u64) -> [f64; 2] {
    [Eviction::Adaptive, Eviction::Lru].map(|eviction| {
        let mut rng = Rng::with_seed(1);
        Local::new(entries(200), eviction).replay((0..requests).map(|step| key(step, &mut rng)))
    })
}

#[test]
fn a_shifting_hot_set_is_followed_about_as_well_as_by_lru() {
    let [ours, lru] = against_lru(40_000, |step, rng| step / 2000 * 1000 + rng.u64(..160));
    assert!(ours > lru - 0.015, "{ours} against {lru}");
}

#[test]
fn a_hot_set_that_shifts_among_keys_used_once_is_held_better_than_by_lru() {
    let [ours, lru] = against_lru(60_000, |step, rng| match rng.u8(..10) {
        ..7 => step / 3000 * 1000 + rng.u64(..200),
        _ => 1_000_000 + step,
    });
    assert!(ours > lru + 0.07, "{ours} against {lru}");
}

#[test]
fn a_loop_that_moves_is_not_kept_out_by_the_last_one() {
    let [ours, _] = against_lru(60_000, |step, _| step / 5000 * 1000 + step % 260);
    assert!(ours > 0.55, "{ours}");
}

#[test]
fn frequent_keys_are_preferred_to_recent_ones() {
    let mut rng = Rng::with_seed(1);
    let keys = (0..20_000).map(|step| if rng.bool() { rng.u64(..150) } else { 1000 + step });
    let hits = adaptive(200).replay(keys);
    assert!(hits > 0.46, "{hits}");
}
