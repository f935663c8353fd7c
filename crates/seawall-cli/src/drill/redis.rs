//! The drill's corner of a Redis: random namespaces, which it removes.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use seawall::__private::RawRedis;

use crate::output;

/// For all but Seawall's own nodes, which have `redis_timeout`.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// A command that was on its way when its node stopped can put a key back.
const MOST_SWEEPS: usize = 5;

pub struct Redis {
    pub link: RawRedis,
    pub url: String,
    pub prefix: String,
    runs: AtomicU32,
}

/// Where the nodes of one run meet.
pub struct Place {
    pub url: String,
    pub namespace: String,
}

impl Redis {
    /// Finds out now, before anything else is written, whether it may write and tidy up.
    pub async fn connect(url: &str) -> Result<Self> {
        let link = RawRedis::connect(url, TIMEOUT).await.map_err(Error::msg)?;
        let prefix = format!("seawall-drill-{:016x}", fastrand::u64(..));
        let probe = async {
            link.scan(&link.primaries().swap_remove(0), &prefix, 0).await?;
            link.set(&[(prefix.clone(), String::new())], TIMEOUT).await?;
            link.delete(&[&prefix]).await
        };
        probe.await.map_err(Error::msg).with_context(|| format!("cannot use Redis at {link}"))?;
        Ok(Self { link, url: url.trim().to_owned(), prefix, runs: 0.into() })
    }

    pub fn new_place(&self) -> Place {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        Place { url: self.url.clone(), namespace: format!("{}.{run}", self.prefix) }
    }

    pub fn describe(&self, nodes: u32) -> String {
        let nodes = if nodes == 1 {
            "1 node uses".into()
        } else {
            format!("{nodes} nodes, in this process, share")
        };
        let shards = match self.link.primaries().len() {
            1 => "1 shard".into(),
            shards => format!("{shards} shards"),
        };
        format!("{nodes} {} ({shards}).", self.link)
    }

    pub async fn tidy(&self) -> Result<()> {
        let _progress = output::progress("Removing the drill's keys from Redis", None);
        let pattern = format!("{}*", self.prefix);
        for _ in 0..MOST_SWEEPS {
            if self.sweep(&pattern).await.map_err(Error::msg)? == 0 {
                return Ok(());
            }
        }
        bail!("they keep coming back")
    }

    async fn sweep(&self, pattern: &str) -> Result<usize, String> {
        let mut removed = 0;
        for primary in self.link.primaries() {
            let mut cursor = 0;
            loop {
                let (keys, next) = self.link.scan(&primary, pattern, cursor).await?;
                self.link.delete(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await?;
                (removed, cursor) = (removed + keys.len(), next);
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(removed)
    }
}
