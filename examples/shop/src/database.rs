//! Connecting, and the little SQL that differs between SQLite, PostgreSQL and MySQL.

use std::time::Duration;

use sqlx::any::{AnyPoolOptions, install_default_drivers};
use sqlx::{AnyPool, AssertSqlSafe};

const SEEDED_ROWS: i64 = 10_000;

#[derive(Clone)]
pub struct Database {
    pub pool: AnyPool,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Sqlite,
    Postgres,
    MySql,
}

impl Database {
    pub async fn open(url: &str) -> sqlx::Result<Self> {
        install_default_drivers();
        let options =
            AnyPoolOptions::new().max_connections(100).acquire_timeout(Duration::from_secs(3));
        let kind = match url.split(':').next() {
            Some("sqlite") => Kind::Sqlite,
            Some("mysql" | "mariadb") => Kind::MySql,
            _ => Kind::Postgres,
        };
        let database = Self { pool: options.connect(url).await?, kind };
        if kind == Kind::Sqlite {
            // Otherwise readers, such as `--follow`, hold up writers.
            sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&database.pool).await?;
        }
        if !database.has_table().await? {
            database.create_table().await?;
        }
        Ok(database)
    }

    /// `$1, $2` or `?, ?`.
    pub fn placeholders(&self, count: usize) -> String {
        let placeholder =
            |number| if self.kind == Kind::Postgres { format!("${number}") } else { "?".into() };
        (1..=count).map(placeholder).collect::<Vec<_>>().join(", ")
    }

    /// What turns an `INSERT` into an upsert.
    pub fn or_update(&self) -> &'static str {
        match self.kind {
            Kind::MySql => {
                "ON DUPLICATE KEY UPDATE name = VALUES(name), price_cents = VALUES(price_cents)"
            }
            _ => {
                "ON CONFLICT (id) DO UPDATE SET name = excluded.name, price_cents = excluded.price_cents"
            }
        }
    }

    async fn has_table(&self) -> sqlx::Result<bool> {
        let query = match self.kind {
            Kind::Sqlite => "SELECT 1 FROM sqlite_master WHERE name = 'products' COLLATE NOCASE",
            Kind::Postgres => "SELECT 1 WHERE to_regclass('products') IS NOT NULL",
            Kind::MySql => {
                "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'products'"
            }
        };
        Ok(sqlx::query(query).fetch_optional(&self.pool).await?.is_some())
    }

    /// Fills it under another name, so that shops that start together never see it half seeded.
    async fn create_table(&self) -> sqlx::Result<()> {
        let run = async |sql: String| {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.pool).await.map(drop)
        };
        let draft = format!("new_products_{}", std::process::id());
        let rows: Vec<_> =
            (1..=SEEDED_ROWS).map(|id| format!("({id}, 'Product {id}', {})", id * 100)).collect();
        run(format!("CREATE TABLE {draft} (id BIGINT PRIMARY KEY, name TEXT NOT NULL, price_cents BIGINT NOT NULL)")).await?;
        run(format!("INSERT INTO {draft} VALUES {}", rows.join(", "))).await?;
        match run(format!("ALTER TABLE {draft} RENAME TO products")).await {
            Err(_) if self.has_table().await? => run(format!("DROP TABLE {draft}")).await,
            renamed => renamed,
        }
    }
}
