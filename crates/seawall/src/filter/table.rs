//! The two kinds of filter, as sets of hashes that can be copied word by word.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use fastbloom::AtomicBloomFilter;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::cuckoo::Cuckoo;

/// So that a small table that grows is not rebuilt every few rows.
pub(super) const LEAST_CAPACITY: u64 = 4_096;
pub(super) const MOST_CAPACITY: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Bloom,
    Cuckoo,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub kind: Kind,
    /// Of false positives, when the table is at its capacity.
    pub rate: f64,
}

pub(super) enum Table {
    Bloom(AtomicBloomFilter),
    Cuckoo(Cuckoo),
}

impl Plan {
    pub(super) fn words(self, capacity: u64) -> usize {
        match self.kind {
            Kind::Bloom => fastbloom::optimal_size(capacity as usize, self.rate).div_ceil(64),
            Kind::Cuckoo => Cuckoo::buckets_for(capacity, self.rate),
        }
    }

    pub(super) fn table(self, capacity: u64) -> Table {
        let words = self.words(capacity);
        match self.kind {
            Kind::Bloom => Table::Bloom(
                AtomicBloomFilter::with_num_bits(words * 64)
                    .hashes(-self.rate.log2().round() as u32),
            ),
            Kind::Cuckoo => Table::Cuckoo(Cuckoo::new(words, self.rate)),
        }
    }

    /// [`table`](Self::table), without holding up an executor while a large one is zeroed.
    pub(super) async fn allocate(self, capacity: u64) -> Option<Table> {
        tokio::task::spawn_blocking(move || self.table(capacity)).await.ok()
    }

    /// A digest of a sample table. Builds that would place a hash differently disagree on it.
    pub(super) fn layout(self) -> u64 {
        let sample = self.table(LEAST_CAPACITY);
        (0..64).for_each(|n| _ = sample.insert(xxh3_64(&[n])));
        xxh3_64_with_seed(&sample.read(0..sample.words()), self.rate.to_bits())
    }
}

impl Table {
    #[inline]
    pub(super) fn contains(&self, hash: u64) -> bool {
        match self {
            Self::Bloom(bloom) => bloom.contains_hash(hash),
            Self::Cuckoo(cuckoo) => cuckoo.contains(hash),
        }
    }

    /// Whether the hash is new to it. One writer at a time.
    #[inline]
    pub(super) fn insert(&self, hash: u64) -> bool {
        match self {
            Self::Bloom(bloom) => !bloom.insert_hash(hash),
            Self::Cuckoo(cuckoo) => cuckoo.insert(hash),
        }
    }

    /// It ran out of room, and now contains everything.
    pub(super) fn has_overflowed(&self) -> bool {
        matches!(self, Self::Cuckoo(cuckoo) if cuckoo.has_overflowed())
    }

    pub(super) fn words(&self) -> usize {
        match self {
            Self::Bloom(bloom) => bloom.as_slice().len(),
            Self::Cuckoo(cuckoo) => cuckoo.buckets().len(),
        }
    }

    /// Little-endian.
    pub(super) fn read(&self, words: Range<usize>) -> Vec<u8> {
        let word = |index: usize| match self {
            Self::Bloom(bloom) => bloom.as_slice()[index].load(Relaxed),
            Self::Cuckoo(cuckoo) => cuckoo.buckets()[index].load(Relaxed),
        };
        words.map(|index| word(index).to_le_bytes()).collect::<Vec<_>>().into_flattened()
    }

    pub(super) fn write(&self, first_word: usize, bytes: &[u8]) {
        for (index, &word) in (first_word..).zip(bytes.as_chunks().0) {
            let word = u64::from_le_bytes(word);
            match self {
                Self::Bloom(bloom) => bloom.as_slice()[index].store(word, Relaxed),
                Self::Cuckoo(cuckoo) => cuckoo.buckets()[index].store(word, Relaxed),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_at_capacity_keeps_its_members_and_its_rate() {
        for kind in [Kind::Bloom, Kind::Cuckoo] {
            for rate in [0.1, 0.01, 0.001, 0.00001] {
                let (table, mut random) =
                    (Plan { kind, rate }.table(20_000), fastrand::Rng::with_seed(1));
                let members: Vec<_> = (0..20_000).map(|_| random.u64(..)).collect();
                members.iter().for_each(|&hash| _ = table.insert(hash));
                assert!(!table.has_overflowed(), "{kind:?} at {rate}");
                assert!(members.iter().all(|&hash| table.contains(hash)));
                let passed = (0..300_000).filter(|_| table.contains(random.u64(..))).count();
                assert!(
                    passed as f64 <= 1.2 * rate * 300_000.0 + 5.0,
                    "{kind:?} at {rate}: {passed}"
                );
            }
        }
    }

    #[test]
    fn layouts_are_pinned() {
        let layouts = [Kind::Bloom, Kind::Cuckoo].map(|kind| Plan { kind, rate: 0.001 }.layout());
        assert_eq!(layouts, [3413158089450680270, 7673755217932113904]);
    }
}
