//! Filters at scale, on two nodes. Each size runs in a process of its own, for its peak memory.

use std::convert::Infallible;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use futures_util::stream::{self, BoxStream, StreamExt};
use seawall::{Cache, Clock, Filter, block_on};
use seawall_testkit::Redis;

use crate::report::{self, HOUR, config, medians, nanos_each, node, number};

const PROBES: u64 = 1_000_000;

#[seawall::cached(name = "rows", ttl = "1h")]
async fn row(id: u64) -> Option<u64> {
    (id == 0).then_some(id)
}

pub fn run() {
    let columns = [
        "Filter",
        "Passed, %",
        "Bits a key",
        "Build, s",
        "Peak memory, filters",
        "Joiner's scans",
        "Refused read, ns",
        "fastbloom check",
        "Local hit",
    ];
    report::table("Filters, set to 0.1%", &columns);
    for (kind, keys) in
        [("bloom", "1000000"), ("cuckoo", "1000000"), ("bloom", "50000000"), ("cuckoo", "50000000")]
    {
        assert!(
            Command::new(std::env::current_exe().unwrap())
                .args(["filter", kind, keys])
                .status()
                .unwrap()
                .success()
        );
    }
}

fn ids(count: &u64) -> BoxStream<'_, Result<u64, Infallible>> {
    stream::iter((0..*count).map(Ok)).boxed()
}

/// A line of Linux's `/proc/self/status`, in bytes.
fn memory(name: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    1024.0 * line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>().unwrap()
}

pub fn measure(kind: &str, count: u64) {
    let redis = Redis::start();
    let filter =
        if kind == "bloom" { Filter::bloom(count, ids) } else { Filter::cuckoo(count, ids) };
    seawall::install(config(Some(&redis.url()))).unwrap();
    block_on(row(0));

    let (before, began) = (memory("RssAnon"), Instant::now());
    block_on(row_cache().filter(filter.clone()).into_future()).unwrap();
    // Less the program's own code, which is paged in as it runs.
    let (took, peak) = (began.elapsed(), memory("VmHWM") - before - memory("RssFile"));
    let bytes = row_cache().stats().filter_bytes as f64;

    // On a clock that stands still, spot checks run out and every answer is the filter's own.
    let handle = node(config(Some(&redis.url())).clock(Clock::manual()));
    let joiner = Cache::<u64, u64>::builder("rows").ttl(HOUR).handle(&handle).build().unwrap();
    block_on(joiner.filter(filter).into_future()).unwrap();
    let passed = |keys: std::ops::Range<u64>| {
        keys.filter(|key| joiner.begin(key, false).is_err()).count() as u64
    };
    passed(count + PROBES..count + PROBES + 100);
    let false_positives = 100.0 * passed(count..count + PROBES) as f64 / PROBES as f64;
    assert_eq!(passed(1..count), count - 1, "a row is hidden");

    let mut bare = fastbloom::BloomFilter::with_false_pos(0.001).expected_items(count as usize);
    (0..count).for_each(|key| _ = bare.insert(&key));
    let absent: Vec<_> =
        (count..count + PROBES).filter(|key| joiner.begin(key, false).is_ok()).collect();
    let read = |ids: &[u64]| {
        block_on(async {
            for &id in ids {
                black_box(row(id).await);
            }
        });
    };
    let costs = medians(
        3,
        &mut [
            &mut || nanos_each(&absent, 1, read),
            &mut || {
                nanos_each(&absent, 1, |ids| {
                    ids.iter().for_each(|id| _ = black_box(bare.contains(id)))
                })
            },
            &mut || nanos_each(&vec![0; absent.len()], 1, read),
        ],
    );
    let sizes = [8.0 * bytes / count as f64, took.as_secs_f64(), peak / bytes].map(number);
    let label = [format!("{kind}, {count} keys"), format!("{false_positives:.3}")];
    report::row(
        label
            .into_iter()
            .chain(sizes)
            .chain([joiner.stats().filter_scans.to_string()])
            .chain(costs.into_iter().map(number)),
    );
}
