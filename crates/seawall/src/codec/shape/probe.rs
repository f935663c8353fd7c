//! A `Deserializer` that follows one path into a type and notes what it finds there.

use std::any::type_name;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::sample::Samples;
use crate::codec::error::{Cause, CodecError, Result};

type Name = &'static str;

/// One place in a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub kind: Name,
    /// Of its fields or variants.
    pub names: &'static [Name],
    pub children: usize,
    /// Tells named types apart, to find recursion. It is not stable, so it is never hashed.
    pub identity: Option<Name>,
    /// Of a map, in memory.
    pub size: usize,
}

impl Node {
    pub(super) const HIDDEN: Self = Self::new("hidden", 0);

    const fn new(kind: Name, children: usize) -> Self {
        Self { kind, names: &[], children, identity: None, size: 0 }
    }

    fn listing(kind: Name, names: &'static [Name]) -> Self {
        Self { names, ..Self::new(kind, names.len()) }
    }

    fn named<V>(self) -> Self {
        Self { identity: Some(type_name::<V>()), ..self }
    }

    /// A struct with a `flatten` field reads itself as a map whose keys are identifiers.
    pub(super) fn is_flattening_key(&self) -> bool {
        self.kind == "identifier"
    }

    pub(super) fn hides_fields(&self) -> bool {
        *self == Self::HIDDEN || self.is_flattening_key()
    }
}

pub(super) struct Probe<'a> {
    pub path: &'a [usize],
    pub found: &'a mut Option<Node>,
    pub samples: &'a mut Samples,
}

pub(super) fn stop<T>() -> Result<T> {
    Err(Cause::DeserializeFailed.into())
}

impl<'a> Probe<'a> {
    /// Stops here if the path ends, and otherwise leads on to one of the node's children.
    fn step(self, node: Node) -> Result<Step<'a>> {
        match self.path {
            [child, path @ ..] if *child < node.children => Ok(Step {
                child: *child,
                name: node.names.get(*child).copied(),
                next: Some(Self { path, ..self }),
            }),
            [] => {
                *self.found = Some(node);
                stop()
            }
            _ => stop(),
        }
    }

    fn leaf<T>(self, node: Node) -> Result<T> {
        self.step(node).and_then(|_| stop())
    }
}

macro_rules! leaves {
    ($($method:ident => $kind:literal,)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
            self.leaf(Node::new($kind, 0))
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = CodecError;

    leaves! {
        deserialize_bool => "bool",
        deserialize_u8 => "u8",
        deserialize_u16 => "u16",
        deserialize_u32 => "u32",
        deserialize_u64 => "u64",
        deserialize_u128 => "u128",
        deserialize_i8 => "i8",
        deserialize_i16 => "i16",
        deserialize_i32 => "i32",
        deserialize_i64 => "i64",
        deserialize_i128 => "i128",
        deserialize_f32 => "f32",
        deserialize_f64 => "f64",
        deserialize_char => "char",
        deserialize_str => "text",
        deserialize_string => "text",
        deserialize_bytes => "bytes",
        deserialize_byte_buf => "bytes",
        deserialize_unit => "unit",
        deserialize_identifier => "identifier",
        deserialize_any => "hidden",
        deserialize_ignored_any => "hidden",
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self.step(Node::new("option", 1))?.next()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self.step(Node::new("newtype", 1).named::<V>())?.next()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.step(Node::new("list", 1))?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.step(Node::new("tuple", len))?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: Name,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_seq(self.step(Node::new("tuple", len).named::<V>())?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let size = size_of::<V::Value>();
        visitor.visit_map(self.step(Node { size, ..Node::new("map", 2) })?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(self.step(Node::listing("struct", fields).named::<V>())?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: Name,
        variants: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.step(Node::listing("enum", variants).named::<V>())?)
    }
}

/// A container that offers the one child on the path.
struct Step<'a> {
    /// How many members are still to be passed with a sample.
    child: usize,
    name: Option<Name>,
    next: Option<Probe<'a>>,
}

impl<'a> Step<'a> {
    fn next(&mut self) -> Result<Probe<'a>> {
        self.next.take().map_or_else(stop, Ok)
    }
}

impl<'de> de::SeqAccess<'de> for Step<'_> {
    type Error = CodecError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match &mut self.next {
            Some(probe) if self.child > 0 => {
                self.child -= 1;
                probe.samples.feed(seed).map(Some)
            }
            _ => seed.deserialize(self.next()?).map(Some),
        }
    }
}

impl<'de> de::MapAccess<'de> for Step<'_> {
    type Error = CodecError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.name.take() {
            Some(field) => seed.deserialize(StrDeserializer::new(field)).map(Some),
            None if self.next.is_none() => stop(),
            None => de::SeqAccess::next_element_seed(self, seed),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.next()?)
    }

    /// Standard maps come this way, which reaches the value without a sample of the key.
    fn next_entry_seed<K, V>(&mut self, key: K, value: V) -> Result<Option<(K::Value, V::Value)>>
    where
        K: DeserializeSeed<'de>,
        V: DeserializeSeed<'de>,
    {
        if self.child == 0 && self.name.is_none() {
            key.deserialize(self.next()?)?;
        } else {
            value.deserialize(self.next()?)?;
        }
        stop()
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Step<'a> {
    type Error = CodecError;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Probe<'a>)> {
        let name = StrDeserializer::<CodecError>::new(self.name.unwrap_or_default());
        Ok((seed.deserialize(name)?, self.next()?))
    }
}

// Variants get no identity: the visitors of one enum's variants all have the same type name.
impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = CodecError;

    fn unit_variant(self) -> Result<()> {
        self.leaf(Node::new("bare", 0))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(self.step(Node::listing("struct", fields))?)
    }
}
