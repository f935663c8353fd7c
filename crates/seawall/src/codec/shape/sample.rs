//! Makes up values, to get past the earlier members of a tuple.

use std::any::type_name;
use std::collections::HashMap;

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::probe::stop;
use crate::codec::error::{CodecError, Result};

type Name = &'static str;

/// Tried in turn on a type that refuses one. If it takes none, the rest of its tuple stays hidden.
const TEXTS: [&str; 9] = [
    "1",
    "00000000-0000-4000-8000-000000000000",
    "2000-01-01T00:00:00Z",
    "2000-01-01T00:00:00",
    "2000-01-01",
    "00:00:00",
    "127.0.0.1",
    "127.0.0.1:1",
    "mailto:a@example.com",
];

/// Ends an enum whose first variant holds the enum itself.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
pub(super) struct Samples {
    /// Which of `TEXTS` each type gets.
    picks: HashMap<Name, usize>,
    /// The types being fed, outermost first. After a refusal, the last is the one that refused.
    feeding: Vec<Name>,
}

impl Samples {
    pub(super) fn feed<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.feed_with(|sample| seed.deserialize(sample))
    }

    fn feed_with<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.feeding.len() == MAX_DEPTH {
            return stop();
        }
        self.feeding.push(type_name::<T>());
        let value = build(self)?;
        self.feeding.pop();
        Ok(value)
    }

    /// Ends a run. Returns whether a sample was refused and there is another to try.
    pub(super) fn replace_refused(&mut self) -> bool {
        let Some(refuser) = std::mem::take(&mut self.feeding).pop() else {
            return false;
        };
        let pick = self.picks.entry(refuser).or_default();
        let has_more = *pick + 1 < TEXTS.len();
        *pick += usize::from(has_more);
        has_more
    }

    fn members(&mut self, left: usize) -> Members<'_> {
        Members { samples: self, left }
    }
}

macro_rules! samples {
    ($($($method:ident)+ => $visit:ident $arguments:tt,)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit $arguments
        }
    )+)*};
}

impl<'de> Deserializer<'de> for &mut Samples {
    type Error = CodecError;

    samples! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 => visit_u64(1),
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => visit_i64(1),
        deserialize_f32 deserialize_f64 => visit_f64(1.0),
        deserialize_bool => visit_bool(false),
        deserialize_bytes deserialize_byte_buf => visit_bytes(&[]),
        deserialize_unit => visit_unit(),
        deserialize_option => visit_none(),
        deserialize_map => visit_map(MapDeserializer::new(std::iter::empty::<((), ())>())),
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let pick = self.feeding.last().and_then(|name| self.picks.get(name));
        visitor.visit_str(TEXTS[pick.copied().unwrap_or(0)])
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        self.feed_with(|samples| visitor.visit_newtype_struct(samples))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.members(len))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: Name,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: Name,
        variants: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(FirstVariant(self, variants.first().copied().unwrap_or_default()))
    }

    serde::forward_to_deserialize_any!(char str string identifier ignored_any);
}

struct Members<'a> {
    samples: &'a mut Samples,
    left: usize,
}

impl<'de> de::SeqAccess<'de> for Members<'_> {
    type Error = CodecError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        self.samples.feed(seed).map(Some)
    }
}

struct FirstVariant<'a>(&'a mut Samples, Name);

impl<'de> de::EnumAccess<'de> for FirstVariant<'_> {
    type Error = CodecError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::<CodecError>::new(self.1))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for FirstVariant<'_> {
    type Error = CodecError;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.0.feed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.0.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        self.tuple_variant(fields.len(), visitor)
    }
}
