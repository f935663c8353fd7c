//! Seeded synthetic access patterns, each sized against the capacity of the cache under test.

use fastrand::Rng;

/// Keys of different streams in one trace start this far apart.
const APART: u64 = 1 << 40;

/// Every pattern by name. Each has `200 * capacity` requests, kept within 100,000 and 1,000,000.
pub fn all(capacity: u64) -> Vec<(&'static str, Vec<u64>)> {
    let c = capacity;
    let len = (200 * c).clamp(100_000, 1_000_000) as usize;
    let take = |stream: &mut dyn FnMut() -> u64| (0..len).map(|_| stream()).collect::<Vec<_>>();
    let phase = len as u64 / 5;
    vec![
        ("zipf-0.7", take(&mut zipf(20 * c, 0.7))),
        ("zipf-0.9", take(&mut zipf(100 * c, 0.9))),
        ("zipf-1.1", take(&mut zipf(10 * c, 1.1))),
        ("loop-1.2", take(&mut cycle(c * 6 / 5))),
        ("loop-2", take(&mut cycle(2 * c))),
        ("loop-5", take(&mut cycle(5 * c))),
        ("zigzag", take(&mut zigzag(2 * c))),
        ("two-pools", take(&mut mix(0.5, uniform(c / 2), uniform(50 * c)))),
        ("zipf+scans", take(&mut turns(5 * c, zipf(10 * c, 0.9), 2 * c, scan()))),
        ("zipf+bursts", take(&mut mix(0.5, zipf(10 * c, 0.9), recent(c / 20, 0.7)))),
        ("zipf+loop", take(&mut mix(0.5, zipf(10 * c, 0.9), cycle(c)))),
        ("shifting-zipf", take(&mut shifting(20 * c, zipf(10 * c, 0.9)))),
        ("shifting-set", take(&mut shifting(10 * c, uniform(c * 4 / 5)))),
        ("shifting+noise", take(&mut mix(0.8, shifting(20 * c, uniform(c / 2)), scan()))),
        ("shifting+zipf", take(&mut mix(0.7, shifting(15 * c, uniform(c)), zipf(50 * c, 0.7)))),
        ("shifting-big-set", take(&mut mix(0.8, shifting(60 * c, uniform(c * 3 / 2)), scan()))),
        ("sliding-set", take(&mut mix(0.85, drift(8, uniform(c * 3 / 5)), scan()))),
        ("shifting-loop", take(&mut shifting(10 * c, cycle(c * 9 / 10)))),
        ("shifting-big-loop", take(&mut shifting(40 * c, cycle(2 * c)))),
        ("shifting-wide", take(&mut shifting(50 * c, zipf(20 * c, 0.6)))),
        ("zipf-then-loop", take(&mut turns(phase, zipf(5 * c, 0.8), 4 * phase, cycle(8 * c)))),
        ("two-loops", take(&mut mix(0.3, cycle(c / 2), cycle(3 * c)))),
        ("drift", take(&mut drift(10, zipf(10 * c, 0.9)))),
        ("slow-drift", take(&mut drift(30, zipf(20 * c, 0.8)))),
        ("recent", take(&mut recent(c, 0.8))),
        ("recent+zipf", take(&mut mix(0.5, recent(c / 2, 0.7), zipf(20 * c, 0.8)))),
        ("phases", take(&mut turns(phase, recent(c / 2, 0.5), phase, cycle(2 * c)))),
    ]
}

pub fn uniform(keys: u64) -> impl FnMut() -> u64 {
    let mut rng = Rng::with_seed(1 ^ keys);
    move || rng.u64(..keys)
}

/// Key `k` is asked for in proportion to `(k + 1)^-skew`.
pub fn zipf(keys: u64, skew: f64) -> impl FnMut() -> u64 {
    let mut rng = Rng::with_seed(2);
    let mut total = 0.0;
    let cumulative: Vec<f64> = (1..=keys)
        .map(|rank| {
            total += (rank as f64).powf(-skew);
            total
        })
        .collect();
    move || {
        let point = rng.f64() * total;
        cumulative.partition_point(|&sum| sum < point) as u64
    }
}

/// Never the same key twice.
pub fn scan() -> impl FnMut() -> u64 {
    cycle(APART)
}

pub fn cycle(keys: u64) -> impl FnMut() -> u64 {
    let mut step = 0;
    move || {
        step += 1;
        step % keys
    }
}

/// Up through the keys and down again.
pub fn zigzag(keys: u64) -> impl FnMut() -> u64 {
    let mut position = cycle(2 * keys);
    move || {
        let at = position();
        at.min(2 * keys - 1 - at)
    }
}

/// Recency alone: with the chance `reuse`, the key at an exponentially distributed depth in the
/// order of last use, and otherwise a new key. Past frequency says nothing here.
pub fn recent(mean_depth: u64, reuse: f64) -> impl FnMut() -> u64 {
    let mut rng = Rng::with_seed(3);
    let mut by_last_use = Vec::new();
    move || {
        let depth = (-(1.0 - rng.f64()).ln() * mean_depth as f64) as usize;
        let key = if rng.f64() < reuse && depth < by_last_use.len() {
            by_last_use.remove(by_last_use.len() - 1 - depth)
        } else {
            by_last_use.len() as u64
        };
        by_last_use.push(key);
        key
    }
}

/// The same pattern on wholly new keys after every `period` requests.
pub fn shifting(period: u64, mut stream: impl FnMut() -> u64) -> impl FnMut() -> u64 {
    let mut step = 0;
    move || {
        step += 1;
        stream() + ((step / period) << 24)
    }
}

/// A new key takes the top rank after every `period` requests, and the others move down.
pub fn drift(period: u64, mut ranks: impl FnMut() -> u64) -> impl FnMut() -> u64 {
    let mut step = 0;
    move || {
        step += 1;
        APART / 2 + step / period - ranks()
    }
}

/// Each request comes from `first` with the chance `share`.
pub fn mix(
    share: f64,
    mut first: impl FnMut() -> u64,
    mut second: impl FnMut() -> u64,
) -> impl FnMut() -> u64 {
    let mut rng = Rng::with_seed(4);
    move || {
        if rng.f64() < share { first() } else { APART + second() }
    }
}

/// A run of requests from one stream, then a run from the other.
pub fn turns(
    first_run: u64,
    mut first: impl FnMut() -> u64,
    second_run: u64,
    mut second: impl FnMut() -> u64,
) -> impl FnMut() -> u64 {
    let mut position = cycle(first_run + second_run);
    move || {
        if position() < first_run { first() } else { APART + second() }
    }
}
