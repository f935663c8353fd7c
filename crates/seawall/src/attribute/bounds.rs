//! What the attributes ask of users' types, with messages that name the fix.
//!
//! Generated code names each type through one of these projections. Where one fails, the compiler
//! reports its impl's bounds one by one, in its own words. So each impl has a single bound, a `Fits`
//! trait, and that carries the message.

use std::borrow::Borrow;
use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key::{Key, Value};

/// An argument that can be part of a key.
pub trait LocalKey {
    /// Its owned form.
    type Key: Key + Borrow<Self>;
}

impl<T: FitsLocalKey + ?Sized> LocalKey for T {
    type Key = T::Owned;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a cache key",
    label = "every argument that is not in `skip(..)` is part of the key",
    note = "if the result does not depend on this argument, add it to `skip(..)`",
    note = "otherwise its type needs `Clone`, `Eq`, `Hash`, `Send` and `Sync`"
)]
pub trait FitsLocalKey: ToOwned<Owned: Key> + Hash + Eq {}

#[diagnostic::do_not_recommend]
impl<T: ToOwned<Owned: Key> + Hash + Eq + ?Sized> FitsLocalKey for T {}

/// An argument that can be part of a key in Redis.
pub trait SharedKey {
    /// Its owned form.
    type Key: Key + Serialize + DeserializeOwned;
}

impl<T: FitsSharedKey + ?Sized> SharedKey for T {
    type Key = T::Owned;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a cache key",
    label = "every argument that is not in `skip(..)` is part of the key",
    note = "if the result does not depend on this argument, add it to `skip(..)`",
    note = "otherwise its type needs `Clone`, `Eq`, `Hash`, `Send` and `Sync`, and unless the cache is `local`, `Serialize` and `Deserialize`"
)]
pub trait FitsSharedKey: ToOwned<Owned: Key + Serialize + DeserializeOwned> + Hash + Eq {}

#[diagnostic::do_not_recommend]
impl<T: ToOwned<Owned: Key + Serialize + DeserializeOwned> + Hash + Eq + ?Sized> FitsSharedKey
    for T
{
}

/// A value that can be kept in the process.
pub trait LocalValue {
    /// Itself.
    type Value: Value;
}

impl<V: FitsLocalValue> LocalValue for V {
    type Value = V;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cached",
    note = "a cached value needs `Clone`, `Send` and `Sync`; an `Arc` around it gives `Clone`"
)]
pub trait FitsLocalValue: Value {}

#[diagnostic::do_not_recommend]
impl<V: Value> FitsLocalValue for V {}

/// A value that can be kept in Redis.
pub trait SharedValue {
    /// Itself.
    type Value: Value + Serialize + DeserializeOwned;
}

impl<V: FitsSharedValue> SharedValue for V {
    type Value = V;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cached",
    note = "a cached value needs `Clone`, `Send` and `Sync`; an `Arc` around it gives `Clone`",
    note = "it also needs `Serialize` and `Deserialize`, unless you add the option `local`"
)]
pub trait FitsSharedValue: Value + Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<V: Value + Serialize + DeserializeOwned> FitsSharedValue for V {}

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
