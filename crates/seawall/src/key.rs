//! Looking a key up without building it.

use std::borrow::Borrow;
use std::hash::Hash;

/// Stands for a key of type `K`, so that a hit needs no owned key.
///
/// Every `K` stands for itself, and so does whatever `K` borrows as: `str` for `String`, `[T]`
/// for `Vec<T>`.
///
/// An implementation must hash exactly as the key that [`to_key`](Self::to_key) returns does.
/// Otherwise entries are stored and never found again.
pub trait AsKey<K>: Hash {
    /// Whether this stands for `key`.
    fn matches(&self, key: &K) -> bool;

    /// Builds the key that this stands for.
    fn to_key(&self) -> K;

    /// [`to_key`](Self::to_key) into another key's memory, where that saves an allocation.
    fn overwrite(&self, key: &mut K) {
        *key = self.to_key();
    }
}

impl<K, Q> AsKey<K> for Q
where
    K: Borrow<Q>,
    Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
{
    #[inline]
    fn matches(&self, key: &K) -> bool {
        self == key.borrow()
    }

    fn to_key(&self) -> K {
        self.to_owned()
    }

    fn overwrite(&self, key: &mut K) {
        self.clone_into(key);
    }
}

/// What a cache asks of its keys. Every type that meets the bounds has it.
pub trait Key: Hash + Eq + Clone + Send + Sync + 'static {}
impl<K: Hash + Eq + Clone + Send + Sync + 'static> Key for K {}

/// What a cache asks of its values. Each hit is a clone, so put large ones in an `Arc`.
pub trait Value: Clone + Send + Sync + 'static {}
impl<V: Clone + Send + Sync + 'static> Value for V {}
