//! Loaders that call cached functions.

use std::pin::Pin;

use futures_util::future::join_all;
use seawall::{Config, Served, observe};

use crate::rig::*;

/// Loads `key` by asking for `next(key)`, if there is one.
fn chain(
    rig: &Rig,
    key: u32,
    next: fn(u32) -> Option<u32>,
) -> Pin<Box<dyn Future<Output = Answer> + '_>> {
    Box::pin(async move {
        let load = || async {
            rig.db.row(key).await?;
            match next(key) {
                Some(next_key) => Ok(chain(rig, next_key, next).await?.map(|depth| depth + 1)),
                None => Ok(Some(0)),
            }
        };
        rig.cache.get(&key, load).await
    })
}

#[test]
fn recursion_goes_far_deeper_than_the_ceiling() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    assert_eq!(Call::start(chain(&rig, 200, |key| key.checked_sub(1))).done(), Ok(Some(200)));
}

#[test]
fn a_loader_that_keeps_asking_for_its_own_key_gets_an_error() {
    let rig = Rig::new(|cache| cache);
    assert!(refusal(Call::start(chain(&rig, 1, Some)).done()).contains("keeps asking"));
    assert_eq!(rig.cache.get_blocking(&2, || rig.cache.get_blocking(&2, || 6) + 1), 7);
}

#[test]
fn two_loaders_that_ask_for_each_other_end_at_the_timeout() {
    let rig = Rig::new(|cache| cache);
    rig.db.hold(2);
    let mut calls = Vec::from([0, 1].map(|key| Call::start(chain(&rig, key, |key| Some(1 - key)))));
    rig.db.release();
    assert!(calls.iter_mut().all(Call::is_waiting));
    rig.clock.advance(secs(30));
    assert!(finish(calls).into_iter().all(|answer| refusal(answer).contains("timed out")));
}

#[test]
fn fanning_out_neither_deadlocks_nor_lifts_the_ceiling() {
    let rig = Rig::with(Config::new().max_loads(4), |cache| cache);
    let (rig, outer) = (&rig, &rig.other("outer", |cache| cache));
    let fan_out = |key: u32| async move {
        let load = || async {
            rig.db.row(key).await?;
            let inner = (key..key + 10)
                .map(|key| async move { rig.cache.get(&key, || rig.db.row(key)).await });
            join_all(inner).await.into_iter().collect::<Result<Vec<_>, _>>()?;
            rig.db.row(key).await
        };
        outer.get(&key, load).await
    };
    rig.db.hold(usize::MAX);
    let mut calls: Vec<_> = (0..20).map(|key| Call::start(fan_out(key))).collect();
    // These queue behind the outer loads, which will then wait for them.
    calls.extend((0..30).map(|key| rig.start(key)));
    for _ in 0..70 {
        (0..3).for_each(|_| calls.iter_mut().for_each(|call| _ = call.is_waiting()));
        rig.db.release_one();
    }
    assert_eq!(finish(calls), vec![Ok(Some(0)); 50]);
    assert_eq!((rig.db.loads(), rig.db.state.lock().peak), (70, 4));
}

#[test]
fn a_load_that_used_a_stale_value_is_not_stored() {
    let rig = Rig::new(|cache| cache.stale(secs(100)));
    let outer = rig.other("outer", |cache| cache);
    let read =
        || Call::start(observe(outer.get(&1, || rig.cache.get(&1, || rig.db.row(1))))).done();
    rig.read(1).unwrap();
    rig.clock.advance(secs(110));
    rig.db.fail(Some(Fault::Down));
    assert_eq!(read(), (Ok(Some(0)), Served::Stale));

    rig.db.fail(None);
    rig.db.write();
    rig.clock.advance(secs(1));
    assert_eq!([read(), read()], [(Ok(Some(1)), Served::Loaded), (Ok(Some(1)), Served::Local)]);
}
