//! Errors, refusals and fallbacks.

use std::io;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use seawall::{Served, cached, observe};
use tokio::sync::Notify;
use tokio::task::yield_now;

use crate::support::{Answer, Db, handle, isolated};

#[derive(Debug, thiserror::Error)]
enum AppError {
    #[error(transparent)]
    Cache(#[from] seawall::Error),
    #[error("the query failed")]
    Query(#[source] io::Error),
}

fn refused() -> io::Error {
    io::ErrorKind::ConnectionRefused.into()
}

/// Has three callers ask at once, and counts their loads.
macro_rules! loads_for_three {
    ($error:expr => $ty:ty $(, $($option:tt)*)?) => {{
        #[cached(ttl = "5m", skip(db), name = stringify!($error => $ty $($($option)*)?), $($($option)*)?)]
        async fn fails(db: &Db) -> Result<u8, $ty> {
            db.load();
            yield_now().await;
            Err($error)
        }
        let db = Db::default();
        assert!(join_all([fails(&db), fails(&db), fails(&db)]).await.iter().all(Result::is_err));
        db.loads()
    }};
}

#[tokio::test]
async fn waiters_share_an_outage_or_a_clone_and_otherwise_take_turns() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;

    isolated(async {
        assert_eq!(loads_for_three!(io::ErrorKind::NotFound.into() => io::Error), 3);
        assert_eq!(loads_for_three!(anyhow::anyhow!("no row") => anyhow::Error), 3);

        assert_eq!(loads_for_three!(refused() => io::Error), 1);
        assert_eq!(loads_for_three!(AppError::Query(refused()) => AppError), 1);
        assert_eq!(
            loads_for_three!(anyhow::Error::new(refused()).context("up") => anyhow::Error),
            1
        );
        assert_eq!(loads_for_three!(refused().into() => Boxed), 1);
        assert_eq!(loads_for_three!("no row".into() => String, error = |e| e.to_string()), 1);

        assert_eq!(loads_for_three!(refused() => io::Error, outage_if = |_| false), 3);
        let loads = loads_for_three!(
            io::ErrorKind::NotFound.into() => io::Error,
            outage_if = |error| error.kind() == io::ErrorKind::NotFound
        );
        assert_eq!(loads, 1);
    })
    .await;
}

#[tokio::test]
async fn a_refusal_goes_through_the_mapper() {
    #[derive(Debug, PartialEq)]
    struct Busy(bool);

    fn busy(error: seawall::Error) -> Busy {
        Busy(matches!(error, seawall::Error::Overloaded { .. }))
    }
    #[cached(ttl = "5m", max_loads = 1, max_queue = 0, error = busy)]
    async fn slow(id: u8) -> Result<u8, Busy> {
        yield_now().await;
        Ok(id)
    }

    isolated(async { assert_eq!(join(slow(1), slow(2)).await, (Ok(1), Err(Busy(true)))) }).await;
}

#[tokio::test]
async fn a_fallback_answers_a_refusal_even_without_a_result() {
    #[cached(ttl = "5m", max_loads = 1, max_queue = 0, fallback = format!("no {name}"))]
    async fn greet(name: String) -> String {
        yield_now().await;
        name
    }

    isolated(async {
        let (first, second) = join(greet("a".into()), observe(greet("b".into()))).await;
        assert_eq!((first, second), ("a".into(), ("no b".into(), Served::Fallback)));
        assert_eq!(greet("b".into()).await, "b");
    })
    .await;
}

#[tokio::test]
async fn a_fallback_covers_outages_only_and_nothing_built_on_it_is_stored() {
    #[cached(ttl = "5m", fallback = None)]
    async fn inner(down: bool) -> Answer<Option<u8>> {
        Err(if down { refused() } else { io::ErrorKind::InvalidData.into() })
    }
    #[cached(ttl = "5m", skip(db))]
    async fn outer(db: &Db) -> Answer<u32> {
        assert_eq!(inner(true).await?, None);
        Ok(db.load())
    }

    isolated(async {
        let db = Db::default();
        assert_eq!(inner(false).await.unwrap_err().kind(), io::ErrorKind::InvalidData);
        assert_eq!([outer(&db).await.unwrap(), outer(&db).await.unwrap()], [1, 2]);
    })
    .await;
}

#[tokio::test]
async fn a_background_load_outlives_a_caller_that_gives_up() {
    #[cached(ttl = "5m", skip(db, gate), background)]
    async fn slow(db: &Db, gate: Arc<Notify>, name: &str) -> String {
        gate.notified().await;
        format!("{name} {}", db.load())
    }

    handle()
        .scope(async {
            let (db, gate) = (Db::default(), Arc::new(Notify::new()));
            let call = slow(&db, gate.clone(), "load");
            assert!(futures_util::FutureExt::now_or_never(call).is_none());
            gate.notify_one();
            seawall_testkit::eventually("the load ends", async || db.loads() == 1).await;
            assert_eq!(slow(&db, gate, "load").await, "load 1");
        })
        .await;
}
