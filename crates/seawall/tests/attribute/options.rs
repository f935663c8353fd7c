//! Options reach the cache.

use std::time::Duration;

use seawall::{Clock, Seawall, cached};
use serde::{Deserialize, Serialize};

use crate::support::{Db, config, isolated_blocking};

#[test]
fn every_setting_is_accepted_as_text_as_a_literal_and_as_an_expression() {
    const TTL: Duration = Duration::from_secs(90);

    #[cached(
        ttl = "1h 30m",
        stale = "0s",
        absent_ttl = "1s",
        jitter = "10%",
        early_refresh = "off",
        capacity = "10_000",
        max_bytes = "1.5GB",
        max_value_bytes = "1MiB",
        eviction = "LRU",
        timeout = "10s",
        version = "2",
        enabled = "yes",
        batch_size = "5",
        merge = "1ms",
        miss_budget = "50",
        priority = "core",
        source = "catalog"
    )]
    fn text(id: u8) -> u8 {
        id
    }
    #[cached(
        ttl = TTL, jitter = 0, early_refresh, capacity = 1 << 10, max_bytes = 4096, version = 2u32,
        eviction = seawall::Eviction::Fifo, max_loads = 4, max_queue = 0, max_wait = TTL / 2,
        rate = 100, fleet_max_loads = 8, breaker = false, local = false, name = concat!("a", "b"),
    )]
    fn code(id: u8) -> u8 {
        id
    }

    isolated_blocking(|| {
        assert_eq!([text(1), text(1), code(2), code(2)], [1, 1, 2, 2]);
        assert_eq!([text_cache(), code_cache()].map(|cache| cache.stats().local_hits), [1, 1]);
        assert_eq!(code_cache().name(), "ab");
    });
}

#[test]
fn lifetimes_come_from_the_attribute_the_value_and_the_configuration() {
    #[cached(ttl = "10s", jitter = 0, early_refresh = false, skip(db))]
    fn fixed(db: &Db) -> u32 {
        db.load()
    }
    #[cached(ttl = "10s", skip(db), ttl_from = |value| Duration::from_secs(value.1))]
    fn token(db: &Db) -> (u32, u64) {
        (db.load(), 2)
    }
    #[cached(ttl = "1h", skip(db))]
    fn overridden(db: &Db) -> u32 {
        db.load()
    }

    let clock = Clock::manual();
    let handle = Seawall::new(config().clock(clock.clone()).set("caches.overridden.ttl", "1s"));
    seawall::block_on(handle.unwrap().scope(async {
        let db = Db::default();
        let read = || [fixed(&db), token(&db).0, overridden(&db)];
        assert_eq!(read(), [1, 2, 3]);
        clock.advance(Duration::from_millis(9_999));
        assert_eq!(read(), [1, 4, 5]);
        clock.advance(Duration::from_millis(2));
        assert_eq!(read(), [6, 4, 5]);
    }));
}

#[test]
fn values_are_weighed_and_skipped() {
    #[cached(ttl = "1h", local, max_bytes = "1MB", weigher = |_, text| text.len() as u64, skip_if = String::is_empty)]
    fn repeat(times: usize) -> String {
        "x".repeat(times)
    }

    isolated_blocking(|| {
        assert_eq!([0, 300].map(|times| repeat(times).len()), [0, 300]);
        let stats = repeat_cache().stats();
        assert_eq!((stats.entries, stats.bytes), (1, 300));
    });
}

#[test]
fn a_debug_build_stores_no_value_that_other_nodes_would_misread() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct User {
        score: f64,
        #[serde(skip)]
        admin: bool,
    }

    #[cached(ttl = "1h")]
    fn user(admin: bool, rated: bool) -> User {
        User { admin, score: if rated { 1.0 } else { f64::NAN } }
    }

    isolated_blocking(|| {
        assert!(user(true, true).admin && !user(false, true).admin && !user(false, false).admin);
        let (stats, refused) = (user_cache().stats(), u64::from(cfg!(debug_assertions)));
        assert_eq!((stats.unstorable, stats.entries), (refused, 3 - refused));
    });
}

#[test]
#[should_panic(expected = "would cache errors")]
fn a_result_hidden_in_a_generic_type_is_refused() {
    struct Holder<T>(T);
    impl<T: seawall::Value> Holder<T> {
        #[cached(ttl = "1h", local, skip(self))]
        fn get(&self) -> T {
            self.0.clone()
        }
    }

    let _ = Holder(Err::<u8, u8>(1)).get();
}
