//! Hit ratios: one thread, insert on a miss.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;

use flate2::read::GzDecoder;
use foyer_memory::{CacheBuilder, EvictionConfig, LfuConfig, S3FifoConfig};
use seawall::Cache;

use crate::patterns;
use crate::report::{self, HOUR, config, node};

const COLUMNS: [&str; 7] =
    ["Trace", "Seawall", "LRU", "moka", "quick_cache", "foyer", "Lead over best"];

/// `files` are gzipped, with one integer key on each line.
pub fn run(files: &[String]) {
    if !files.is_empty() {
        report::table("Hit ratio on access logs, %", &COLUMNS);
        let mut rows = Vec::new();
        for file in files {
            let lines = BufReader::new(GzDecoder::new(std::fs::File::open(file).unwrap())).lines();
            let keys: Vec<u64> = lines.map(|line| line.unwrap().trim().parse().unwrap()).collect();
            let (name, distinct) = (
                Path::new(file).file_prefix().unwrap().display(),
                keys.iter().collect::<HashSet<_>>().len() as u64,
            );
            rows.extend([100, 30, 10].map(|share| {
                compare(format!("{name}, {}", distinct / share), &keys, distinct / share)
            }));
        }
        mean(&rows);
    }
    report::table("Hit ratio on generated patterns, %", &COLUMNS);
    let each = |capacity| {
        patterns::all(capacity)
            .into_iter()
            .map(move |(name, keys)| compare(format!("{name}, {capacity}"), &keys, capacity))
    };
    mean(&[300, 3_000].into_iter().flat_map(each).collect::<Vec<_>>());
}

fn compare(label: String, keys: &[u64], capacity: u64) -> [f64; 5] {
    // `touch` says whether it was a hit.
    let ratio = |touch: &mut dyn FnMut(u64) -> bool| {
        100.0 * keys.iter().filter(|&&key| touch(key)).count() as f64 / keys.len() as f64
    };
    let ours = Cache::<u64, ()>::builder("ratios")
        .ttl(HOUR)
        .capacity(capacity)
        .handle(&node(config(None)))
        .build()
        .unwrap();
    let mut lru = lru::LruCache::new((capacity as usize).try_into().unwrap());
    let moka = moka::sync::Cache::new(capacity);
    let quick = quick_cache::sync::Cache::new(capacity as usize);
    let foyer = |policy: EvictionConfig| {
        let cache: foyer_memory::Cache<u64, ()> = CacheBuilder::new(capacity as usize)
            .with_shards(1)
            .with_eviction_config(policy)
            .build();
        ratio(&mut |key| cache.get(&key).is_some() || (cache.insert(key, ()), false).1)
    };
    let ratios = [
        ratio(&mut |key| {
            let mut hit = true;
            let () = ours.get_blocking(&key, || hit = false);
            hit
        }),
        ratio(&mut |key| lru.put(key, ()).is_some()),
        ratio(&mut |key| {
            moka.get(&key).is_some() || (moka.insert(key, ()), moka.run_pending_tasks(), false).2
        }),
        ratio(&mut |key| quick.get(&key).is_some() || (quick.insert(key, ()), false).1),
        foyer(S3FifoConfig::default().into()).max(foyer(LfuConfig::default().into())),
    ];
    print(label, ratios);
    ratios
}

fn print(label: String, ratios: [f64; 5]) {
    let lead = ratios[0] - ratios[1..].iter().copied().fold(0.0, f64::max);
    report::row(
        [label]
            .into_iter()
            .chain(ratios.map(|ratio| format!("{ratio:.1}")))
            .chain([format!("{lead:+.1}")]),
    );
}

fn mean(rows: &[[f64; 5]]) {
    print(
        "**Mean**".into(),
        std::array::from_fn(|column| {
            rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64
        }),
    );
}
