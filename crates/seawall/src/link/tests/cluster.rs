//! Redis Cluster.

use std::collections::BTreeSet;

use seawall_testkit::Cluster;

use super::*;
use crate::link::router::slot;

fn key_on(cluster: &Cluster, shard: usize) -> String {
    let mut keys = (0..).map(|number| format!("key{number}"));
    keys.find(|key| cluster.shard_of(key) == shard).unwrap()
}

#[test]
fn keys_go_straight_to_their_shards_whatever_their_braces() {
    let cluster = Cluster::start(3, 0);
    let odd = ["", "{}", "{", "}", "}{", "{}a", "{a}b", "a{b", "{{a}}", "a{}{b}", "é{ü}"];
    let mut keys = odd.map(String::from).to_vec();
    for key in &keys {
        assert_eq!(slot(key), cluster.slot_of(key), "{key}");
    }
    keys.extend((0..100).map(|number| number.to_string()));

    // A plain URL that names one node is enough.
    for url in [cluster.url(), cluster.primary(1).url()] {
        let client = Client::start(&url, PATIENT);
        runtime::block_on(client.link.started());
        let expected: Vec<_> = keys.iter().map(|key| Ok(text(key))).collect();
        let writes = keys.iter().map(|key| set_by_script(key, key));
        assert_eq!(client.send(writes.collect()), expected);
        let replies = client.send_within(keys.iter().map(|key| get(key)).collect(), ENDLESS);
        let terms: BTreeSet<_> = replies.iter().flatten().map(|it| it.term).collect();
        assert_eq!((terms.len(), client.new_terms()), (3, 3));
        assert!(replies.iter().all(Result::is_ok));
    }
    for node in cluster.nodes() {
        assert_eq!(node.info("errorstat_MOVED"), None);
    }
}

#[test]
fn a_slot_in_migration_is_followed() {
    let cluster = Cluster::start(2, 0);
    let client = Client::connected(&cluster.url(), PATIENT);
    let key = key_on(&cluster, 0);
    let log = format!("{{{key}}}log");
    client.one(set(&key, "1")).unwrap();

    cluster.begin_move(slot(&key), 1);
    assert_eq!(client.one(get(&key)), Ok(text("1")));
    assert_eq!(client.one(set_by_script(&key, "2")), Ok(text("2")));
    let read = client.read_stream(&log);
    until_blocked(cluster.primary(1));
    let append = Command::new("XADD", &log).arg("*").arg("a").arg("b");
    client.one(append).unwrap();
    assert_eq!(join(read).unwrap().value.items().len(), 1);

    // Two keys of which only one has arrived get TRYAGAIN until the move ends.
    let both = || Command::new("EXISTS", &key).arg(format!("{{{key}}}absent"));
    assert_eq!(client.one(both()), Err(Fault::Unreachable));
    assert!(client.link.all_up());
    cluster.finish_move(slot(&key), 1);
    assert_eq!(client.one(both()), Ok(Value::Int(1)));
}

#[test]
fn resharding_under_load_gives_no_error() {
    let cluster = Cluster::start(3, 0);
    let client = Client::connected(&cluster.url(), PATIENT);
    let keys: Vec<_> = (0..40).map(|number| format!("key{number}")).collect();
    std::thread::scope(|scope| {
        let mover = scope.spawn(|| {
            for key in &keys {
                cluster.move_slot(slot(key), (cluster.shard_of(key) + 1) % 3);
            }
        });
        for round in 0.. {
            let (is_last, value) = (mover.is_finished(), round.to_string());
            let expected = vec![Ok(text(&value)); keys.len()];
            let writes = keys.iter().map(|key| set_by_script(key, &value));
            assert_eq!(client.send(writes.collect()), expected);
            assert_eq!(client.send(keys.iter().map(|key| get(key)).collect()), expected);
            if is_last {
                break;
            }
        }
    });
    assert_eq!(client.new_terms(), 3);
}

#[test]
fn a_frozen_shard_fails_only_its_own_keys_and_its_replica_takes_over() {
    let cluster = Cluster::start(3, 1);
    let [lost, kept] = [0, 1].map(|shard| key_on(&cluster, shard));
    let (primary, replica) = (cluster.primary(0), cluster.replica(0));
    // The only node that this client was told of is the one that freezes.
    let client = Client::connected(&primary.url(), PATIENT);
    client.send(vec![set(&lost, "old"), set(&kept, "kept")]);
    replica.catch_up_with(primary);
    replica.miss_writes();
    client.one(Command::new("DEL", &lost)).unwrap();
    let old = client.until_reads(&lost, Value::Nil);
    let read = client.read_stream(&format!("{{{lost}}}log"));
    until_blocked(primary);

    primary.freeze();
    eventually("the healthy shard answers within the budget", || {
        let replies = client.send_within(vec![get(&lost), get(&kept)], HASTY);
        assert_eq!(replies[0], Err(Fault::Unreachable));
        replies[1].as_ref().is_ok_and(|it| it.value == text("kept"))
    });

    cluster.fail_over(0);
    let new = client.until_reads(&lost, text("old"));
    assert_eq!(client.new_terms(), 4);
    assert!(client.link.is_current(new) && !client.link.is_current(old));
    assert_eq!(join(read), Err(Fault::Unreachable));
}

#[test]
fn a_dead_primary_opens_only_its_breaker_until_it_is_replaced() {
    let cluster = Cluster::start(3, 1);
    let [lost, kept] = [0, 1].map(|shard| key_on(&cluster, shard));
    let client = Client::connected(&cluster.url(), PATIENT);
    cluster.primary(0).kill();
    client.until_down();
    assert!(!client.link.is_up(&lost) && client.link.is_up(&kept));
    let replies = client.send(vec![get(&lost), get(&kept)]);
    assert_eq!(replies, [Err(Fault::Unreachable), Ok(Value::Nil)]);
    cluster.fail_over(0);
    client.until_up();
    assert_eq!(client.one(get(&lost)), Ok(Value::Nil));
}

#[test]
fn nodes_may_announce_host_names_or_no_endpoint() {
    let cluster = Cluster::start(2, 0);
    let key = key_on(&cluster, 0);
    // Redis 6.2 lacks these settings, and can announce only an IP.
    let prefer = |kind| ["CONFIG", "SET", "cluster-preferred-endpoint-type", kind];
    let is_modern = cluster.primary(0).try_query::<()>(&prefer("ip")).is_ok();
    let settings: &[_] = match is_modern {
        true => &[
            ("cluster-preferred-endpoint-type", "unknown-endpoint"),
            ("cluster-preferred-endpoint-type", "hostname"),
            ("cluster-announce-hostname", "localhost"),
        ],
        false => &[("cluster-announce-ip", "127.0.0.1")],
    };
    for (name, value) in settings {
        cluster.configure(name, value);
        let client = Client::connected(&cluster.primary(0).url(), PATIENT);
        cluster.move_slot(slot(&key), 1 - cluster.shard_of(&key));
        eventually("the moved key is written", || client.one(set(&key, value)).is_ok());
        let owner = cluster.primary(cluster.shard_of(&key));
        assert_eq!(owner.query::<String>(&["GET", &key]), *value);
    }
}
