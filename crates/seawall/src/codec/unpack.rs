//! Reads MessagePack that may be damaged: every length is checked and all nesting is counted.
//!
//! `rmp-serde` is not used because it reads `Some(None)` as `None`, and lets nested enums and
//! newtypes recurse without limit.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

use super::MAX_DEPTH;
use super::error::{Cause, CodecError, Result};
use super::pack::{EXT_I128, EXT_SOME, EXT_U128};

const NIL: u8 = 0xc0;
const FIX_EXT_1: u8 = 0xd4;
const MAP_OF_ONE: u8 = 0x81;
const FIX_STR: u8 = 0xa0;

type Name = &'static str;

pub(super) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = Reader { rest: bytes, depth: 0, somes_entered: 0 };
    let value = T::deserialize(&mut reader)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(damaged("there are bytes after the value")) }
}

#[cold]
fn damaged(how: &'static str) -> CodecError {
    Cause::Damaged(how).into()
}

#[cold]
fn cut_short() -> CodecError {
    damaged("they end too soon")
}

struct Reader<'de> {
    rest: &'de [u8],
    depth: u8,
    /// Of the wrapped nil that comes next.
    somes_entered: u8,
}

impl<'de> Reader<'de> {
    #[inline]
    fn take(&mut self, len: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..len).ok_or_else(cut_short)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*head)
    }

    /// A length of 1, 2 or 4 bytes, for a `width` of 0, 1 or 2.
    #[inline]
    fn length(&mut self, width: u8) -> Result<usize> {
        Ok(match width {
            0 => u8::from_be_bytes(self.array()?).into(),
            1 => u16::from_be_bytes(self.array()?).into(),
            _ => u32::from_be_bytes(self.array()?) as usize,
        })
    }

    #[inline]
    fn text(&mut self, len: usize) -> Result<&'de str> {
        str::from_utf8(self.take(len)?).map_err(|_| damaged("a string is not UTF-8"))
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    #[inline]
    fn members<T>(
        &mut self,
        left: usize,
        fields: &'static [Name],
        visit: impl FnOnce(&mut Members<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        // Collections allocate by this length, and each member takes at least a byte.
        if left > self.rest.len() {
            return Err(cut_short());
        }
        self.nested(|reader| {
            let mut members = Members { reader, left, fields };
            let value = visit(&mut members);
            if members.left > 0 && value.is_ok() {
                return Err(Cause::Expected("fewer members".into()).into());
            }
            value
        })
    }

    /// Steps through the `Some`s around a nil, one a call. Returns whether one was entered.
    fn enter_some(&mut self, somes: u8) -> bool {
        let entered = self.somes_entered < somes;
        if entered {
            self.somes_entered += 1;
        } else {
            self.somes_entered = 0;
            self.rest = &self.rest[3..];
        }
        entered
    }

    /// Everything but the most common markers, kept apart so that those can be inlined.
    #[inline(never)]
    fn uncommon<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        if let [FIX_EXT_1, EXT_SOME, somes, ..] = *self.rest {
            return if self.enter_some(somes) {
                self.nested(|reader| visitor.visit_some(reader))
            } else {
                visitor.visit_unit()
            };
        }
        let [marker] = self.array()?;
        match marker {
            NIL => visitor.visit_unit(),
            0xca => visitor.visit_f32(f32::from_be_bytes(self.array()?)),
            0xc4..=0xc6 => {
                let len = self.length(marker - 0xc4)?;
                visitor.visit_borrowed_bytes(self.take(len)?)
            }
            0xd0 => visitor.visit_i64(i8::from_be_bytes(self.array()?).into()),
            0xd1 => visitor.visit_i64(i16::from_be_bytes(self.array()?).into()),
            0xd2 => visitor.visit_i64(i32::from_be_bytes(self.array()?).into()),
            0xd3 => visitor.visit_i64(i64::from_be_bytes(self.array()?)),
            0xe0.. => visitor.visit_i64(marker.cast_signed().into()),
            0xd8 => match self.array()? {
                [EXT_U128] => visitor.visit_u128(u128::from_be_bytes(self.array()?)),
                [EXT_I128] => visitor.visit_i128(i128::from_be_bytes(self.array()?)),
                _ => Err(damaged("an extension type is unknown")),
            },
            _ => Err(damaged("a marker is unknown")),
        }
    }

    /// Consumes the next header, if it is a string's, an array's or a map's. Returns its length.
    #[inline]
    fn header(&mut self, kind: Header) -> Result<Option<usize>> {
        let Some((&marker, rest)) = self.rest.split_first() else {
            return Err(cut_short());
        };
        let (short, width) = match (kind, marker) {
            (Header::Text, 0xa0..=0xbf) => (marker & 0x1f, None),
            (Header::Array, 0x90..=0x9f) | (Header::Map, 0x80..=0x8f) => (marker & 0x0f, None),
            (Header::Text, 0xd9..=0xdb) => (0, Some(marker - 0xd9)),
            (Header::Array, 0xdc | 0xdd) => (0, Some(marker - 0xdb)),
            (Header::Map, 0xde | 0xdf) => (0, Some(marker - 0xdd)),
            _ => return Ok(None),
        };
        self.rest = rest;
        width.map_or(Ok(short.into()), |width| self.length(width)).map(Some)
    }

    /// Consumes the next value, if it is an unsigned integer.
    #[inline]
    fn unsigned(&mut self) -> Result<Option<u64>> {
        let Some((&marker @ (..=0x7f | 0xcc..=0xcf), rest)) = self.rest.split_first() else {
            return Ok(None);
        };
        self.rest = rest;
        Ok(Some(match marker {
            ..=0x7f => marker.into(),
            0xcf => u64::from_be_bytes(self.array()?),
            _ => self.length(marker - 0xcc)? as u64,
        }))
    }
}

#[derive(Clone, Copy)]
enum Header {
    Text,
    Array,
    Map,
}

/// Methods that try what the type most likely holds before anything else.
macro_rules! expecting {
    ($($method:ident)+ => $read:ident) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            $read!(self, visitor);
            self.deserialize_any(visitor)
        }
    )+};
}

macro_rules! unsigned {
    ($reader:ident, $visitor:ident) => {
        if let Some(number) = $reader.unsigned()? {
            return $visitor.visit_u64(number);
        }
    };
}

macro_rules! text {
    ($reader:ident, $visitor:ident) => {
        if let Some(len) = $reader.header(Header::Text)? {
            return $visitor.visit_borrowed_str($reader.text(len)?);
        }
    };
}

macro_rules! boolean {
    ($reader:ident, $visitor:ident) => {
        if let [marker @ (0xc2 | 0xc3), ref rest @ ..] = *$reader.rest {
            $reader.rest = rest;
            return $visitor.visit_bool(marker == 0xc3);
        }
    };
}

macro_rules! double {
    ($reader:ident, $visitor:ident) => {
        if let [0xcb, ref rest @ ..] = *$reader.rest {
            $reader.rest = rest;
            return $visitor.visit_f64(f64::from_be_bytes($reader.array()?));
        }
    };
}

macro_rules! array {
    ($reader:ident, $visitor:ident) => {
        if let Some(len) = $reader.header(Header::Array)? {
            return $reader.members(len, &[], |members| $visitor.visit_seq(members));
        }
    };
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = CodecError;

    #[inline(never)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        text!(self, visitor);
        unsigned!(self, visitor);
        boolean!(self, visitor);
        double!(self, visitor);
        array!(self, visitor);
        match self.header(Header::Map)? {
            Some(len) => self.members(len, &[], |members| visitor.visit_map(members)),
            None => self.uncommon(visitor),
        }
    }

    expecting!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 => unsigned);
    expecting!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => unsigned);
    expecting!(deserialize_str deserialize_string deserialize_identifier => text);
    expecting!(deserialize_bool => boolean);
    expecting!(deserialize_f64 => double);
    expecting!(deserialize_seq => array);

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let is_some = match *self.rest {
            [NIL, ref rest @ ..] => {
                self.rest = rest;
                false
            }
            [FIX_EXT_1, EXT_SOME, somes, ..] => self.enter_some(somes),
            _ => true,
        };
        if is_some {
            self.nested(|reader| visitor.visit_some(reader))
        } else {
            visitor.visit_none()
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        self.nested(|reader| visitor.visit_newtype_struct(reader))
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        match self.header(Header::Map)? {
            Some(len) => self.members(len, fields, |members| visitor.visit_map(members)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: Name,
        _: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(len) = self.header(Header::Text)? {
            return visitor.visit_enum(BorrowedStrDeserializer::new(self.text(len)?));
        }
        match self.array()? {
            [MAP_OF_ONE] => self.members(1, &[], |variant| {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(variant))
            }),
            _ => Err(Cause::Expected("an enum".into()).into()),
        }
    }

    serde::forward_to_deserialize_any! {
        i128 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct map ignored_any
    }
}

struct Members<'a, 'de> {
    reader: &'a mut Reader<'de>,
    left: usize,
    /// The fields of a struct that have not come yet, in their usual order.
    fields: &'static [Name],
}

impl<'de> de::SeqAccess<'de> for Members<'_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for Members<'_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        // Fields nearly always come in order, and the expected name needs no UTF-8 check.
        if let [name, fields @ ..] = self.fields
            && let [marker, rest @ ..] = self.reader.rest
            && self.left > 0
            && name.len() < 32
            && *marker == FIX_STR | name.len() as u8
            && let Some((head, rest)) = rest.split_at_checked(name.len())
            // Names are too short to repay a call of `memcmp`.
            && head.iter().zip(name.bytes()).all(|(read, wanted)| *read == wanted)
        {
            (self.reader.rest, self.fields, self.left) = (rest, fields, self.left - 1);
            return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
        }
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}
