//! Fuzzing of a snapshot: its manifest, and a table with any content.

use xxhash_rust::xxh3::xxh3_64;

use super::manifest::Manifest;
use super::table::{Kind, LEAST_CAPACITY, Plan};

/// A manifest that decodes encodes to the same bytes, and a table never hides what is added to it.
pub fn snapshot(input: &[u8]) {
    _ = Manifest::decode(input);
    let Some((fields, chunk)) = input.split_at_checked(72) else { return };
    let mut bytes = [b"SWF1", fields].concat();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    let manifest = Manifest::decode(&bytes);
    assert!(manifest.is_none_or(|manifest| manifest.encode() == bytes));

    for kind in [Kind::Bloom, Kind::Cuckoo] {
        let plan = Plan { kind, rate: 0.001 };
        assert!(manifest.is_none_or(|manifest| plan.words(manifest.capacity) > 0));
        let table = plan.table(LEAST_CAPACITY);
        let length = 8 * table.words();
        table.write(0, &chunk.repeat(length / chunk.len().max(1)));
        let hashes = fields.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        hashes.clone().for_each(|hash| _ = table.insert(hash));
        assert!(hashes.clone().all(|hash| table.contains(hash)));
    }
}
