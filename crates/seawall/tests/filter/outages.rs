//! Redis is cut off, flushed, full or evicting.

use std::time::Duration;

use seawall::{Cache, Delivery, Seawall};
use seawall_testkit::{Mode, Proxy, Redis, eventually};

use crate::rig::{KINDS, Kind, LONG, Node, Table, absent_id, keys, on};

async fn one_node_and_one_cut_off(redis: &Redis, kind: Kind) -> (Node, Node, Proxy) {
    let (table, proxy) = (Table::with(0..100), Proxy::to(redis.port()));
    let (a, b) = (table.node(on(redis.url()), kind).await, table.node(on(proxy.url()), kind).await);
    proxy.set(Mode::Cut);
    eventually("it notices", async || !b.cache.stats().filter_active).await;
    (a, b, proxy)
}

#[tokio::test]
async fn a_node_whose_link_is_cut_lets_everything_pass_until_it_has_caught_up() {
    for kind in KINDS {
        let redis = Redis::start();
        let (a, b, proxy) = one_node_and_one_cut_off(&redis, kind).await;
        a.insert(200).await;
        a.insert(201).await;
        assert!(b.finds(200).await);
        b.table.insert(202);
        assert_eq!(b.cache.invalidate(&202).await, Delivery::Pending);

        proxy.heal();
        b.until_filter_passes(201).await;
        a.until_filter_passes(202).await;
    }
}

#[tokio::test]
async fn a_node_whose_log_falls_silent_lets_everything_pass_after_max_lag() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    let (proxy, max_lag) = (Proxy::to(redis.port()), Duration::from_secs(2));
    let node = table.node(on(proxy.url()).max_lag(max_lag), Kind::Bloom).await;
    proxy.set_for("XREAD", Mode::Silent);
    node.clock.advance(max_lag);
    eventually("it stops filtering", async || !node.cache.stats().filter_active).await;
}

#[tokio::test]
async fn rows_whose_records_were_lost_with_redis_are_found() {
    let losses: [fn(&Redis); 3] = [
        |redis| redis.run(&["FLUSHALL"]),
        |redis| redis.run(&["DEL", "seawall:log"]),
        Redis::restart_empty,
    ];
    for (lose, kind) in losses.into_iter().zip(KINDS.into_iter().cycle()) {
        let redis = Redis::start();
        let (a, b, proxy) = one_node_and_one_cut_off(&redis, kind).await;
        a.insert(200).await;
        lose(&redis);
        proxy.heal();
        b.until_filtering().await;
        assert!(b.finds(200).await);
        a.until_filter_passes(200).await;
    }
}

#[tokio::test]
async fn evicting_any_key_under_load_hides_nothing() {
    for kind in KINDS {
        let (redis, table) = (Redis::start(), Table::with(0..1_000));
        let (a, b) =
            (table.node(on(redis.url()), kind).await, table.node(on(redis.url()), kind).await);
        let mut random = fastrand::Rng::with_seed(3);
        for id in 1_000..1_060 {
            let rebuild = (id % 10 == 0).then(|| b.cache.rebuild_filter());
            a.insert(id).await;
            let evicted = keys(&redis, "seawall:[fl]*").into_iter().filter(|_| random.u8(..8) == 0);
            evicted.for_each(|key| redis.run(&["DEL", &key]));
            a.assert_finds([id, id - 1_000]).await;
            b.assert_finds([id - 900]).await;
            if let Some(rebuild) = rebuild {
                rebuild.await.unwrap();
            }
        }
        b.hear(&a).await;
        b.until_filtering().await;
        b.assert_finds(1_000..1_060).await;
    }
}

#[tokio::test]
async fn when_redis_is_full_each_node_scans_for_itself() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    redis.run(&["CONFIG", "SET", "maxmemory", "1"]);
    let (a, b) = (
        table.node(on(redis.url()), Kind::Bloom).await,
        table.node(on(redis.url()), Kind::Bloom).await,
    );
    a.insert(200).await;
    b.until_filter_passes(200).await;
    assert_eq!(table.scans(), 2);
}

#[tokio::test]
async fn a_process_is_ready_without_redis_and_filters_once_it_is_back() {
    let (redis, table) = (Redis::start(), Table::with(0..100));
    redis.kill();
    let handle = Seawall::new(on(redis.url())).unwrap();
    let cache = Cache::<u64, u64>::builder("rows").handle(&handle).ttl(LONG).build().unwrap();
    cache.filter(table.filter(Kind::Bloom)).await.unwrap();
    assert_eq!((cache.stats().filter_active, table.scans()), (false, 0));
    let error = cache.rebuild_filter().await.unwrap_err();
    assert!(error.to_string().contains("Redis is out of reach"), "{error}");

    redis.restart_empty();
    let filters = async || {
        cache.get(&absent_id(), || async { None }).await;
        cache.stats().filtered > 0
    };
    eventually("it filters", filters).await;
}
