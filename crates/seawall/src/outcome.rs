//! The four things that a loader may return.

use std::convert::Infallible;

use crate::Error;
use crate::failure::Failure;

/// What a loader for a `Cache<K, V>` may return, and so what the call returns: `V`, `Option<V>`,
/// `Result<V, E>` or `Result<Option<V>, E>`, where `E: From<seawall::Error>`.
///
/// `None` is stored as "absent", and `Err` is never stored. A call that returns no `Result` cannot
/// be refused or timed out: it waits its turn, and panics on a bad setting.
#[diagnostic::on_unimplemented(
    message = "a loader for values of type `{V}` cannot return `{Self}`",
    note = "return `{V}`, `Option<{V}>`, or a `Result` of either whose error implements `From<seawall::Error>`"
)]
pub trait Outcome<V>: Shape<V> {
    #[doc(hidden)]
    fn error_from(error: Error) -> Self::Error;
}

/// The part of [`Outcome`] that asks nothing of the error type.
pub trait Shape<V>: Sized {
    /// `Infallible` where there is no `Result`.
    type Error;
    /// It is a `Result`.
    const FALLIBLE: bool;
    /// It can say "absent".
    const OPTIONAL: bool;

    /// Into the form that the read path uses.
    fn split(self) -> Result<Option<V>, Self::Error>;

    /// And back. The read path gives `None` only to an `OPTIONAL` shape.
    fn join(result: Result<Option<V>, Self::Error>) -> Self;
}

pub(crate) fn conclude<V, O: Outcome<V>>(result: Result<Option<V>, Failure<O::Error>>) -> O {
    O::join(result.map_err(|failure| match failure {
        Failure::Loader(error) => error,
        Failure::Cache(error) => O::error_from(error),
    }))
}

#[inline]
fn present<V>(value: Option<V>) -> V {
    value.expect("a call that needs a value is never answered with \"absent\"")
}

impl<V> Shape<V> for V {
    type Error = Infallible;
    const FALLIBLE: bool = false;
    const OPTIONAL: bool = false;

    fn split(self) -> Result<Option<V>, Infallible> {
        Ok(Some(self))
    }

    #[inline]
    fn join(Ok(value): Result<Option<V>, Infallible>) -> Self {
        present(value)
    }
}

impl<V> Shape<V> for Option<V> {
    type Error = Infallible;
    const FALLIBLE: bool = false;
    const OPTIONAL: bool = true;

    fn split(self) -> Result<Option<V>, Infallible> {
        Ok(self)
    }

    #[inline]
    fn join(Ok(value): Result<Option<V>, Infallible>) -> Self {
        value
    }
}

impl<V, E> Shape<V> for Result<V, E> {
    type Error = E;
    const FALLIBLE: bool = true;
    const OPTIONAL: bool = false;

    fn split(self) -> Result<Option<V>, E> {
        self.map(Some)
    }

    #[inline]
    fn join(result: Result<Option<V>, E>) -> Self {
        result.map(present)
    }
}

impl<V, E> Shape<V> for Result<Option<V>, E> {
    type Error = E;
    const FALLIBLE: bool = true;
    const OPTIONAL: bool = true;

    fn split(self) -> Self {
        self
    }

    #[inline]
    fn join(result: Self) -> Self {
        result
    }
}

impl<V> Outcome<V> for V {
    fn error_from(error: Error) -> Infallible {
        panic!("{error}")
    }
}

impl<V> Outcome<V> for Option<V> {
    fn error_from(error: Error) -> Infallible {
        panic!("{error}")
    }
}

impl<V, E: From<Error>> Outcome<V> for Result<V, E> {
    fn error_from(error: Error) -> E {
        error.into()
    }
}

impl<V, E: From<Error>> Outcome<V> for Result<Option<V>, E> {
    fn error_from(error: Error) -> E {
        error.into()
    }
}
