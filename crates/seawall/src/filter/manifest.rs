//! What describes a snapshot in Redis, format version 1: `SWF1`, then ten little-endian words. They
//! are the fields below in their order, and the XXH3 of all that comes before.

use xxhash_rust::xxh3::xxh3_64;

use super::table::{LEAST_CAPACITY, MOST_CAPACITY};
use crate::clock::{FOREVER, Millis};
use crate::remote::Bookmark;

const MAGIC: &[u8] = b"SWF1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Manifest {
    pub id: u64,
    /// The table has every addition that the change log has up to here: a term, epoch and offset.
    pub bookmark: Bookmark,
    pub capacity: u64,
    pub keys: u64,
    pub scan_took: Millis,
    /// With the key's remaining time to live, this gives the scan's age on Redis's clock.
    pub expires_after_scan_began: Millis,
    /// XXH3 of each chunk, seeded with that of the chunk before, and the first with `id`.
    pub checksum: u64,
}

impl Manifest {
    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { id, bookmark, capacity, keys, scan_took, checksum, .. } = *self;
        let (Bookmark { term, epoch, offset }, expires) = (bookmark, self.expires_after_scan_began);
        let words = [id, term, epoch, offset, capacity, keys, scan_took, expires, checksum];
        let mut bytes = [MAGIC, words.map(u64::to_le_bytes).as_flattened()].concat();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (signed, digest) = bytes.split_last_chunk()?;
        let (words, []) = signed.strip_prefix(MAGIC)?.as_chunks() else { return None };
        let [id, term, epoch, offset, capacity, keys, scan_took, expires, checksum] =
            <[_; 9]>::try_from(words).ok()?.map(u64::from_le_bytes);
        let is_sound = u64::from_le_bytes(*digest) == xxh3_64(signed)
            && (LEAST_CAPACITY..=MOST_CAPACITY).contains(&capacity)
            && keys <= MOST_CAPACITY
            && scan_took <= expires
            && expires <= FOREVER;
        is_sound.then_some(Self {
            id,
            bookmark: Bookmark { term, epoch, offset },
            capacity,
            keys,
            scan_took,
            expires_after_scan_began: expires,
            checksum,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: Manifest = Manifest {
        id: 1,
        bookmark: Bookmark { term: 2, epoch: 3, offset: 4 },
        capacity: 0x1000,
        keys: 6,
        scan_took: 7,
        expires_after_scan_began: 8,
        checksum: 9,
    };

    #[test]
    fn version_1_is_pinned() {
        let hex: String = SAMPLE.encode().iter().map(|byte| format!("{byte:02x}")).collect();
        let pinned = "53574631 0100000000000000 0200000000000000 0300000000000000 0400000000000000 \
            0010000000000000 0600000000000000 0700000000000000 0800000000000000 0900000000000000 \
            d6c6db3ecacd1d7d";
        assert_eq!(hex, pinned.replace(' ', ""));
        assert_eq!(Manifest::decode(&SAMPLE.encode()), Some(SAMPLE));
    }

    #[test]
    fn damage_and_absurd_sizes_are_refused() {
        let bytes = SAMPLE.encode();
        for index in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[index] ^= 1;
            assert_eq!(Manifest::decode(&flipped), None);
            assert_eq!(Manifest::decode(&bytes[..index]), None);
            assert_eq!(Manifest::decode(&[&bytes, &bytes[index..]].concat()), None);
        }
        for capacity in [0, u64::MAX] {
            assert_eq!(Manifest::decode(&Manifest { capacity, ..SAMPLE }.encode()), None);
        }
    }
}
