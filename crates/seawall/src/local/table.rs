//! The lock-free map, addressed by key for readers and by slot for the ledger.
//!
//! An entry is one allocation: its key, its item and its record of uses. It keeps its hash, so the
//! ledger can find it with no copy of the key, and a resize never calls the user's `Hash`.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use papaya::{Equivalent, Guard, HashMap, LocalGuard, ResizeMode};

use super::garbage;
use super::slots::SlotId;
use super::uses::{Uses, UsesBySlot};
use crate::key::AsKey;

/// How many buckets a write moves while the map rebuilds itself to shed tombstones. Readers probe
/// two tables until that ends, so it should take few writes, yet none of them should stall.
const REBUILD_STRIDE: usize = 4096;

/// Up to this many entries, spare buckets cost too little memory to matter.
const SMALL_TABLE: usize = 1 << 14;

type Map<K, T> = HashMap<Node<K>, T, BuildHasherDefault<Prehashed>>;

pub(super) struct Table<K, T> {
    map: Map<K, T>,
    hasher: foldhash::fast::RandomState,
}

impl<K, T> Table<K, T> {
    pub fn new() -> Self {
        Self {
            map: HashMap::builder()
                .hasher(BuildHasherDefault::default())
                .collector(seize::Collector::new().batch_size(2 * garbage::MAX_ITEMS as usize))
                .resize_mode(ResizeMode::Incremental(REBUILD_STRIDE))
                .build(),
            hasher: foldhash::fast::RandomState::default(),
        }
    }

    #[inline]
    pub fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u32 {
        let hash = self.hasher.hash_one(key);
        (hash ^ (hash >> 32)) as u32
    }

    #[inline]
    pub fn pin(&self) -> Pinned<'_, K, T> {
        Pinned { map: &self.map, guard: self.map.guard() }
    }
}

/// Access to a table. Nothing that it has seen is dropped while it lives.
pub(super) struct Pinned<'a, K, T> {
    map: &'a Map<K, T>,
    guard: LocalGuard<'a>,
}

impl<K, T> Pinned<'_, K, T> {
    #[inline]
    pub fn find<Q: AsKey<K> + ?Sized>(&self, hash: u32, key: &Q) -> Option<(&Node<K>, &T)> {
        self.map.get_key_value(&ByKey { hash, key }, &self.guard)
    }

    pub fn at(&self, hash: u32, slot: SlotId) -> (&Node<K>, &T) {
        self.map
            .get_key_value(&BySlot { hash, slot }, &self.guard)
            .expect("the ledger lists only entries of the table")
    }

    /// Stores an entry, in place of the one in that slot if there is one.
    pub fn put(&self, hash: u32, slot: SlotId, uses: u64, key: K, item: T) {
        let node = Node { uses: Uses::new(uses), hash, slot, key };
        self.map.insert(node, item, &self.guard);
    }

    /// Removes an entry and returns its record of uses.
    pub fn take(&self, hash: u32, slot: SlotId) -> u64 {
        let (node, _) = self
            .map
            .remove_entry(&BySlot { hash, slot }, &self.guard)
            .expect("the ledger lists only entries of the table");
        node.uses.load()
    }

    /// Left alone, the map grows only when it is about 90% full, where a hit takes several probes.
    /// This keeps it at most half full, or a quarter if it is small. Call it at each new peak of `len`.
    pub fn keep_sparse(&self, len: usize) {
        if len > 1 && (len - 1).is_power_of_two() {
            let spare = if len <= SMALL_TABLE { 3 * len } else { len };
            self.map.reserve(spare, &self.guard);
            // The outgrown buckets are garbage too.
            self.release_garbage();
        }
    }

    /// Lets the entries that this thread has removed be dropped once no guard can see them.
    pub fn release_garbage(&self) {
        self.guard.flush();
    }
}

impl<K, T> UsesBySlot for Pinned<'_, K, T> {
    fn uses(&self, hash: u32, slot: SlotId) -> u64 {
        self.at(hash, slot).0.uses.load()
    }
}

/// The map's key. The user's key comes last, so that it lies next to the item.
#[repr(C)]
pub(super) struct Node<K> {
    hash: u32,
    pub slot: SlotId,
    pub uses: Uses,
    key: K,
}

impl<K> PartialEq for Node<K> {
    /// The writer has already looked the key up, and gave an equal key the same slot.
    fn eq(&self, other: &Self) -> bool {
        self.slot == other.slot
    }
}

impl<K> Eq for Node<K> {}

impl<K> Hash for Node<K> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.hash);
    }
}

struct ByKey<'a, Q: ?Sized> {
    hash: u32,
    key: &'a Q,
}

impl<Q: ?Sized> Hash for ByKey<'_, Q> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.hash);
    }
}

impl<K, Q: AsKey<K> + ?Sized> Equivalent<Node<K>> for ByKey<'_, Q> {
    #[inline]
    fn equivalent(&self, node: &Node<K>) -> bool {
        self.key.matches(&node.key)
    }
}

struct BySlot {
    hash: u32,
    slot: SlotId,
}

impl Hash for BySlot {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.hash);
    }
}

impl<K> Equivalent<Node<K>> for BySlot {
    fn equivalent(&self, node: &Node<K>) -> bool {
        self.slot == node.slot
    }
}

/// Passes a finished hash through, copied to both ends: the map picks a bucket with the low bits
/// and tags it with the high ones.
#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the table's keys hash as one u32");
    }

    #[inline]
    fn write_u32(&mut self, hash: u32) {
        self.0 = u64::from(hash) << 32 | u64::from(hash);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
impl<K, T> Table<K, T> {
    pub fn len(&self) -> usize {
        self.map.len()
    }
}
