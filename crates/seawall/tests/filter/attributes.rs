//! Filters and the miss budget behind the attributes.

use std::collections::HashMap;
use std::io;

use futures_util::{FutureExt, StreamExt};
use seawall::{Clock, Filter, Seawall, cached, caller, evicts};
use seawall_testkit::Redis;

use crate::rig::{Kind, Table, absent_id, alone, on};

#[cached(ttl = "1h", skip(table), miss_budget = 3)]
async fn row(table: &Table, id: u64) -> io::Result<Option<u64>> {
    table.load(id)
}

#[cached(batch = ids, cache = row, skip(table))]
async fn rows(table: &Table, ids: &[u64]) -> io::Result<HashMap<u64, u64>> {
    Ok(ids.iter().filter_map(|&id| Some((id, table.load(id).ok()??))).collect())
}

#[evicts(row(id))]
async fn insert(table: &Table, id: u64) {
    table.insert(id);
}

#[tokio::test]
async fn single_reads_batches_and_writes_go_through_the_filter() {
    let table = Table::with(0..3);
    let calls = async {
        row_cache().filter(table.filter(Kind::Bloom)).await.unwrap();
        for _ in 0..100 {
            assert_eq!(row(&table, absent_id()).await.unwrap(), None);
        }
        assert_eq!(table.loads(), 10);
        insert(&table, 50).await;
        assert_eq!(rows(&table, &[1, 50, 51]).await.unwrap(), [(1, 1), (50, 50)].into());
        assert_eq!(table.loads(), 12);

        let scrape = async {
            rows(&table, &[60, 61, 62]).await.unwrap();
            row(&table, 2).await
        };
        caller("scraper", scrape).await.unwrap_err();
    };
    Seawall::new(alone().clock(Clock::manual())).unwrap().scope(calls).await;
}

#[tokio::test]
async fn a_refused_read_of_borrowed_text_allocates_nothing() {
    #[cached(ttl = "1h")]
    async fn page(site: &str, path: Option<&str>) -> Option<u8> {
        (site == "site0" && path.is_none()).then_some(1)
    }

    let redis = Redis::start();
    let calls = async {
        let pages = Filter::bloom(Table::with(0..1), |table| {
            table.scan().map(|id| id.map(|id| (format!("site{id}"), None))).boxed()
        });
        page_cache().filter(pages).await.unwrap();
        let paths: Vec<_> = (100..200).map(|n| n.to_string()).collect();
        for path in &paths[..20] {
            page("site0", Some(path)).await;
        }
        let refusals = allocation_counter::measure(|| {
            for path in &paths[20..] {
                assert_eq!(page("site0", Some(path)).now_or_never(), Some(None));
            }
        });
        assert_eq!(refusals.count_total, 0);
        assert_eq!(page("site0", None).await, Some(1));
    };
    Seawall::new(on(redis.url()).clock(Clock::manual())).unwrap().scope(calls).await;
}
