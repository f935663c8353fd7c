//! How a cuckoo filter forgets a row that was invalidated, once a load has found it gone.
//!
//! Removing a fingerprint that belongs to another key would hide that key, and a scan does not
//! record whose each one is. So a fingerprint is removed only if its key brought it in since the
//! scan, and no other key has shared it. Any other key is masked: kept here, whole, as absent.

use foldhash::HashMap;

use super::cuckoo::{Cuckoo, Place};
use crate::AsKey;
use crate::clock::Millis;

const MOST_KEYS: usize = 16_384;

/// The keys that were invalidated since the table came into use.
pub(super) struct Deletions<K>(HashMap<Place, (K, Status)>);

#[derive(Clone, Copy)]
enum Status {
    Invalidated { at: Millis, owns_place: bool },
    Masked,
}

impl<K: Clone + Eq> Deletions<K> {
    pub(super) fn new() -> Self {
        Self(HashMap::default())
    }

    /// For each addition, with no key if it is a tag's. `took_slot` says that its place was free.
    pub(super) fn added(&mut self, place: Place, key: Option<&K>, took_slot: bool, now: Millis) {
        let previous = self.0.remove(&place);
        let Some(key) = key else { return };
        let owns_place = took_slot
            || matches!(previous, Some((known, Status::Invalidated { owns_place: true, .. })) if known == *key);
        // Losing track is safe: those keys just stay in the filter.
        if self.0.len() >= MOST_KEYS {
            self.0.clear();
        }
        self.0.insert(place, (key.clone(), Status::Invalidated { at: now, owns_place }));
    }

    /// The database lacked the key, and had every write that was invalidated before `settled`.
    /// Says whether that freed a slot.
    pub(super) fn confirm(&mut self, table: &Cuckoo, hash: u64, key: &K, settled: Millis) -> bool {
        let place = table.place(hash);
        let Some((_, status)) = self.0.get_mut(&place).filter(|(known, _)| known == key) else {
            return false;
        };
        match *status {
            Status::Invalidated { at, owns_place: true } if at < settled => {
                self.0.remove(&place);
                return table.remove(hash);
            }
            Status::Invalidated { at, .. } if at < settled => *status = Status::Masked,
            _ => {}
        }
        false
    }

    pub(super) fn masks<Q: AsKey<K> + ?Sized>(&self, place: Place, key: &Q) -> bool {
        matches!(self.0.get(&place), Some((known, Status::Masked)) if key.matches(known))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn no_order_of_writes_and_confirmations_hides_a_row() {
        // Four keys to each hash, so that most places are shared.
        let hash = |key: u8| xxh3_64(&[key / 4]);
        let (mut freed, mut masked) = (0, 0);
        for seed in 0..200 {
            let (mut random, table) = (fastrand::Rng::with_seed(seed), Cuckoo::new(16, 0.1));
            let mut rows: HashSet<u8> = (0..8).map(|_| random.u8(..64)).collect();
            rows.iter().for_each(|&key| _ = table.insert(hash(key)));
            let mut deletions = Deletions::new();
            for now in 1..300 {
                let key = random.u8(..64);
                if random.bool() {
                    _ = if random.u8(..4) == 0 { rows.insert(key) } else { rows.remove(&key) };
                    let took_slot = table.insert(hash(key));
                    deletions.added(table.place(hash(key)), Some(&key), took_slot, now);
                } else if !rows.contains(&key) && table.contains(hash(key)) {
                    freed += u32::from(deletions.confirm(&table, hash(key), &key, now));
                    masked += u32::from(deletions.masks(table.place(hash(key)), &key));
                }
                for row in &rows {
                    let place = table.place(hash(*row));
                    assert!(
                        table.contains(hash(*row)) && !deletions.masks(place, row),
                        "seed {seed}"
                    );
                }
            }
        }
        assert!(freed > 100 && masked > 100, "{freed} freed, {masked} masked");
    }
}
