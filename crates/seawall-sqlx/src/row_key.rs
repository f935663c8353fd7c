//! Reading the outbox's `row_key` into the user's key type.
//!
//! It holds each key column's bytes in hex, or `-` for NULL, with commas between. Hex is the one
//! form that carries text and binary values alike through every character set.

use std::fmt;

use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

pub(crate) struct RowKey(Vec<Option<Vec<u8>>>);

/// It never holds the value, which may be private.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("a NULL, which no key of this type stands for")]
    Null,
    #[error("a value that does not fit the key's type")]
    Value,
    #[error("more columns than the key has parts")]
    TooMany,
    #[error("fewer columns than the key has parts")]
    TooFew,
}

impl de::Error for Unreadable {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Value
    }
}

impl RowKey {
    pub(crate) fn decode(row_key: &str) -> Result<Self, Unreadable> {
        let cell = |cell| if cell == "-" { Ok(None) } else { hex::decode(cell).map(Some) };
        let cells = row_key.split(',').map(cell).collect::<Result<_, _>>();
        cells.map(Self).map_err(|_| Unreadable::Value)
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str, Unreadable> {
        text(self.0.get(column).ok_or(Unreadable::TooFew)?.as_deref().ok_or(Unreadable::Null)?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Unreadable> {
        // A UUID asks for text, but its column may hold 16 bytes that happen to be valid UTF-8.
        self.read(false).or_else(|error| self.read(true).map_err(|_| error))
    }

    fn read<T: DeserializeOwned>(&self, prefers_bytes: bool) -> Result<T, Unreadable> {
        let mut cells = Cells { rest: &self.0, prefers_bytes };
        let key = T::deserialize(&mut cells)?;
        if cells.rest.is_empty() { Ok(key) } else { Err(Unreadable::TooMany) }
    }

    /// Refuses a number of columns that can be seen, without any row, not to fill a `T`.
    pub(crate) fn fits<T: DeserializeOwned>(columns: usize) -> Result<(), String> {
        if columns == 0 {
            return Err("it names no key column (`View::all` needs none)".into());
        }
        // Numbers, booleans, text and UUIDs all read one of these.
        for sample in ["1", "00000000000000000000000000000001"] {
            if let Err(error @ (Unreadable::TooFew | Unreadable::TooMany)) =
                Self(vec![Some(sample.into()); columns]).parse::<T>()
            {
                return Err(format!(
                    "it names {error}: the key is `{}`",
                    std::any::type_name::<T>()
                ));
            }
        }
        Ok(())
    }
}

fn text(bytes: &[u8]) -> Result<&str, Unreadable> {
    str::from_utf8(bytes).map_err(|_| Unreadable::Value)
}

/// Each plain value in the key takes the next cell, however tuples and structs nest.
struct Cells<'a> {
    rest: &'a [Option<Vec<u8>>],
    prefers_bytes: bool,
}

impl<'a> Cells<'a> {
    fn next(&mut self) -> Result<&'a [u8], Unreadable> {
        self.rest.split_off_first().ok_or(Unreadable::TooFew)?.as_deref().ok_or(Unreadable::Null)
    }
}

macro_rules! parsed {
    ($($method:ident => $visit:ident,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
            visitor.$visit(text(self.next()?)?.parse().map_err(|_| Unreadable::Value)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Cells<'_> {
    type Error = Unreadable;

    parsed! {
        deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32,
        deserialize_i64 => visit_i64, deserialize_i128 => visit_i128,
        deserialize_u8 => visit_u8, deserialize_u16 => visit_u16, deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64, deserialize_u128 => visit_u128,
        deserialize_f32 => visit_f32, deserialize_f64 => visit_f64, deserialize_char => visit_char,
    }

    serde::forward_to_deserialize_any! { map identifier ignored_any }

    /// A type that takes anything would take `7` as text, and so name the wrong entry.
    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Unreadable> {
        Err(Unreadable::Value)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        match self.next()? {
            b"true" | b"1" | [1] => visitor.visit_bool(true),
            b"false" | b"0" | [0] => visitor.visit_bool(false),
            _ => Err(Unreadable::Value),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        if self.prefers_bytes {
            return self.deserialize_bytes(visitor);
        }
        visitor.visit_str(text(self.next()?)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        visitor.visit_bytes(self.next()?)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        SeqDeserializer::new(self.next()?.iter().copied().map(Byte)).deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        match self.rest {
            [None, rest @ ..] => {
                self.rest = rest;
                visitor.visit_none()
            }
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        visitor.visit_seq(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        visitor.visit_seq(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        visitor.visit_enum(text(self.next()?)?.into_deserializer())
    }
}

impl<'de> de::SeqAccess<'de> for Cells<'_> {
    type Error = Unreadable;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Unreadable> {
        seed.deserialize(self).map(Some)
    }
}

/// Reads as `u8` alone, so that the text of an SQL array never passes for a `Vec<i64>`.
struct Byte(u8);

impl<'de> de::Deserializer<'de> for Byte {
    type Error = Unreadable;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Unreadable> {
        Err(Unreadable::Value)
    }

    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        visitor.visit_u8(self.0)
    }
}

impl IntoDeserializer<'_, Unreadable> for Byte {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
