//! The Redis topologies are exercised by the tests of `seawall` itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use seawall_testkit::{MariaDb, Mode, Postgres, Proxy, Redis, eventually_blocking};

const FILL: &str = "CREATE TABLE t (id INT, name TEXT); INSERT INTO t VALUES (1, 'één')";

#[test]
fn postgres_keeps_its_rows_over_a_restart() {
    let postgres = Postgres::start();
    postgres.sql(FILL);
    postgres.restart();
    assert_eq!(postgres.sql("SELECT * FROM t"), "1\téén");
}

#[test]
fn mariadb_keeps_its_rows_over_a_restart() {
    let mariadb = MariaDb::start();
    mariadb.sql(FILL);
    mariadb.restart();
    assert_eq!(mariadb.sql("SELECT * FROM t"), "1\téén");
}

#[test]
fn redis_restarts_from_its_snapshot_or_empty() {
    let redis = Redis::start();
    redis.run(&["SET", "key", "saved"]);
    redis.run(&["SAVE"]);
    redis.run(&["SET", "key", "unsaved"]);
    redis.restart_from_snapshot();
    assert_eq!(redis.query::<String>(&["GET", "key"]), "saved");
    redis.restart_empty();
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);
}

#[test]
fn the_proxy_holds_only_the_connection_that_sent_a_command() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let send = |request: &str| {
        let mut socket = TcpStream::connect(("127.0.0.1", proxy.port())).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        socket
    };
    let reply = |socket| BufReader::new(socket).lines().next().unwrap().unwrap();
    proxy.set_for("INCR", Mode::Silent);
    let held = send("*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n");
    eventually_blocking("the proxy has it", || proxy.commands("INCR") == 1);
    assert_eq!(reply(send("*2\r\n$3\r\nGET\r\n$1\r\nn\r\n")), "$-1");
    proxy.heal();
    assert_eq!(reply(held), ":1");
    assert_eq!(proxy.round_trips(&["GET", "INCR"]), 2);
}

/// Runs itself as the process that is killed.
#[test]
fn a_killed_test_leaves_nothing_behind() {
    if std::env::var_os("IS_DOOMED").is_some() {
        let redis = Redis::start();
        let (_, directory): (String, String) = redis.query(&["CONFIG", "GET", "dir"]);
        eprintln!("{} {directory}", redis.info("process_id").unwrap());
        redis.freeze();
        _ = std::io::stdin().read_line(&mut String::new());
        return;
    }
    let mut doomed = Command::new(std::env::current_exe().unwrap())
        .args(["a_killed_test_leaves_nothing_behind", "--nocapture"])
        .env("IS_DOOMED", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(doomed.stderr.take().unwrap()).lines();
    let line = lines.next().unwrap().unwrap();
    let (server, directory) = line.split_once(' ').unwrap();
    doomed.kill().unwrap();
    doomed.wait().unwrap();
    eventually_blocking("the directory is gone", || !PathBuf::from(directory).exists());
    eventually_blocking("the server is gone", || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", server]).output();
        matches!(state.unwrap().stdout.first(), None | Some(b'Z'))
    });
}
