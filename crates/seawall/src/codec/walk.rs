//! The one `Serializer`: it reduces serde's data model to scalars and groups, and bounds nesting.

use serde::ser::{self, Serialize};

use super::MAX_DEPTH;
use super::error::{Cause, CodecError, Result};

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    /// `None` or `()`, inside this many `Some`s.
    Nil(u8),
    Bool(bool),
    Unsigned(u128),
    Signed(i128),
    F32(f32),
    F64(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// In a `Record` or a `Map`, keys and values take turns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Tuple,
    List,
    Record,
    Map,
}

/// What is made of a value's parts.
pub(super) trait Output {
    /// What `close` needs to know from `open`.
    type Open;

    fn scalar(&mut self, scalar: Scalar) -> Result<()>;
    fn open(&mut self, group: Group, len: Option<usize>) -> Result<Self::Open>;
    fn close(&mut self, open: Self::Open, len: usize) -> Result<()>;
    /// Something about the type that is not part of the data: a number's width, a skipped field.
    fn note(&mut self, _fact: &'static str) {}
}

pub(super) fn walk<T: Serialize, O: Output>(value: &T, output: &mut O) -> Result<()> {
    value.serialize(Walker { output, depth: 0, somes: 0 })
}

struct Walker<'a, O> {
    output: &'a mut O,
    depth: u8,
    /// The `Some`s entered since the last group.
    somes: u8,
}

impl<'a, O: Output> Walker<'a, O> {
    fn deeper(mut self) -> Result<Self> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        self.depth += 1;
        Ok(self)
    }

    fn group(self, group: Group, len: Option<usize>) -> Result<Members<'a, O>> {
        let Self { output, depth, .. } = self.deeper()?;
        Ok(Members {
            open: output.open(group, len)?,
            output,
            depth,
            announced: len,
            len: 0,
            variant: None,
        })
    }

    /// A variant with content is a record of one field.
    fn variant(self, name: &str, group: Group, len: usize) -> Result<Members<'a, O>> {
        let inner = self.deeper()?;
        let variant = Some(inner.output.open(Group::Record, Some(1))?);
        inner.output.scalar(Scalar::Text(name))?;
        let members = inner.group(group, Some(len))?;
        Ok(Members { variant, ..members })
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty) => $scalar:ident,)*) => {$(
        fn $method(self, value: $type) -> Result<()> {
            self.output.note(stringify!($type));
            self.output.scalar(Scalar::$scalar(value.into()))
        }
    )*};
}

type Name = &'static str;

impl<'a, O: Output> ser::Serializer for Walker<'a, O> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Members<'a, O>;
    type SerializeTuple = Members<'a, O>;
    type SerializeTupleStruct = Members<'a, O>;
    type SerializeTupleVariant = Members<'a, O>;
    type SerializeMap = Members<'a, O>;
    type SerializeStruct = Members<'a, O>;
    type SerializeStructVariant = Members<'a, O>;

    scalars! {
        serialize_bool(bool) => Bool,
        serialize_u8(u8) => Unsigned,
        serialize_u16(u16) => Unsigned,
        serialize_u32(u32) => Unsigned,
        serialize_u64(u64) => Unsigned,
        serialize_u128(u128) => Unsigned,
        serialize_i8(i8) => Signed,
        serialize_i16(i16) => Signed,
        serialize_i32(i32) => Signed,
        serialize_i64(i64) => Signed,
        serialize_i128(i128) => Signed,
        serialize_f32(f32) => F32,
        serialize_f64(f64) => F64,
    }

    fn serialize_str(self, value: &str) -> Result<()> {
        self.output.scalar(Scalar::Text(value))
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        self.output.scalar(Scalar::Bytes(value))
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.output.note("char");
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        let mut inner = self.deeper()?;
        inner.somes += 1;
        value.serialize(inner)
    }

    fn serialize_unit(self) -> Result<()> {
        self.output.scalar(Scalar::Nil(self.somes))
    }

    fn serialize_unit_struct(self, _: Name) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<()> {
        self.output.note("variant");
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result<()> {
        value.serialize(self.deeper()?)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, variant: Name, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        let mut record = self.group(Group::Record, Some(1))?;
        record.field(variant, value)?;
        record.finish()
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Members<'a, O>> {
        self.group(Group::List, len)
    }

    fn serialize_tuple(self, len: usize) -> Result<Members<'a, O>> {
        self.group(Group::Tuple, Some(len))
    }

    fn serialize_tuple_struct(self, _: Name, len: usize) -> Result<Members<'a, O>> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        name: Name,
        len: usize,
    ) -> Result<Members<'a, O>> {
        self.variant(name, Group::Tuple, len)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Members<'a, O>> {
        self.group(Group::Map, len)
    }

    fn serialize_struct(self, _: Name, len: usize) -> Result<Members<'a, O>> {
        self.group(Group::Record, Some(len))
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        name: Name,
        len: usize,
    ) -> Result<Members<'a, O>> {
        self.variant(name, Group::Record, len)
    }
}

struct Members<'a, O: Output> {
    output: &'a mut O,
    depth: u8,
    open: O::Open,
    announced: Option<usize>,
    len: usize,
    /// The record around a variant's content.
    variant: Option<O::Open>,
}

impl<O: Output> Members<'_, O> {
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Walker { output: self.output, depth: self.depth, somes: 0 })
    }

    fn member<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.len += 1;
        self.part(value)
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
        self.output.scalar(Scalar::Text(name))?;
        self.member(value)
    }

    fn finish(self) -> Result<()> {
        if self.announced.is_some_and(|len| len != self.len) {
            return Err(Cause::WrongLength.into());
        }
        self.output.close(self.open, self.len)?;
        self.variant.map_or(Ok(()), |open| self.output.close(open, 1))
    }
}

macro_rules! members {
    ($($trait:ident),+ => $methods:tt) => { $(members!(@one $trait $methods);)+ };
    (@one $trait:ident { $($methods:tt)* }) => {
        impl<O: Output> ser::$trait for Members<'_, O> {
            type Ok = ();
            type Error = CodecError;

            $($methods)*

            fn end(self) -> Result<()> {
                self.finish()
            }
        }
    };
}

members!(SerializeSeq, SerializeTuple => {
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.member(value)
    }
});

members!(SerializeTupleStruct, SerializeTupleVariant => {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.member(value)
    }
});

members!(SerializeStruct, SerializeStructVariant => {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Result<()> {
        self.field(name, value)
    }

    fn skip_field(&mut self, name: Name) -> Result<()> {
        self.output.note(name);
        Ok(())
    }
});

members!(SerializeMap => {
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.part(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.member(value)
    }
});
