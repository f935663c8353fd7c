//! Writes MessagePack, or only counts its bytes.

use std::io;

use rmp::{Marker, encode};

use super::error::{Cause, Result};
use super::walk::{Group, Output, Scalar};

/// Extension type of a nil inside `Some`s. Its one byte says how many.
pub(super) const EXT_SOME: u8 = 1;
/// Extension types of integers that do not fit 64 bits, as 16 big-endian bytes.
pub(super) const EXT_U128: u8 = 2;
pub(super) const EXT_I128: u8 = 3;

pub(super) struct Packer<'a> {
    /// `None` when only counting.
    bytes: Option<&'a mut Vec<u8>>,
    len: u64,
    max_bytes: u64,
}

impl<'a> Packer<'a> {
    pub(super) fn new(bytes: Option<&'a mut Vec<u8>>, max_bytes: u64) -> Self {
        Self {
            bytes,
            len: 0,
            // MessagePack's lengths have 32 bits. No part of a value under this size overflows one.
            max_bytes: max_bytes.min(u32::MAX.into()),
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    fn check(&self, written: bool) -> Result<()> {
        if written { Ok(()) } else { Err(Cause::TooLarge(self.max_bytes).into()) }
    }

    #[inline]
    fn put(&mut self, part: &[u8]) -> bool {
        self.len += part.len() as u64;
        let fits = self.len <= self.max_bytes;
        if fits && let Some(bytes) = &mut self.bytes {
            bytes.extend_from_slice(part);
        }
        fits
    }

    fn wide(&mut self, extension: u8, number: [u8; 16]) -> bool {
        self.put(&[Marker::FixExt16.to_u8(), extension]) && self.put(&number)
    }
}

impl io::Write for Packer<'_> {
    #[inline]
    fn write(&mut self, part: &[u8]) -> io::Result<usize> {
        self.write_all(part).map(|()| part.len())
    }

    #[inline]
    fn write_all(&mut self, part: &[u8]) -> io::Result<()> {
        if self.put(part) { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Packer<'_> {
    /// Where the length goes, if it was not known at the start.
    type Open = Option<usize>;

    #[inline]
    fn scalar(&mut self, scalar: Scalar) -> Result<()> {
        let written = match scalar {
            Scalar::Nil(0) => encode::write_nil(self).is_ok(),
            Scalar::Nil(somes) => self.put(&[Marker::FixExt1.to_u8(), EXT_SOME, somes]),
            Scalar::Bool(value) => encode::write_bool(self, value).is_ok(),
            Scalar::Unsigned(value) => match value.try_into() {
                Ok(narrow) => encode::write_uint(self, narrow).is_ok(),
                Err(_) => self.wide(EXT_U128, value.to_be_bytes()),
            },
            Scalar::Signed(value) => match value.try_into() {
                Ok(narrow) => encode::write_sint(self, narrow).is_ok(),
                Err(_) => self.wide(EXT_I128, value.to_be_bytes()),
            },
            Scalar::F32(value) => encode::write_f32(self, value).is_ok(),
            Scalar::F64(value) => encode::write_f64(self, value).is_ok(),
            Scalar::Text(value) => encode::write_str(self, value).is_ok(),
            Scalar::Bytes(value) => encode::write_bin(self, value).is_ok(),
        };
        self.check(written)
    }

    #[inline]
    fn open(&mut self, group: Group, len: Option<usize>) -> Result<Self::Open> {
        // An unknown length takes the widest header, which `close` fills in.
        let header = len.and_then(|len| len.try_into().ok()).unwrap_or(u32::MAX);
        let written = match group {
            Group::Tuple | Group::List => encode::write_array_len(self, header).is_ok(),
            Group::Record | Group::Map => encode::write_map_len(self, header).is_ok(),
        };
        self.check(written)?;
        Ok(len.is_none().then(|| self.len as usize - 4))
    }

    #[inline]
    fn close(&mut self, open: Self::Open, len: usize) -> Result<()> {
        if let (Some(at), Some(bytes)) = (open, &mut self.bytes) {
            bytes[at..at + 4].copy_from_slice(&(len as u32).to_be_bytes());
        }
        Ok(())
    }
}
