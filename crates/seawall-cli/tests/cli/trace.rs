//! Replaying an access log.

use std::io::Write;

use flate2::write::GzEncoder;
use seawall_testkit::Redis;
use serde_json::json;

use crate::command::{PATIENT, file, path, seawall};

/// Ten rounds over 300 keys.
fn log() -> String {
    (0..3_000).map(|n| format!("/page/{{{}}}\n", n % 300)).collect()
}

#[test]
fn hit_ratios_are_given_by_capacity_and_policy() {
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    write!(gzip, "\u{feff}URL\r\n\r\n{}", log().replace('\n', "\r\n")).unwrap();
    let log = file(gzip.finish().unwrap());
    let ran = seawall("drill --json --capacity 400,200 --trace", &[path(&log)]);
    let replay = ran.json();
    assert!(ran.stderr.contains("line 1: `URL` is taken for a heading"));
    assert_eq!(
        [&replay["requests"], &replay["loads"], &replay["hit_ratio"]],
        [&json!(3_000), &json!(300), &json!(0.9)]
    );
    // A loop that is larger than the cache defeats LRU.
    assert_eq!(
        replay["sizes"][1],
        json!({ "capacity": 200, "policy": "lru", "loads": 3_000, "hit_ratio": 0.0 })
    );
    assert_eq!(
        replay["sizes"][5],
        json!({ "capacity": 400, "policy": "lru", "loads": 300, "hit_ratio": 0.9 })
    );
}

#[test]
fn nodes_that_share_redis_load_each_key_once() {
    let (redis, log) = (Redis::start(), file(log()));
    let words =
        format!("drill --json --capacity 10 --nodes 4 {PATIENT} --redis {} --trace", redis.url());
    assert_eq!(seawall(&words, &[path(&log)]).json()["loads"], 300);
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);
}

#[test]
fn a_low_hit_ratio_can_fail_the_drill() {
    let log = file("a\nb\na\nb\n");
    let replay = |least| seawall("drill --min-hit-ratio", &[least, "--trace", path(&log)]);
    assert!(replay("50").text().contains("50.0%"));
    assert_eq!(replay("50.1%").code, Some(1));
}

#[test]
fn a_damaged_log_gives_no_figures() {
    let log = file([log().as_bytes(), b"caf\xe9\n"].concat());
    seawall("drill --capacity 1 --trace", &[path(&log)])
        .gave_up("line 3001")
        .never_said("hit ratio");
}
