//! Parsing only: nothing here connects.

use seawall_testkit::Certificates;

use super::RedisUrl;

#[test]
fn every_form_reads_as_meant() {
    for (written, meant) in [
        ("redis://cache", "redis://cache:6379"),
        (" REDIS://Cache:7000/\r\n", "redis://cache:7000"),
        ("redis://:@cache/0?", "redis://cache:6379"),
        ("redis://:pw@cache/3", "redis://:***@cache:6379/3"),
        ("rediss://app:pw@[::1]", "rediss://app:***@[::1]:6379"),
        ("redis+sentinel://a,b:1/main", "redis+sentinel://a:26379,b:1/main"),
        ("rediss+sentinel://[::1]:2/m%2D1/4", "rediss+sentinel://[::1]:2/m-1/4"),
        ("redis+cluster://a,b:1,a/0", "redis+cluster://a:6379,b:1"),
        ("rediss+cluster://u:p@a?tls_name=b", "rediss+cluster://u:***@a:6379"),
    ] {
        let url = RedisUrl::parse(written).unwrap();
        assert_eq!([url.to_string(), format!("{url:?}")], [meant; 2]);
    }
}

#[test]
fn logins_are_percent_decoded() {
    let url = "redis+sentinel://a%40b:p:@+%2F%25%ff@host/m?sentinel_user=s&sentinel_password=%26=";
    let url = RedisUrl::parse(url).unwrap();
    let (server, sentinel) = (url.login.unwrap(), url.sentinel_login.unwrap());
    assert_eq!(server.user.unwrap(), "a@b");
    assert_eq!(server.password, b"p:@+/%\xff");
    assert_eq!(sentinel.user.unwrap(), "s");
    assert_eq!(sentinel.password, b"&=");
}

#[test]
fn each_mistake_is_named_and_never_quoted() {
    for (written, words) in [
        ("", "must start with"),
        ("SECRET@host:6379", "must start with"),
        ("http://:SECRET@host", "must start with"),
        ("redis+unix://:SECRET@host", "must start with"),
        ("redis://", "host is missing"),
        ("redis://:SECRET", "host is missing"),
        ("redis+cluster://a,", "host is missing"),
        ("redis://user:SECRET", "port must be"),
        ("redis://host:0", "port must be"),
        ("redis://host:65536", "port must be"),
        ("redis://host:+1", "port must be"),
        ("redis://::1", "brackets"),
        ("redis://[SECRET]", "brackets"),
        ("redis://ho$t", "host name may"),
        ("redis://SECRET@host", "`:password@`"),
        ("redis://:SECRET/x@host", "%2F"),
        ("redis://:SECRET#x@host", "%23"),
        ("redis://:SECRET%@host", "%25"),
        ("redis://a,b", "several hosts"),
        ("redis://host/SECRET", "must be a number"),
        ("redis+cluster://host/1", "only database 0"),
        ("redis+sentinel://host", "name the service"),
        ("redis+sentinel://host/m?sentinel_password=x@SECRET", "%40"),
        ("redis+sentinel://host/m?sentinel_password=x&SECRET", "options after"),
        ("redis+sentinel://host/m?sentinel_user=u", "needs sentinel_password"),
        ("redis://host?sentinel_password=SECRET", "need redis+sentinel"),
        ("redis://host?password=SECRET", "unknown option"),
        ("redis://host?ca_file=x", "write rediss"),
        ("rediss://host?ca_file=", "ca_file is empty"),
        ("rediss://host?tls_name=a&tls_name=b", "given twice"),
        ("rediss://host?tls_name=-", "not a host name"),
        ("rediss://host?ca_file=/no/SECRET", "cannot read ca_file"),
        ("rediss://host?cert_file=x", "go together"),
    ] {
        let error = RedisUrl::parse(written).unwrap_err();
        assert!(error.contains(words), "{written}: {error}");
        assert!(!error.contains("SECRET"), "{written}: {error}");
    }
}

#[test]
fn a_ca_file_may_come_from_windows_but_must_hold_a_certificate() {
    let files = Certificates::new(&["localhost"]);
    let parse = |file: String| RedisUrl::parse(&format!("rediss://localhost?ca_file={file}"));
    let pem = std::fs::read_to_string(files.ca_file()).unwrap();
    let saved = format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"));
    std::fs::write(files.ca_file(), saved).unwrap();
    parse(files.ca_file()).unwrap();
    let error = parse(files.key_file()).unwrap_err();
    assert_eq!(error, "ca_file holds no certificate in PEM format");
}

#[test]
fn garbage_neither_panics_nor_shows_a_password() {
    const SCHEMES: [&str; 5] = ["redis", "rediss", "redis+sentinel", "redis+cluster", "x"];
    const PIECES: [&str; 20] = [
        ":", "@", "/", "?", "#", "%", "%41", "&", "=", ",", "[", "]", "::1", "é", " ", "\0", "a",
        "7", "host", "://",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let scheme = random.choice(SCHEMES).unwrap();
        let [user, before, after, rest] = [(); 4].map(|()| {
            let pieces = (0..random.usize(..3)).map(|_| random.choice(PIECES).unwrap());
            pieces.collect::<String>()
        });
        for written in [
            format!("{scheme}://{user}:{before}secret{after}@host{rest}"),
            format!("{scheme}://host/m?sentinel_password={before}secret{after}{rest}"),
        ] {
            let parsed = RedisUrl::parse(&written);
            accepted += usize::from(parsed.is_ok());
            assert!(!format!("{parsed:?}").contains("secret"), "{written}");
        }
    }
    assert!(accepted > 1000, "only {accepted} were well-formed");
}
