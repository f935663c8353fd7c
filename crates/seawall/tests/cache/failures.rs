//! Loads that fail, hang, panic or are cancelled.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::rig::*;

fn burst(rig: &Rig, callers: usize) -> Vec<Answer> {
    rig.db.hold(1);
    let calls = (0..callers).map(|_| rig.start(1)).collect();
    rig.db.release();
    finish(calls)
}

#[test]
fn a_thousand_callers_share_one_load() {
    let rig = Rig::new(|cache| cache);
    assert_eq!(burst(&rig, 1_000), vec![Ok(Some(0)); 1_000]);
    assert_eq!(rig.db.loads(), 1);
}

#[test]
fn waiters_take_turns_after_an_error_that_cannot_be_shared() {
    let rig = Rig::new(|cache| cache);
    rig.db.fail(Some(Fault::Ordinary));
    assert_eq!(burst(&rig, 50), vec![Err(Fault::Ordinary); 50]);
    assert_eq!((rig.db.loads(), rig.db.state.lock().peak), (50, 1));
    rig.db.fail(None);
    assert_eq!(rig.read(1), Ok(Some(0)), "an error is never stored");
}

#[test]
fn waiters_get_a_clone_of_the_error() {
    let rig = Rig::new(|cache| cache.clone_errors::<Fault>());
    rig.db.fail(Some(Fault::Ordinary));
    assert_eq!((burst(&rig, 50), rig.db.loads()), (vec![Err(Fault::Ordinary); 50], 1));
}

#[test]
fn waiters_share_an_outage_at_once() {
    let rig = Rig::new(|cache| cache);
    rig.db.fail(Some(Fault::Down));
    let mut answers = burst(&rig, 50);
    assert_eq!((answers.remove(0), rig.db.loads()), (Err(Fault::Down), 1));
    assert!(answers.into_iter().all(|answer| refusal(answer).contains("unavailable")));
}

#[test]
fn connection_errors_are_outages_without_being_told() {
    for (kind, tries) in [(io::ErrorKind::ConnectionRefused, 5), (io::ErrorKind::NotFound, 20)] {
        let (rig, mut loads) = (Rig::new(|cache| cache), 0);
        for key in 0..20 {
            let answer: io::Result<u32> =
                rig.cache.get_blocking(&key, || (loads += 1, Err(kind.into())).1);
            assert!(answer.is_err());
        }
        assert_eq!(loads, tries, "{kind}");
    }
}

#[test]
fn a_waiter_outlasts_five_hundred_cancelled_leaders() {
    let rig = Rig::new(|cache| cache);
    rig.db.hold(500);
    let mut leader = rig.start(1);
    let waiter = rig.start(1);
    for _ in 1..500 {
        drop(leader);
        leader = rig.start(1);
    }
    drop(leader);
    assert_eq!(waiter.done(), Ok(Some(0)));
    assert_eq!((rig.db.loads(), rig.db.state.lock().peak), (501, 1));
}

#[test]
fn only_its_own_caller_sees_a_panic() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    rig.db.hold(1);
    let mut doomed = Call::start(rig.cache.get::<_, Answer, _>(&1, || async {
        rig.db.row(1).await?;
        panic!("a bug in the loader")
    }));
    let waiter = rig.start(1);
    rig.db.release();
    assert!(catch_unwind(AssertUnwindSafe(move || doomed.is_waiting())).is_err());
    assert_eq!(waiter.done(), Ok(Some(0)));
}

#[test]
fn a_load_that_hangs_is_dropped_at_the_timeout_for_all_its_waiters() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    rig.db.hold(1);
    let mut calls = vec![rig.start(1)];
    rig.clock.advance(secs(29));
    calls.push(rig.start(1));
    rig.clock.advance(secs(1));
    for answer in finish(calls) {
        assert_eq!(refusal(answer), "cache `rows` timed out after 30s (option `timeout`)");
    }
    assert_eq!(rig.db.state.lock().running, 0);
    assert_eq!(rig.read(1), Ok(Some(0)));
}

#[test]
fn a_call_that_cannot_fail_waits_past_every_limit() {
    let rig = Rig::new(|cache| cache.max_loads(1).max_queue(0).max_wait(ms(1)));
    rig.db.hold(1);
    let rig = &rig;
    let plain = |key| {
        Call::start(async move {
            rig.cache.get(&key, || async { rig.db.row(key).await.unwrap() }).await
        })
    };
    let mut calls = vec![plain(1), plain(1), plain(2)];
    rig.clock.advance(secs(60));
    assert!(calls.iter_mut().all(Call::is_waiting));
    rig.db.release();
    assert_eq!((finish(calls), rig.db.loads()), (vec![Some(0); 3], 2));
}

#[test]
fn a_held_load_holds_up_no_other_key() {
    let rig = Rig::new(|cache| cache);
    rig.read(3).unwrap();
    rig.db.hold(1);
    let mut held = rig.start(1);
    assert_eq!([rig.read(2), rig.read(3)], [Ok(Some(0)), Ok(Some(0))]);
    assert!(held.is_waiting());
}

#[test]
fn the_typed_api_sees_an_outage_inside_anyhow() {
    let rig = Rig::new(|cache| cache);
    for key in 0..5 {
        let refused = std::io::Error::from(std::io::ErrorKind::ConnectionRefused);
        let error = anyhow::Error::from(refused).context("the query failed");
        rig.cache.get_blocking(&key, || anyhow::Result::<u32>::Err(error)).unwrap_err();
    }
    assert!(rig.handle.status().sources["default"].breaker_open);
}
