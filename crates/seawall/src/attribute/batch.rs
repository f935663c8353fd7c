//! Between a batch function, which deals in ids, and its cache, whose keys may hold more.

use std::collections::HashMap;

use crate::key::Key;

/// What a batch function returns.
#[diagnostic::on_unimplemented(
    message = "a batch function cannot return `{Self}`",
    note = "return a `HashMap` or `BTreeMap` from id to value, or a `Vec` of such pairs, in a `Result` or not"
)]
pub trait Rows:
    IntoIterator<Item = (Self::Id, Self::Value)> + FromIterator<(Self::Id, Self::Value)>
{
    /// An element of the batch argument.
    type Id;
    /// The cached value.
    type Value;
}

#[diagnostic::do_not_recommend]
impl<Id, V, M: IntoIterator<Item = (Id, V)> + FromIterator<(Id, V)>> Rows for M {
    type Id = Id;
    type Value = V;
}

/// The keys of one call, or of one chunk of it. They differ only in their id.
pub struct Keys<K, Id> {
    keys: Vec<K>,
    id: fn(&mut K) -> &mut Id,
}

impl<K: Key, Id: Key> Keys<K, Id> {
    /// `id` finds the id in a key.
    pub fn new(keys: Vec<K>, id: fn(&mut K) -> &mut Id) -> Self {
        Self { keys, id }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = K> {
        self.keys.iter().cloned()
    }

    /// The ids of a chunk that the read path asks for.
    pub fn ids(&mut self) -> Vec<Id> {
        self.keys.iter_mut().map(|key| (self.id)(key).clone()).collect()
    }

    /// What the function's body found for this chunk, by key.
    pub fn rekey<V, M: Rows<Id = Id, Value = V>>(self, rows: Option<M>) -> Vec<(K, V)> {
        let row = |(id, value)| {
            let mut key = self.keys[0].clone();
            *(self.id)(&mut key) = id;
            (key, value)
        };
        rows.into_iter().flatten().map(row).collect()
    }

    /// The values that were found, each once, in the order of the call's ids.
    pub fn gather<V, M: Rows<Id = Id, Value = V>>(self, mut found: HashMap<K, V>) -> Option<M> {
        let Self { keys, id } = self;
        let row = |mut key| found.remove(&key).map(|value| (id(&mut key).clone(), value));
        Some(keys.into_iter().filter_map(row).collect())
    }
}
