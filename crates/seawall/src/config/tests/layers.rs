//! Which setting applies, and what it becomes.

use std::time::Duration;

use super::{attribute, from_code, from_file, from_variables, mistake, policy, resolve};
use crate::clock::FOREVER;
use crate::config::options::TopOptions;
use crate::config::{CacheOptions, Config, Limits, Policy, Priority};
use crate::local::{Bounds, Eviction};

#[test]
fn defaults() {
    let settings = from_code(Config::new()).unwrap();
    assert!(settings.redis.is_none() && settings.enabled);
    assert_eq!(settings.namespace, "seawall");
    assert_eq!(settings.redis_timeout, Duration::from_millis(250));
    assert_eq!((settings.max_lag, settings.settle), (2_000, 1_000));
    let expected = Policy {
        ttl: 3_600_000,
        stale: 0,
        absent_ttl: 15_000,
        timeout: 30_000,
        merge: None,
        jitter: 0.1,
        early_refresh: true,
        enabled: true,
        bounds: Bounds { entries: 10_000, bytes: None },
        max_value_bytes: 16 << 20,
        eviction: Eviction::Adaptive,
        priority: Priority::Normal,
        version: 0,
        batch_size: 500,
        miss_budget: 600,
        source: "default".into(),
        limits: Limits {
            max_loads: 32,
            max_queue: 10_000,
            max_wait: None,
            rate: None,
            fleet_max_loads: None,
            breaker: true,
        },
    };
    assert_eq!(policy(&settings, "product"), expected);
}

#[test]
fn every_cache_option_reads_the_same_from_code_a_file_and_variables() {
    let options = [
        ("ttl", "1h 30m"),
        ("stale", "2S"),
        ("absent_ttl", "1.5s"),
        ("timeout", "500ms"),
        ("merge", "500us"),
        ("jitter", "25%"),
        ("early_refresh", "off"),
        ("enabled", "FALSE"),
        ("capacity", "1_000"),
        ("max_bytes", "64MiB"),
        ("max_value_bytes", "1.5 kb"),
        ("eviction", "LRU"),
        ("priority", "Core"),
        ("version", "7"),
        ("batch_size", "8"),
        ("max_loads", "9"),
        ("max_queue", "0"),
        ("max_wait", "1m"),
        ("rate", "11"),
        ("fleet_max_loads", "12"),
        ("breaker", "0"),
    ];
    let expected = Policy {
        ttl: 5_400_000,
        stale: 2_000,
        absent_ttl: 1_500,
        timeout: 500,
        merge: Some(1),
        jitter: 0.25,
        early_refresh: false,
        enabled: false,
        bounds: Bounds { entries: 1_000, bytes: Some(64 << 20) },
        max_value_bytes: 1_500,
        eviction: Eviction::Lru,
        priority: Priority::Core,
        version: 7,
        batch_size: 8,
        miss_budget: 600,
        source: "shop::product".into(),
        limits: Limits {
            max_loads: 9,
            max_queue: 0,
            max_wait: Some(60_000),
            rate: Some(11),
            fleet_max_loads: Some(12),
            breaker: false,
        },
    };
    let code = options.iter().fold(Config::new(), |config, (option, value)| {
        config.set(format!("caches.product.{option}"), value)
    });
    let file = options.map(|(option, value)| format!("caches.product.{option} = '{value}'\n"));
    let names =
        options.map(|(option, _)| format!("SEAWALL_CACHES__PRODUCT__{}", option.to_uppercase()));
    let variables: Vec<_> =
        names.iter().zip(options).map(|(name, (_, value))| (&**name, value)).collect();
    for settings in [from_code(code), from_file(file.concat()), from_variables(&variables)] {
        assert_eq!(policy(&settings.unwrap(), "shop::product"), expected);
    }
}

#[test]
fn each_setter_sets_its_option() {
    let ms = Duration::from_millis;
    let config = Config::new()
        .namespace("shop")
        .redis_timeout(ms(1))
        .max_lag(ms(2))
        .settle(ms(0))
        .enabled(false)
        .max_loads(3)
        .max_queue(4)
        .max_wait(ms(5))
        .rate(6)
        .fleet_max_loads(7)
        .breaker(false);
    let settings = from_code(config).unwrap();
    assert_eq!((&*settings.namespace, settings.redis_timeout), ("shop", ms(1)));
    assert_eq!((settings.max_lag, settings.settle, settings.enabled), (2, 0, false));
    let limits = Limits {
        max_loads: 3,
        max_queue: 4,
        max_wait: Some(5),
        rate: Some(6),
        fleet_max_loads: Some(7),
        breaker: false,
    };
    assert_eq!(policy(&settings, "product").limits, limits);
}

#[test]
fn variables_override_the_file_which_overrides_code() {
    let code = || Config::new().namespace("first").namespace("code");
    let (file, variables) = ("namespace = 'file'", [("SEAWALL_NAMESPACE", " variable\r")]);
    let namespace = |config, file, variables| resolve(config, file, variables).unwrap().namespace;
    assert_eq!(namespace(code(), "", &[]), "code");
    assert_eq!(namespace(code(), file, &[]), "file");
    assert_eq!(namespace(code(), file, &variables), "variable");
    assert_eq!(namespace(code().ignore_env(), file, &variables), "file");
}

#[cfg(feature = "redis")]
#[test]
fn a_variable_overrides_the_url_in_code() {
    let code = Config::new().redis_url("redis://127.0.0.1:1001");
    let settings = resolve(code, "", &[("seawall_redis_url", "redis://127.0.0.1:1002")]);
    assert!(settings.unwrap().redis.unwrap().to_string().contains(":1002"));
}

#[test]
fn the_fullest_matching_name_wins() {
    let file = r#"
        caches."shop::Repo<shop::User>::find".version = 3
        caches."Repo<u8, u16>::find".version = 2
        caches.find = { version = 1, stale = "1s" }
        caches."User>::find".version = 9
    "#;
    let settings = from_file(file).unwrap();
    for (cache, version) in [
        ("shop::Repo<shop::User>::find", 3),
        ("other::Repo<shop::User>::find", 1),
        ("shop::Repo<u8,u16>::find", 2),
        ("shop::Repo<fn() -> u8>::find", 1),
        ("find", 1),
        ("shop::unfind", 0),
        ("shop::find::all", 0),
    ] {
        let policy = policy(&settings, cache);
        assert_eq!((policy.version, policy.stale > 0), (version, version > 0), "{cache}");
    }
}

#[test]
fn variables_match_without_case_or_punctuation_and_beat_a_fuller_name_in_the_file() {
    let variables = [
        ("SEAWALL_CACHES__SHOP__REPO_U8__FIND_ALL__VERSION", "3"),
        ("SEAWALL_CACHES__FIND_ALL__VERSION", "2"),
    ];
    let file = "caches.'shop::find_all'.version = 1";
    let settings = resolve(Config::new(), file, &variables).unwrap();
    assert_eq!(policy(&settings, "shop::Repo<u8>::find_all").version, 3);
    assert_eq!(policy(&settings, "shop::find_all").version, 2);
    assert_eq!(policy(&settings, "find-all").version, 2);
}

#[test]
fn sources_start_from_the_top_level() {
    let file = "
        max_queue = 5
        sources.main-db.max_loads = 2
        sources.report.rate = 4
        caches.product.source = 'Main-DB'
    ";
    let variables = [("SEAWALL_MAX_LOADS", "8"), ("SEAWALL_SOURCES__MAIN_DB__RATE", "3")];
    let settings = resolve(Config::new(), file, &variables).unwrap();
    let summary =
        |Policy { source, limits, .. }| (source, limits.max_loads, limits.max_queue, limits.rate);
    assert_eq!(summary(policy(&settings, "other")), ("default".into(), 8, 5, None));
    assert_eq!(summary(policy(&settings, "product")), ("main-db".into(), 2, 5, Some(3)));

    let mut own = attribute();
    (own.limits.max_loads, own.limits.rate) = (Some(1), Some(1));
    let report = settings.policy("shop::report", &own).unwrap();
    assert_eq!(summary(report), ("shop::report".into(), 1, 5, Some(4)));
    assert_eq!(mistake(settings.policy("product", &own)).0, "caches.product.source");
}

#[test]
fn the_off_switch_covers_every_cache() {
    let settings = from_file("enabled = false\ncaches.product.enabled = true").unwrap();
    assert!(!policy(&settings, "product").enabled);
}

#[test]
fn a_byte_budget_alone_lifts_the_entry_limit() {
    let settings = from_file("caches.product.max_bytes = 0x400").unwrap();
    let bounds = Bounds { entries: u64::MAX, bytes: Some(1024) };
    assert_eq!(policy(&settings, "product").bounds, bounds);
}

#[test]
fn extreme_durations_saturate_or_store_nothing() {
    let settings =
        from_code(Config::new().max_lag(Duration::MAX).redis_timeout(Duration::MAX)).unwrap();
    assert_eq!(settings.max_lag, FOREVER);
    assert_eq!(settings.redis_timeout, Duration::from_millis(FOREVER));
    for (ttl, expected) in [
        (Duration::MAX, (FOREVER, 15_000)),
        (Duration::ZERO, (0, 0)),
        (Duration::from_micros(500), (0, 0)),
    ] {
        let options = CacheOptions { ttl: Some(ttl), ..attribute() };
        let policy = settings.policy("product", &options).unwrap();
        assert_eq!((policy.ttl, policy.absent_ttl), expected);
    }
}

#[test]
fn the_reference_lists_every_option() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/options.md");
    let reference = std::fs::read_to_string(path).unwrap();
    for option in TopOptions::names().chain(CacheOptions::names()) {
        assert!(reference.contains(&format!("\n| `{option}` |")), "{option}");
    }
    let example = reference.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    if cfg!(feature = "redis") {
        assert_eq!(policy(&from_file(example).unwrap(), "shop::product").limits.max_loads, 16);
    }
}
