//! A primary with replicas, with and without Sentinel.

use seawall_testkit::{Redis, Sentinel};

use super::*;

/// Gives the two servers different values of `who`, so that a read shows which one answered.
fn diverge(primary: &Redis, replica: &Redis) {
    primary.run(&["SET", "who", "replica"]);
    replica.catch_up_with(primary);
    replica.miss_writes();
    primary.run(&["SET", "who", "primary"]);
}

#[test]
fn a_chain_of_replicas_leads_to_its_primary() {
    let primary = Redis::start();
    let middle = primary.start_replica();
    let last = middle.start_replica();
    diverge(&primary, &middle);
    let client = Client::start(&last.url(), PATIENT);
    runtime::block_on(client.link.started());
    assert_eq!(client.one(get("who")), Ok(text("primary")));
    last.kill();
    primary.restart_empty();
    client.until_reads("who", Value::Nil);
}

#[test]
fn the_configured_replica_is_used_once_it_is_promoted() {
    let primary = Redis::start();
    let replica = primary.start_replica();
    diverge(&primary, &replica);
    let client = Client::connected(&replica.url(), PATIENT);
    let old = client.until_reads("who", text("primary"));
    replica.promote();
    client.until_reads("who", text("replica"));
    assert!(!client.link.is_current(old));
    assert_eq!(client.new_terms(), 2);
}

#[test]
fn roles_swap_under_an_open_connection_and_back() {
    let first = Redis::start();
    let second = first.start_replica();
    let client = Client::connected(&first.url(), PATIENT);
    for (old, new, value) in [(&first, &second, "1"), (&second, &first, "2")] {
        let terms = client.new_terms();
        new.promote();
        old.follow(new);
        eventually("a write succeeds", || match client.one(set_by_script("a", value)) {
            Err(Fault::Refused(why)) => {
                panic!("a replica is out of reach, not refusing: {why}")
            }
            outcome => outcome.is_ok(),
        });
        assert_eq!(new.query::<String>(&["GET", "a"]), value);
        assert!(client.new_terms() > terms);
    }
}

#[test]
fn a_term_that_changes_under_an_open_connection_ends_a_blocking_read() {
    let redis = Redis::start();
    let client = Client::connected(&redis.url(), PATIENT);
    let read = client.read_stream("log");
    until_blocked(&redis);
    // The first replica changes `master_replid`.
    let _replica = redis.start_replica();
    assert_eq!(join(read), Err(Fault::Unreachable));
    assert_eq!(client.new_terms(), 2);
}

#[test]
fn a_demoted_primary_is_left_while_it_still_takes_writes() {
    let group = Sentinel::start();
    let old = group.primary();
    // The sentinels can now never turn it into a replica.
    old.run(&["ACL", "SETUSER", "testkit", "-slaveof", "-replicaof"]);
    let client = Client::connected(&group.url(), PATIENT);
    let read = client.read_stream("log");
    until_blocked(old);
    diverge(old, group.replica());
    for stale in &group.sentinels()[1..] {
        stale.freeze();
    }
    group.fail_over();
    client.until_reads("who", text("replica"));
    assert_eq!(client.new_terms(), 2);
    assert_eq!(join(read), Err(Fault::Unreachable));
    assert!(old.is_primary());
}

#[test]
fn sentinels_replace_a_dead_primary_and_may_then_die_themselves() {
    let group = Sentinel::start();
    let client = Client::connected(&group.url(), PATIENT);
    let (old, new) = (group.primary(), group.replica());
    old.kill();
    group.allow_automatic_failover();
    eventually("a write succeeds", || client.one(set("a", "1")).is_ok());
    assert_eq!(new.query::<String>(&["GET", "a"]), "1");
    group.sentinels().iter().for_each(Redis::kill);
    new.run(&["CLIENT", "KILL", "TYPE", "normal"]);
    client.until_reads("a", text("1"));
}
