//! One healthy server.

use seawall_testkit::{Proxy, Redis};

use super::*;

#[test]
fn replies_come_in_order_and_an_error_spoils_only_its_own() {
    let redis = Redis::start();
    let client = Client::connected(&format!("{}/3", redis.url()), PATIENT);
    let replies = client.send(vec![
        set("a", "1"),
        Command::new("RPUSH", "list").arg("x").arg(7),
        Command::new("INCR", "list"),
        Command::new("LRANGE", "list").arg(0).arg(9),
        get("missing"),
    ]);
    assert_eq!(replies[..2], [Ok(text("OK")), Ok(Value::Int(2))]);
    assert!(matches!(&replies[2], Err(Fault::Refused(why)) if why.starts_with("WRONGTYPE")));
    let list = Value::List(vec![text("x"), text("7")]);
    assert_eq!(replies[3..], [Ok(list), Ok(Value::Nil)]);
    assert_eq!(client.send(Vec::new()), []);
    assert!(client.link.is_up("a"));
    assert!(redis.info("db3").unwrap().starts_with("keys=2"));
}

#[test]
fn a_run_of_gets_is_one_mget_in_one_round_trip() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let client = Client::connected(&proxy.url(), PATIENT);
    let replies = client.send(vec![get("a"), set("a", "1"), get("b"), get("a"), get("c")]);
    let values = [Value::Nil, text("OK"), Value::Nil, text("1"), Value::Nil];
    assert_eq!(replies, values.map(Ok));
    assert_eq!((proxy.commands("GET"), proxy.commands("MGET")), (1, 1));
    assert_eq!(proxy.round_trips(&["GET", "SET", "MGET"]), 1);
}

#[test]
fn a_flushed_script_is_sent_once_for_a_whole_batch() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let client = Client::connected(&proxy.url(), PATIENT);
    for flushes in 1..=2 {
        redis.run(&["SCRIPT", "FLUSH"]);
        for _ in 0..2 {
            let replies = client.send(vec![set_by_script("a", "1"), set_by_script("b", "2")]);
            assert_eq!(replies, [Ok(text("1")), Ok(text("2"))]);
        }
        assert_eq!(proxy.commands("EVAL"), flushes);
    }
}

#[test]
fn a_large_binary_value_arrives_whole() {
    let redis = Redis::start();
    let client = Client::connected(&redis.url(), PATIENT);
    let mut value = vec![0; 16 << 20];
    fastrand::Rng::with_seed(3).fill(&mut value);
    let write = Command::new("SET", "big").arg(value.as_slice());
    assert!(client.send(vec![write, get("big")])[1] == Ok(Value::Bytes(value)));
}

#[test]
fn a_full_server_refuses_writes_and_stays_up() {
    let redis = Redis::builder().config("maxmemory 1").start();
    let client = Client::connected(&redis.url(), PATIENT);
    for reply in client.send(vec![set("a", "1"), set_by_script("a", "1")]) {
        assert!(matches!(reply, Err(Fault::Refused(why)) if why.contains("OOM")));
    }
    assert_eq!(client.one(get("a")), Ok(Value::Nil));
}

#[test]
fn the_clock_offset_is_never_too_small() {
    let redis = Redis::start();
    let server_time = || {
        let (seconds, micros): (i64, i64) = redis.query(&["TIME"]);
        seconds * 1000 + micros / 1000
    };
    let (clock, before) = (Clock::manual(), server_time());
    let url = RedisUrl::parse(&redis.url()).unwrap();
    let link = Link::start(url, PATIENT, clock.clone(), Box::new(|| {}));
    runtime::block_on(link.started());
    assert!(link.has_started() && link.all_up());
    let new_terms = Arc::default();
    let client = Client { link, new_terms };
    let term = client.until_reads("a", Value::Nil);
    let estimate = clock.now() as i64 + client.link.clock_offset(term).unwrap();
    assert!((before..=server_time() + 1).contains(&estimate));
    assert_eq!(client.link.clock_offset(term ^ 1), None);
}

#[test]
fn a_blocking_read_holds_up_nothing_else() {
    let redis = Redis::start();
    let client = Client::connected(&redis.url(), PATIENT);
    let read = client.read_stream("log");
    until_blocked(&redis);
    let append = Command::new("XADD", "log").arg("*").arg("a").arg("b");
    client.one(append).unwrap();
    assert_eq!(join(read).unwrap().value.items()[0].items()[0], text("log"));
}

#[test]
fn dropping_the_link_ends_its_tasks_and_connections() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let client = Client::connected(&proxy.url(), PATIENT);
    eventually("one connection is left", || proxy.connections() == 1);
    let read = client.read_stream("log");
    until_blocked(&redis);
    let callback_state = Arc::downgrade(&client.new_terms);
    drop(client);
    assert_eq!(join(read), Err(Fault::Unreachable));
    eventually("no connection is left", || proxy.connections() == 0);
    eventually("no task is left", || callback_state.strong_count() == 0);
}
