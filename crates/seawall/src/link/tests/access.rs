//! Passwords, ACL users and TLS.

use seawall_testkit::{Certificates, Proxy, Redis, Sentinel};

use super::log::Log;
use super::*;

const PASSWORD: &str = "s3cret @/?#%:";
/// All that the link needs for itself, and GET.
const RULES: &str = "~* +info +time +ping +get";

fn assert_works(url: &str) {
    let client = Client::connected(url, PATIENT);
    assert_eq!(client.one(set_by_script("a", "1")), Ok(text("1")));
}

fn assert_stays_down(url: &str, port: u16, cause: &str) {
    let log = Log::about(port);
    let client = Client::start(url, PATIENT);
    runtime::block_on(client.link.started());
    log.until(cause);
    assert!(!client.link.all_up());
    assert_eq!(log.count("s3cret"), 0);
}

#[test]
fn tls_and_a_password_work_on_every_topology() {
    let options = Redis::builder().tls().password(PASSWORD);
    assert_works(&options.start().url());
    assert_works(&options.start_sentinel_with_password("other &=").url());
    assert_works(&options.start_cluster(2, 0).url());
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[test]
fn a_command_that_the_user_may_not_run_is_refused() {
    let redis = Redis::builder().user("app", "s3cret/@", RULES).start();
    let client = Client::connected(&redis.url(), PATIENT);
    let replies = client.send(vec![set("a", "1"), get("a")]);
    assert!(matches!(&replies[0], Err(Fault::Refused(why)) if why.starts_with("NOPERM")));
    assert_eq!(replies[1], Ok(Value::Nil));
}

#[test]
fn a_missing_permission_is_named_and_granting_it_is_enough() {
    let redis = Redis::builder().user("app", "s3cret", "~* +@all -time").start();
    let log = Log::about(redis.port());
    let client = Client::start(&redis.url(), PATIENT);
    log.until("lacks permission for TIME");
    redis.run(&["ACL", "SETUSER", "app", "+time"]);
    client.until_up();
}

#[test]
fn a_wrong_password_is_logged_once_however_often_it_is_tried() {
    let redis = Redis::builder().password(PASSWORD).start();
    let proxy = Proxy::to(redis.port());
    let log = Log::about(proxy.port());
    let _client = Client::start(&proxy.url().replace("//", "//:s3cret@"), PATIENT);
    eventually("it was tried five times", || proxy.commands("AUTH") >= 5);
    assert_eq!((log.lines().len(), log.count("wrong password")), (1, 1));
}

#[test]
fn other_login_troubles_are_named_without_the_password() {
    let plain = |redis: &Redis, login| format!("redis://{login}127.0.0.1:{}", redis.port());
    let locked = Redis::builder().password(PASSWORD).start();
    assert_stays_down(&plain(&locked, ""), locked.port(), "wants a password");
    let open = Redis::start();
    assert_stays_down(&plain(&open, ":s3cret@"), open.port(), "the server has none");
    let quoting = "ERR unknown command 'AUTH', with args beginning with: 's3cret'";
    assert!(!crate::link::connection::login_trouble(quoting).contains("s3cret"));
}

#[test]
fn a_certificate_must_match_the_authority_and_the_name() {
    let redis = Redis::builder().tls_for(&["cache.test"]).start();
    assert_stays_down(&redis.url(), redis.port(), "not valid for name");
    let stranger = Certificates::new(&["cache.test"]);
    let (port, ca_file) = (redis.port(), stranger.ca_file());
    let url = format!("rediss://127.0.0.1:{port}?tls_name=cache.test&ca_file={ca_file}");
    assert_stays_down(&url, port, "invalid peer certificate");
    assert_works(&format!("{}&tls_name=cache.test", redis.url()));
}

#[test]
fn a_client_certificate_is_presented() {
    let redis = Redis::builder().tls().config("tls-auth-clients yes").start();
    assert_stays_down(&redis.url(), redis.port(), "connection");
    let (cert, key) = (redis.certificates().cert_file(), redis.certificates().key_file());
    assert_works(&format!("{}&cert_file={cert}&key_file={key}", redis.url()));
}

#[test]
fn a_url_of_the_wrong_topology_says_so() {
    let group = Sentinel::start();
    let (sentinel, primary) = (&group.sentinels()[0], group.primary());
    assert_stays_down(&sentinel.url(), sentinel.port(), "write redis+sentinel://");
    let misnamed = group.url().replace("/main", "/other");
    assert_stays_down(&misnamed, sentinel.port(), "No such master");
    let no_cluster = primary.url().replace("redis", "redis+cluster");
    assert_stays_down(&no_cluster, primary.port(), "cluster support disabled");
}
