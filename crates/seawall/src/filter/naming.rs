//! From keys and tags to the hashes that tables hold.

use std::any::Any;
use std::cell::Cell;
use std::hash::BuildHasher;
use std::{io, mem};

use thread_local::ThreadLocal;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::AsKey;
use crate::codec::Codec;
use crate::key::Key;

const TAG_SEED: u64 = 1;

/// Untyped, so that `Cache<K, V>` needs no bound on `K` just to be named.
type Spares = ThreadLocal<Cell<Option<Box<dyn Any + Send>>>>;

pub(super) enum Naming<K, V> {
    /// By the key's text, which is the same in every build. Only an owned key has one, so each
    /// thread keeps a spare to copy borrowed keys into.
    Shared(Codec<K, V>, Box<Spares>),
    /// By `Hash`, which needs no serde and no owned key.
    InProcess(foldhash::quality::RandomState),
}

impl<K: Key, V> Naming<K, V> {
    /// `None` for a key that other nodes cannot name. A filter has no opinion on it.
    #[inline]
    pub(super) fn hash<Q: AsKey<K> + ?Sized>(&self, key: &Q) -> Option<u64> {
        match self {
            Self::Shared(codec, _) if !mem::needs_drop::<K>() => hash_text(codec, &key.to_key()),
            Self::Shared(codec, spares) => {
                let spare = spares.get_or_default();
                let kept = spare.take().and_then(|kept| kept.downcast::<K>().ok());
                let mut owned = kept.unwrap_or_else(|| Box::new(key.to_key()));
                key.overwrite(&mut owned);
                // A key that is too large is not kept.
                hash_text(codec, &owned).inspect(|_| spare.set(Some(owned)))
            }
            Self::InProcess(hasher) => Some(hasher.hash_one(key)),
        }
    }
}

#[inline]
fn hash_text<K, V>(codec: &Codec<K, V>, key: &K) -> Option<u64> {
    let mut digest = Digest { block: [0; _], len: 0, seed: 0 };
    codec.write_key(key, &mut digest).ok()?;
    Some(digest.finish())
}

pub(super) fn hash_tag(tag: &str) -> u64 {
    xxh3_64_with_seed(tag.as_bytes(), TAG_SEED)
}

/// XXH3 over blocks, each seeded with the hash of those before. The library's streaming form costs
/// more to set up than a short key costs to hash.
struct Digest {
    block: [u8; 64],
    len: usize,
    seed: u64,
}

impl Digest {
    #[inline]
    fn finish(&self) -> u64 {
        xxh3_64_with_seed(&self.block[..self.len], self.seed)
    }
}

impl io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.len == self.block.len() && !bytes.is_empty() {
            (self.seed, self.len) = (self.finish(), 0);
        }
        let taken = bytes.len().min(self.block.len() - self.len);
        self.block[self.len..][..taken].copy_from_slice(&bytes[..taken]);
        self.len += taken;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_hashes_are_pinned() {
        let naming = Naming::<String, ()>::Shared(Codec::new(), Box::default());
        let long = format!("\"{}\"", "x".repeat(70));
        let chained =
            xxh3_64_with_seed(&long.as_bytes()[64..], xxh3_64_with_seed(&long.as_bytes()[..64], 0));
        assert_eq!(naming.hash("ab"), Some(xxh3_64_with_seed(br#""ab""#, 0)));
        assert_eq!(naming.hash(&long[1..71]), Some(chained));
        assert_eq!(
            naming.hash("ab"),
            Some(xxh3_64_with_seed(br#""ab""#, 0)),
            "the spare is overwritten"
        );
        assert_eq!(naming.hash(&"x".repeat(70_000)), None);
        assert_eq!(hash_tag("ab"), xxh3_64_with_seed(b"ab", 1));
    }
}
