//! `#[evicts]` and `#[updates]`.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;
use seawall::{cached, evicts, updates};

use crate::support::{Answer, Db, isolated, isolated_blocking};

mod catalog {
    use super::{Db, cached};

    #[cached(ttl = "5m", skip(db), tags = [format!("tenant:{tenant}"), format!("shelf:{}", id / 10)])]
    pub(super) fn price(db: &Db, tenant: &str, id: u32) -> u32 {
        let _ = (tenant, id);
        db.load()
    }
}

#[cached(ttl = "5m", skip(db))]
fn stock(db: &Db, _id: u32) -> Option<u32> {
    Some(db.load())
}

#[test]
fn keys_are_computed_before_the_body_takes_or_changes_the_arguments() {
    #[evicts(catalog::price(tenant, id), stock(id + 1))]
    fn write(tenant: String, mut id: u32) -> impl ToString {
        id += 5;
        drop(tenant);
        id
    }

    isolated_blocking(|| {
        let db = Db::default();
        let read = || (catalog::price(&db, "a", 1), stock(&db, 2), stock(&db, 6));
        assert_eq!(read(), (1, Some(2), Some(3)));
        assert_eq!(write("a".into(), 1).to_string(), "6");
        assert_eq!(read(), (4, Some(5), Some(3)));
    });
}

#[tokio::test]
async fn the_eviction_comes_when_the_body_ends_however_it_ends() {
    #[evicts(stock(1))]
    async fn fails(db: &Db) -> Answer<()> {
        assert_eq!(stock(db, 1), Some(1));
        Err(io::ErrorKind::Other)?
    }
    #[evicts(stock(1))]
    fn panics() {
        std::panic::resume_unwind(Box::new(()));
    }
    #[evicts(stock(1))]
    async fn hangs() {
        std::future::pending::<()>().await;
    }

    isolated(async {
        let db = Db::default();
        fails(&db).await.unwrap_err();
        assert_eq!(stock(&db, 1), Some(2));
        catch_unwind(AssertUnwindSafe(panics)).unwrap_err();
        assert_eq!(stock(&db, 1), Some(3));
        assert!(hangs().now_or_never().is_none());
        assert_eq!(stock(&db, 1), Some(4));
    })
    .await;
}

#[test]
fn many_keys_tags_and_whole_caches() {
    #[evicts(stock(id) for id in ids)]
    fn restock(ids: &[u32]) {}
    #[evicts(tag(format!("tenant:{tenant}")))]
    fn close(tenant: &str) {}
    #[evicts(tag(format!("shelf:{shelf}")) for shelf in 0..2, all(stock))]
    fn rebuild() {}

    isolated_blocking(|| {
        let db = Db::default();
        let stocks = || [1, 2, 3].map(|id| stock(&db, id).unwrap());
        let prices = || [("a", 1), ("b", 11), ("b", 21)].map(|(t, id)| catalog::price(&db, t, id));
        assert_eq!((stocks(), prices()), ([1, 2, 3], [4, 5, 6]));
        restock(&[1, 3]);
        close("a");
        assert_eq!((stocks(), prices()), ([7, 2, 8], [9, 5, 6]));
        rebuild();
        assert_eq!((stocks(), prices()), ([10, 11, 12], [13, 14, 6]));
    });
}

#[tokio::test]
async fn an_update_stores_its_result_and_a_failed_one_evicts() {
    /// It has no `From<seawall::Error>`: a write is never refused.
    #[derive(Debug)]
    struct Conflict;

    #[updates(stock(id))]
    async fn set(id: u32, count: u32) -> Result<u32, Conflict> {
        if count == 0 { Err(Conflict) } else { Ok(count) }
    }
    #[updates(stock(id))]
    #[evicts(all(catalog::price))]
    fn delete(id: u32) -> Option<u32> {
        None
    }

    isolated(async {
        let db = Db::default();
        assert_eq!(set(1, 50).await.unwrap(), 50);
        assert_eq!((stock(&db, 1), db.loads()), (Some(50), 0));
        set(1, 0).await.unwrap_err();
        assert_eq!((stock(&db, 1), catalog::price(&db, "a", 1)), (Some(1), 2));
        assert_eq!(delete(1), None);
        assert_eq!((stock(&db, 1), catalog::price(&db, "a", 1)), (None, 3));
    })
    .await;
}

#[tokio::test]
async fn evictions_wait_for_the_end_of_a_transaction() {
    #[evicts(stock(1))]
    async fn write() {}

    isolated(async {
        let db = Db::default();
        assert_eq!(stock(&db, 1), Some(1));
        seawall::transaction(async {
            write().await;
            assert_eq!([stock(&db, 1), stock(&db, 1)], [Some(2), Some(3)]);
            assert_eq!(stock_cache().stats().entries, 1);
        })
        .await;
        assert_eq!(stock(&db, 1), Some(4));
    })
    .await;
}
