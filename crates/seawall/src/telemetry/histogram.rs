//! Load times and value sizes, in two buckets for each power of two.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// The last one holds all from about 2^36 on: 19 hours in microseconds, or 64 GiB.
const BUCKETS: usize = 72;

/// A summary of measurements since the cache was made. A percentile is off by a third at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Distribution {
    /// How many there were.
    pub count: u64,
    /// Their total.
    pub sum: u64,
    /// The median.
    pub p50: u64,
    /// The 99th percentile.
    pub p99: u64,
}

pub(crate) struct Histogram {
    /// Each bucket's count and sum.
    buckets: [[AtomicU64; 2]; BUCKETS],
    drained: Mutex<[[u64; 2]; BUCKETS]>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            buckets: std::array::from_fn(|_| Default::default()),
            drained: Mutex::new([[0; 2]; BUCKETS]),
        }
    }
}

impl Histogram {
    pub(crate) fn record(&self, value: u64) {
        let power = value.max(2).ilog2() as usize;
        let bucket = if value < 2 {
            value as usize
        } else {
            2 * power + (value >> (power - 1) & 1) as usize
        };
        let [count, sum] = &self.buckets[bucket.min(BUCKETS - 1)];
        sum.fetch_add(value, Ordering::Relaxed);
        count.fetch_add(1, Ordering::Relaxed);
    }

    fn read(&self) -> [[u64; 2]; BUCKETS] {
        self.buckets.each_ref().map(|bucket| bucket.each_ref().map(|it| it.load(Ordering::Relaxed)))
    }

    pub(crate) fn summary(&self) -> Distribution {
        let buckets = self.read();
        let count: u64 = buckets.iter().map(|[count, _]| count).sum();
        let percentile = |percent: u64| {
            let (rank, mut below) = ((count * percent).div_ceil(100).max(1), 0);
            let bucket = buckets.iter().find(|[count, _]| {
                below += count;
                below >= rank
            });
            bucket.map_or(0, |[count, sum]| sum / count)
        };
        let sum = buckets.iter().fold(0_u64, |total, [_, sum]| total.saturating_add(*sum));
        Distribution { count, sum, p50: percentile(50), p99: percentile(99) }
    }

    /// Gives each bucket's mean and count of what was recorded since the last call.
    pub(crate) fn drain(&self, mut each: impl FnMut(f64, usize)) {
        let mut drained = self.drained.lock();
        for (before, now) in drained.iter_mut().zip(self.read()) {
            let (count, sum) = (now[0] - before[0], now[1].wrapping_sub(before[1]));
            if count > 0 {
                each(sum as f64 / count as f64, count as usize);
                *before = now;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_and_each_measurement_is_drained_once() {
        let histogram = Histogram::default();
        assert_eq!(histogram.summary(), Distribution::default());
        (0..=1_000).for_each(|value| histogram.record(value));
        let Distribution { count, sum, p50, p99 } = histogram.summary();
        assert_eq!((count, sum), (1_001, 500_500));
        assert!(p50.abs_diff(500) < 500 / 3 && p99.abs_diff(990) < 990 / 3, "{p50} {p99}");

        histogram.drain(|_, _| {});
        histogram.record(1 << 60);
        let mut drained = Vec::new();
        histogram.drain(|mean, count| drained.push((mean as u64, count)));
        assert_eq!(drained, [(1 << 60, 1)]);
    }
}
