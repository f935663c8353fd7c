//! Methods, associated functions and traits.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use seawall::{Cache, cached, evicts};
use serde::{Deserialize, Serialize};

use crate::support::{Answer, Db, isolated, isolated_blocking};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Tenant(u8);

impl Tenant {
    #[cached(ttl = "5m", skip(db))]
    pub(crate) async fn find(&self, db: &Db, id: u32) -> Answer<(u8, u32, u32)> {
        Ok((self.0, id, db.load()))
    }

    #[evicts(Self::find(self, id))]
    async fn touch(self: &Arc<Self>, id: u32) {}

    #[cached(ttl = "5m", skip(db))]
    pub(crate) fn open(db: &Db) -> Option<Self> {
        db.load().try_into().ok().map(Self)
    }
}

#[tokio::test]
async fn self_is_part_of_the_key() {
    isolated(async {
        let (db, a, b) = (Db::default(), Arc::new(Tenant(1)), Tenant(2));
        for _ in 0..2 {
            assert_eq!(a.find(&db, 7).await.unwrap(), (1, 7, 1));
            assert_eq!(b.find(&db, 7).await.unwrap(), (2, 7, 2));
        }
        a.touch(7).await;
        assert_eq!(a.find(&db, 7).await.unwrap(), (1, 7, 3));
        assert_eq!(b.find(&db, 7).await.unwrap(), (2, 7, 2));
        assert_eq!(Tenant::find_cache().name(), "attribute::methods::Tenant::find");
        assert_eq!([Tenant::open(&db), Tenant::open(&db)], [Some(Tenant(4)), Some(Tenant(4))]);
    })
    .await;
}

struct Repo<'a, T>(&'a Db, PhantomData<T>);

impl<T: Default + seawall::Value> Repo<'_, T> {
    #[cached(ttl = "5m")]
    fn width() -> usize {
        size_of::<T>()
    }

    #[cached(ttl = "5m", local, skip(self))]
    pub(crate) fn first(&mut self) -> Result<T, std::io::Error> {
        self.0.load();
        Ok(T::default())
    }
}

#[test]
fn each_instantiation_of_an_impl_has_its_own_cache() {
    isolated_blocking(|| {
        assert_eq!([Repo::<u8>::width(), Repo::<u32>::width(), Repo::<u8>::width()], [1, 4, 1]);
        assert_eq!(Repo::<u8>::width_cache().name(), "attribute::methods::Repo<u8>::width");
        assert_eq!(Repo::<u8>::width_cache().stats().local_hits, 1);

        let db = Db::default();
        for _ in 0..2 {
            assert_eq!(Repo::<u8>(&db, PhantomData).first().unwrap(), 0);
            assert_eq!(Repo::<String>(&db, PhantomData).first().unwrap(), "");
        }
        assert_eq!(db.loads(), 2);
    });
}

trait Named {
    type Output;

    fn name(&self) -> Self::Output;

    #[cached(ttl = "5m", skip(self))]
    fn kind(&self) -> String {
        std::any::type_name::<Self>().into()
    }
}

impl Named for Db {
    type Output = Answer<u32>;

    #[cached(ttl = "5m", skip(self))]
    fn name(&self) -> Self::Output {
        Some(self.load()).filter(|load| *load > 1).ok_or(std::io::ErrorKind::NotFound.into())
    }
}

impl<Item: Default + seawall::Value> Named for Vec<Item> {
    type Output = Option<Item>;

    #[cached(ttl = "5m", local, skip(self))]
    fn name(&self) -> Option<Item> {
        self.first().cloned()
    }
}

#[test]
fn trait_impls_and_default_methods_need_nothing_more() {
    isolated_blocking(|| {
        let db = Db::default();
        assert_eq!([db.name().ok(), db.name().ok(), db.name().ok()], [None, Some(2), Some(2)]);
        assert_eq!([vec![1].name(), vec![2].name()], [Some(1); 2]);
        assert_ne!(db.kind(), vec![1].kind());
    });
}

#[async_trait]
trait Store: Sync {
    type Id;

    async fn get(&self, tenant: &str, id: Self::Id) -> Answer<Option<u32>>;
    async fn set(&self, tenant: String, id: Self::Id);
}

struct Bare(Db);

static OUTSIDE: LazyLock<Cache<(String, u8), u32>> =
    LazyLock::new(|| Cache::builder("outside").ttl(Duration::from_mins(5)).build().unwrap());

#[async_trait]
impl Store for Bare {
    type Id = u8;

    #[cached(cache = OUTSIDE, skip(self))]
    async fn get(&self, tenant: &str, mut id: u8) -> Answer<Option<u32>> {
        id += 1;
        Ok((id > 0 && !tenant.is_empty()).then(|| self.0.load()))
    }

    #[evicts(key(OUTSIDE, &(tenant.clone(), id)))]
    async fn set(&self, tenant: String, id: u8) {
        drop((tenant, id));
    }
}

struct Marked<Client>(Client);

#[cached]
#[async_trait]
impl<Client: AsRef<Db> + Sync> Store for Marked<Client> {
    type Id = u8;

    #[cached(ttl = "5m", skip(self))]
    async fn get(&self, tenant: &str, id: Self::Id) -> Answer<Option<u32>> {
        Ok((id > 0 && !tenant.is_empty()).then(|| self.0.as_ref().load()))
    }

    #[evicts(Self::get(tenant, id))]
    async fn set(&self, tenant: String, id: u8) {
        drop((tenant, id));
    }
}

struct MarkedBelow(Db);

#[async_trait]
#[cached]
impl Store for MarkedBelow {
    type Id = u8;

    #[cached(ttl = "5m", skip(self), background)]
    async fn get(&self, tenant: &str, id: u8) -> Answer<Option<u32>> {
        Ok((id > 0 && !tenant.is_empty()).then(|| self.0.load()))
    }

    #[evicts(all(Self::get))]
    async fn set(&self, _: String, _: u8) {}
}

impl Clone for MarkedBelow {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[tokio::test]
async fn evictions_reach_async_trait_methods() {
    isolated(async {
        let stores: [Box<dyn Store<Id = u8> + Send>; 3] = [
            Box::new(Bare(Db::default())),
            Box::new(Marked(Arc::new(Db::default()))),
            Box::new(MarkedBelow(Db::default())),
        ];
        for store in stores {
            for _ in 0..2 {
                assert_eq!(store.get("a", 1).await.unwrap(), Some(1));
            }
            store.set("a".into(), 1).await;
            assert_eq!(store.get("a", 1).await.unwrap(), Some(2));
        }
    })
    .await;
}

#[test]
fn a_private_method_has_an_accessor_in_a_marked_block() {
    struct Service {
        db: Db,
        own: Cache<u8, u32>,
    }

    #[cached]
    impl Service {
        #[cached(ttl = "5m", skip(self))]
        fn shared(&self, _id: u8) -> u32 {
            self.db.load()
        }

        #[cached(cache = self.own, skip(self))]
        fn held(&self, _id: u8) -> u32 {
            self.db.load()
        }

        #[evicts(Self::shared(id), key(self.own, &id))]
        fn write(&mut self, id: u8) -> &mut Db {
            &mut self.db
        }
    }

    isolated_blocking(|| {
        let own = Cache::builder("own").ttl(Duration::from_mins(5)).build().unwrap();
        let mut service = Service { db: Db::default(), own };
        assert_eq!(
            [service.shared(1), service.held(1), service.shared(1), service.held(1)],
            [1, 2, 1, 2]
        );
        assert_eq!(service.write(1).loads(), 2);
        assert_eq!([service.shared(1), service.held(1)], [3, 4]);
    });
}
