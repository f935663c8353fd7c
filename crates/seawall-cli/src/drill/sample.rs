//! The built-in database: a table of products in a temporary SQLite file.

use seawall::Filter;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Result, SqlitePool};
use tempfile::TempDir;

use super::keys;

/// Each is a thread. They are busy only for the query itself, not for the added latency.
const CONNECTIONS: u32 = 4;

const SCHEMA: &str = "CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL)";
const SEED: &str = "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT ?)
    INSERT INTO products SELECT id, 'Product ' || id FROM ids";

pub struct Sample {
    pool: SqlitePool,
    _folder: TempDir,
}

impl Sample {
    pub async fn create() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("seawall-drill").tempdir()?;
        let options = SqliteConnectOptions::new()
            .filename(folder.path().join("products.db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Off);
        let pool = SqlitePoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(false);
        let pool = pool.connect_with(options).await?;
        sqlx::query(SCHEMA).execute(&pool).await?;
        sqlx::query(SEED).bind(keys::MOST as i64).execute(&pool).await?;
        Ok(Self { pool, _folder: folder })
    }

    pub async fn read(&self, key: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT name FROM products WHERE id = ?");
        query.bind(key).fetch_optional(&self.pool).await
    }

    pub async fn read_many(&self, keys: &[String]) -> Result<Vec<(String, String)>> {
        let sql = "SELECT CAST(id AS TEXT), name FROM products WHERE id IN (SELECT value FROM json_each(?))";
        sqlx::query_as(sql).bind(format!("[{}]", keys.join(","))).fetch_all(&self.pool).await
    }

    pub fn filter(&self) -> Filter<String> {
        let sql = "SELECT CAST(id AS TEXT) FROM products";
        Filter::bloom(self.pool.clone(), move |pool| sqlx::query_scalar(sql).fetch(pool))
    }

    /// Returns the new name.
    pub async fn rename(&self, key: &str) -> Result<String> {
        let name = format!("Product {key}, edition {}", fastrand::u64(..));
        let query = sqlx::query("UPDATE products SET name = ? WHERE id = ?");
        query.bind(&name).bind(key).execute(&self.pool).await?;
        Ok(name)
    }
}
