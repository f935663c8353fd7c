//! A cache's hottest and largest keys.
//!
//! Each thread counts down to its next sample, so all that a usual hit pays is one subtraction on
//! its own cache line. The gap between samples doubles as they mount up within a second: a quiet
//! cache sees every read, and a busy one a few thousand a second.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashTable;
use parking_lot::Mutex;

use crate::clock::Millis;
use crate::context::Context;
use crate::key::{Key, Value};
use crate::store::Store;
use crate::{AsKey, Cache};

const MOST_KEYS: usize = 1_024;
const SAMPLES_A_DOUBLING: u64 = 512;
const MOST_DOUBLINGS: u64 = 12;
/// What is left of a key's reads after each second.
const FADE: f64 = 0.95;
const FORGOTTEN_BELOW: f64 = 0.01;
const LARGEST_KEYS: usize = 10;

/// One thread's part. Only that thread writes it.
#[derive(Default)]
pub(crate) struct Sampler {
    absent: AtomicU64,
    to_skip: AtomicU64,
    /// How many reads besides itself the next sample stands for.
    skipped: AtomicU64,
}

impl Sampler {
    pub(crate) fn absent(&self) -> u64 {
        self.absent.load(Relaxed)
    }
}

pub(crate) struct Ranking<K> {
    hot: Mutex<Hot<K>>,
    /// Largest first, each with the end of the life that it was stored with.
    large: Mutex<Vec<(K, u64, Millis)>>,
    least_large: AtomicU64,
}

struct Hot<K> {
    reads: HashTable<(K, f64)>,
    hasher: foldhash::fast::RandomState,
    samples_this_second: u64,
    /// Faded as the reads are.
    seconds: f64,
}

impl<K> Default for Ranking<K> {
    fn default() -> Self {
        let hot = Hot {
            reads: HashTable::new(),
            hasher: Default::default(),
            samples_this_second: 0,
            seconds: 0.0,
        };
        Self { hot: Mutex::new(hot), large: Mutex::default(), least_large: 0.into() }
    }
}

impl<K: Key> Ranking<K> {
    /// Notes one answer.
    #[inline]
    pub(crate) fn saw<Q: AsKey<K> + ?Sized>(&self, sampler: &Sampler, key: &Q, is_absent: bool) {
        if is_absent {
            sampler.absent.store(sampler.absent() + 1, Relaxed);
        }
        match sampler.to_skip.load(Relaxed) {
            0 => self.sample(sampler, key),
            left => sampler.to_skip.store(left - 1, Relaxed),
        }
    }

    #[cold]
    #[inline(never)]
    fn sample<Q: AsKey<K> + ?Sized>(&self, sampler: &Sampler, key: &Q) {
        // A hit never waits.
        if let Some(mut hot) = self.hot.try_lock() {
            hot.add(key, (1 + sampler.skipped.load(Relaxed)) as f64);
            let doublings = (hot.samples_this_second / SAMPLES_A_DOUBLING).min(MOST_DOUBLINGS);
            sampler.skipped.store((1 << doublings) - 1, Relaxed);
        }
        // At random, or a loop over keys would always be sampled at the same ones.
        sampler.to_skip.store(fastrand::u64(..=2 * sampler.skipped.load(Relaxed)), Relaxed);
    }

    pub(crate) fn stored(&self, key: &K, bytes: u64, ends: Millis) {
        if bytes > self.least_large.load(Relaxed) {
            self.change_large(|large| {
                large.retain(|(other, ..)| other != key);
                large.push((key.clone(), bytes, ends));
            });
        }
    }

    fn change_large(&self, change: impl FnOnce(&mut Vec<(K, u64, Millis)>)) {
        let mut large = self.large.lock();
        change(&mut large);
        large.sort_by_key(|(_, bytes, _)| std::cmp::Reverse(*bytes));
        large.truncate(LARGEST_KEYS);
        self.least_large.store(large.get(LARGEST_KEYS - 1).map_or(0, |last| last.1), Relaxed);
    }

    fn fade(&self) {
        let mut hot = self.hot.lock();
        (hot.samples_this_second, hot.seconds) = (0, (hot.seconds + 1.0) * FADE);
        hot.reads.retain(|(_, reads)| {
            *reads *= FADE;
            *reads >= FORGOTTEN_BELOW
        });
    }

    /// With reads a second.
    pub(crate) fn hottest(&self, at_most: usize) -> Vec<(K, f64)> {
        let hot = self.hot.lock();
        let mut ranked: Vec<_> = hot.reads.iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        // On average, half of the present second has passed.
        let seconds = hot.seconds + 0.5;
        ranked.iter().take(at_most).map(|(key, reads)| (key.clone(), reads / seconds)).collect()
    }
}

impl<K: Key> Hot<K> {
    fn add<Q: AsKey<K> + ?Sized>(&mut self, key: &Q, reads: f64) {
        self.samples_this_second += 1;
        let hash = self.hasher.hash_one(key);
        if let Some(known) = self.reads.find_mut(hash, |(known, _)| key.matches(known)) {
            known.1 += reads;
            return;
        }
        if self.reads.len() >= MOST_KEYS {
            self.drop_colder_half();
        }
        self.reads.insert_unique(hash, (key.to_key(), reads), |(key, _)| self.hasher.hash_one(key));
    }

    fn drop_colder_half(&mut self) {
        let mut reads: Vec<_> = self.reads.iter().map(|(_, reads)| *reads).collect();
        let (_, &mut median, hotter) = reads.select_nth_unstable_by(MOST_KEYS / 2, f64::total_cmp);
        let mut ties_kept = hotter.iter().filter(|reads| **reads == median).count();
        self.reads.retain(|(_, reads)| {
            let is_kept_tie = *reads == median && ties_kept > 0;
            ties_kept -= usize::from(is_kept_tie);
            *reads > median || is_kept_tie
        });
    }
}

impl<K: Key, V: Value> Store<K, V> {
    /// Called once a second.
    pub(crate) fn age_ranking(&self) {
        self.ranking.fade();
        self.largest();
    }

    /// Forgets the entries that have been replaced or are gone.
    pub(crate) fn largest(&self) -> Vec<(K, u64)> {
        let mut held = Vec::new();
        self.ranking.change_large(|large| {
            large.retain(|(key, _, ends)| {
                self.local.peek(key, |entry| entry.life.ends == *ends && entry.holds(self.era()))
                    == Some(true)
            });
            held.extend(large.iter().map(|(key, bytes, _)| (key.clone(), *bytes)));
        });
        held
    }
}

impl<K: Key, V: Value> Cache<K, V> {
    /// Up to `at_most` of the keys that this process reads most, with their reads a second over
    /// about the last 20 seconds. The figures are estimates from samples.
    pub fn hottest(&self, at_most: usize) -> Vec<(K, f64)> {
        let store = self.store(Context::current().handle.as_ref());
        store.map(|store| store.ranking.hottest(at_most)).unwrap_or_default()
    }

    /// The keys of up to ten of the largest values that this process loaded and holds, with their
    /// sizes in bytes. Sizes are known with Redis, `max_bytes` or a `weigher`.
    pub fn largest(&self) -> Vec<(K, u64)> {
        let store = self.store(Context::current().handle.as_ref());
        store.map(|store| store.largest()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_keys_stand_out_of_a_regular_scan_and_fade_when_they_cool() {
        fastrand::seed(1);
        let (ranking, sampler) = (Ranking::<u64>::default(), Sampler::default());
        for read in 0..400_000 {
            let key = if read % 2 == 0 { read / 2 % 16 } else { 1_000 + read };
            ranking.saw(&sampler, &key, false);
        }
        let hottest = ranking.hottest(16);
        assert!(hottest.len() == 16 && hottest.iter().all(|(key, _)| *key < 16), "{hottest:?}");
        let hot = ranking.hot.lock();
        assert!(hot.reads.len() <= MOST_KEYS && hot.samples_this_second < 8_000);
        drop(hot);

        (0..400).for_each(|_| ranking.fade());
        assert_eq!(ranking.hottest(1), []);
    }
}
