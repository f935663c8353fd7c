//! A hash of all that a value tells serde, which stands in for `PartialEq`.
//!
//! The order of lists and maps is left out, since a `HashSet` or a `HashMap` has none.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use super::error::Result;
use super::walk::{Group, Output, Scalar, walk};

pub(super) fn digest<T: Serialize>(value: &T) -> Result<u64> {
    let mut digest = Digest::of(Group::Tuple);
    walk(value, &mut digest)?;
    Ok(digest.total)
}

/// The innermost open group.
struct Digest {
    group: Group,
    total: u64,
    /// The key that waits for its value.
    key: Option<u64>,
    /// Notes since the last member.
    notes: u64,
}

impl Digest {
    fn of(group: Group) -> Self {
        Self { group, total: 0, key: None, notes: 0 }
    }

    fn add(&mut self, member: u64) {
        let member = member ^ std::mem::take(&mut self.notes);
        let after = |seed| hash(&member.to_le_bytes(), seed);
        match (self.group, self.key.take()) {
            (Group::Tuple, _) => self.total = after(self.total),
            (Group::List, _) => self.total = self.total.wrapping_add(after(0)),
            (_, None) => self.key = Some(member),
            (_, Some(key)) => self.total = self.total.wrapping_add(after(key)),
        }
    }
}

impl Output for Digest {
    /// The enclosing group.
    type Open = Self;

    fn scalar(&mut self, scalar: Scalar) -> Result<()> {
        self.add(match scalar {
            Scalar::Text(text) => hash(text.as_bytes(), 0),
            Scalar::Bytes(bytes) => hash(bytes, 1),
            Scalar::Nil(somes) => hash(&[somes], 2),
            Scalar::Bool(value) => hash(&[value.into()], 3),
            Scalar::Unsigned(value) => hash(&value.to_le_bytes(), 4),
            Scalar::Signed(value) => hash(&value.to_le_bytes(), 5),
            Scalar::F32(value) => hash(&value.to_le_bytes(), 6),
            Scalar::F64(value) => hash(&value.to_le_bytes(), 7),
        });
        Ok(())
    }

    fn open(&mut self, group: Group, _: Option<usize>) -> Result<Self> {
        Ok(std::mem::replace(self, Self::of(group)))
    }

    fn close(&mut self, outer: Self, _: usize) -> Result<()> {
        let inner = std::mem::replace(self, outer);
        self.add(hash(&(inner.total ^ inner.notes).to_le_bytes(), 8 + inner.group as u64));
        Ok(())
    }

    fn note(&mut self, fact: &'static str) {
        self.notes = hash(fact.as_bytes(), self.notes);
    }
}
