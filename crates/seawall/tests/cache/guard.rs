//! Promise 5: the ceiling, the queue, the rate, the breaker and priorities.

use seawall::{Config, Priority};

use crate::rig::*;

#[test]
fn a_burst_of_cold_keys_is_all_answered_under_the_ceiling() {
    let rig = Rig::new(|cache| cache);
    let other = rig.other("other", |cache| cache);
    rig.db.hold(800);
    let mut calls: Vec<_> =
        (0..400).flat_map(|key| [rig.start(key), rig.start_on(&other, key)]).collect();
    while calls.iter_mut().map(Call::is_waiting).filter(|waiting| *waiting).count() > 0 {
        (0..8).for_each(|_| rig.db.release_one());
    }
    assert_eq!(finish(calls), vec![Ok(Some(0)); 800]);
    assert_eq!(rig.db.state.lock().peak, 32);
}

#[test]
fn rows_that_a_lazy_iterator_fetches_are_under_the_ceiling() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    let fetch = |key| {
        assert!(rig.start(7).is_waiting(), "the permit is free");
        (key, 5)
    };
    let load = |keys: Vec<u32>| std::future::ready(Ok::<_, Fault>(keys.into_iter().map(fetch)));
    assert_eq!(Call::start(rig.cache.get_many([1], load)).done().unwrap()[&1], 5);
}

#[test]
fn a_full_queue_refuses_and_a_cancelled_caller_frees_its_place() {
    let rig = Rig::new(|cache| cache.max_loads(1).max_queue(1));
    rig.db.hold(1);
    let (running, queued) = (rig.start(1), rig.start(2));
    assert!(refusal(rig.read(3)).contains("`max_queue`"));
    drop(queued);
    let admitted_then_cancelled = rig.start(3);
    rig.db.release();
    running.done().unwrap();
    drop(admitted_then_cancelled);
    assert_eq!((rig.read(4), rig.cache.stats().shed), (Ok(Some(0)), 1));
}

#[test]
fn max_wait_sheds_and_timeout_covers_the_queue() {
    let config = Config::new().max_loads(1).set("sources.quick.max_wait", "50ms");
    for (source, wait, option) in
        [("quick", ms(50), "`max_wait`"), ("patient", secs(30), "`timeout`")]
    {
        let rig = Rig::with(config.clone(), |cache| cache.source(source));
        rig.db.hold(1);
        let (_running, mut queued) = (rig.start(1), rig.start(2));
        rig.clock.advance(wait - ms(1));
        assert!(queued.is_waiting());
        rig.clock.advance(ms(1));
        assert!(refusal(queued.done()).contains(option));
    }
}

#[test]
fn loads_keep_to_the_rate() {
    for (rate, most_at_once) in [(2, 1), (100, 11)] {
        let rig = Rig::new(|cache| cache.rate(rate));
        let mut calls: Vec<_> = (0..5 * rate).map(|key| rig.start(key)).collect();
        assert_eq!(rig.db.loads(), most_at_once);
        for _ in 0..30 {
            rig.clock.advance(ms(100));
            calls.iter_mut().for_each(|call| _ = call.is_waiting());
        }
        assert_eq!(rig.db.loads(), most_at_once + 3 * rate as usize);
    }
}

#[test]
fn core_loads_go_first_and_optional_ones_are_shed_until_the_pressure_ends() {
    let rig = Rig::with(Config::new().max_loads(1).max_queue(3), |cache| cache);
    let [core, optional] = [Priority::Core, Priority::Optional]
        .map(|level| rig.other(&level.to_string(), |cache| cache.priority(level)));
    rig.db.hold(1);
    let mut calls = vec![rig.start(0), rig.start(1)];
    let (shed, pushed_out) = (rig.start_on(&optional, 2), rig.start_on(&optional, 3));
    calls.push(rig.start_on(&core, 4));
    assert!(refusal(pushed_out.done()).contains("queue is full"));
    rig.clock.advance(ms(100));
    assert!(refusal(shed.done()).contains("`priority`"));

    rig.db.release();
    finish(calls);
    assert_eq!(rig.db.state.lock().queries, [[0], [4], [1]]);
    assert_eq!(rig.start_on(&optional, 2).done(), Ok(Some(0)));
}

fn open_breaker(rig: &Rig) {
    rig.db.fail(Some(Fault::Down));
    (0..5).for_each(|key| assert_eq!(rig.read(key), Err(Fault::Down)));
    assert!(refusal(rig.read(5)).contains("breaker is open"));
}

#[test]
fn the_breaker_lets_one_trial_through_and_another_if_that_is_cancelled() {
    let rig = Rig::new(|cache| cache);
    open_breaker(&rig);
    rig.db.fail(None);
    rig.clock.advance(secs(1));
    rig.db.hold(1);
    let trial = rig.start(1);
    assert!(refusal(rig.read(2)).contains("breaker is open"));
    drop(trial);
    assert_eq!([rig.read(2), rig.read(3)], [Ok(Some(0)), Ok(Some(0))]);
}

#[test]
fn the_breaker_refuses_loads_that_queued_before_it_opened() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    rig.db.fail(Some(Fault::Down));
    rig.db.hold(1);
    let calls = (0..20).map(|key| rig.start(key)).collect();
    rig.db.release();
    assert!(finish(calls).iter().all(Result::is_err));
    assert_eq!(rig.db.loads(), 5);
}

#[test]
fn an_open_breaker_spares_a_cache_that_has_not_failed() {
    let rig = Rig::new(|cache| cache);
    let other = rig.other("other", |cache| cache);
    open_breaker(&rig);
    assert_eq!(other.get_blocking(&1, || Answer::Ok(Some(7))), Ok(Some(7)));
}

#[test]
fn ordinary_errors_never_open_the_breaker_and_timeouts_do() {
    let rig = Rig::new(|cache| cache);
    rig.db.fail(Some(Fault::Ordinary));
    (0..100).for_each(|key| assert_eq!(rig.read(key), Err(Fault::Ordinary)));

    rig.db.hold(5);
    let hung = (0..5).map(|key| rig.start(key)).collect();
    rig.clock.advance(secs(30));
    finish(hung);
    assert!(refusal(rig.read(9)).contains("breaker is open"));
}

#[test]
fn a_plain_call_on_an_executor_thread_does_not_wait_for_loads_that_need_that_thread() {
    let rig = Rig::new(|cache| cache.max_loads(1));
    rig.db.hold(1);
    let _holding_the_permit = rig.start(1);
    assert_eq!([1, 2].map(|key| rig.cache.get_blocking(&key, || 7)), [7, 7]);
}

#[test]
fn plain_calls_on_their_own_threads_keep_the_ceiling_and_share_loads() {
    let rig = Rig::new(|cache| cache.max_loads(2));
    rig.db.hold(2);
    std::thread::scope(|threads| {
        for caller in 0..12 {
            let (rig, key) = (&rig, caller % 4);
            threads.spawn(move || {
                assert_eq!(
                    rig.cache.get_blocking(&key, || seawall::block_on(rig.db.row(key))),
                    Ok(Some(0))
                )
            });
        }
        seawall_testkit::eventually_blocking("all have joined a flight", || {
            rig.cache.stats().waits == 8 && rig.db.loads() == 2
        });
        rig.db.release();
    });
    assert_eq!((rig.db.loads(), rig.db.state.lock().peak), (4, 2));
}
