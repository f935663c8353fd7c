//! The batch form.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use seawall::{cached, evicts};

use crate::support::{Answer, isolated, isolated_blocking};

/// Records the ids of each query. Negative ids do not exist.
#[derive(Clone, Default)]
struct Table(Arc<Mutex<Vec<Vec<i64>>>>);

impl Table {
    fn select<M: FromIterator<(i64, i64)>>(&self, ids: &[i64]) -> M {
        self.0.lock().push(ids.to_vec());
        ids.iter().filter(|id| **id >= 0).map(|id| (*id, id * 10)).collect()
    }

    fn queries(&self) -> Vec<Vec<i64>> {
        std::mem::take(&mut self.0.lock())
    }
}

#[tokio::test]
async fn a_batch_shares_entries_with_the_single_function() {
    #[cached(ttl = "5m", skip(db), batch_size = 2)]
    async fn product(db: &Table, id: i64) -> Answer<Option<i64>> {
        Ok(db.select::<HashMap<_, _>>(&[id]).remove(&id))
    }
    #[cached(batch = ids, cache = product, skip(db))]
    async fn products(db: &Table, ids: &[i64]) -> Answer<HashMap<i64, i64>> {
        Ok(db.select(ids))
    }

    isolated(async {
        let db = Table::default();
        product(&db, 1).await.unwrap();
        let found = products(&db, &[1, 2, 2, -3, 4]).await.unwrap();
        assert_eq!(found, HashMap::from([(1, 10), (2, 20), (4, 40)]));
        assert_eq!(db.queries(), [vec![1], vec![2, -3], vec![4]]);

        assert_eq!(product(&db, 4).await.unwrap(), Some(40));
        assert_eq!(product(&db, -3).await.unwrap(), None);
        assert!(products(&db, &[]).await.unwrap().is_empty());
        assert!(db.queries().is_empty());
    })
    .await;
}

#[test]
fn other_arguments_are_part_of_each_key() {
    #[cached(ttl = "5m", batch = ids, skip(db), tags = tenant)]
    fn rows(db: Table, mut ids: Vec<i64>, tenant: String) -> Vec<(i64, String)> {
        ids.reverse();
        let rows: Vec<_> = db.select(&ids);
        rows.into_iter().map(|(id, _)| (id, tenant.clone())).collect()
    }
    #[evicts(rows(id, tenant))]
    fn write(tenant: &str, id: i64) {}

    isolated_blocking(|| {
        let db = Table::default();
        let read = |tenant: &str| rows(db.clone(), vec![3, 1, 2], tenant.into());
        assert_eq!(read("a"), [3, 1, 2].map(|id| (id, "a".to_owned())));
        assert_eq!(read("b")[0].1, "b");
        write("a", 1);
        assert_eq!((read("a").len(), read("b").len()), (3, 3));
        assert_eq!(db.queries(), [vec![2, 1, 3], vec![2, 1, 3], vec![1]]);
    });
}

#[tokio::test]
async fn batches_of_strings_in_methods_and_in_the_background() {
    #[derive(Clone)]
    struct Words(Table);

    impl Words {
        #[cached(ttl = "5m", batch = words, skip(self), background)]
        pub(crate) async fn lengths(
            &self,
            suffix: Option<&str>,
            words: &[&str],
        ) -> BTreeMap<String, usize> {
            self.0.select::<Vec<_>>(&[]);
            let extra = suffix.map_or(0, str::len);
            words.iter().map(|&word| (word.into(), word.len() + extra)).collect()
        }

        #[cached(batch = words, cache = Self::lengths, skip(self))]
        async fn owned(
            self: Arc<Self>,
            suffix: Option<&str>,
            words: &[String],
        ) -> HashMap<String, usize> {
            self.0.select::<Vec<_>>(&[]);
            words.iter().map(|word| (word.clone(), suffix.map_or(0, str::len))).collect()
        }
    }

    isolated(async {
        let words = Arc::new(Words(Table::default()));
        assert_eq!(words.lengths(Some("s"), &["sea", "wall"]).await["wall"], 5);
        assert_eq!(words.clone().owned(Some("s"), &["sea".into()]).await["sea"], 4);
        assert_eq!(words.0.queries().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn single_calls_merge_through_a_batch_function() {
    // The window never ends: a batch goes when it is full.
    #[cached(ttl = "5h", batch = ids, skip(db), merge = "1h", timeout = "2h", batch_size = 50)]
    async fn products(db: &Table, ids: &[i64]) -> Answer<HashMap<i64, i64>> {
        Ok(db.select(ids))
    }
    #[cached(via = products, skip(db))]
    async fn product(db: &Table, id: i64) -> Answer<Option<i64>> {
        Ok(products(db, &[id]).await?.remove(&id))
    }

    isolated(async {
        let db = Table::default();
        for queries in [4, 0] {
            let found = join_all((0..200).map(|id| product(&db, id))).await;
            assert!(found.into_iter().map(Result::unwrap).eq((0..200).map(|id| Some(id * 10))));
            assert_eq!(db.queries().len(), queries);
        }
    })
    .await;
}
