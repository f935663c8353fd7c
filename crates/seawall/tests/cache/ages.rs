//! Promise 1, and early refresh.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::rig::*;

#[test]
fn age_counts_from_the_start_of_the_load() {
    let rig = Rig::new(|cache| cache.early_refresh(false));
    rig.db.hold(1);
    let slow = rig.start(1);
    rig.clock.advance(secs(20));
    rig.db.release();
    assert_eq!(slow.done(), Ok(Some(0)));

    rig.db.write();
    rig.clock.advance(secs(80) - ms(1));
    assert_eq!(rig.read(1), Ok(Some(0)));
    rig.clock.advance(ms(1));
    assert_eq!(rig.read(1), Ok(Some(1)));
}

#[test]
fn a_caller_that_joins_a_slow_load_too_late_loads_again() {
    let rig = Rig::new(|cache| cache.ttl(secs(1)));
    rig.db.hold(1);
    let mut calls = vec![rig.start(1), rig.start(1)];
    rig.clock.advance(secs(2));
    rig.db.write();
    calls.push(rig.start(1));
    rig.db.release();
    assert_eq!(finish(calls), [Ok(Some(0)), Ok(Some(0)), Ok(Some(1))]);
}

#[test]
fn absent_is_remembered_for_absent_ttl() {
    let rig = Rig::new(|cache| cache.early_refresh(false));
    for (step, loads) in [(ms(0), 1), (ms(14_999), 1), (ms(1), 2)] {
        rig.clock.advance(step);
        assert_eq!((rig.read(ABSENT), rig.db.loads()), (Ok(None), loads));
    }
}

#[test]
fn a_caller_that_cannot_say_absent_loads_for_itself() {
    let rig = Rig::new(|cache| cache);
    assert_eq!(rig.read(ABSENT), Ok(None));
    assert_eq!(rig.cache.get_blocking(&ABSENT, || 7), 7);
}

#[test]
fn jitter_only_shortens_and_spreads_expiry() {
    let rig = Rig::new(|cache| cache.jitter(0.1).early_refresh(false));
    let read_all = || (0..500).for_each(|key| _ = rig.read(key));
    read_all();
    rig.clock.advance(secs(90) - ms(1));
    read_all();
    assert_eq!(rig.db.loads(), 500);

    let totals: BTreeSet<_> =
        (0..=10).map(|_| (rig.clock.advance(secs(1)), read_all(), rig.db.loads()).2).collect();
    assert!(totals.len() >= 10, "{totals:?}");
    assert_eq!(totals.last(), Some(&1_000));
}

#[test]
fn extreme_ttls_saturate_or_store_nothing() {
    for (ttl, loads) in [(Duration::MAX, 1), (Duration::ZERO, 3), (Duration::from_micros(500), 3)] {
        let rig = Rig::new(|cache| cache.ttl(ttl).jitter(0.1).timeout(Duration::MAX));
        for step in [0, 0, 1_000_000_000] {
            rig.clock.advance(secs(step));
            assert_eq!(rig.read(1), Ok(Some(0)));
        }
        assert_eq!(rig.db.loads(), loads, "{ttl:?}");
    }
}

#[test]
fn one_caller_refreshes_early_and_the_rest_do_not_wait() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    for version in 0..5 {
        rig.db.write();
        rig.clock.advance(secs(95));
        rig.db.hold(1);
        let mut refresher = rig.start(1);
        assert!(refresher.is_waiting());
        assert_eq!(rig.read(1), Ok(Some(version)));
        rig.db.release();
        assert_eq!(refresher.done(), Ok(Some(version + 1)));
    }
    assert_eq!(rig.db.loads(), 6);
}

#[test]
fn a_failed_refresh_keeps_the_value_and_backs_off() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    rig.db.fail(Some(Fault::Ordinary));
    rig.clock.advance(secs(90));
    for _ in 0..1_000 {
        assert_eq!(rig.read(1), Ok(Some(0)));
        rig.clock.advance(ms(10));
    }
    assert!((5..15).contains(&rig.db.loads()), "{}", rig.db.loads());
    assert_eq!(rig.read(1), Err(Fault::Ordinary));
}

#[test]
fn a_value_can_shorten_its_own_ttl_but_not_lengthen_it() {
    for (own, lives) in [(10, 10), (500, 100)] {
        let rig = Rig::new(|cache| cache.early_refresh(false).ttl_from(move |_| secs(own)));
        for (step, loads) in [(ms(0), 1), (secs(lives) - ms(1), 1), (ms(1), 2)] {
            rig.clock.advance(step);
            rig.read(1).unwrap();
            assert_eq!(rig.db.loads(), loads);
        }
    }
}

#[test]
fn a_skipped_value_is_returned_and_takes_the_old_one_with_it() {
    let rig = Rig::new(|cache| cache.skip_if(|version| *version == 1));
    rig.read(1).unwrap();
    rig.db.write();
    rig.clock.advance(secs(95));
    assert_eq!([rig.read(1), rig.read(1)], [Ok(Some(1)), Ok(Some(1))]);
    assert_eq!((rig.db.loads(), rig.cache.stats().entries), (3, 0));
}
