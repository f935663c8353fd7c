//! The heat of keys that have left, in about 21 bytes for each entry of the table.
//!
//! It knows a key only by part of its hash. Now and then it takes one key for another, which
//! changes what is evicted and never what is read.

use super::heat::{COUNT_BITS, Heat, MAX_LEAD};

const ENTRIES_PER_BUCKET: u64 = 3;
const WAYS: usize = 10;
/// Most departures may displace only the first ways of a bucket. The rest turn over slowly, so a
/// few keys are still known when a loop that is far longer than the history comes round.
const BUSY_WAYS: usize = 8;
const SLOW_WAYS_OPEN_EVERY: u32 = 8;

const EMPTY: u16 = 0;
const EVICTED: u32 = 1 << COUNT_BITS;
const RANK_SHIFT: u32 = COUNT_BITS + 1;

/// One cache line.
#[derive(Clone, Default)]
#[repr(align(64))]
struct Bucket {
    /// From the top: the low bits of the rank, `EVICTED`, the count.
    records: [u32; WAYS],
    tags: [u16; WAYS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Departure {
    pub heat: Heat,
    /// Pushed out by the bounds, as opposed to invalidated or expired.
    pub evicted: bool,
}

#[derive(Default)]
pub(super) struct History {
    buckets: Vec<Bucket>,
    departures: u32,
}

impl History {
    /// Makes room for a table of that many entries, and forgets all if that takes growing.
    #[inline]
    pub fn fit(&mut self, entries: u64) {
        let wanted = entries.div_ceil(ENTRIES_PER_BUCKET) as usize;
        if wanted > self.buckets.len() + self.buckets.len() / 2 {
            self.buckets = vec![Bucket::default(); wanted];
        }
    }

    /// Notes a departure, in place of the coldest key of its bucket.
    pub fn remember(&mut self, hash: u32, departure: Departure, now: u64) {
        self.departures = self.departures.wrapping_add(1);
        let slow_ways_are_open = self.departures.is_multiple_of(SLOW_WAYS_OPEN_EVERY);
        let Some((bucket, tag)) = self.locate(hash) else {
            return;
        };
        let way = bucket.way_of(EMPTY).unwrap_or_else(|| {
            let ways = if slow_ways_are_open { WAYS } else { BUSY_WAYS };
            // The way rides in the low bits, which spares the search its branches.
            let coldest = (0..ways).map(|way| depth(bucket.records[way], now) << 4 | way as u32);
            coldest.fold(0, u32::max) as usize & 0xf
        });
        let Departure { heat, evicted } = departure;
        bucket.tags[way] = tag;
        bucket.records[way] = (heat.rank() as u32) << RANK_SHIFT
            | (u32::from(evicted) * EVICTED)
            | heat.count() as u32;
    }

    /// Takes a key's departure out of the history.
    pub fn recall(&mut self, hash: u32, now: u64) -> Option<Departure> {
        let (bucket, tag) = self.locate(hash)?;
        let way = bucket.way_of(tag)?;
        bucket.tags[way] = EMPTY;
        let record = bucket.records[way];
        let rank = (now + MAX_LEAD).saturating_sub(depth(record, now).into());
        Some(Departure {
            heat: Heat::from_rank(rank, (record & (EVICTED - 1)).into()),
            evicted: record & EVICTED != 0,
        })
    }

    #[inline]
    fn locate(&mut self, hash: u32) -> Option<(&mut Bucket, u16)> {
        let index = (u64::from(hash) * self.buckets.len() as u64) >> 32;
        Some((self.buckets.get_mut(index as usize)?, (hash as u16).max(EMPTY + 1)))
    }
}

impl Bucket {
    #[inline]
    fn way_of(&self, tag: u16) -> Option<usize> {
        // With no early exit, it is a few vector instructions and no branch.
        let ways = self.tags.iter().enumerate();
        let found = ways.fold(0_u16, |found, (way, &known)| found | u16::from(known == tag) << way);
        (found != 0).then(|| found.trailing_zeros() as usize)
    }
}

/// How far a record's rank lies below any that is possible now. It wraps after 256 half-lives,
/// long after the record has been displaced.
#[inline]
fn depth(record: u32, now: u64) -> u32 {
    ((now + MAX_LEAD) as u32).wrapping_sub(record >> RANK_SHIFT) & (u32::MAX >> RANK_SHIFT)
}

#[cfg(test)]
mod tests {
    use super::super::heat::Moment;
    use super::*;

    #[test]
    fn a_departure_is_recalled_once_and_exactly_at_any_age_of_the_clock() {
        let mut history = History::default();
        history.fit(100);
        for (tick, evicted) in [(Moment::START.tick, true), ((1 << 20) - 9, false), (1 << 45, true)]
        {
            let heat = Heat::first_use(tick).used_at(Moment { tick: tick + 5, burst: 8 });
            let departure = Departure { heat, evicted };
            history.remember(7, departure, tick + 10);
            assert_eq!(history.recall(8, tick + 50_000), None);
            assert_eq!(history.recall(7, tick + 50_000), Some(departure));
            assert_eq!(history.recall(7, tick + 50_000), None);
        }
    }
}
