//! Batch reads, and merging concurrent misses.

use std::collections::HashMap;

use crate::rig::*;

#[test]
fn the_loader_gets_each_missing_key_once_and_what_it_leaves_out_is_absent() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    let values = rig.start_many([3, 1, ABSENT, 3, 2]).done().unwrap();
    assert_eq!(values, HashMap::from([(1, 0), (2, 0), (3, 0)]));
    assert_eq!([rig.read(2), rig.read(ABSENT)], [Ok(Some(0)), Ok(None)]);
    assert_eq!(rig.start_many([]).done(), Ok(HashMap::new()));
    assert_eq!(rig.db.state.lock().queries, [vec![1], vec![3, ABSENT, 2]]);
}

#[test]
fn a_batch_larger_than_the_cache_is_loaded_in_chunks_and_answered_whole() {
    let rig = Rig::new(|cache| cache);
    assert_eq!(rig.start_many(0..20_000).done().unwrap().len(), 20_000);
    assert_eq!(rig.db.state.lock().queries.iter().map(Vec::len).collect::<Vec<_>>(), [500; 40]);
}

#[test]
fn keys_that_were_not_asked_for_are_ignored() {
    let rig = Rig::new(|cache| cache);
    let values =
        Call::start(rig.cache.get_many([1], |_| async { Ok::<_, Fault>([(1, 5), (2, 6)]) })).done();
    assert_eq!((values, rig.read(2)), (Ok(HashMap::from([(1, 5)])), Ok(Some(0))));
}

#[test]
fn overlapping_batches_and_single_reads_share_loads() {
    let rig = Rig::new(|cache| cache.batch_size(4).max_loads(1));
    rig.db.hold(1);
    let batches = vec![rig.start_many(0..10), rig.start_many((5..15).rev()), rig.start_many(0..20)];
    let single = rig.start(7);
    rig.db.release();
    assert_eq!(
        finish(batches).into_iter().map(|values| values.unwrap().len()).collect::<Vec<_>>(),
        [10, 10, 20]
    );
    assert_eq!(single.done(), Ok(Some(0)));
    assert_eq!(rig.db.state.lock().queries.concat().len(), 20);
}

#[test]
fn a_waiting_batch_takes_over_a_cancelled_one_as_a_batch() {
    let rig = Rig::new(|cache| cache);
    rig.db.hold(1);
    let (cancelled, waiting) = (rig.start_many(0..100), rig.start_many(0..100));
    drop(cancelled);
    assert_eq!((waiting.done().unwrap().len(), rig.db.loads()), (100, 2));
}

#[test]
fn a_failed_chunk_fails_the_call_and_keeps_the_chunks_before_it() {
    let rig = Rig::new(|cache| cache.batch_size(2));
    rig.db.hold(2);
    let mut batch = rig.start_many(0..6);
    let waiter = rig.start(5);
    rig.db.release_one();
    assert!(batch.is_waiting());
    rig.db.fail(Some(Fault::Ordinary));
    rig.db.release();
    assert_eq!(batch.done(), Err(Fault::Ordinary));
    assert_eq!(rig.read(0), Ok(Some(0)));
    rig.db.fail(None);
    assert_eq!(waiter.done(), Ok(Some(0)));
}

#[test]
fn a_thousand_concurrent_misses_merge_into_a_few_loads() {
    let rig = Rig::new(|cache| cache.merge(ms(2)).batch_size(300));
    let calls = (0..1_000).map(|key| rig.start_many([key])).collect();
    rig.clock.advance(ms(2));
    for (key, values) in (0..).zip(finish(calls)) {
        assert_eq!(values, Ok(HashMap::from([(key, 0)])));
    }
    assert_eq!(
        rig.db.state.lock().queries.iter().map(Vec::len).collect::<Vec<_>>(),
        [300, 300, 300, 100]
    );
}

#[test]
fn merged_callers_survive_a_cancelled_host_and_share_an_outage() {
    let rig = Rig::new(|cache| cache.merge(ms(2)));
    let (host, guests) = (rig.start_many([0]), (1..50).map(|key| rig.start_many([key])));
    let mut guests: Vec<_> = guests.collect();
    drop(host);
    guests.iter_mut().for_each(|guest| _ = guest.is_waiting());
    rig.clock.advance(ms(2));
    assert!(finish(guests).into_iter().all(|values| values.unwrap().len() == 1));

    rig.db.fail(Some(Fault::Down));
    let (before, calls) = (rig.db.loads(), (100..150).map(|key| rig.start_many([key])).collect());
    rig.clock.advance(ms(2));
    assert!(finish(calls).iter().all(Result::is_err));
    assert_eq!(rig.db.loads(), before + 1);
}

#[test]
fn a_key_that_is_invalidated_and_missed_again_in_one_window_is_not_taken_for_absent() {
    let rig = Rig::new(|cache| cache.merge(ms(2)));
    let before = rig.start_many([1]);
    drop(rig.cache.invalidate(&1));
    let after = rig.start_many([1]);
    rig.clock.advance(ms(2));
    for values in finish(vec![before, after]) {
        assert_eq!(values, Ok(HashMap::from([(1, 0)])));
    }
    assert_eq!(rig.read(1), Ok(Some(0)));
    assert!(rig.db.state.lock().queries.iter().all(|keys| keys == &[1]));
}

#[test]
fn a_caller_over_its_miss_budget_cannot_ride_on_another_callers_load() {
    let rig = Rig::new(|cache| cache.merge(ms(2)).miss_budget(1));
    let scrape = |key| {
        let read = rig.cache.get_many([key], |keys| rig.db.select(keys));
        Call::start(seawall::caller("scraper", read))
    };
    let first = scrape(ABSENT);
    rig.clock.advance(ms(2));
    assert_eq!(first.done(), Ok(HashMap::new()));

    let host = rig.start_many([1]);
    assert!(refusal(scrape(ABSENT + 1).done()).contains("`miss_budget`"));
    rig.clock.advance(ms(2));
    host.done().unwrap();
    assert_eq!(rig.db.state.lock().queries, [[ABSENT], [1]]);
}
