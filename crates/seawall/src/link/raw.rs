//! Bare Redis commands on any topology, for the `seawall` command.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::address::Address;
use super::connection::Connection;
use super::wire::Batch;
use super::{Command, Link, RedisUrl, Value};
use crate::{Clock, runtime};

/// A link with no cache on it. Errors are words for a person, and never hold a password.
#[derive(Clone)]
pub struct RawRedis(Arc<Link>);

impl RawRedis {
    /// Fails unless every primary answers at the first attempt, and within `timeout`.
    pub async fn connect(url: &str, timeout: Duration) -> Result<Self, String> {
        let url = RedisUrl::parse(url).map_err(|problem| format!("bad Redis URL: {problem}"))?;
        Self::open(url, timeout).await
    }

    pub(crate) async fn open(url: RedisUrl, timeout: Duration) -> Result<Self, String> {
        let raw = Self(Link::start(url, timeout, Clock::default(), Box::new(|| {})));
        let in_time = tokio::time::timeout(timeout, raw.0.started()).await.is_ok();
        if raw.0.all_up() {
            return Ok(raw);
        }
        let cause = match raw.0.last_trouble() {
            _ if !in_time => format!("no answer within {timeout:?}"),
            Some(trouble) => trouble,
            None => "no primary was found".into(),
        };
        Err(format!("cannot reach Redis at {raw}: {cause}"))
    }

    /// Each primary's host and port.
    pub fn primaries(&self) -> Vec<(String, u16)> {
        let routes = self.0.router.routes();
        let addresses: BTreeSet<_> = routes.shards().map(|shard| &shard.address).collect();
        addresses.into_iter().map(|Address { host, port }| (host.clone(), *port)).collect()
    }

    /// Whether the servers turned out to be a Cluster, whatever the URL says.
    pub fn is_cluster(&self) -> bool {
        self.0.router.routes().is_cluster
    }

    /// `GET` for each key, in one round trip a shard.
    pub async fn get(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, String> {
        let values = self.send(keys.iter().map(|key| Command::new("GET", key)).collect()).await?;
        let bytes = |value| if let Value::Bytes(bytes) = value { Some(bytes) } else { None };
        Ok(values.into_iter().map(bytes).collect())
    }

    /// `SET` with an expiry for each key and value.
    pub async fn set(&self, entries: &[(String, String)], ttl: Duration) -> Result<(), String> {
        let set = |(key, value): &(String, String)| {
            Command::new("SET", key).arg(value.as_str()).arg("PX").arg(ttl.as_millis().to_string())
        };
        self.send(entries.iter().map(set).collect()).await.map(drop)
    }

    /// `DEL` for each key.
    pub async fn delete(&self, keys: &[&str]) -> Result<(), String> {
        self.send(keys.iter().map(|key| Command::new("DEL", *key)).collect()).await.map(drop)
    }

    /// One step of `SCAN` on one of the [`primaries`](Self::primaries): the keys that match, and
    /// the next cursor, which is 0 at the end.
    pub async fn scan(
        &self,
        primary: &(String, u16),
        pattern: &str,
        cursor: u64,
    ) -> Result<(Vec<String>, u64), String> {
        let (connection, cursor) = (self.connection(primary)?, cursor.to_string());
        let [page] =
            connection.ask([&["SCAN", &cursor, "MATCH", pattern, "COUNT", "1000"]]).await?;
        let [cursor, keys] = page.items() else { return Err("SCAN gave no page".into()) };
        let cursor =
            cursor.text().and_then(|text| text.parse().ok()).ok_or("SCAN gave no cursor")?;
        Ok((keys.items().iter().filter_map(Value::text).map(str::to_owned).collect(), cursor))
    }

    /// Any command on one of the [`primaries`](Self::primaries). The inner result is the server's
    /// answer if that is text, or its error line. The heartbeat bounds the wait.
    pub async fn probe(
        &self,
        primary: &(String, u16),
        words: &[&str],
    ) -> Result<Result<String, String>, String> {
        let mut batch = Batch::default();
        batch.push(words.iter().map(|word| word.as_bytes()));
        let answer = self.connection(primary)?.exchange(batch).await?.next();
        Ok(answer.ok_or("no answer came")?.map(|value| value.text().unwrap_or_default().into()))
    }

    fn connection(&self, (host, port): &(String, u16)) -> Result<Arc<Connection>, String> {
        let (routes, address) = (self.0.router.routes(), Address::new(host, *port));
        let shard = routes.shards().find(|shard| shard.address == address);
        let session = shard.and_then(|shard| shard.session());
        Ok(session.ok_or_else(|| format!("{address} is out of reach"))?.0)
    }

    async fn send(&self, commands: Vec<Command>) -> Result<Vec<Value>, String> {
        let link = self.0.clone();
        let sending = async move { link.send(commands, link.router.context.timeout).await };
        let replies = runtime::own().spawn(sending).await.map_err(|error| error.to_string())?;
        let values = replies.into_iter().map(|reply| reply.map(|reply| reply.value));
        values.map(|value| value.map_err(|fault| fault.to_string())).collect()
    }
}

/// The URL, without its passwords.
impl fmt::Display for RawRedis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.router.context.url.fmt(f)
    }
}
