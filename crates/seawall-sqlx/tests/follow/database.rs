//! An empty database of any kind, with a `products` table.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use seawall_sqlx::Dialect;
use seawall_testkit::{MariaDb, Postgres};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;

pub const OUTBOX: &str = "seawall_shop_v1_outbox";

static POSTGRES: LazyLock<Arc<Server>> = LazyLock::new(|| Server::start(Dialect::Postgres));
static MARIADB: LazyLock<Arc<Server>> = LazyLock::new(|| Server::start(Dialect::MySql));

pub enum Server {
    Postgres(Postgres),
    MariaDb(MariaDb),
    Sqlite(TempDir),
}

impl Server {
    fn start(dialect: Dialect) -> Arc<Self> {
        Arc::new(match dialect {
            Dialect::Postgres => Self::Postgres(Postgres::start()),
            Dialect::MySql => Self::MariaDb(MariaDb::start()),
            _ => Self::Sqlite(TempDir::new().unwrap()),
        })
    }
}

pub struct Database {
    pub dialect: Dialect,
    pub name: String,
    pub url: String,
    pub pool: AnyPool,
    pub server: Arc<Server>,
}

pub fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("test{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Database {
    pub async fn new(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Postgres => Self::on(POSTGRES.clone(), dialect).await,
            Dialect::MySql => Self::on(MARIADB.clone(), dialect).await,
            _ => Self::on_own_server(dialect).await,
        }
    }

    pub async fn on_own_server(dialect: Dialect) -> Self {
        Self::on(Server::start(dialect), dialect).await
    }

    async fn on(server: Arc<Server>, dialect: Dialect) -> Self {
        sqlx::any::install_default_drivers();
        let name = unique_name();
        let create = format!("CREATE DATABASE {name}");
        let url = match &*server {
            Server::Postgres(server) => {
                server.sql(&create);
                format!("postgres://postgres@127.0.0.1:{}/{name}", server.port())
            }
            Server::MariaDb(server) => {
                server.sql(&create);
                format!("mysql://root@127.0.0.1:{}/{name}", server.port())
            }
            Server::Sqlite(folder) => {
                format!("sqlite://{}/{name}?mode=rwc", folder.path().display())
            }
        };
        let database = Self { dialect, name, pool: pool(&url), url, server };
        if dialect == Dialect::Sqlite {
            database.run("PRAGMA journal_mode = WAL").await;
        }
        database.create_products().await;
        database
    }

    pub async fn create_products(&self) {
        self.run("CREATE TABLE products (id BIGINT PRIMARY KEY, name TEXT, price BIGINT, category BIGINT)").await;
        self.run("INSERT INTO products VALUES (1, 'one', 10, 100), (2, 'two', 20, 200), (3, 'three', 30, 300)").await;
    }

    /// The one for this database, of PostgreSQL's, MariaDB's and SQLite's.
    pub fn pick<T>(&self, [postgres, mariadb, sqlite]: [T; 3]) -> T {
        match self.dialect {
            Dialect::Postgres => postgres,
            Dialect::MySql => mariadb,
            _ => sqlite,
        }
    }

    pub async fn run(&self, sql: &str) {
        run(&mut self.pool.acquire().await.unwrap(), sql).await;
    }

    pub async fn number(&self, sql: &str) -> i64 {
        sqlx::raw_sql(AssertSqlSafe(sql)).fetch_one(&self.pool).await.unwrap().get(0)
    }

    pub async fn outbox_rows(&self) -> i64 {
        self.number(&format!("SELECT COUNT(*) FROM {OUTBOX} WHERE view_id <> ''")).await
    }

    /// A connection of its own, after `sql`.
    pub async fn session(&self, sql: &str) -> AnyConnection {
        let mut connection = AnyConnection::connect(&self.url).await.unwrap();
        run(&mut connection, sql).await;
        connection
    }

    /// Creates a user with only these grants, such as `SELECT ON products`, and returns its URL.
    pub async fn user(&self, grants: &[&str]) -> String {
        let (name, host) = (unique_name(), self.pick(["", "@localhost", ""]));
        let password = self.pick(["PASSWORD", "IDENTIFIED BY", ""]);
        self.run(&format!("CREATE USER {name}{host} {password} 'hunter2'")).await;
        for grant in grants {
            self.run(&format!("GRANT {grant} TO {name}{host}")).await;
        }
        self.url.replace(self.pick(["postgres@", "root@", ""]), &format!("{name}:hunter2@"))
    }

    /// A statement that inserts products `first..first + count`, for up to a million.
    pub fn many_products(first: u32, count: u32) -> String {
        let digits = (0..10)
            .map(|digit| format!("SELECT {digit} AS n"))
            .collect::<Vec<_>>()
            .join(" UNION ALL ");
        let places = 0..(count - 1).max(1).ilog10() + 1;
        let from: Vec<_> = places.clone().map(|place| format!("({digits}) d{place}")).collect();
        let sum: Vec<_> =
            places.map(|place| format!("d{place}.n * {}", 10_u32.pow(place))).collect();
        let (from, sum) = (from.join(", "), sum.join(" + "));
        format!(
            "INSERT INTO products (id) SELECT {first} + {sum} FROM {from} WHERE {sum} < {count}"
        )
    }
}

pub fn pool(url: &str) -> AnyPool {
    AnyPoolOptions::new().connect_lazy(url).unwrap()
}

pub async fn run(connection: &mut AnyConnection, sql: &str) {
    if let Err(error) = sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await {
        panic!("{sql:.200}: {error}");
    }
}
