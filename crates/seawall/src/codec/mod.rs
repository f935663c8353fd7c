//! Keys and values as bytes.
//!
//! A key is compact JSON. A value is MessagePack with field names, in serde's human-readable mode.
//!
//! Two things keep one build from misreading another's values. The *fingerprint* hashes the type's
//! shape, as far as its `Deserialize` shows it. Where part of the shape is hidden (`flatten`,
//! `untagged`, `tag`, `serde_json::Value`), values are also *sealed*: stored as `[value, digest]`,
//! and accepted only if what was decoded has the same digest. A new field changes that digest even
//! when it is `None`.

mod compress;
mod digest;
mod error;
mod key;
mod pack;
mod shape;
#[cfg(test)]
mod tests;
mod unpack;
mod untyped;
mod walk;

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::error::CodecError;
use self::error::{Cause, Result};
use self::pack::Packer;
use self::shape::Shape;
use self::unpack::unpack;
pub(crate) use self::untyped::as_json;
use self::walk::walk;

/// Levels of structs, collections, enums, newtypes and `Some`s. Safe on a 2 MiB stack, unoptimised.
const MAX_DEPTH: u8 = 200;

/// MessagePack's array of two, and its marker for the 64-bit digest that ends a sealed value.
const SEAL_START: u8 = 0x92;
const SEAL_DIGEST: u8 = 0xcf;
const SEAL_BYTES: u64 = 10;

/// In place of the digest of a value that serialises differently each time.
const NO_DIGEST: u64 = 0;

/// An encoded value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Payload {
    pub bytes: Vec<u8>,
    pub compressed: bool,
    /// The length before compression, which `max_bytes` limits.
    pub plain_len: u64,
}

/// Holds function pointers, so that only [`Codec::new`] needs serde bounds.
pub(crate) struct Codec<K, V> {
    encode_key: fn(&K) -> Result<String>,
    write_key: fn(&K, &mut dyn io::Write) -> Result<()>,
    decode_key: fn(&str) -> Result<K>,
    key_shape: fn() -> Shape,
    pack: fn(&V, &mut Packer) -> Result<()>,
    unpack: fn(&[u8]) -> Result<V>,
    digest: fn(&V) -> Result<u64>,
    shape: Shape,
}

impl<K, V> Clone for Codec<K, V> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<K, V> Codec<K, V> {
    /// Explores `V`'s shape, so call it once per cache.
    pub(crate) fn new() -> Self
    where
        K: Serialize + DeserializeOwned + Eq,
        V: Serialize + DeserializeOwned,
    {
        Self {
            encode_key: key::encode,
            write_key: key::write,
            decode_key: key::decode,
            key_shape: Shape::of::<K>,
            pack: |value, packer| walk(value, packer),
            unpack,
            digest: digest::digest,
            shape: Shape::of::<V>(),
        }
    }

    /// Refuses a key over 64 KiB, and one that does not decode to an equal key.
    pub(crate) fn encode_key(&self, key: &K) -> Result<String> {
        (self.encode_key)(key)
    }

    /// The bytes of [`Self::encode_key`], unchecked. Allocates only if the key holds a map.
    pub(crate) fn write_key(&self, key: &K, out: &mut dyn io::Write) -> Result<()> {
        (self.write_key)(key, out)
    }

    pub(crate) fn decode_key(&self, text: &str) -> Result<K> {
        (self.decode_key)(text)
    }

    pub(crate) fn encode(&self, value: &V, max_bytes: u64) -> Result<Payload> {
        let mut plain = self.packed(value, max_bytes)?;
        if self.shape.is_partial {
            let digest = self.verified_digest(value, &plain)?;
            plain = [&[SEAL_START], &plain[..], &[SEAL_DIGEST], &digest.to_be_bytes()].concat();
        }
        let plain_len = within(plain.len(), max_bytes)?;
        let small = compress::compress(&plain);
        Ok(Payload { compressed: small.is_some(), bytes: small.unwrap_or(plain), plain_len })
    }

    pub(crate) fn decode(&self, bytes: &[u8], compressed: bool, max_bytes: u64) -> Result<V> {
        if compressed {
            return self.decode(&compress::decompress(bytes, max_bytes)?, false, max_bytes);
        }
        within(bytes.len(), max_bytes)?;
        if !self.shape.is_partial {
            return (self.unpack)(bytes);
        }
        let Some(([SEAL_START, packed @ .., SEAL_DIGEST], digest)) = bytes.split_last_chunk()
        else {
            return Err(Cause::Damaged("the digest is missing").into());
        };
        let (value, digest) = ((self.unpack)(packed)?, u64::from_be_bytes(*digest));
        if digest != NO_DIGEST && digest != (self.digest)(&value)? {
            return Err(Cause::OtherShape.into());
        }
        Ok(value)
    }

    /// The `plain_len` that [`Self::encode`] would give, without building the bytes.
    pub(crate) fn encoded_len(&self, value: &V) -> Result<u64> {
        let mut counter = Packer::new(None, u64::MAX);
        (self.pack)(value, &mut counter)?;
        Ok(counter.len() + u64::from(self.shape.is_partial) * SEAL_BYTES)
    }

    /// Fails if another node would not get this value back. Serde never sees a `skip` field, so
    /// the loss of one goes unnoticed.
    pub(crate) fn check_round_trip(&self, value: &V) -> Result<()> {
        self.verified_digest(value, &self.packed(value, u64::MAX)?).map(drop)
    }

    /// Notices what [`Self::check_round_trip`] cannot. A value unequal to itself, as with NaN, passes.
    pub(crate) fn check_equal(&self, value: &V, equal: fn(&V, &V) -> bool) -> Result<()> {
        let copy = (self.unpack)(&self.packed(value, u64::MAX)?)?;
        if equal(value, &copy) || !equal(value, value) {
            Ok(())
        } else {
            Err(Cause::Unequal.into())
        }
    }

    /// A hash of `V`'s field names, variant names and types, but not of the types' names.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.shape.fingerprint
    }

    /// The same for `K`.
    pub(crate) fn key_fingerprint(&self) -> u64 {
        (self.key_shape)().fingerprint
    }

    fn packed(&self, value: &V, max_bytes: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(128);
        (self.pack)(value, &mut Packer::new(Some(&mut bytes), max_bytes))?;
        Ok(bytes)
    }

    /// The value's digest, provided that `packed` decodes to a value with the same one.
    fn verified_digest(&self, value: &V, packed: &[u8]) -> Result<u64> {
        let copy = (self.unpack)(packed).map_err(Cause::Unreadable)?;
        let digest = (self.digest)(value)?;
        if digest == (self.digest)(&copy)? {
            Ok(digest)
        } else if digest != (self.digest)(value)? {
            // As when a field is encrypted with a fresh nonce. There is nothing to compare.
            Ok(NO_DIGEST)
        } else {
            Err(Cause::Changed.into())
        }
    }
}

fn within(len: usize, max_bytes: u64) -> Result<u64> {
    Some(len as u64)
        .filter(|len| *len <= max_bytes)
        .ok_or_else(|| Cause::TooLarge(max_bytes).into())
}
