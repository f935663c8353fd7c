//! A user's own database. The server enforces that it is only read, and a pace bounds the rate.
//!
//! Each engine has its own driver, as sqlx's `Any` refuses rows with dates, decimals or UUIDs.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use sqlx::pool::PoolOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{
    AssertSqlSafe, ColumnIndex, ConnectOptions, Connection, Decode, Either, Executor, MySql, Pool,
    Postgres, Row, SqlSafeStr, SqlStr, Sqlite, Statement, TypeInfo,
};
use tokio::time::{Instant, sleep_until, timeout};

use super::keys::Keys;
use super::pace::Pace;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const LARGEST_RESULT: usize = 1 << 20;

/// A transaction for each query, rolled back: a query could switch off a default of the session.
const POSTGRES_BEGIN: &str = "BEGIN READ ONLY; SET LOCAL statement_timeout = '5s'";
const MYSQL_BEGIN: &str = "START TRANSACTION READ ONLY";
/// The first covers statements that end a transaction. MySQL and MariaDB each run only one comment.
const MYSQL_SESSION: &str = "SET SESSION TRANSACTION READ ONLY;
    SET @drill = 1 /*!50708 , max_execution_time = 5000 */ /*M! , max_statement_time = 5 */";

pub struct Own {
    engine: Engine,
    query: SqlStr,
    pace: Mutex<Pace>,
}

enum Engine {
    Postgres { pool: Pool<Postgres>, takes_number: bool },
    MySql(Pool<MySql>),
    Sqlite(Pool<Sqlite>),
}

impl Own {
    /// Also checks that the query runs, and finds a row for one of the first keys.
    pub async fn open(
        url: &str,
        query: &str,
        keys: &Keys,
        connections: u32,
        rate: usize,
    ) -> anyhow::Result<Self> {
        let query = AssertSqlSafe(query).into_sql_str();
        let engine = Engine::open(url.trim(), &query, keys, connections).await?;
        let own = Self { engine, query, pace: Mutex::new(Pace::new(rate)) };
        for key in keys.0.iter().take(10) {
            let row = own.read(&key.text).await;
            let failed =
                || format!("--query failed for the key `{}` (line {})", key.text, key.line);
            if row.with_context(failed)?.is_some() {
                return Ok(own);
            }
        }
        bail!("--query finds no row for the first keys in --keys, such as `{}`", keys.0[0].text)
    }

    pub fn engine(&self) -> &'static str {
        match self.engine {
            Engine::Postgres { .. } => "PostgreSQL",
            Engine::MySql(_) => "MySQL",
            Engine::Sqlite(_) => "SQLite",
        }
    }

    pub fn query(&self) -> &str {
        self.query.as_str()
    }

    pub async fn read(&self, key: &str) -> sqlx::Result<Option<String>> {
        let turn = self.pace.lock().book(Instant::now());
        if turn > Instant::now() {
            sleep_until(turn).await;
        }
        let sql = self.query.clone();
        match &self.engine {
            Engine::Postgres { pool, takes_number } => {
                let query = match key.parse::<i64>() {
                    Ok(number) if *takes_number => sqlx::query(sql).bind(number),
                    _ => sqlx::query(sql).bind(key),
                };
                let mut transaction = pool.begin_with(POSTGRES_BEGIN).await?;
                gather(query.fetch(&mut *transaction)).await
            }
            Engine::MySql(pool) => {
                let mut transaction = pool.begin_with(MYSQL_BEGIN).await?;
                gather(sqlx::query(sql).bind(key).fetch(&mut *transaction)).await
            }
            Engine::Sqlite(pool) => gather(sqlx::query(sql).bind(key).fetch(pool)).await,
        }
    }
}

impl Engine {
    async fn open(
        url: &str,
        query: &SqlStr,
        keys: &Keys,
        connections: u32,
    ) -> anyhow::Result<Self> {
        // The driver's own words might quote a piece of the password.
        let bad_url =
            |_| anyhow!("--database is not a valid URL: percent-encode `% / ? # @` in a password");
        match url.split(':').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => {
                let options = url.parse().map_err(bad_url)?;
                let kind = parameter::<Postgres>(&options, query).await?.unwrap_or_default();
                let takes_number = ["INT2", "INT4", "INT8"].contains(&kind.as_str());
                ensure!(
                    takes_number || ["TEXT", "VARCHAR", "CHAR", "NAME"].contains(&kind.as_str()),
                    "the key is sent as text or a whole number: in --query, write $1::text::{} for $1",
                    kind.to_lowercase()
                );
                if let Some(key) =
                    keys.0.iter().find(|key| takes_number && key.text.parse::<i64>().is_err())
                {
                    bail!(
                        "--keys, line {}: --query needs a whole number, not `{}`",
                        key.line,
                        key.text
                    );
                }
                Ok(Self::Postgres {
                    pool: fill(PoolOptions::new(), options, connections).await?,
                    takes_number,
                })
            }
            "mysql" | "mariadb" => {
                let options = url.parse().map_err(bad_url)?;
                parameter::<MySql>(&options, query).await?;
                let pool = PoolOptions::<MySql>::new().after_connect(|connection, _| {
                    Box::pin(async { connection.execute(MYSQL_SESSION).await.map(drop) })
                });
                Ok(Self::MySql(fill(pool, options, connections).await?))
            }
            "sqlite" => {
                let options: SqliteConnectOptions = url.parse().map_err(bad_url)?;
                let options =
                    options.read_only(true).create_if_missing(false).pragma("query_only", "ON");
                parameter::<Sqlite>(&options, query).await?;
                Ok(Self::Sqlite(fill(PoolOptions::new(), options, connections).await?))
            }
            _ => bail!("--database must start with postgres://, mysql:// or sqlite:"),
        }
    }
}

type Options<D> = <<D as sqlx::Database>::Connection as Connection>::Options;

/// Prepares the query without running it. Returns its parameter's type, if the engine tells.
///
/// It has a connection of its own, as a pool would retry and then hide the cause of a failure.
async fn parameter<D: sqlx::Database>(
    options: &Options<D>,
    query: &SqlStr,
) -> anyhow::Result<Option<String>>
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
{
    let connecting = timeout(CONNECT_LIMIT, options.connect()).await;
    let connected = connecting.map_err(|_| anyhow!("no answer within {CONNECT_LIMIT:?}"));
    let mut connection = connected.and_then(|it| Ok(it?)).context("cannot reach the database")?;
    let statement =
        connection.prepare(query.clone()).await.context("the database refuses --query")?;
    _ = connection.close().await;
    ensure!(!statement.columns().is_empty(), "--query must return rows: the drill only reads");
    match statement.parameters() {
        Some(Either::Left([kind])) => Ok(Some(kind.name().to_owned())),
        Some(Either::Right(1)) => Ok(None),
        _ => bail!("--query needs exactly one parameter, for the key: $1, or ? in MySQL"),
    }
}

/// Opens every connection now, so that no request is charged for it.
async fn fill<D: sqlx::Database>(
    pool: PoolOptions<D>,
    options: Options<D>,
    connections: u32,
) -> anyhow::Result<Pool<D>> {
    let pool = pool
        .max_connections(connections)
        .acquire_timeout(CONNECT_LIMIT * 2)
        .test_before_acquire(false);
    let pool = pool.connect_lazy_with(options);
    let opened = try_join_all((0..connections).map(|_| pool.acquire())).await;
    opened
        .with_context(|| format!("cannot open {connections} connections: lower --connections"))?;
    Ok(pool)
}

/// A stand-in for the rows, of their size. It is cached in their place, so the user's data never
/// reaches Redis.
async fn gather<R: Row>(mut rows: BoxStream<'_, sqlx::Result<R>>) -> sqlx::Result<Option<String>>
where
    usize: ColumnIndex<R>,
    for<'r> Option<&'r [u8]>: Decode<'r, R::Database>,
{
    let mut size = None;
    while let Some(row) = rows.try_next().await? {
        let size = size.get_or_insert(0);
        for column in 0..row.len() {
            *size +=
                row.try_get_unchecked::<Option<&[u8]>, _>(column)?.map_or(1, |it| it.len().max(1));
        }
        if *size > LARGEST_RESULT {
            return Err(sqlx::Error::InvalidArgument("the result is over 1 MiB".into()));
        }
    }
    Ok(size.map(|size| std::iter::repeat_with(fastrand::alphanumeric).take(size).collect()))
}
