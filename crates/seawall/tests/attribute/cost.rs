//! What a call costs: allocations on a hit, the size of its future, and stack.

use std::hint::black_box;
use std::time::Duration;

use futures_util::FutureExt;
use seawall::{Seawall, cached};
use seawall_testkit::Redis;

use crate::support::{Answer, Db, config, handle};

#[test]
fn a_hit_allocates_nothing() {
    struct Repo;
    impl Repo {
        #[cached(ttl = "1h", skip(self))]
        pub(crate) fn method(&self, id: u64) -> u64 {
            id
        }
    }
    #[cached(ttl = "1h", skip(db))]
    async fn integer(db: &Db, id: i64) -> Answer<Option<i64>> {
        db.load();
        Ok(Some(id))
    }
    #[cached(ttl = "1h")]
    fn text(text: &str) -> usize {
        text.len()
    }
    #[cached(ttl = "1h", tags = tenant, fallback = tenant.len())]
    async fn tuple(tenant: &str, id: Option<&str>, words: &[&str]) -> usize {
        tenant.len() + id.map_or(0, str::len) + words.len()
    }

    // No scope: this is the path that programs take.
    let db = Db::default();
    let calls = || async {
        let sum = text("sea") + tuple("ab", Some("c"), &["d"]).await;
        (integer(&db, 1).await.unwrap(), Repo.method(2), sum)
    };
    let cold = allocation_counter::measure(|| _ = seawall::block_on(calls()));
    assert!(cold.count_total > 0);
    // A thread's first hit registers it with the table and the counters.
    calls().now_or_never();
    let warm = allocation_counter::measure(|| {
        for _ in 0..100 {
            assert_eq!(calls().now_or_never(), Some((Some(1), 2, 7)));
        }
    });
    assert_eq!(warm.count_total, 0);
}

#[test]
fn the_future_holds_neither_the_body_nor_the_read_path() {
    #[cached(ttl = "1h", skip(db))]
    async fn large(db: &Db, id: i64) -> Answer<Option<u32>> {
        let buffer = [0u8; 4096];
        tokio::time::sleep(Duration::ZERO).await;
        black_box((&buffer, id));
        Ok(Some(db.load()))
    }

    let size = size_of_val(&large(&Db::default(), 1));
    assert!(size <= 64, "{size} bytes");
}

#[cached(ttl = "1h")]
fn depth(n: u32) -> Answer<u32> {
    Ok(if n == 0 { 0 } else { depth(n - 1)? + 1 })
}

#[cached(ttl = "1h")]
async fn async_depth(n: u32) -> Answer<u32> {
    Ok(if n == 0 { 0 } else { Box::pin(async_depth(n - 1)).await? + 1 })
}

/// On a stack of the size that tests and Tokio's workers get.
fn recurse(handle: Seawall) {
    let calls = handle.scope(async { (depth(200).unwrap(), async_depth(200).await.unwrap()) });
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    assert_eq!(thread.spawn(|| seawall::block_on(calls)).unwrap().join().unwrap(), (200, 200));
}

#[test]
fn a_function_recurses_200_deep() {
    recurse(handle());
}

#[test]
fn a_function_recurses_200_deep_with_redis() {
    let redis = Redis::start();
    let config = config().redis_url(redis.url()).set("redis_timeout", "5s").set("max_lag", "1m");
    recurse(Seawall::new(config).unwrap());
    assert!(redis.query::<u32>(&["DBSIZE"]) > 400);
}
