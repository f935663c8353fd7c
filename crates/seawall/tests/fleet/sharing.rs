//! Nodes share loads, values and invalidations.

use futures_util::future::join_all;
use seawall::Served;
use seawall_testkit::Redis;

use crate::support::*;

#[tokio::test]
async fn a_thousand_callers_on_four_nodes_make_one_load() {
    let (redis, db) = (Redis::start(), Database::new());
    let url = redis.url();
    let nodes = join_all((0..4).map(|_| db.node(&url))).await;
    for (loads, id) in [(1, 7), (2, FIRST_ABSENT)] {
        let first = nodes[0].hold(id).await;
        let callers = nodes.iter().cycle().take(999).cloned();
        let callers: Vec<_> =
            callers.map(|node| tokio::spawn(async move { node.try_get(id).await })).collect();
        until_waited_for(&redis, id).await;
        assert_eq!(first.release().await, db.row(id));
        for caller in callers {
            assert_eq!(caller.await.unwrap().unwrap(), db.row(id));
        }
        assert_eq!(db.loads(), loads);
    }
}

#[tokio::test]
async fn a_value_goes_from_the_loader_to_redis_to_the_local_tier() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    assert_eq!(a.served(1).await, (1, Served::Loaded));
    assert_eq!(b.served(1).await, (1, Served::Redis));
    assert_eq!([a.served(1).await, b.served(1).await], [(1, Served::Local); 2]);

    let stranger = db.node_with(patient(&redis.url()).namespace("other"), |cache| cache).await;
    assert_eq!(stranger.served(1).await, (1, Served::Loaded));
}

#[tokio::test]
async fn other_nodes_follow_an_invalidation_and_keep_the_rest() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    for by in By::ALL {
        assert_eq!(a.get_many(1..3).await, b.get_many(1..3).await);
        let version = a.change(by, 1).await;
        b.hear(&a).await;
        assert_eq!(b.served(1).await, (version, Served::Loaded), "{by:?}");
        assert_eq!(a.served(1).await, (version, Served::Redis), "{by:?}");
        let other = if matches!(by, By::Clear) { Served::Loaded } else { Served::Local };
        assert_eq!(b.served(2).await, (1, other), "{by:?}");
    }
}

#[tokio::test]
async fn a_put_reaches_other_nodes_without_a_load() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    b.get(1).await;
    assert_eq!(a.cache.put(&1, || async { db.write(1) }).await, 2);
    b.hear(&a).await;
    assert_eq!([a.served(1).await, b.served(1).await], [(2, Served::Local), (2, Served::Redis)]);
    assert_eq!(db.loads(), 1);
}

#[tokio::test]
async fn a_batch_loads_only_what_no_node_has_or_is_loading() {
    let (redis, db) = (Redis::start(), Database::new());
    let (a, b) = (db.node(&redis.url()).await, db.node(&redis.url()).await);
    a.get_many(0..10).await;
    let held = a.hold_many(10..20).await;
    let mut asked = Vec::new();
    let batch = b.cache.get_many(0..30, |ids| {
        asked.extend(ids.clone());
        std::future::ready(db.load(&ids))
    });
    let release = async {
        until_waited_for(&redis, 19).await;
        held.release().await
    };
    let (rows, _) = tokio::join!(batch, release);
    assert_eq!(rows.unwrap().len(), 30);
    assert_eq!(asked, Vec::from_iter(20..30));
}
