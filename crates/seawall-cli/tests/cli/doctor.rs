//! `doctor`, and every operator's command without a Redis.

use seawall_testkit::{Port, Redis};
use serde_json::Value;

use crate::command::{Ran, command, file, path, seawall};

fn finding(ran: &Ran, check: &str) -> Value {
    let diagnosis: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let findings = diagnosis["servers"][0]["findings"].as_array().unwrap();
    findings.iter().find(|finding| finding["check"] == check).unwrap().clone()
}

fn doctor(url: &str) -> Ran {
    seawall("doctor --json --wait 60s --redis", &[url])
}

#[test]
fn it_names_each_documented_permission_that_is_missing_and_writes_nothing() {
    let page = include_str!("../../../../docs/redis.md");
    let rules = page
        .lines()
        .filter(|line| line.starts_with("| ") && !line.contains(r"\|") && !line.contains("+ping"));
    let rules =
        rules.flat_map(|line| line.split([' ', '`'])).filter_map(|word| word.strip_prefix('+'));
    let mut documented: Vec<_> = rules.collect();
    documented.sort_unstable();
    documented.dedup();
    let enough = format!("~seawall:* +ping +info +time +{}", documented.join(" +"));
    let start = |rules| Redis::builder().user("app", "s3cret", rules).start();
    let (bare, redis) = (start("~* +ping +info +time"), start(&enough));

    let ran = doctor(&bare.url());
    let permissions = finding(ran.never_said("s3cret"), "permissions");
    let mut refused: Vec<_> =
        permissions["found"].as_str().unwrap()["refused: ".len()..].split(", ").collect();
    refused.sort_unstable();
    assert_eq!((ran.code, refused), (Some(1), documented));
    assert!(permissions["mend"].as_str().unwrap().contains("ACL SETUSER <user> ~seawall:* +get"));

    let ran = doctor(&redis.url());
    assert_eq!((ran.code, &finding(&ran, "permissions")["grade"]), (Some(0), &"ok".into()));
    assert_eq!(redis.query::<u32>(&["DBSIZE"]), 0);
}

#[test]
fn it_grades_eviction_and_topology() {
    let redis = Redis::start();
    for (limit, policy, grade, code) in [
        ("0", "noeviction", "warning", 0),
        ("1gb", "noeviction", "warning", 0),
        ("1", "noeviction", "problem", 1),
        ("1gb", "allkeys-random", "warning", 0),
        ("1gb", "volatile-lru", "ok", 0),
    ] {
        redis.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
        redis.run(&["CONFIG", "SET", "maxmemory", limit]);
        let ran = doctor(&redis.url());
        assert_eq!(
            (&finding(&ran, "eviction")["grade"], ran.code),
            (&grade.into(), Some(code)),
            "{limit} {policy}"
        );
        assert_eq!(finding(&ran, "topology")["grade"], "warning");
    }
    let _replica = redis.start_replica();
    assert_eq!(finding(&doctor(&redis.url()), "topology")["grade"], "ok");
}

#[test]
fn the_fleet_is_found_through_a_file_as_people_save_it_unless_a_flag_says_otherwise() {
    let redis = Redis::start();
    let toml =
        file(format!("\u{feff}redis_url = \"{}\"\r\n\r\nnamespace = \"filed\"\r\n", redis.url()));
    for (words, namespace) in [("inspect", "filed"), ("inspect --namespace flagged", "flagged")] {
        let ran: Ran = command(words, &["--wait", "60s"])
            .env("SEAWALL_CONFIG", path(&toml))
            .output()
            .unwrap()
            .into();
        let hint = "if the service sets a namespace, give it with --namespace";
        let said = format!("Namespace {namespace}: 0 nodes ({hint})\n");
        assert_eq!((ran.code, ran.stdout), (Some(1), said));
    }
    Ran::from(command("inspect", &[]).env_clear().output().unwrap()).gave_up("--redis URL");
}

#[test]
fn without_redis_each_command_gives_the_cause_and_not_the_password() {
    let (closed, locked, frozen) =
        (Port::reserve(), Redis::builder().password("right").start(), Redis::start());
    frozen.freeze();
    for words in [
        "top",
        "inspect",
        "invalidate p 1",
        "clear p",
        "warm p",
        "degrade off",
        "rebuild-filter p",
        "doctor",
    ] {
        for (port, wait, cause) in [
            (closed.number(), "60s", "refused"),
            (locked.port(), "60s", "password"),
            (frozen.port(), "100ms", "no answer within"),
        ] {
            let url = format!("redis://:s3cret@127.0.0.1:{port}");
            let ran = seawall(words, &["--redis", &url, "--wait", wait]);
            ran.gave_up("cannot reach Redis at").gave_up(cause).never_said("s3cret");
        }
    }
}
