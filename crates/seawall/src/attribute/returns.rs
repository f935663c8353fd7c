//! Finding the bare value in a function's return type, and putting an answer back into that type.

use std::marker::PhantomData;

use super::errors::{Fallible, FromRefusal, Handling, Plain};
use super::{Definition, Rows, Site};
use crate::context::Context;
use crate::failure::{Errors, Failure};
use crate::key::{Key, Value};
use crate::outcome::Shape;
use crate::read::Miss;
use crate::{Cache, Error, Served};

/// Asks what `T` is.
pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    /// The probe as a value, for use in a function's body.
    pub const NEW: Self = Self(PhantomData);
}

impl<T, E> Probe<Result<T, E>> {
    /// It is one.
    pub const IS_RESULT: bool = true;

    /// Looks inside it.
    pub fn without_result(self) -> Returns<Result<T, E>, Fallible, T, T> {
        Returns(PhantomData)
    }
}

impl<T> Probe<Option<T>> {
    /// It is one.
    pub const IS_OPTION: bool = true;
}

/// For any other type.
pub trait NotResult<T>: Sized {
    /// It is not.
    const IS_RESULT: bool = false;
    /// Nor that.
    const IS_OPTION: bool = false;

    /// Takes the type whole.
    fn without_result(self) -> Returns<T, Plain, T, T> {
        Returns(PhantomData)
    }
}

impl<T> NotResult<T> for Probe<T> {}

/// Takes a wrapper off in a signature, where a [`Probe`] can only be a constant.
pub trait Peel<const WRAPPED: bool> {
    /// What is left.
    type Inner;
}

impl<T> Peel<false> for T {
    type Inner = T;
}

impl<T, E> Peel<true> for Result<T, E> {
    type Inner = T;
}

impl<T> Peel<true> for Option<T> {
    type Inner = T;
}

/// A function that returns `O`, which is `S` on success, and holds the bare value `V`.
pub struct Returns<O, Kind, S, V>(PhantomData<fn(O, Kind, S, V)>);

impl<O, Kind, S, V> Copy for Returns<O, Kind, S, V> {}
impl<O, Kind, S, V> Clone for Returns<O, Kind, S, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O, Kind, V> Returns<O, Kind, Option<V>, Option<V>> {
    /// Looks inside it.
    pub fn without_option(self) -> Returns<O, Kind, Option<V>, V> {
        Returns(PhantomData)
    }
}

/// For a function that cannot say "absent".
pub trait NotOption: Sized {
    /// Does nothing.
    fn without_option(self) -> Self {
        self
    }
}

impl<O, Kind, S, V> NotOption for Returns<O, Kind, S, V> {}

impl<O: Shape<V>, V> Returns<O, (), V, V> {
    /// For a write, whose value is whatever its cache holds.
    pub fn of_write<K>(_: &Cache<K, V>) -> Self {
        Self(PhantomData)
    }
}

type Answer<V, E> = Result<Option<V>, Failure<E>>;

impl<O: Shape<V>, Kind, S: Shape<V>, V> Returns<O, Kind, S, V> {
    /// Whether an "absent" entry is no answer.
    #[inline]
    pub fn needs_value(self) -> bool {
        !O::OPTIONAL
    }

    /// Starts on a cache for this function's values.
    pub fn define<K: Key>(self, site: Site) -> Definition<K, V>
    where
        V: Value,
    {
        site.define()
    }

    /// The same for a batch function.
    pub fn define_rows<K: Key>(self, site: Site) -> Definition<K, V::Value>
    where
        V: Rows<Value: Value>,
    {
        site.define()
    }

    /// Gives the option's expression its type.
    pub fn fallback<F: FnOnce() -> S>(self, fallback: F) -> F {
        fallback
    }

    /// A hit, as the function returns it.
    #[inline]
    pub fn hit(self, value: Option<V>) -> O {
        O::join(Ok(value))
    }

    /// What the function's body returned, as the read path takes it.
    pub fn split(self, output: O) -> Result<Option<V>, O::Error> {
        output.split()
    }

    /// And back.
    pub fn join(self, result: Result<Option<V>, O::Error>) -> O {
        O::join(result)
    }

    /// Starts on what is known of the error type. A `fallback` lets any function be refused.
    pub fn errors<K, Row>(self, miss: &Miss<K, Row>, has_fallback: bool) -> Handling<O::Error>
    where
        O::Error: 'static,
    {
        Handling::new(miss, O::FALLIBLE || has_fallback)
    }

    /// How a refusal becomes the function's error when there is no `error` option.
    pub fn refusal(self, error: Error) -> O::Error
    where
        O::Error: FromRefusal<Kind>,
    {
        FromRefusal::from_refusal(error)
    }

    /// Replaces a refusal, a timeout or an outage.
    pub fn fall_back(
        self,
        answer: Answer<V, O::Error>,
        errors: Errors<O::Error>,
        fallback: impl FnOnce() -> S,
    ) -> Answer<V, O::Error> {
        match &answer {
            Err(Failure::Cache(Error::Config { .. } | Error::Cycle { .. })) | Ok(_) => answer,
            Err(Failure::Loader(error)) if !(errors.is_outage)(error) => answer,
            Err(_) => {
                Context::current().report(Served::Fallback);
                Ok(fallback().split().ok().flatten())
            }
        }
    }

    /// The read path's answer, as the function returns it.
    pub fn conclude(
        self,
        answer: Answer<V, O::Error>,
        refusal: impl FnOnce(Error) -> O::Error,
    ) -> O {
        O::join(answer.map_err(|failure| match failure {
            Failure::Loader(error) => error,
            Failure::Cache(error) => refusal(error),
        }))
    }
}

/// Always `None`. Returning its content tells the compiler a block's type before it reads the block.
#[inline(always)]
pub fn never<T>() -> Option<T> {
    None
}

/// Runs a plain function's body, so that `return` and `?` leave only the body.
#[inline(always)]
pub fn call<T>(body: impl FnOnce() -> T) -> T {
    body()
}
