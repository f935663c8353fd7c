//! LZ4 for large values: the plain length as four little-endian bytes, then one block.

use lz4_flex::block;

use super::error::{Cause, Result};

/// Below this, the bytes saved are not worth a second buffer on every read.
const MIN_BYTES: usize = 4 << 10;

/// `None` unless the value is large and shrinks by a quarter.
pub(super) fn compress(plain: &[u8]) -> Option<Vec<u8>> {
    (plain.len() >= MIN_BYTES)
        .then(|| block::compress_prepend_size(plain))
        .filter(|small| small.len() <= plain.len() / 4 * 3)
}

pub(super) fn decompress(bytes: &[u8], max_bytes: u64) -> Result<Vec<u8>> {
    let damaged = || Cause::Damaged("they do not decompress");
    // This also refuses a length that so few bytes could not expand to.
    let (len, compressed) = block::uncompressed_size(bytes).map_err(|_| damaged())?;
    if len as u64 > max_bytes {
        return Err(Cause::TooLarge(max_bytes).into());
    }
    match block::decompress(compressed, len) {
        Ok(plain) if plain.len() == len => Ok(plain),
        _ => Err(damaged().into()),
    }
}
