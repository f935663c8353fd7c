//! A table in Redis: chunks of its words, and a manifest that is written last.
//!
//! Only builds that agree on the table's layout, the key's type and the cache's `version` share
//! one. Chunks go one at a time, and are copied and checked on the user's runtime.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::draft::Draft;
use super::edition::Edition;
use super::manifest::Manifest;
use super::naming::hash_tag;
use super::table::Plan;
use super::tender::real_now;
use crate::clock::Millis;
use crate::codec::Codec;
use crate::key::{Key, Value};
use crate::link::Fault;
use crate::remote::{Bookmark, Depot, Target};
use crate::store::Shared;

/// 256 KiB, so that reads on the same connection hardly wait.
const WORDS_A_CHUNK: usize = 1 << 15;
const MANIFEST: &str = "manifest";
/// How long a snapshot outlives the time that it is due to be replaced.
const SPARE_LIFE: Millis = 10 * 60 * 1000;
const LONGEST_LIFE: Millis = 24 * 60 * 60 * 1000;

pub(super) struct Snapshots<K, V> {
    pub depot: Depot,
    codec: Codec<K, V>,
    plan: Plan,
    life: Millis,
}

/// The snapshot in Redis.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub manifest: Manifest,
    /// In real time.
    pub began: Millis,
}

fn chunks(id: u64, words: usize) -> impl DoubleEndedIterator<Item = (String, Range<usize>)> {
    (0..words.div_ceil(WORDS_A_CHUNK)).map(move |index| {
        let first = index * WORDS_A_CHUNK;
        (format!("{id:016x}:{index}"), first..words.min(first + WORDS_A_CHUNK))
    })
}

impl<K: Key, V: Value> Snapshots<K, V> {
    pub(super) fn new(
        shared: &Shared<K, V>,
        cache: &str,
        version: u32,
        plan: Plan,
        period: Millis,
    ) -> Self {
        let traits = [plan.layout(), shared.codec.key_fingerprint(), version.into()];
        let family = xxh3_64(traits.map(u64::to_le_bytes).as_flattened());
        Self {
            depot: Depot::new(shared.shelf.remote.clone(), cache, family),
            codec: shared.codec.clone(),
            plan,
            life: (period + SPARE_LIFE).min(LONGEST_LIFE),
        }
    }

    pub(super) async fn offer(&self) -> Result<Option<Offer>, Fault> {
        let asked = real_now();
        Ok(self.depot.get(MANIFEST).await?.and_then(|(bytes, time_to_live)| {
            let manifest = Manifest::decode(&bytes)?;
            let age = manifest.expires_after_scan_began.checked_sub(time_to_live)?;
            Some(Offer { manifest, began: asked.checked_sub(age)? })
        }))
    }

    /// The table must not change meanwhile.
    pub(super) async fn publish(&self, edition: &Edition, bookmark: Bookmark) -> Result<(), Fault> {
        let replaced = self.offer().await?.map(|offer| offer.manifest);
        let written = self.write(edition, bookmark).await;
        let leftover = match written {
            Ok(()) => replaced.map(|old| (old.id, self.plan.words(old.capacity))),
            Err(_) => Some((edition.id, edition.table.words())),
        };
        if let Some((id, words)) = leftover {
            self.depot.delete(chunks(id, words).map(|(name, _)| name)).await;
        }
        written
    }

    async fn write(&self, edition: &Edition, bookmark: Bookmark) -> Result<(), Fault> {
        let mut checksum = edition.id;
        for (name, words) in chunks(edition.id, edition.table.words()) {
            let bytes = edition.table.read(words);
            checksum = xxh3_64_with_seed(&bytes, checksum);
            self.depot.set(&name, bytes, self.life).await?;
        }
        let manifest = Manifest {
            id: edition.id,
            bookmark,
            capacity: edition.capacity,
            keys: edition.keys.load(Relaxed),
            scan_took: edition.took,
            expires_after_scan_began: real_now() - edition.began + self.life,
            checksum,
        };
        self.depot.set(MANIFEST, manifest.encode(), self.life).await
    }

    /// The table with all that the log has added since. `None` if either is not whole.
    pub(super) async fn fetch(
        &self,
        offer: Offer,
        draft: &Draft<'_, K, V>,
    ) -> Result<Option<Edition>, Fault> {
        let Manifest { id, bookmark, capacity, keys, scan_took: took, .. } = offer.manifest;
        let Some(additions) = self.additions(bookmark, draft).await? else { return Ok(None) };
        let words = self.plan.words(capacity);
        // Nothing is allocated on the manifest's word alone.
        let Some((last, _)) = chunks(id, words).next_back() else { return Ok(None) };
        if self.depot.get(&last).await?.is_none() {
            return Ok(None);
        }
        let Some(table) = self.plan.allocate(capacity).await else { return Ok(None) };
        let mut checksum = id;
        for (name, words) in chunks(id, words) {
            let chunk =
                self.depot.get(&name).await?.filter(|(bytes, _)| bytes.len() == 8 * words.len());
            let Some((bytes, _)) = chunk else { return Ok(None) };
            checksum = xxh3_64_with_seed(&bytes, checksum);
            table.write(words.start, &bytes);
        }
        if checksum != offer.manifest.checksum {
            return Ok(None);
        }
        let edition = Edition { table, id, capacity, keys: keys.into(), began: offer.began, took };
        additions.into_iter().for_each(|hash| _ = edition.add(hash));
        Ok(Some(edition))
    }

    /// `None` if the log has lost records since `bookmark`, or has one that may stand for any key.
    async fn additions(
        &self,
        bookmark: Bookmark,
        draft: &Draft<'_, K, V>,
    ) -> Result<Option<Vec<u64>>, Fault> {
        let (screen, mut hashes) = (draft.screen, Vec::new());
        let name = &screen.spec.name;
        let take = |target: Target| match target {
            Target::Entry { cache, key } if cache == *name => self
                .codec
                .decode_key(&key)
                .map(|key| hashes.extend(screen.naming.hash(&key)))
                .is_ok(),
            Target::Entry { .. } => true,
            Target::Tag(tag) => {
                hashes.extend(screen.spec.tags.is_some().then(|| hash_tag(&tag)));
                true
            }
            Target::Cache(cache) | Target::Filter(cache) => cache != *name,
            Target::Everything => false,
        };
        Ok(self.depot.replay(bookmark, take).await?.then_some(hashes))
    }
}
