//! A table with its history.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use super::deletions::Deletions;
use super::table::Table;
use crate::AsKey;
use crate::clock::Millis;
use crate::key::Key;

/// A table, and what is known of the scan that it came from.
pub(super) struct Edition {
    pub table: Table,
    /// The same on every node that has this scan's table.
    pub id: u64,
    pub capacity: u64,
    /// The scan's keys, and those that were new to the table since.
    pub keys: AtomicU64,
    /// In real time.
    pub began: Millis,
    pub took: Millis,
}

/// The edition in use.
pub(super) struct Live<K> {
    pub edition: Edition,
    pub since: Millis,
    /// The scan's age at `since`.
    age: Millis,
    /// Invalidations, any of which may be a delete.
    pub churn: AtomicU64,
    /// Keys that passed only because one of their tags was invalidated.
    pub passed_by_tag: AtomicU64,
    pub deletions: RwLock<Deletions<K>>,
}

impl Edition {
    /// Whether the hash is new to it.
    pub(super) fn add(&self, hash: u64) -> bool {
        let is_new = self.table.insert(hash);
        self.keys.fetch_add(is_new.into(), Relaxed);
        is_new
    }
}

impl<K: Key> Live<K> {
    pub(super) fn new(edition: Edition, now: Millis, real_now: Millis) -> Self {
        Self {
            age: real_now.saturating_sub(edition.began + edition.took),
            edition,
            since: now,
            churn: 0.into(),
            passed_by_tag: 0.into(),
            deletions: RwLock::new(Deletions::new()),
        }
    }

    #[inline]
    pub(super) fn holds<Q: AsKey<K> + ?Sized>(&self, hash: u64, key: &Q) -> bool {
        self.edition.table.contains(hash)
            && match &self.edition.table {
                Table::Bloom(_) => true,
                Table::Cuckoo(cuckoo) => !self.deletions.read().masks(cuckoo.place(hash), key),
            }
    }

    /// Since its scan ended.
    pub(super) fn age(&self, now: Millis) -> Millis {
        self.age + now.saturating_sub(self.since)
    }
}
