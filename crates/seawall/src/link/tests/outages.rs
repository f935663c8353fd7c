//! One server that is dead, frozen, slow or cut off.

use seawall_testkit::{Mode, Proxy, Redis};

use super::log::Log;
use super::*;

#[test]
fn a_server_that_is_down_at_the_start_is_joined_later() {
    let redis = Redis::start();
    redis.kill();
    let log = Log::about(redis.port());
    let client = Client::start(&redis.url(), PATIENT);
    runtime::block_on(client.link.started());
    assert_eq!(client.one(get("a")), Err(Fault::Unreachable));
    assert_eq!(join(client.read_stream("log")), Err(Fault::Unreachable));
    let changed = client.link.changed();
    redis.restart_empty();
    runtime::block_on(changed);
    client.until_reads("a", Value::Nil);
    assert_eq!(log.count("refused"), 1);
    assert_eq!(client.new_terms(), 1);
}

#[test]
fn a_restart_from_a_snapshot_is_a_new_term() {
    let redis = Redis::start();
    let client = Client::connected(&redis.url(), PATIENT);
    redis.run(&["SET", "a", "old"]);
    redis.run(&["SAVE"]);
    client.one(Command::new("DEL", "a")).unwrap();
    let first = client.until_reads("a", Value::Nil);
    redis.restart_from_snapshot();
    let second = client.until_reads("a", text("old"));
    assert_eq!(client.new_terms(), 2);
    assert!(client.link.is_current(second) && !client.link.is_current(first));
    assert!(client.link.clock_offset(first).is_some());
}

#[test]
fn a_cut_opens_the_breaker_and_keeps_the_term() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let client = Client::connected(&proxy.url(), PATIENT);
    let term = client.until_reads("a", Value::Nil);
    proxy.set(Mode::Cut);
    client.until_down();
    assert_eq!(client.one(get("a")), Err(Fault::Unreachable));
    assert!(client.link.is_current(term));
    proxy.heal();
    assert_eq!(client.until_reads("a", Value::Nil), term);
    assert_eq!(client.new_terms(), 1);
}

#[test]
fn a_frozen_server_releases_its_callers_and_is_rejoined() {
    let redis = Redis::start();
    let client = Client::connected(&redis.url(), HASTY);
    redis.freeze();
    assert_eq!(client.one(get("a")), Err(Fault::Unreachable));
    assert!(!client.link.is_up("a"));
    redis.thaw();
    client.until_reads("a", Value::Nil);
    assert_eq!(client.new_terms(), 1);
}

#[test]
fn silence_opens_the_breaker_with_no_traffic_and_no_caller_is_a_trial() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let log = Log::about(proxy.port());
    let client = Client::connected(&proxy.url(), HASTY);
    proxy.set(Mode::Silent);
    client.until_down();
    log.until("redis_timeout");
    let probes = proxy.commands("TIME");
    eventually("the supervisor has probed thrice", || {
        assert_eq!(client.one(get("a")), Err(Fault::Unreachable));
        proxy.commands("TIME") >= probes + 3
    });
    assert_eq!(proxy.commands("GET"), 0);
    proxy.heal();
    client.until_up();
}

#[test]
fn a_server_that_talks_but_too_slowly_opens_the_breaker() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let client = Client::connected(&proxy.url(), HASTY);
    for mode in [Mode::Trickle(HASTY / 8), Mode::Slow(HASTY * 2)] {
        proxy.set(mode);
        client.until_down();
        proxy.heal();
        client.until_up();
    }
}

#[test]
fn a_short_budget_is_not_the_servers_fault_and_replies_stay_matched() {
    let redis = Redis::start();
    redis.run(&["MSET", "a", "1", "b", "2"]);
    let proxy = Proxy::to(redis.port());
    let client = Client::connected(&proxy.url(), PATIENT);
    proxy.set(Mode::HoldReplies);
    let late = client.send_within(vec![get("a")], Duration::from_millis(20));
    assert_eq!(late, [Err(Fault::Unreachable)]);
    assert!(client.link.all_up());
    proxy.heal();
    assert_eq!(client.one(get("b")), Ok(text("2")));
}

#[test]
fn a_dedicated_connection_never_reaches_another_server_under_the_old_term() {
    let (first, second) = (Redis::start(), Redis::start());
    let proxy = Proxy::to(first.port());
    let client = Client::connected(&proxy.url(), PATIENT);
    proxy.retarget(second.port());
    assert_eq!(join(client.read_stream("log")), Err(Fault::Unreachable));
}
