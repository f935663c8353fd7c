//! Learning what the read path may do with a function's errors.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::ops::Deref;

use crate::Error;
use crate::failure::{Errors, is_outage};
use crate::read::Miss;

/// Marks a function that returns a `Result`.
pub enum Fallible {}

/// Marks any other function.
pub enum Plain {}

/// An error type that can say "overloaded" or "timed out".
#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` cannot hold a `seawall::Error`",
    label = "a cached call can be refused or time out, and says so through this type",
    note = "implement `From<seawall::Error>` for it, as a `#[from]` variant does",
    note = "or add `error = mapper`, a function from `seawall::Error` to `{Self}`",
    note = "for `sqlx::Error`, turn on seawall's feature `sqlx`"
)]
pub trait FromRefusal<Kind> {
    /// Converts it.
    fn from_refusal(error: Error) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Error>> FromRefusal<Fallible> for E {
    fn from_refusal(error: Error) -> E {
        error.into()
    }
}

#[diagnostic::do_not_recommend]
impl FromRefusal<Plain> for Infallible {
    fn from_refusal(error: Error) -> Self {
        panic!("{error}")
    }
}

/// Gathers what probes and options say about `E`.
pub struct Handling<E> {
    errors: Errors<E>,
    /// The user's own word on outages, which no probe overrides.
    outage_if: Option<fn(&E) -> bool>,
}

impl<E: 'static> Handling<E> {
    pub(super) fn new<K, V>(miss: &Miss<K, V>, refusable: bool) -> Self {
        let described = miss.store.as_ref().ok().and_then(|store| store.spec.described_errors());
        Self { errors: Errors::new(refusable), outage_if: described.map(|errors| errors.is_outage) }
    }

    /// The option.
    pub fn outage_if(self, is_outage: fn(&E) -> bool) -> Self {
        Self { outage_if: Some(is_outage), ..self }
    }

    /// For the read path.
    pub fn finish(self) -> Errors<E> {
        self.errors.outage_if(self.outage_if.unwrap_or(self.errors.is_outage))
    }
}

impl<E: Clone + Send + Sync + 'static> Handling<E> {
    /// Waiters get a clone.
    pub fn cloned(self) -> Self {
        Self { errors: self.errors.cloned(), ..self }
    }
}

impl<E: StdError + 'static> Handling<E> {
    /// Outages are found among its causes.
    pub fn with_causes(self) -> Self {
        Self { errors: self.errors.outage_if(|error| is_outage(error)), ..self }
    }
}

impl<E: Deref<Target: AnyError>> Handling<E> {
    /// The same for `anyhow::Error` and boxed errors, which are not errors themselves.
    pub fn with_boxed_causes(self) -> Self {
        Self { errors: self.errors.outage_if(|error| is_outage(error.deref().as_error())), ..self }
    }
}

/// For an error type that lacks the trait in question.
pub trait Unrecognised: Sized {
    /// Does nothing.
    fn cloned(self) -> Self {
        self
    }

    /// Does nothing.
    fn with_causes(self) -> Self {
        self
    }

    /// Does nothing.
    fn with_boxed_causes(self) -> Self {
        self
    }
}

impl<E> Unrecognised for Handling<E> {}

/// `dyn Error`, with or without `Send` and `Sync`.
pub trait AnyError {
    /// Without them.
    fn as_error(&self) -> &(dyn StdError + 'static);
}

macro_rules! any_error {
    ($($ty:ty),*) => {$(
        impl AnyError for $ty {
            fn as_error(&self) -> &(dyn StdError + 'static) {
                self
            }
        }
    )*};
}

any_error!(dyn StdError, dyn StdError + Send, dyn StdError + Send + Sync);
