//! Following real PostgreSQL, MariaDB and SQLite databases, with a real Redis.

/// Runs each `async fn(Dialect)` as a test on each database.
macro_rules! on_each_database {
    ($($case:ident),* $(,)?) => {
        on_each_database!(@ postgres Postgres: $($case)*);
        on_each_database!(@ mariadb MySql: $($case)*);
        on_each_database!(@ sqlite Sqlite: $($case)*);
    };
    (@ $module:ident $dialect:ident: $($case:ident)*) => {
        mod $module {$(
            #[tokio::test]
            async fn $case() {
                super::$case(seawall_sqlx::Dialect::$dialect).await;
            }
        )*}
    };
}

mod backlog;
mod changes;
mod database;
mod descriptions;
mod faults;
mod fleet;
mod keys;
mod quirks;
mod setup;
mod writers;
