//! Free functions, and what they may return.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use seawall::{Cache, cached};
use serde::{Deserialize, Serialize};

use crate::support::{Answer, Db, isolated, isolated_blocking};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Product {
    id: i64,
}

#[tokio::test]
async fn values_and_absence_are_stored_and_errors_are_not() {
    #[cached(ttl = "5m", skip(db))]
    async fn product(db: &Db, id: i64) -> Result<Option<Product>, io::Error> {
        db.load();
        if id < 0 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Ok((id > 0).then_some(Product { id }))
    }

    isolated(async {
        let db = Db::default();
        for _ in 0..2 {
            assert_eq!(product(&db, 1).await.unwrap(), Some(Product { id: 1 }));
            assert_eq!(product(&db, 0).await.unwrap(), None);
            assert_eq!(product(&db, -1).await.unwrap_err().kind(), io::ErrorKind::InvalidInput);
        }
        assert_eq!(db.loads(), 4);

        let cache: &Cache<i64, Product> = product_cache();
        cache.invalidate(&1).await;
        product(&db, 1).await.unwrap();
        assert_eq!(db.loads(), 5);
    })
    .await;
}

#[test]
fn aliases_are_seen_through() {
    type Maybe = Option<u32>;
    type Found = Answer<Maybe>;

    #[cached(ttl = "5m", skip(db))]
    fn whole(db: &Db, fail: bool) -> Found {
        let load = db.load();
        if fail { Err(io::ErrorKind::NotFound.into()) } else { Ok(Some(load)) }
    }
    #[cached(ttl = "5m")]
    fn inner() -> Result<Maybe, io::Error> {
        Ok(None)
    }
    #[cached(ttl = "5m")]
    fn outer() -> Maybe {
        None
    }

    isolated_blocking(|| {
        let db = Db::default();
        assert!(whole(&db, true).is_err() && whole(&db, true).is_err());
        assert_eq!([whole(&db, false).unwrap(), whole(&db, false).unwrap()], [Some(3); 2]);
        assert_eq!((inner().unwrap(), outer()), (None, None));
        let _: &Cache<bool, u32> = whole_cache();
        let absent: [&Cache<(), u32>; 2] = [inner_cache(), outer_cache()];
        assert_eq!(absent.map(|cache| cache.stats().absent_entries), [1, 1]);
    });
}

#[test]
fn a_local_cache_needs_no_serde_and_no_runtime() {
    struct Slug(String);

    #[cached(ttl = "1h", capacity = 500, local)]
    fn slug(title: &str) -> Arc<Slug> {
        Arc::new(Slug(title.to_lowercase()))
    }

    assert_eq!(slug("Sea").0, "sea");
    assert!(Arc::ptr_eq(&slug("Sea"), &slug("Sea")));
}

#[tokio::test]
async fn question_marks_and_coercions_work_as_in_any_function() {
    #[cached(ttl = "5m")]
    async fn boxed(text: &str) -> Result<u32, Box<dyn Error + Send + Sync>> {
        if text.is_empty() {
            return Err(Box::new(io::Error::other("empty")));
        }
        Ok(text.parse()?)
    }
    #[cached(ttl = "5m")]
    fn any(text: &str) -> anyhow::Result<u32> {
        Ok(text.parse()?)
    }
    #[cached(ttl = "5m")]
    fn unsendable(text: &str) -> Result<u32, Box<dyn Error>> {
        Ok(text.parse()?)
    }
    #[cached(ttl = "5m", local)]
    fn shown(number: u32) -> Arc<dyn ToString + Send + Sync> {
        Arc::new(number)
    }

    isolated(async {
        assert_eq!(boxed("7").await.unwrap(), 7);
        assert!(boxed("").await.is_err() && any("x").is_err() && unsendable("x").is_err());
        assert_eq!(shown(7).to_string(), "7");
    })
    .await;
}

#[tokio::test]
async fn skipped_arguments_may_be_generic_and_share_one_cache() {
    trait Client<'c>: Send {
        fn ask(self) -> u32;
    }
    impl<'c> Client<'c> for &'c Db {
        fn ask(self) -> u32 {
            self.load()
        }
    }
    impl Client<'_> for u32 {
        fn ask(self) -> u32 {
            self
        }
    }

    #[cached(ttl = "5m", skip(client))]
    async fn opaque(client: impl Client<'_>) -> u32 {
        client.ask()
    }
    #[cached(ttl = "5m", skip(client, log))]
    fn named<'c, C>(client: C, log: &mut Vec<u8>, id: u8) -> u32
    where
        C: Client<'c>,
    {
        log.push(id);
        client.ask()
    }

    isolated(async {
        let (db, mut log) = (Db::default(), Vec::new());
        assert_eq!([opaque(&db).await, opaque(9).await], [1, 1]);
        assert_eq!([named(&db, &mut log, 4), named(9, &mut log, 4)], [2, 2]);
        assert_eq!(log, [4]);
        opaque_cache().invalidate(&()).await;
        assert_eq!(opaque(9).await, 9);
    })
    .await;
}

#[test]
fn each_instantiation_has_its_own_cache() {
    #[cached(ttl = "5m")]
    fn size<T, const TIMES: usize>() -> usize {
        size_of::<T>() * TIMES
    }
    #[cached(ttl = "5m", local, name = "parsed")]
    fn parsed<T: std::str::FromStr + seawall::Value>(text: &str) -> Option<T> {
        text.parse().ok()
    }

    isolated_blocking(|| {
        assert_eq!([size::<u8, 1>(), size::<u32, 1>(), size::<u32, 2>()], [1, 4, 8]);
        assert!(size_cache::<u8, 1>().name().ends_with("_cache::size<u8, 1>"));
        assert_eq!((parsed::<u8>("300"), parsed::<u16>("300")), (None, Some(300)));
        assert_eq!(parsed_cache::<u16>().name(), "parsed<u16>");
    });
}

#[tokio::test]
async fn a_function_may_return_its_async_block() {
    #[cached(ttl = "5m", skip(db))]
    fn boxed(db: &Db) -> Pin<Box<dyn Future<Output = Option<u32>> + Send + '_>> {
        Box::pin(async move { Some(db.load()) })
    }

    isolated(async {
        let db = Db::default();
        assert_eq!([boxed(&db).await, boxed(&db).await], [Some(1); 2]);
    })
    .await;
}

#[test]
fn the_users_names_never_meet_ours() {
    #[allow(dead_code)]
    mod hostile {
        struct Option;
        struct Vec;
        struct Ok;
        struct Some;
        mod core {}
        mod seawall {}

        #[::seawall::cached(ttl = "5m", tags = key)]
        pub(super) fn r#type(key: u8, cache: u8, __hit: u8, r#fn: u8, _unused: u8) -> u8 {
            #![allow(clippy::used_underscore_binding)]
            key + cache + __hit + r#fn
        }
    }
    macro_rules! define {
        ($name:ident($argument:ident: $ty:ty) -> $output:ty, $ttl:expr, $body:block) => {
            #[cached(ttl = $ttl)]
            fn $name($argument: $ty) -> $output $body
        };
    }
    define!(length(text: &str) -> Option<usize>, "5m", { Some(text.len()) });

    isolated_blocking(|| {
        assert_eq!(hostile::r#type(1, 2, 3, 4, 0), 10);
        assert!(hostile::type_cache().name().ends_with("::hostile::type"));
        assert_eq!(length("four"), Some(4));
    });
}

/// The compiler forgets which lifetimes are equal when it checks that a future is `Send`.
#[tokio::test]
async fn types_with_lifetimes_in_them_leave_the_future_send() {
    type Boxed<T> = Result<T, Box<dyn Error + Send + Sync>>;
    type Shown = Arc<dyn ToString + Send + Sync>;

    #[cached(ttl = "5m", local)]
    async fn word(_id: u8) -> Boxed<&'static str> {
        Ok("sea")
    }
    #[cached(ttl = "5m", local, background, fallback = None)]
    async fn shown(id: &str) -> Boxed<Option<Shown>> {
        Ok(Some(Arc::new(id.to_owned())))
    }
    #[cached(batch = ids, cache = shown)]
    async fn all_shown(ids: &[&str]) -> Boxed<Vec<(String, Shown)>> {
        Ok(ids.iter().map(|&id| (id.into(), Arc::new(0) as Shown)).collect())
    }
    #[seawall::updates(word(id))]
    async fn rename(id: u8) -> Boxed<&'static str> {
        Ok("wall")
    }

    isolated(async {
        assert_eq!(word(1).await.unwrap(), "sea");
        rename(1).await.unwrap();
        assert_eq!(word(1).await.unwrap(), "wall");
        assert_eq!(shown("a").await.unwrap().unwrap().to_string(), "a");
        assert_eq!(all_shown(&["a"]).await.unwrap()[0].1.to_string(), "a");
        let typed = Cache::builder("typed").ttl(Duration::from_mins(5)).build().unwrap();
        assert_eq!(typed.get(&2, || async { Boxed::Ok(7u8) }).await.unwrap(), 7u8);
        let _: Cache<u8, u8> = typed;
    })
    .await;
}
