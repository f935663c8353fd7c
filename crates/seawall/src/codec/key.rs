//! Keys as compact JSON: the same text in every build, and never the same for two keys.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::error::{Cause, Result};
use super::walk::{Group, Output, Scalar, walk};

const MAX_KEY_BYTES: usize = 64 << 10;

pub(super) fn encode<K: Serialize + DeserializeOwned + Eq>(key: &K) -> Result<String> {
    let mut bytes = Vec::with_capacity(32);
    write(key, &mut bytes)?;
    if bytes.len() > MAX_KEY_BYTES {
        return Err(Cause::KeyTooLarge.into());
    }
    let text = String::from_utf8(bytes).map_err(|_| Cause::KeyNotJson)?;
    // Decoding is a function, so of all the keys that share a text, only equal ones pass.
    match decode::<K>(&text) {
        Ok(decoded) if decoded == *key => Ok(text),
        _ => Err(Cause::KeyAmbiguous.into()),
    }
}

pub(super) fn decode<K: DeserializeOwned>(text: &str) -> Result<K> {
    serde_json::from_str(text).map_err(|_| Cause::NotAKey.into())
}

/// Allocates only for a key that holds a map.
pub(super) fn write<K: Serialize>(key: &K, out: &mut dyn Write) -> Result<()> {
    let mut survey = Survey::default();
    walk(key, &mut survey)?;
    let written = if survey.has_map {
        // Equal maps can list their entries in different orders, as `preserve_order` makes them.
        let mut unsorted = Vec::new();
        write_json(key, &mut unsorted)
            .and_then(|()| write_sorted(serde_json::from_slice(&unsorted)?, out))
    } else {
        write_json(key, out)
    };
    written.map_err(|_| Cause::KeyNotJson.into())
}

fn write_json<K: Serialize>(key: &K, out: &mut dyn Write) -> io::Result<()> {
    Ok(key.serialize(&mut serde_json::Serializer::with_formatter(out, StdFloats))?)
}

fn write_sorted(json: &RawValue, out: &mut dyn Write) -> io::Result<()> {
    let json = json.get();
    let comma = |index| if index == 0 { "" } else { "," };
    if json.starts_with('{') {
        let entries: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        write!(out, "{{")?;
        for (index, (name, value)) in entries.into_iter().enumerate() {
            write!(out, "{}{}:", comma(index), serde_json::to_string(&name)?)?;
            write_sorted(value, out)?;
        }
        write!(out, "}}")
    } else if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json)?;
        write!(out, "[")?;
        for (index, item) in items.into_iter().enumerate() {
            write!(out, "{}", comma(index))?;
            write_sorted(item, out)?;
        }
        write!(out, "]")
    } else {
        out.write_all(json.as_bytes())
    }
}

/// Keeps the spelling of floats independent of `serde_json`'s version.
struct StdFloats;

impl serde_json::ser::Formatter for StdFloats {
    fn write_f32<W: Write + ?Sized>(&mut self, out: &mut W, value: f32) -> io::Result<()> {
        write!(out, "{value:?}")
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        write!(out, "{value:?}")
    }
}

/// A first look at a key, which stops early at one that is far too large or too deep.
#[derive(Default)]
struct Survey {
    has_map: bool,
    least_bytes: usize,
}

impl Survey {
    #[inline]
    fn count(&mut self, bytes: usize) -> Result<()> {
        self.least_bytes += bytes;
        if self.least_bytes > MAX_KEY_BYTES {
            return Err(Cause::KeyTooLarge.into());
        }
        Ok(())
    }
}

impl Output for Survey {
    type Open = ();

    #[inline]
    fn scalar(&mut self, scalar: Scalar) -> Result<()> {
        self.count(match scalar {
            Scalar::Text(text) => text.len() + 1,
            Scalar::Bytes(bytes) => bytes.len() + 1,
            _ => 1,
        })
    }

    #[inline]
    fn open(&mut self, group: Group, _: Option<usize>) -> Result<()> {
        self.has_map |= group == Group::Map;
        self.count(1)
    }

    #[inline]
    fn close(&mut self, (): (), _: usize) -> Result<()> {
        Ok(())
    }
}
