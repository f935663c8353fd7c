//! The two kinds of loader, as the one read path sees them.

use std::collections::HashMap;
use std::marker::PhantomData;

use crate::key::{Key, Value};

/// The types that a [`Loader`] deals in.
///
/// They are apart from `K` and `V` because the compiler forgets which lifetimes are equal when it
/// checks that a future is `Send`. A value such as `&'static str` would fail that check.
pub trait LoaderTypes {
    /// The user's error type.
    type Error;
    /// What the user's future yields.
    type Rows;
    /// The user's future.
    type Load: Future<Output = Result<Self::Rows, Self::Error>>;
    /// What the call returns.
    type Answer;
}

/// Loads a chunk of keys. The read path asks for each key of a call at most once.
pub trait Loader<K, V>: LoaderTypes {
    /// Whether it can load other callers' keys too.
    fn can_merge(&self) -> bool;

    /// Calls the user's closure.
    fn start<'a>(&mut self, keys: impl Iterator<Item = &'a K>) -> Self::Load
    where
        K: 'a;

    /// Gives out each key's value, or "absent", once.
    fn by_key(rows: Self::Rows) -> impl FnMut(&K) -> Option<V>;

    /// Shapes every key's answer for the caller.
    fn collect(answers: impl Iterator<Item = (K, Option<V>)>) -> Self::Answer;
}

/// A closure that loads the call's one key.
pub struct Single<F>(Option<F>);

impl<F> Single<F> {
    /// Wraps the closure.
    pub fn new(load: F) -> Self {
        Self(Some(load))
    }
}

impl<R, E, F: FnOnce() -> L, L: Future<Output = Result<R, E>>> LoaderTypes for Single<F> {
    type Error = E;
    type Rows = R;
    type Load = L;
    type Answer = R;
}

impl<K, V, E, F: FnOnce() -> L, L: Future<Output = Result<Option<V>, E>>> Loader<K, V>
    for Single<F>
{
    fn can_merge(&self) -> bool {
        false
    }

    fn start<'a>(&mut self, _: impl Iterator<Item = &'a K>) -> L
    where
        K: 'a,
    {
        self.0.take().expect("a call loads its key at most once")()
    }

    fn by_key(mut value: Option<V>) -> impl FnMut(&K) -> Option<V> {
        move |_| value.take()
    }

    fn collect(mut answers: impl Iterator<Item = (K, Option<V>)>) -> Option<V> {
        answers.next().expect("a read that succeeds answers every key").1
    }
}

/// A closure that loads any keys that it is given.
pub struct Batch<F, L, Answer> {
    load: F,
    can_merge: bool,
    types: PhantomData<fn() -> (L, Answer)>,
}

impl<K, V, F: FnMut(Vec<K>) -> L, L> Batch<F, L, HashMap<K, V>> {
    /// `can_merge` is false if the closure assumes that part of each key is its own caller's.
    pub fn new(load: F, can_merge: bool) -> Self {
        Self { load, can_merge, types: PhantomData }
    }
}

impl<F, L: Future<Output = Result<I, E>>, I, E, Answer> LoaderTypes for Batch<F, L, Answer> {
    type Error = E;
    type Rows = I;
    type Load = L;
    type Answer = Answer;
}

impl<K: Key, V: Value, E, F, L, I> Loader<K, V> for Batch<F, L, HashMap<K, V>>
where
    F: FnMut(Vec<K>) -> L,
    L: Future<Output = Result<I, E>>,
    I: IntoIterator<Item = (K, V)>,
{
    fn can_merge(&self) -> bool {
        self.can_merge
    }

    fn start<'a>(&mut self, keys: impl Iterator<Item = &'a K>) -> L {
        (self.load)(keys.cloned().collect())
    }

    fn by_key(rows: I) -> impl FnMut(&K) -> Option<V> {
        let mut rows: foldhash::HashMap<K, V> = rows.into_iter().collect();
        move |key| rows.remove(key)
    }

    fn collect(answers: impl Iterator<Item = (K, Option<V>)>) -> HashMap<K, V> {
        let mut values = HashMap::with_capacity(answers.size_hint().0);
        values.extend(answers.filter_map(|(key, value)| Some((key, value?))));
        values
    }
}
