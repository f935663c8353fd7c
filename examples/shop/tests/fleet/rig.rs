//! Shop processes on a real Redis and PostgreSQL, with queries counted inside the database.

use std::process::{Child, Command, Stdio};

use futures_util::future::join_all;
use seawall_testkit::{Port, Postgres, Redis, eventually};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// `products` is a view, so that each query of it calls `probe` once, after taking its snapshot.
const COUNTING_SCHEMA: &str = "
    CREATE TABLE product_rows (id BIGINT PRIMARY KEY, name TEXT NOT NULL, price_cents BIGINT NOT NULL);
    INSERT INTO product_rows SELECT id, 'v0', id FROM generate_series(1, 20000) id;
    CREATE SEQUENCE queries;
    CREATE SEQUENCE held_up_to MINVALUE 0;
    CREATE SEQUENCE delay_ms MINVALUE 0;
    CREATE TABLE spans (began TIMESTAMPTZ, ended TIMESTAMPTZ, ids INT);
    CREATE FUNCTION probe() RETURNS BOOLEAN LANGUAGE plpgsql AS $$
    DECLARE began TIMESTAMPTZ := clock_timestamp(); number BIGINT := nextval('queries');
    BEGIN
        WHILE number <= (SELECT last_value FROM held_up_to) LOOP PERFORM pg_sleep(0.001); END LOOP;
        PERFORM pg_sleep((SELECT last_value FROM delay_ms) / 1000.0);
        INSERT INTO spans VALUES (began, clock_timestamp(), cardinality(string_to_array(current_query(), '$')) - 1);
        RETURN TRUE;
    END $$;
    CREATE VIEW products AS SELECT * FROM product_rows WHERE (SELECT probe());";

pub struct Shop {
    process: Child,
    port: Port,
}

impl Shop {
    pub async fn start(flags: &[&str]) -> Self {
        let port = Port::reserve();
        let mut command = Command::new(env!("CARGO_BIN_EXE_shop"));
        command.args(["--listen", &format!("127.0.0.1:{}", port.number())]).args(flags);
        // These tests count queries, and must pass on a machine too busy to answer in 250 ms.
        command.env("SEAWALL_REDIS_TIMEOUT", "10s").stderr(Stdio::null());
        let shop = Self { process: command.spawn().unwrap(), port };
        let healthy = async || {
            shop.try_request("GET", "/healthz", "").await.is_ok_and(|(status, _)| status == 200)
        };
        eventually("the shop is healthy", healthy).await;
        shop
    }

    async fn try_request(
        &self,
        method: &str,
        path: &str,
        body: &str,
    ) -> std::io::Result<(u16, String)> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port.number())).await?;
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        stream
            .write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())
            .await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        let (head, body) = reply.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
        Ok((head[9..12].parse().unwrap(), body.into()))
    }

    pub async fn request(&self, method: &str, path: &str) -> (u16, String) {
        self.try_request(method, path, "").await.unwrap()
    }

    pub async fn json(&self, path: &str) -> Value {
        let (status, body) = self.request("GET", path).await;
        assert_eq!(status, 200);
        serde_json::from_str(&body).unwrap()
    }

    /// The product's name, or else the status.
    pub async fn name(&self, id: i64) -> Result<String, u16> {
        match self.request("GET", &format!("/products/{id}")).await {
            (200, body) => {
                Ok(serde_json::from_str::<Value>(&body).unwrap()["name"].as_str().unwrap().into())
            }
            (status, _) => Err(status),
        }
    }

    pub async fn rename(&self, id: i64, name: &str) {
        let body = json!({ "name": name, "price_cents": 5 }).to_string();
        assert_eq!(
            self.try_request("PUT", &format!("/products/{id}"), &body).await.unwrap().0,
            204
        );
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub struct Fleet {
    pub shops: Vec<Shop>,
    pub redis: Redis,
    pub postgres: Postgres,
    pool: PgPool,
}

impl Fleet {
    pub async fn start(nodes: usize, flags: &[&str]) -> Self {
        rlimit::increase_nofile_limit(8_192).unwrap();
        let (redis, postgres) = (Redis::start(), Postgres::start());
        postgres.sql(COUNTING_SCHEMA);
        let (redis_url, database_url) = (redis.url(), postgres.url());
        let flags = [&["--redis", &redis_url, "--database", &database_url], flags].concat();
        let shops = join_all((0..nodes).map(|_| Shop::start(&flags))).await;
        Self { shops, redis, postgres, pool: PgPool::connect(&database_url).await.unwrap() }
    }

    /// Asks for all the ids at once, from each node in turn.
    pub async fn names(&self, ids: impl IntoIterator<Item = i64>) -> Vec<Result<String, u16>> {
        join_all(ids.into_iter().zip(self.shops.iter().cycle()).map(|(id, shop)| shop.name(id)))
            .await
    }

    async fn number(&self, sql: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&self.pool).await.unwrap()
    }

    /// How many queries have begun.
    pub async fn queries(&self) -> i64 {
        self.number("SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM queries").await
    }

    /// The most queries that ran at once.
    pub async fn peak(&self) -> i64 {
        self.number("SELECT max((SELECT count(*) FROM spans b WHERE b.began <= a.began AND b.ended > a.began)) FROM spans a").await
    }

    pub async fn delay_queries(&self, millis: u32) {
        self.number(&format!("SELECT setval('delay_ms', {millis})")).await;
    }

    /// Holds the next query, after it has read its rows.
    pub async fn hold_next_query(&self) {
        self.number(&format!("SELECT setval('held_up_to', {})", self.queries().await + 1)).await;
    }

    pub async fn release(&self) {
        self.number("SELECT setval('held_up_to', 0)").await;
    }
}
