//! The attributes with sqlx's own pools, errors and transactions, on a real PostgreSQL.

#![cfg(feature = "postgres")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use seawall::{Config, Seawall};
use seawall_testkit::Postgres;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection, PgExecutor, PgPool, Row};
use tracing::{Event, Level, Metadata, Subscriber, span};

type Tx<'c> = sqlx::Transaction<'c, sqlx::Postgres>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Product {
    name: String,
}

impl FromRow<'_, PgRow> for Product {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self { name: row.try_get("name")? })
    }
}

#[seawall::cached(ttl = "5m", skip(db))]
async fn product(db: &PgPool, id: i64) -> Result<Option<Product>, sqlx::Error> {
    sqlx::query_as("SELECT * FROM products WHERE id = $1").bind(id).fetch_optional(db).await
}

#[seawall::cached(cache = product, skip(tx))]
async fn product_in(tx: &mut Tx<'_>, id: i64) -> sqlx::Result<Product> {
    sqlx::query_as("SELECT * FROM products WHERE id = $1").bind(id).fetch_one(&mut **tx).await
}

#[seawall::cached(cache = product, skip(db))]
async fn product_on(db: &mut PgConnection, id: i64) -> sqlx::Result<Product> {
    sqlx::query_as("SELECT * FROM products WHERE id = $1").bind(id).fetch_one(db).await
}

#[seawall::cached(cache = product, skip(db))]
async fn product_by(db: impl PgExecutor<'_>, id: i64) -> sqlx::Result<Product> {
    sqlx::query_as("SELECT * FROM products WHERE id = $1").bind(id).fetch_one(db).await
}

#[seawall::evicts(product(id))]
async fn rename(db: impl PgExecutor<'_>, id: i64, name: &str) -> Result<(), sqlx::Error> {
    let update = sqlx::query("UPDATE products SET name = $2 WHERE id = $1");
    update.bind(id).bind(name).execute(db).await.map(drop)
}

#[seawall::updates(product(id))]
async fn rename_in(tx: &mut Tx<'_>, id: i64, name: &str) -> sqlx::Result<Product> {
    let update = sqlx::query_as("UPDATE products SET name = $2 WHERE id = $1 RETURNING *");
    update.bind(id).bind(name).fetch_one(&mut **tx).await
}

/// Counts the warnings that name a function.
struct Warnings(Arc<AtomicU32>);

impl Subscriber for Warnings {
    fn enabled(&self, event: &Metadata<'_>) -> bool {
        *event.level() == Level::WARN && event.fields().field("function").is_some()
    }
    fn event(&self, _: &Event<'_>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[tokio::test]
async fn nothing_from_an_open_transaction_is_cached() {
    let warnings = Arc::new(AtomicU32::new(0));
    tracing::subscriber::set_global_default(Warnings(warnings.clone())).unwrap();
    let postgres = Postgres::start();
    postgres
        .sql("CREATE TABLE products (id BIGINT, name TEXT); INSERT INTO products VALUES (1, 'a')");
    let db = PgPool::connect(&postgres.url()).await.unwrap();
    let handle = Seawall::new(Config::new().ignore_env().set("settle", "1h")).unwrap();

    let test = async move {
        let name = |product: Option<Product>| product.unwrap().name;
        assert_eq!(name(product(&db, 1).await?), "a");
        rename(&db, 1, "b").await?;
        assert_eq!(name(product(&db, 1).await?), "b");

        seawall::transaction(async {
            let mut tx = db.begin().await?;
            rename_in(&mut tx, 1, "c").await?;
            assert_eq!(product_in(&mut tx, 1).await?.name, "c");
            tx.commit().await
        })
        .await?;
        assert_eq!(name(product(&db, 1).await?), "c");
        assert_eq!(warnings.load(Ordering::SeqCst), 0);

        // The scope is forgotten, and the transaction rolls back.
        let mut tx = db.begin().await?;
        for uncommitted in ["d", "e"] {
            rename_in(&mut tx, 1, uncommitted).await?;
            assert_eq!(product_in(&mut tx, 1).await?.name, uncommitted);
            assert_eq!(product_on(&mut tx, 1).await?.name, uncommitted);
            assert_eq!(product_by(&mut *tx, 1).await?.name, uncommitted);
            assert_eq!(name(product(&db, 1).await?), "c");
            assert_eq!(product_in(&mut tx, 1).await?.name, uncommitted);
        }
        assert_eq!(warnings.load(Ordering::SeqCst), 4);
        tx.rollback().await?;

        let hits = product_cache().stats().local_hits;
        product_on(&mut *db.acquire().await?, 1).await?;
        product_by(&db, 1).await?;
        assert_eq!(product_cache().stats().local_hits, hits + 2);
        Ok::<_, sqlx::Error>(())
    };
    tokio::spawn(handle.scope(test)).await.unwrap().unwrap();
}
