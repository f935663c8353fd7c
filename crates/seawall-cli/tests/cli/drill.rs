//! The scenarios, on the built-in database.

use std::process::Stdio;

use seawall_testkit::{Cluster, Port, Redis, eventually_blocking};

use crate::command::{PATIENT, Ran, command, figure, file, path, seawall};

fn keys(redis: &Redis) -> Vec<String> {
    redis.query(&["KEYS", "*"])
}

#[test]
fn the_default_drill_compares_three_ways_in_three_scenarios() {
    let drill = seawall("drill --rate 200 --json", &[]).json();
    let loads = |scenario, way| figure(&drill, scenario, way, "loads");
    assert_eq!(drill["scenarios"].as_array().unwrap().len(), 3);
    assert!(drill["setup"]["database"].as_str().unwrap().contains("40 ms is added"));

    assert_eq!(
        ["no-cache", "cache-aside", "seawall"].map(|way| loads("penetration", way)),
        [100, 100, 52]
    );
    // It lets about ten a second through, to check itself.
    assert!((1..52).contains(&loads("penetration", "seawall-with-filter")));
    assert_eq!([loads("stampede", "no-cache"), loads("stampede", "seawall")], [100, 1]);
    assert_eq!(loads("avalanche", "no-cache"), 200);
    for way in ["cache-aside", "seawall"] {
        assert!((1..200).contains(&loads("avalanche", way)), "{drill:#}");
    }
}

#[test]
fn without_redis_all_runs_what_it_can_and_says_what_it_cannot() {
    let drill = seawall("drill all --rate 100 --set max_loads=4 --json", &[]).json();
    assert_eq!(
        drill["skipped"],
        serde_json::json!(["redis-outage needs --redis URL.", "batches needs --redis URL."])
    );
    assert_eq!(figure(&drill, "cold-start", "seawall", "loads"), 40);
    for scenario in ["cold-start", "slow-database"] {
        assert!(figure(&drill, scenario, "seawall", "peak") <= 4);
        assert_eq!(figure(&drill, scenario, "seawall", "errors"), 0);
    }
    let stale = |way| figure(&drill, "stale-race", way, "stale");
    assert_eq!(["no-cache", "cache-aside", "seawall"].map(stale), [0, 5, 0]);

    seawall("drill redis-outage", &[]).gave_up("redis-outage needs --redis URL");
}

#[test]
fn thresholds_judge_seawall_and_set_the_exit_code() {
    let drill = |limits: &str| seawall(&format!("drill stampede --rate 20 {limits}"), &[]);
    let passed = drill("--fail-above loads=1 --fail-above stampede.p99=1h");
    assert!(passed.text().contains("cache-aside") && passed.stderr.is_empty());
    passed.never_said("\x1b");

    let failed = drill("--fail-above peak=0");
    assert_eq!(failed.code, Some(1));
    assert!(failed.stdout.contains("Failed: stampede.peak is 1, above the limit of 0"));

    drill("--fail-above avalanche.loads=1").gave_up("names avalanche, which would not run");
    drill("--fail-above p99=5").gave_up("p99 needs a time");
    drill("--set max_lods=1").gave_up("did you mean `max_loads`");
}

#[test]
fn the_report_has_two_charts_for_each_scenario_and_a_line_for_each_way() {
    let report = file("an older, longer report\n".repeat(10_000));
    seawall("drill stampede cold-start --rate 20 --report", &[path(&report)]).text();
    let page = std::fs::read_to_string(&report).unwrap();
    assert_eq!((page.matches("<svg ").count(), page.matches("<polyline ").count()), (4, 12));
    for unwanted in ["<script", "src=", "href=", "NaN", "older"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn nodes_share_redis_and_leave_it_as_they_found_it() {
    let redis = Redis::builder().password("hunter2").start();
    redis.run(&["SET", "seawall:theirs", "1"]);
    let words = format!("drill stampede cold-start stale-race --rate 100 --json {PATIENT} --redis");
    let ran = seawall(&words, &[&redis.url()]);
    let drill = ran.never_said("hunter2").json();
    assert_eq!(figure(&drill, "stampede", "seawall", "loads"), 1);
    assert_eq!(figure(&drill, "cold-start", "seawall", "loads"), 40);
    assert_eq!(
        ["cache-aside", "seawall"].map(|way| figure(&drill, "stale-race", way, "stale")),
        [5, 0]
    );
    assert_eq!(keys(&redis), ["seawall:theirs"]);
}

#[test]
fn an_outage_cuts_only_the_drills_own_connections() {
    let sentinel = Redis::builder().tls().password("hunter2").start_sentinel();
    let run_id = sentinel.primary().info("run_id");
    let words = format!("drill redis-outage --rate 100 --json {PATIENT} --redis");
    let drill = seawall(&words, &[&sentinel.url()]).json();
    // Every key was cached, so each of these loads is the outage's doing.
    assert!(figure(&drill, "redis-outage", "cache-aside", "loads") > 0);
    assert_eq!(figure(&drill, "redis-outage", "seawall", "errors"), 0);
    assert_eq!(sentinel.primary().info("run_id"), run_id);
    assert_eq!(keys(sentinel.primary()), [""; 0]);
}

#[test]
fn batches_run_over_a_clusters_shards() {
    let cluster = Cluster::start(3, 0);
    let drill =
        seawall(&format!("drill batches --rate 200 --json {PATIENT} --redis"), &[&cluster.url()])
            .json();
    assert!(drill["setup"]["nodes"].as_str().unwrap().contains("(3 shards)"));
    assert_eq!(
        ["no-cache", "seawall"].map(|way| figure(&drill, "batches", way, "keys_loaded")),
        [500, 50]
    );
    for shard in cluster.nodes() {
        // Only the plain cache uses SET outside a script, and it has no other store.
        assert!(shard.query::<String>(&["INFO", "commandstats"]).contains("cmdstat_set:"));
        assert_eq!(keys(shard), [""; 0]);
    }
    seawall("drill redis-outage --redis", &[&cluster.url()])
        .gave_up("needs one server or Sentinel");
}

#[test]
fn a_drill_that_is_stopped_still_tidies_up() {
    let redis = Redis::start();
    let words = format!("drill all --rate 20 {PATIENT} --redis {}", redis.url());
    let drill = command(&words, &[]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually_blocking("the drill has written", || {
        keys(&redis).iter().any(|key| key.contains(':'))
    });
    let killed =
        std::process::Command::new("sh").arg("-c").arg(format!("kill {}", drill.id())).status();
    assert!(killed.unwrap().success());
    Ran::from(drill.wait_with_output().unwrap()).gave_up("interrupted");
    assert_eq!(keys(&redis), [""; 0]);

    seawall(&words, &["--max-time", "3s"]).gave_up("stopped after 3s");
    assert_eq!(keys(&redis), [""; 0]);
}

#[test]
fn an_unusable_redis_is_an_error_with_the_cause_and_no_password() {
    let (closed, redis) = (Port::reserve(), Redis::builder().password("other").start());
    let (closed, open) = (closed.number(), redis.port());
    redis.run(&["ACL", "SETUSER", "no-scan", "on", ">hunter2", "~*", "+@all", "-scan"]);
    let fails = |url: String, cause| {
        _ = seawall("drill --redis", &[&url]).gave_up(cause).never_said("hunter2")
    };
    fails(format!("redis://:hunter2@127.0.0.1:{closed}"), "refused");
    fails(format!("redis+cluster://:hunter2@127.0.0.1:{closed}"), "refused");
    fails(format!("redis+sentinel://127.0.0.1:{closed}/main?sentinel_password=hunter2"), "refused");
    fails(format!("redis://:hunter2@127.0.0.1:{open}"), "wrong password");
    fails(format!("redis://no-scan:hunter2@127.0.0.1:{open}"), "lacks permission for SCAN");
    fails("redis://hunter2@127.0.0.1".into(), "bad Redis URL");
    redis.freeze();
    fails(format!("redis://:hunter2@127.0.0.1:{open}"), "no answer within");
}
