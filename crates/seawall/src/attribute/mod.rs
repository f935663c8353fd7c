//! What the attributes expand to.
//!
//! A macro sees only tokens, so whatever depends on a type is found by a *probe*: an inherent method
//! or constant that exists only for some types, and shadows a trait's that exists for all. The
//! compiler picks one where the user's function is, so probes see through aliases.

mod batch;
mod bounds;
mod define;
mod errors;
pub(crate) mod exported;
mod key;
mod owned;
mod returns;
mod slot;
mod transaction;

pub use self::batch::{Keys, Rows};
pub use self::bounds::{HasAccessor, LocalKey, LocalValue, SharedKey, SharedValue};
pub use self::define::{Definition, Site};
pub use self::errors::FromRefusal;
pub use self::key::{Maybe, Part, Parts, Strs};
pub use self::owned::Owned;
pub use self::returns::{Peel, Probe, Returns, call, never};
pub use self::slot::{AnySlot, Slot};
pub use self::transaction::{Argument, Handed, begin, begin_many, put};

/// What each probe does for the types that it does not recognise.
pub mod otherwise {
    pub use super::define::Incomparable as _;
    pub use super::errors::Unrecognised as _;
    pub use super::returns::{NotOption as _, NotResult as _};
    pub use super::transaction::Unasked as _;
}
