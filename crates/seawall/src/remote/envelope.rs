//! An entry's bytes in Redis, format version 1. The lease and the value share one key, so they
//! vanish together. Numbers are big-endian; `docs/wire-format.md` has the table.
//!
//! The scripts own the first 20 bytes (magic, "waited for", lease token, lease end) and read the
//! next 8, the id of the load that stored the value.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::clock::{FOREVER, Millis};
use crate::entry::Life;
use crate::link::Term;

pub(super) const MAGIC: &[u8] = b"SW\x01";
const LOAD_ID: usize = 20;
const CHECKSUM: usize = 28;
pub(super) const FIELDS: usize = 36;

const ABSENT: u8 = 0;
const PLAIN: u8 = 1;
const COMPRESSED: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Schema {
    /// The user's `version`.
    pub version: u32,
    pub fingerprint: u64,
}

/// Two digests of an entry's generations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Generations {
    pub values: u64,
    /// Of the servers that they were read from. On a Cluster those can fail over, and bring a
    /// deleted generation back, while the entry's own server stays.
    pub terms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Body<'a> {
    pub bytes: &'a [u8],
    pub compressed: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Envelope<'a> {
    /// Of the server that granted the lease.
    pub term: Term,
    /// When the load began, on that server's clock.
    pub born: Millis,
    pub spans: Life,
    /// As captured before the load.
    pub generations: Generations,
    pub schema: Schema,
    /// `None` is "absent".
    pub body: Option<Body<'a>>,
}

/// Names the stored value, readable or not, so that a claim can say which one it means to replace.
pub(super) fn load_id(record: &[u8]) -> &[u8] {
    record.get(LOAD_ID..record.len().min(CHECKSUM)).unwrap_or_default()
}

/// When the last lease ends or ended, on Redis's clock. `None` if the record is not ours.
pub(super) fn lease_ends(record: &[u8]) -> Option<Millis> {
    let head = record.get(..LOAD_ID).filter(|head| head.starts_with(MAGIC))?;
    head.last_chunk().copied().map(u64::from_be_bytes)
}

/// Covers the name too, so a record that was copied from another key is garbage.
pub(super) fn checksum(name: &str, fields: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(fields, xxh3_64(name.as_bytes())).to_be_bytes()
}

impl<'a> Envelope<'a> {
    pub(super) fn seal(&self, name: &str, load_id: u64) -> Vec<u8> {
        let (kind, bytes) = match self.body {
            None => (ABSENT, &[][..]),
            Some(body) => (if body.compressed { COMPRESSED } else { PLAIN }, body.bytes),
        };
        let mut record = Vec::with_capacity(108 + bytes.len());
        record.extend(MAGIC);
        record.resize(LOAD_ID, 0);
        let Life { due, expires, ends } = self.spans;
        for field in [
            load_id,
            0,
            self.term,
            self.born,
            due,
            expires,
            ends,
            self.generations.values,
            self.generations.terms,
            self.schema.fingerprint,
        ] {
            record.extend(field.to_be_bytes());
        }
        record.extend(self.schema.version.to_be_bytes());
        record.push(kind);
        record.extend_from_slice(bytes);
        let checksum = checksum(name, &record[FIELDS..]);
        record[CHECKSUM..FIELDS].copy_from_slice(&checksum);
        record
    }

    pub(super) fn open(name: &str, record: &'a [u8]) -> Option<Self> {
        let (head, fields) = record.split_at_checked(FIELDS)?;
        if !head.starts_with(MAGIC) || head[CHECKSUM..] != checksum(name, fields) {
            return None;
        }
        let (numbers, rest) = fields.split_first_chunk::<64>()?;
        let (version, rest) = rest.split_first_chunk()?;
        let (&kind, bytes) = rest.split_first()?;
        let [term, born, due, expires, ends, values, terms, fingerprint] =
            std::array::from_fn(|field| u64::from_be_bytes(numbers.as_chunks().0[field]));
        if born.max(due).max(expires).max(ends) > 2 * FOREVER {
            return None;
        }
        let body = match kind {
            ABSENT => None,
            PLAIN | COMPRESSED => Some(Body { bytes, compressed: kind == COMPRESSED }),
            _ => return None,
        };
        let schema = Schema { version: u32::from_be_bytes(*version), fingerprint };
        let generations = Generations { values, terms };
        Some(Self { term, born, spans: Life { due, expires, ends }, generations, schema, body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: Envelope = Envelope {
        term: 2,
        born: 3,
        spans: Life { due: 4, expires: 5, ends: 6 },
        generations: Generations { values: 7, terms: 8 },
        schema: Schema { version: 10, fingerprint: 9 },
        body: Some(Body { bytes: b"\xa2hi", compressed: false }),
    };

    #[test]
    fn version_1_is_pinned() {
        let golden = [
            &b"SW\x01\0"[..],
            &[0; 16],
            &[1, 0xe6ac_f320_29e9_4a79, 2, 3, 4, 5, 6, 7, 8, 9].map(u64::to_be_bytes).concat(),
            b"\0\0\0\x0a\x01\xa2hi",
        ]
        .concat();
        assert_eq!(SAMPLE.seal("e:a=1", 1), golden);
        assert_eq!(Envelope::open("e:a=1", &golden), Some(SAMPLE));
    }

    #[test]
    fn a_cut_changed_or_moved_record_does_not_open() {
        let record = SAMPLE.seal("e:a=1", 1);
        assert_eq!(Envelope::open("e:a=2", &record), None);
        for at in 0..record.len() {
            assert_eq!(Envelope::open("e:a=1", &record[..at]), None);
            let mut changed = record.clone();
            changed[at] ^= 1;
            let belongs_to_the_scripts = (MAGIC.len()..CHECKSUM).contains(&at);
            assert_eq!(
                Envelope::open("e:a=1", &changed).is_some(),
                belongs_to_the_scripts,
                "byte {at}"
            );
        }
    }
}
