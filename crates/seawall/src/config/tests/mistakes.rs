//! Bad settings, and what is said about them.

use std::time::Duration;

use super::{attribute, from_code, from_file, from_variables, mistake};
use crate::config::{CacheOptions, Config};

#[test]
fn a_bad_value_names_the_setting_and_the_fix_whichever_way_it_came() {
    let long = "n".repeat(65);
    for (path, value, fix) in [
        ("redis_url", "", "empty"),
        ("redis_url", " ", "empty"),
        ("redis_url", "localhost:6379", "redis"),
        ("namespace", "a{b}", "letters, digits"),
        ("namespace", "a:b", "letters, digits"),
        ("namespace", &long, "1 to 64"),
        ("redis_timeout", "0s", "at least 1ms"),
        ("max_lag", "500us", "at least 1ms"),
        ("max_loads", "0", "at least 1"),
        ("max_loads", "-1", "whole number"),
        ("max_loads", "4294967296", "at most 4294967295"),
        ("enabled", "maybe", "true or false"),
        ("sources.db.rate", "0", "at least 1"),
        ("sources.db.max_wait", "0ms", "at least 1ms"),
        ("sources.db.fleet_max_loads", "0", "at least 1"),
        ("caches.a.ttl", "300", "needs a unit"),
        ("caches.a.ttl", "0", "needs a unit"),
        ("caches.a.ttl", "5M", "minutes or months"),
        ("caches.a.ttl", "-5s", "expected a duration"),
        ("caches.a.ttl", "99999999999999999999y", "too long"),
        ("caches.a.timeout", "0s", "at least 1ms"),
        ("caches.a.jitter", "10", "below 1"),
        ("caches.a.jitter", "NaN", "below 1"),
        ("caches.a.capacity", "0", "at least 1"),
        ("caches.a.batch_size", "0", "at least 1"),
        ("caches.a.max_bytes", "64M", "64MiB"),
        ("caches.a.max_bytes", "-1MiB", "64MiB"),
        ("caches.a.max_bytes", "99999999TiB", "64MiB"),
        ("caches.a.max_value_bytes", "1GiB", "at most 500MiB"),
        ("caches.a.eviction", "random", "adaptive, lru, lfu or fifo"),
        ("caches.a.priority", "high", "core, normal or optional"),
    ] {
        let variable = format!("SEAWALL_{}", path.replace('.', "__").to_uppercase());
        for (spelled, result) in [
            (path, from_code(Config::new().set(path, value))),
            (path, from_file(format!("{path} = '{value}'"))),
            (&variable, from_variables(&[(&variable, value)])),
        ] {
            let (setting, problem) = mistake(result);
            assert_eq!(setting, spelled);
            assert!(problem.contains(fix), "{path} = {value}: {problem}");
        }
    }
}

#[test]
fn options_in_code_have_the_same_ranges() {
    let check = |setting: &str, change: fn(&mut CacheOptions)| {
        let mut options = attribute();
        change(&mut options);
        assert_eq!(mistake(options.validate()).0, setting);
    };
    check("timeout", |options| options.timeout = Some(Duration::ZERO));
    check("jitter", |options| options.jitter = Some(f64::NAN));
    check("max_loads", |options| options.limits.max_loads = Some(0));
    check("source", |options| options.source = Some(String::new()));
    check("source", |options| (options.source, options.limits.rate) = (Some("db".into()), Some(1)));
}

#[test]
fn the_ttl_may_come_from_the_configuration_but_must_come() {
    let settings = from_file("caches.product.ttl = '1s'").unwrap();
    let options = CacheOptions::default();
    assert_eq!(options.validate(), Ok(()));
    assert_eq!(settings.policy("product", &options).unwrap().ttl, 1_000);
    let (setting, problem) = mistake(settings.policy("user", &options));
    assert!(setting == "ttl" && problem.contains("`user`"), "{problem}");
}

#[test]
fn a_typo_names_the_nearest_option() {
    for (line, nearest) in [
        ("max_load = 1", "`max_loads`"),
        ("url = 1", "`redis_url`"),
        ("redis.url = 1", "`redis_url`"),
        ("ttl = '1m'", "`caches.NAME.ttl`"),
        ("caches.product.tll = 1", "`ttl`"),
        ("caches.product.namespace = 1", "belongs at `namespace`"),
        ("caches.ttl = 1", "`caches.NAME.OPTION`"),
        ("cache.product.ttl = 1", "`caches.NAME.OPTION`"),
        ("source.db.rate = 1", "`sources.NAME.OPTION`"),
        ("sources.db.braker = 1", "`breaker`"),
    ] {
        let (setting, problem) = mistake(from_file(line));
        assert!(line.starts_with(&setting) && problem.contains(nearest), "{line}: {problem}");
    }
    for (variable, nearest) in [
        ("SEAWALL_REDIS_ULR", "`SEAWALL_REDIS_URL`"),
        ("SEAWALL_REDIS", "`SEAWALL_REDIS_URL`"),
        ("SEAWALL_REDIS__URL", "`SEAWALL_REDIS_URL`"),
        ("SEAWALL_CONFG", "`SEAWALL_CONFIG`"),
        ("SEAWALL_CACHES_PRODUCT_TTL", "`SEAWALL_CACHES__NAME__OPTION`"),
        ("SEAWALL_CACHES____TTL", "name is missing"),
        ("SEAWALL_CACHES__PRODUCT__STAEL", "`STALE`"),
    ] {
        let (setting, problem) = mistake(from_variables(&[(variable, "1")]));
        assert!(setting == variable && problem.contains(nearest), "{variable}: {problem}");
    }
}

#[test]
fn a_misspelt_source_is_noticed() {
    let settings = from_file("sources.catalog.rate = 1").unwrap();
    assert_eq!(settings.likely_meant("catalgo"), Some("catalog"));
    assert_eq!(settings.likely_meant("catalog"), None);
    assert_eq!(settings.likely_meant("billing"), None);
}

#[test]
fn variables_of_other_programs_are_left_alone() {
    let variables = [
        ("SEAWALLS", "1"),
        ("SEAWALL_SERVICE_HOST", "127.0.0.1"),
        ("SEAWALL_REDIS_SERVICE_PORT_REDIS", "6379"),
        ("SEAWALL_REDIS_PORT", "tcp://127.0.0.1:6379"),
        ("SEAWALL_REDIS_PORT_6379_TCP_PROTO", "tcp"),
    ];
    assert!(from_variables(&variables).unwrap().redis.is_none());
    assert_eq!(mistake(from_variables(&[("SEAWALL_REDIS_PORT", "6379")])).0, "SEAWALL_REDIS_PORT");
}

#[test]
fn a_mistake_is_reported_even_if_a_later_layer_overrides_it() {
    let result = super::resolve(Config::new(), "max_loads = 0", &[("SEAWALL_MAX_LOADS", "1")]);
    assert_eq!(mistake(result).0, "max_loads");
}

#[test]
fn a_source_and_limits_in_one_table_are_refused_at_start_up() {
    let (setting, problem) = mistake(from_file("[caches.a]\nsource = 'db'\nmax_loads = 1"));
    assert!(setting == "caches.a.max_loads" && problem.contains("[sources.NAME]"), "{problem}");
}

#[test]
fn a_password_is_never_repeated() {
    const URL: &str = "redis://user:hunter2@127.0.0.1:1";
    let top = super::super::options::TopOptions::names().skip(1).map(str::to_owned);
    let caches = CacheOptions::names().map(|option| format!("caches.a.{option}"));
    let mut results: Vec<_> =
        top.chain(caches).map(|path| from_code(Config::new().set(path, URL))).collect();
    results.extend([
        from_code(Config::new().redis_url(format!("{URL}/db"))),
        from_code(Config::new().set(URL, "redis_url")),
        from_code(Config::new().file(URL)),
        from_variables(&[("SEAWALL_CONFIG", URL)]),
        from_variables(&[("SEAWALL_REDIS", URL)]),
        from_file(URL),
        from_file(format!("redis_url = {URL}")),
        from_file(format!("redis_url = \"{URL}")),
        from_file(format!("redis_url = \"{URL}\\q\"")),
        from_file(format!("redis_url = ['{URL}']")),
        from_file(format!("redis_url = '{URL}'\nredis_url = '{URL}'")),
        from_file(format!("'{URL}' = 1")),
        from_file(format!("'{URL}' = 1\n'{URL}'.a = 1")),
        from_file(format!("[sources.'{URL}']\nrate = 0")),
    ]);
    for result in results {
        let said = format!("{:?}", mistake(result));
        assert!(!said.contains("hunter2"), "{said}");
    }
    let config = Config::new().redis_url(URL).namespace(URL).set(URL, 1).file(URL);
    let debug = format!("{config:?}");
    assert!(debug.contains("redis_url") && !debug.contains("hunter2"), "{debug}");
}

#[test]
fn control_characters_in_a_name_do_not_reach_the_terminal() {
    let (setting, _) = mistake(from_file(r#""\u001b[2J" = 1"#));
    assert_eq!(setting, "\u{fffd}[2J");
}
