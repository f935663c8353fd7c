//! The kinds of sqlx pool, behind one interface.
//!
//! Statements are sent unprepared, so they work behind a transaction pooler and take no room in the
//! user's statement cache. Every result column is text, which all drivers decode alike.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::error::failed_to;
use crate::{Dialect, Error};

/// A connection that is silent for this long is taken for dead.
const PATIENCE: Duration = Duration::from_secs(60);

/// A `PgPool`, `MySqlPool`, `SqlitePool` or `AnyPool`. It must lead to the primary.
pub trait Pool: Source {}
impl<P: Source> Pool for P {}

pub trait Source: Send + Sync + 'static {
    fn lend(&self) -> BoxFuture<'_, sqlx::Result<Box<dyn Driver>>>;
    fn share(&self) -> Arc<dyn Source>;
    fn has_closed(&self) -> bool;
}

pub trait Driver: Send {
    fn backend(&self) -> &str;
    fn send(&mut self, sql: String) -> BoxFuture<'_, sqlx::Result<Reply>>;
    fn discard(&mut self);
}

#[derive(Default)]
pub struct Reply {
    pub rows: Vec<Vec<String>>,
    pub changed: u64,
}

/// A connection on loan from the user's pool.
pub(crate) struct Session {
    driver: Box<dyn Driver>,
    pub dialect: Dialect,
}

impl Session {
    pub(crate) async fn open(pool: &dyn Source) -> Result<Self, Error> {
        let driver = pool.lend().await.map_err(failed_to("connect to the database"))?;
        let dialect = match driver.backend() {
            "PostgreSQL" => Dialect::Postgres,
            "MySQL" => Dialect::MySql,
            "SQLite" => Dialect::Sqlite,
            other => return Err(Error::Feed(format!("{other} databases cannot be followed"))),
        };
        Ok(Self { driver, dialect })
    }

    pub(crate) async fn send(&mut self, sql: String) -> sqlx::Result<Reply> {
        let reply = tokio::time::timeout(PATIENCE, self.driver.send(sql)).await;
        reply.unwrap_or_else(|_| {
            self.driver.discard();
            Err(io::Error::new(io::ErrorKind::TimedOut, "no answer within a minute").into())
        })
    }

    /// The first column of a query on the catalogue.
    pub(crate) async fn names(&mut self, sql: String) -> Result<Vec<String>, Error> {
        let reply = self.send(sql).await.map_err(failed_to("read the database's catalogue"))?;
        Ok(reply.rows.into_iter().filter_map(|row| row.into_iter().next()).collect())
    }
}

macro_rules! drivers {
    ($($feature:literal: $database:ty, $backend:expr;)*) => {$(
        #[cfg(feature = $feature)]
        impl Source for sqlx::Pool<$database> {
            fn lend(&self) -> BoxFuture<'_, sqlx::Result<Box<dyn Driver>>> {
                Box::pin(async { Ok(Box::new(self.acquire().await?) as Box<dyn Driver>) })
            }

            fn share(&self) -> Arc<dyn Source> {
                Arc::new(self.clone())
            }

            fn has_closed(&self) -> bool {
                self.is_closed()
            }
        }

        #[cfg(feature = $feature)]
        impl Driver for sqlx::pool::PoolConnection<$database> {
            fn backend(&self) -> &str {
                let backend: fn(&Self) -> &str = $backend;
                backend(self)
            }

            fn send(&mut self, sql: String) -> BoxFuture<'_, sqlx::Result<Reply>> {
                use futures_util::TryStreamExt;
                use sqlx::{Either, Row};

                Box::pin(async move {
                    let mut reply = Reply::default();
                    let mut results = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).fetch_many(&mut **self);
                    while let Some(result) = results.try_next().await? {
                        match result {
                            Either::Left(done) => reply.changed += done.rows_affected(),
                            Either::Right(row) => {
                                let cells = (0..row.len()).map(|at| row.try_get_unchecked::<String, _>(at));
                                reply.rows.push(cells.collect::<sqlx::Result<_>>()?);
                            }
                        }
                    }
                    Ok(reply)
                })
            }

            fn discard(&mut self) {
                self.close_on_drop();
            }
        }
    )*};
}

drivers! {
    "postgres": sqlx::Postgres, |_| "PostgreSQL";
    "mysql": sqlx::MySql, |_| "MySQL";
    "sqlite": sqlx::Sqlite, |_| "SQLite";
    "any": sqlx::Any, |connection| connection.backend_name();
}
