//! Promise 2 within one process: keys, tags, clears, puts and transactions.

use seawall::{Delivery, block_on, transaction};

use crate::rig::*;

const WAYS: [fn(&Rig); 3] = [
    |rig| drop(rig.cache.invalidate(&1)),
    |rig| drop(rig.handle.invalidate_tag("row:1")),
    |rig| drop(rig.cache.clear()),
];

fn tagged(cache: Builder) -> Builder {
    cache.tags(|key| vec![format!("row:{key}"), "rows".into()]).stale(secs(1_000))
}

#[test]
fn an_overtaken_load_answers_its_waiters_and_is_stored_nowhere() {
    for (invalidate, is_refresh) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let rig = Rig::new(tagged);
        if is_refresh {
            rig.read(1).unwrap();
            rig.clock.advance(secs(95));
        }
        rig.db.hold(1);
        let earlier = vec![rig.start(1), rig.start(1)];
        rig.db.write();
        invalidate(&rig);
        assert_eq!(rig.read(1), Ok(Some(1)), "a later read does not join the old load");
        rig.db.release();
        assert_eq!(finish(earlier), [Ok(Some(0)), Ok(Some(0))]);
        assert_eq!(rig.read(1), Ok(Some(1)));
    }
}

#[test]
fn an_overtaken_batch_stores_no_old_value() {
    for invalidate in WAYS {
        let rig = Rig::new(tagged);
        rig.db.hold(1);
        let batch = rig.start_many([1, 2]);
        rig.db.write();
        invalidate(&rig);
        rig.db.release();
        batch.done().unwrap();
        assert_eq!(rig.read(1), Ok(Some(1)));
    }
}

#[test]
fn an_invalidated_value_is_never_served_as_stale() {
    for invalidate in WAYS {
        let rig = Rig::new(tagged);
        rig.read(1).unwrap();
        rig.clock.advance(secs(200));
        rig.db.hold(1);
        let refresher = rig.start(1);
        invalidate(&rig);
        rig.db.fail(Some(Fault::Down));
        rig.db.release();
        assert_eq!([refresher.done(), rig.read(1)], [Err(Fault::Down), Err(Fault::Down)]);
    }
}

#[test]
fn a_tag_reaches_every_cache_and_only_its_own_entries() {
    let rig = Rig::new(tagged);
    let brief = rig.other("brief", |cache| tagged(cache).ttl(secs(1)));
    let read_all = || {
        [rig.read(1), rig.read(2), rig.start_on(&brief, 1).done()]
            .map(|answer| answer.unwrap().unwrap())
    };
    read_all();
    rig.db.write();
    assert_eq!(block_on(rig.handle.invalidate_tag("row:1").into_future()), Delivery::Delivered);
    assert_eq!(read_all(), [1, 0, 1]);
}

#[test]
fn put_stores_the_result_of_a_write_that_was_alone() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    assert_eq!(block_on(rig.cache.put(&1, || async { rig.db.write() })), 1);
    assert_eq!((rig.read(1), rig.db.loads()), (Ok(Some(1)), 1));
    assert_eq!(block_on(rig.cache.put(&1, || async { None })), None);
    assert_eq!(rig.read(1), Ok(None));
}

#[test]
fn a_put_that_was_overtaken_failed_or_cancelled_invalidates() {
    let rig = Rig::new(|cache| cache);
    let slow_put = || {
        rig.db.hold(1);
        Call::start(rig.cache.put(&1, || async { (rig.db.write(), rig.db.row(1).await).1 }))
    };
    let older = slow_put();
    block_on(rig.cache.put(&1, || async { rig.db.write() }));
    rig.db.release();
    assert_eq!([older.done(), rig.read(1)], [Ok(Some(1)), Ok(Some(2))]);

    drop(slow_put());
    assert_eq!(rig.read(1), Ok(Some(3)));

    let failed =
        block_on(rig.cache.put(&1, || async { (rig.db.write(), Answer::Err(Fault::Down)).1 }));
    assert_eq!([failed, rig.read(1)], [Err(Fault::Down), Ok(Some(4))]);
}

#[test]
fn a_transaction_bypasses_the_cache_and_evicts_at_its_end() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    rig.db.write();
    let (commit, committed) = tokio::sync::oneshot::channel();
    let open = Call::start(transaction(async {
        assert_eq!([rig.read(1), rig.read(2)], [Ok(Some(1)), Ok(Some(1))]);
        assert_eq!(transaction(async { rig.cache.invalidate(&1).await }).await, Delivery::Pending);
        committed.await
    }));
    assert_eq!((rig.read(1), rig.cache.stats().entries), (Ok(Some(0)), 1));
    commit.send(()).unwrap();
    open.done().unwrap();
    assert_eq!(rig.read(1), Ok(Some(1)));
}

#[test]
fn a_cancelled_transaction_evicts_at_once_and_again_after_settle() {
    let rig = Rig::new(|cache| cache);
    rig.read(1).unwrap();
    drop(Call::start(transaction(async {
        rig.cache.invalidate(&1).await;
        std::future::pending::<()>().await;
    })));
    assert_eq!((rig.read(1), rig.db.loads()), (Ok(Some(0)), 2));

    // The commit lands only now.
    rig.db.write();
    rig.clock.advance(secs(1));
    assert_eq!(block_on(rig.handle.flush()), Delivery::Delivered);
    assert_eq!(rig.read(1), Ok(Some(1)));
}
