//! Why a key or a value could not be turned into bytes, or back.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};
use serde::ser;

use super::MAX_DEPTH;

/// Names the cause, and never holds the user's data. Boxed, to keep results small while decoding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub(crate) struct CodecError(Box<Cause>);

pub(super) type Result<T> = std::result::Result<T, CodecError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("the key is over 64 KiB when encoded")]
    KeyTooLarge,
    #[error("the key cannot be written as JSON (a map's keys must be strings or numbers)")]
    KeyNotJson,
    #[error("the key does not decode to an equal key, so it could be mistaken for another")]
    KeyAmbiguous,
    #[error("the text is not a key of this type")]
    NotAKey,
    #[error("the value is over {0} bytes when encoded (option `max_value_bytes`)")]
    TooLarge(u64),
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("its `Serialize` failed")]
    SerializeFailed,
    #[error("its `Serialize` announced one length and wrote another")]
    WrongLength,
    #[error("its `Deserialize` refused the data")]
    DeserializeFailed,
    #[error("its `Deserialize` expected {0}")]
    Expected(String),
    #[error("its `Deserialize` needs the field `{0}`, which is not in the data")]
    MissingField(&'static str),
    #[error("the stored bytes are damaged: {0}")]
    Damaged(&'static str),
    #[error("the value was stored by a build in which its type has other fields")]
    OtherShape,
    #[error("the value cannot be read back: {0}")]
    Unreadable(CodecError),
    #[error(
        "the value is different when read back: look for `untagged` variants that overlap, \
         `skip_deserializing`, or a `Deserialize` that does not mirror its `Serialize`"
    )]
    Changed,
    #[error("the value is not equal to what is read back: look for `#[serde(skip)]`")]
    Unequal,
}

impl From<Cause> for CodecError {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

// Free-form messages and unexpected values are dropped, because they quote the data.

impl ser::Error for CodecError {
    fn custom<T: Display>(_: T) -> Self {
        Cause::SerializeFailed.into()
    }
}

impl de::Error for CodecError {
    fn custom<T: Display>(_: T) -> Self {
        Cause::DeserializeFailed.into()
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Cause::Expected(expected.to_string()).into()
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(_: usize, expected: &dyn Expected) -> Self {
        Cause::Expected(expected.to_string()).into()
    }

    fn missing_field(field: &'static str) -> Self {
        Cause::MissingField(field).into()
    }
}
