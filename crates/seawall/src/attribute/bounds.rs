//! What the attributes ask of users' types, with messages that name the fix.
//!
//! Generated code names each type through one of these projections. Where one fails, the compiler
//! reports it and nothing that follows from it.

use std::borrow::Borrow;
use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key::{Key, Value};

/// An argument that can be part of a key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a cache key",
    label = "every argument that is not in `skip(..)` is part of the key",
    note = "if the result does not depend on this argument, add it to `skip(..)`",
    note = "otherwise its type needs `Clone`, `Eq`, `Hash`, `Send` and `Sync`"
)]
pub trait LocalKey {
    /// Its owned form.
    type Key: Key + Borrow<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: ToOwned<Owned: Key> + Hash + Eq + ?Sized> LocalKey for T {
    type Key = T::Owned;
}

/// An argument that can be part of a key in Redis.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a cache key",
    label = "every argument that is not in `skip(..)` is part of the key",
    note = "if the result does not depend on this argument, add it to `skip(..)`",
    note = "otherwise its type needs `Clone`, `Eq`, `Hash`, `Send` and `Sync`, and unless the cache is `local`, `Serialize` and `Deserialize`"
)]
pub trait SharedKey {
    /// Its owned form.
    type Key: Key + Serialize + DeserializeOwned;
}

#[diagnostic::do_not_recommend]
impl<T> SharedKey for T
where
    T: ToOwned<Owned: Key + Serialize + DeserializeOwned> + Hash + Eq + ?Sized,
{
    type Key = T::Owned;
}

/// A value that can be kept in the process.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cached",
    note = "a cached value needs `Clone`, `Send` and `Sync`; an `Arc` around it gives `Clone`"
)]
pub trait LocalValue {
    /// Itself.
    type Value: Value;
}

#[diagnostic::do_not_recommend]
impl<V: Value> LocalValue for V {
    type Value = V;
}

/// A value that can be kept in Redis.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cached",
    note = "a cached value needs `Clone`, `Send` and `Sync`; an `Arc` around it gives `Clone`",
    note = "it also needs `Serialize` and `Deserialize`, unless you add the option `local`"
)]
pub trait SharedValue {
    /// Itself.
    type Value: Value + Serialize + DeserializeOwned;
}

#[diagnostic::do_not_recommend]
impl<V: Value + Serialize + DeserializeOwned> SharedValue for V {
    type Value = V;
}

/// Nothing has it. It is asked for when a method's accessor is missing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no cached method of this name whose cache can be reached",
    note = "for a private method or one in a trait impl, put a bare `#[seawall::cached]` on its `impl` block too",
    note = "for a method with `cache = ..` or `via = ..`, name the function that owns the cache"
)]
pub trait HasAccessor {
    /// Stands for what the accessor would return.
    type Found;
}
