//! A cuckoo filter with one writer and lock-free readers. A bucket is one word of fingerprints.
//!
//! It is a set: hashes that share a fingerprint and a pair of buckets share one slot. While the
//! writer moves fingerprints about, and for good once it finds no room, it contains everything.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The share of slots in use at capacity. Inserts begin to fail above 0.9.
const LOAD: f64 = 0.85;
const MOST_MOVES: u32 = 1_000;
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;
const EMPTY: u64 = 0;

pub(super) struct Cuckoo {
    buckets: Box<[AtomicU64]>,
    slots: u32,
    bits: u32,
    /// The lowest bit of each slot.
    ones: u64,
    /// Odd while some fingerprint is in neither of its buckets.
    moves: AtomicU64,
}

/// What the table keeps of a hash: its fingerprint, and the lower of its two buckets.
pub(super) type Place = (u64, usize);

/// As many as leave each fingerprint long enough.
fn slots_for(rate: f64) -> u32 {
    let fits =
        |&slots: &u32| f64::from(2 * slots) * LOAD <= rate * ((1_u64 << (64 / slots)) - 1) as f64;
    (4..=8).rev().find(fits).unwrap_or(3)
}

/// Maps `hash` evenly onto `0..range`, by its high bits.
#[inline]
fn scale(hash: u64, range: u64) -> u64 {
    ((u128::from(hash) * u128::from(range)) >> 64) as u64
}

impl Cuckoo {
    pub(super) fn buckets_for(capacity: u64, rate: f64) -> usize {
        (capacity as f64 / LOAD / f64::from(slots_for(rate))).ceil() as usize
    }

    pub(super) fn new(buckets: usize, rate: f64) -> Self {
        let slots = slots_for(rate);
        let bits = 64 / slots;
        Self {
            buckets: (0..buckets).map(|_| EMPTY.into()).collect(),
            slots,
            bits,
            ones: (0..slots).map(|slot| 1 << (slot * bits)).sum(),
            moves: 0.into(),
        }
    }

    pub(super) fn buckets(&self) -> &[AtomicU64] {
        &self.buckets
    }

    #[inline]
    fn mask(&self) -> u64 {
        (1 << self.bits) - 1
    }

    #[inline]
    fn locate(&self, hash: u64) -> (u64, [usize; 2]) {
        let fingerprint = 1 + scale(hash << 32, self.mask());
        let bucket = scale(hash, self.buckets.len() as u64) as usize;
        (fingerprint, [bucket, self.other(bucket, fingerprint)])
    }

    /// Its own inverse, for any number of buckets.
    #[inline]
    fn other(&self, bucket: usize, fingerprint: u64) -> usize {
        let (len, mixed) = (self.buckets.len(), fingerprint.wrapping_mul(SCRAMBLE));
        let sum = scale((mixed ^ mixed >> 32).wrapping_mul(SCRAMBLE), len as u64) as usize;
        if sum >= bucket { sum - bucket } else { sum + len - bucket }
    }

    pub(super) fn place(&self, hash: u64) -> Place {
        let (fingerprint, [first, second]) = self.locate(hash);
        (fingerprint, first.min(second))
    }

    /// The first slot that holds `fingerprint`, found in all slots at once.
    #[inline]
    fn find(&self, bucket: usize, fingerprint: u64) -> Option<u32> {
        let unlike = self.buckets[bucket].load(Acquire) ^ (fingerprint * self.ones);
        let zeros = unlike.wrapping_sub(self.ones) & !unlike & (self.ones << (self.bits - 1));
        (zeros != 0).then(|| zeros.trailing_zeros() / self.bits)
    }

    /// Returns what the slot held.
    fn swap(&self, bucket: usize, slot: u32, fingerprint: u64) -> u64 {
        let (word, shift) = (self.buckets[bucket].load(Relaxed), slot * self.bits);
        self.buckets[bucket].store(word & !(self.mask() << shift) | fingerprint << shift, Release);
        word >> shift & self.mask()
    }

    fn replace(&self, bucket: usize, old: u64, new: u64) -> bool {
        self.find(bucket, old).map(|slot| self.swap(bucket, slot, new)).is_some()
    }

    #[inline]
    pub(super) fn contains(&self, hash: u64) -> bool {
        let (fingerprint, buckets) = self.locate(hash);
        let moves = self.moves.load(Acquire);
        buckets.iter().any(|&bucket| self.find(bucket, fingerprint).is_some())
            || moves % 2 == 1
            || moves != self.moves.load(Acquire)
    }

    /// Whether it took a slot.
    pub(super) fn insert(&self, hash: u64) -> bool {
        if self.contains(hash) {
            return false;
        }
        let (mut homeless, buckets) = self.locate(hash);
        if buckets.iter().any(|&bucket| self.replace(bucket, EMPTY, homeless)) {
            return true;
        }
        self.moves.fetch_add(1, Release);
        let (mut bucket, mut random) = (buckets[0], fastrand::Rng::with_seed(hash));
        for _ in 0..MOST_MOVES {
            homeless = self.swap(bucket, random.u32(..self.slots), homeless);
            bucket = self.other(bucket, homeless);
            if self.replace(bucket, EMPTY, homeless) {
                self.moves.fetch_add(1, Release);
                return true;
            }
        }
        false
    }

    /// Only for a hash whose place no other member shares.
    pub(super) fn remove(&self, hash: u64) -> bool {
        let (fingerprint, buckets) = self.locate(hash);
        buckets.iter().any(|&bucket| self.replace(bucket, fingerprint, EMPTY))
    }

    /// Exact only for the writer.
    pub(super) fn has_overflowed(&self) -> bool {
        self.moves.load(Acquire) % 2 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_stay_through_moves_and_an_overflow() {
        let mut random = fastrand::Rng::with_seed(2);
        let hashes: Vec<_> = (0..9_000).map(|_| random.u64(..)).collect();
        let (cuckoo, (early, late)) = (Cuckoo::new(2_000, 0.001), hashes.split_at(4_000));
        early.iter().for_each(|&hash| _ = cuckoo.insert(hash));
        std::thread::scope(|threads| {
            let writer = threads.spawn(|| late.iter().for_each(|&hash| _ = cuckoo.insert(hash)));
            while !writer.is_finished() {
                assert!(early.iter().all(|&hash| cuckoo.contains(hash)));
            }
        });
        assert!(cuckoo.has_overflowed());
        assert!(hashes.iter().all(|&hash| cuckoo.contains(hash)));
    }
}
