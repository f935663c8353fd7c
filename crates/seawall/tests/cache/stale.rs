//! Serving past `ttl`, in the caller and in the background.

use seawall::{Served, observe};
use seawall_testkit::eventually;

use crate::rig::*;

fn observed(rig: &Rig, key: u32) -> (Answer, Served) {
    Call::start(observe(rig.cache.get(&key, || rig.db.row(key)))).done()
}

#[test]
fn one_caller_refreshes_and_the_rest_get_the_old_value_at_once() {
    let rig = Rig::new(|cache| cache.stale(secs(100)));
    assert_eq!(observed(&rig, 1), (Ok(Some(0)), Served::Loaded));
    rig.db.write();
    rig.clock.advance(secs(150));
    rig.db.hold(1);
    let refresher = rig.start(1);
    assert_eq!(observed(&rig, 1), (Ok(Some(0)), Served::Stale));
    rig.db.release();
    assert_eq!(refresher.done(), Ok(Some(1)));
    assert_eq!(observed(&rig, 1), (Ok(Some(1)), Served::Local));
}

#[test]
fn with_the_database_down_every_key_is_answered_until_ttl_plus_stale_and_not_after() {
    let rig = Rig::new(|cache| cache.ttl(secs(1)).stale(secs(3)).jitter(0.1));
    rig.start_many(0..100).done().unwrap();
    rig.db.fail(Some(Fault::Down));
    for step in [1_000, 1_000, 1_000, 999] {
        rig.clock.advance(ms(step));
        (0..100).for_each(|key| assert_eq!(observed(&rig, key), (Ok(Some(0)), Served::Stale)));
        assert_eq!(rig.start_many(0..100).done().unwrap().len(), 100);
    }
    assert!(rig.db.loads() < 15, "the breaker spares the database");
    rig.clock.advance(ms(1));
    assert!((0..100).all(|key| rig.read(key).is_err()));
}

#[test]
fn a_refresh_does_not_queue_and_one_that_hangs_ends_in_the_old_value() {
    let rig = Rig::new(|cache| cache.stale(secs(100)).max_loads(1));
    rig.start_many([1, 2]).done().unwrap();
    rig.clock.advance(secs(110));
    rig.db.hold(1);
    let hung = rig.start(1);
    assert_eq!(observed(&rig, 2), (Ok(Some(0)), Served::Stale));
    rig.clock.advance(secs(30));
    assert_eq!(hung.done(), Ok(Some(0)));
}

async fn in_background(rig: &Rig) -> Answer {
    let db = rig.db.clone();
    rig.cache.get_in_background(&1, || async move { db.row(1).await }).await
}

#[tokio::test]
async fn in_the_background_nobody_waits_for_a_refresh() {
    let rig = Rig::new(|cache| cache.stale(secs(100)));
    assert_eq!(in_background(&rig).await, Ok(Some(0)));
    rig.db.write();
    rig.clock.advance(secs(150));
    rig.db.hold(1);
    (0..100).for_each(|_| assert_eq!(Call::start(in_background(&rig)).done(), Ok(Some(0))));
    rig.db.release();
    eventually("the refresh lands", async || in_background(&rig).await == Ok(Some(1))).await;
    assert_eq!(rig.db.loads(), 2);
}

#[tokio::test]
async fn in_the_background_an_impatient_caller_cannot_abort_a_load() {
    let rig = Rig::new(|cache| cache);
    rig.db.hold(1);
    for _ in 0..10 {
        drop(Call::start(in_background(&rig)));
        tokio::task::yield_now().await;
    }
    rig.db.release();
    assert_eq!((in_background(&rig).await, rig.db.loads()), (Ok(Some(0)), 1));
}

#[test]
fn a_background_load_needs_no_runtime_and_passes_on_its_panic() {
    let rig = Rig::new(|cache| cache);
    let doomed = || {
        seawall::block_on(
            rig.cache.get_in_background::<_, u32, _>(&1, || async { panic!("a bug") }),
        )
    };
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(doomed)).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"a bug"));
    assert_eq!(seawall::block_on(in_background(&rig)), Ok(Some(0)));
}
