//! Resident memory. Each figure comes from a process of its own.

use std::process::Command;
use std::time::{Duration, Instant};

use seawall::Cache;

use crate::report::{self, HOUR, config, node};

const ENTRIES: u64 = 1_000_000;

fn resident() -> f64 {
    memory_stats::memory_stats().unwrap().physical_mem as f64
}

pub fn run() {
    report::table(
        "Memory for 1 million entries, bytes each beyond the 16 of key and value",
        &["Entries", "Seawall", "moka", "Ratio"],
    );
    for (label, turnovers) in [("just filled", "1"), ("after 3 million more", "4")] {
        let [ours, theirs] = ["seawall", "moka"].map(|who| {
            let output = Command::new(std::env::current_exe().unwrap())
                .args(["fill", who, turnovers])
                .output()
                .unwrap();
            String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
        });
        report::versus(label, ours, theirs);
    }
}

pub fn fill(who: &str, turnovers: u64) {
    let ours = Cache::<u64, u64>::builder("memory")
        .ttl(HOUR)
        .capacity(ENTRIES)
        .handle(&node(config(None)))
        .build()
        .unwrap();
    let before = resident();
    let moka = (who == "moka")
        .then(|| moka::sync::Cache::builder().max_capacity(ENTRIES).time_to_live(HOUR).build());
    for key in 0..turnovers * ENTRIES {
        let _: u64 = moka
            .as_ref()
            .map_or_else(|| ours.get_blocking(&key, || key), |moka| moka.get_with(key, || key));
    }
    moka.iter().for_each(moka::sync::Cache::run_pending_tasks);
    println!("{}", (resident() - before) / ENTRIES as f64 - 16.0);
}

/// New keys, absent keys, tags and invalidations on two nodes, as fast as they go.
pub fn soak(minutes: u64) {
    report::table("Memory under sustained load", &["Minute", "Calls", "Process, MB", "Redis, MB"]);
    let redis = seawall_testkit::Redis::start();
    let nodes = [(); 2].map(|()| node(config(Some(&redis.url()))));
    let caches = nodes.each_ref().map(|node| {
        let builder = Cache::<u64, u64>::builder("soak")
            .ttl(Duration::from_secs(5))
            .capacity(1_000)
            .handle(node);
        builder.tags(|key| vec![format!("group:{}", key / 4)]).build().unwrap()
    });
    let (began, mut first) = (Instant::now(), 0);
    for minute in 1..=minutes {
        while began.elapsed() < Duration::from_secs(60 * minute) {
            let (at, keys) = (fastrand::usize(..2), first..first + 100);
            let load = async |keys: Vec<u64>| {
                std::io::Result::Ok(
                    keys.into_iter().filter(|key| key % 4 > 0).map(|key| (key, key)),
                )
            };
            seawall::block_on(caches[at].get_many(keys.clone(), load)).unwrap();
            keys.step_by(10).for_each(|key| {
                _ = (
                    caches[1 - at].invalidate(&key),
                    nodes[at].invalidate_tag(format!("group:{}", key / 4)),
                )
            });
            first += 100;
        }
        let in_redis: f64 = redis.info("used_memory").unwrap().parse().unwrap();
        report::row([
            minute.to_string(),
            first.to_string(),
            report::number(resident() / 1e6),
            report::number(in_redis / 1e6),
        ]);
    }
}
