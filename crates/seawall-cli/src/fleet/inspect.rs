//! `inspect`.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;
use indicatif::HumanBytes;
use seawall::__private::operator::EntryView;
use serde::Serialize;

use super::acted::count_of;
use super::overview::Overview;
use super::{Place, Plainly};
use crate::exit::Verdict;
use crate::output::{Output, printable};

#[derive(clap::Args)]
#[command(after_help = "With a key, the exit code is 1 if neither Redis nor any node has it.")]
pub struct Args {
    /// The cache's name, or its end: product for shop::product
    cache: Option<String>,
    /// Such as 42, abc, or JSON: '[7,"en"]'
    #[arg(allow_negative_numbers = true)]
    key: Option<String>,
    #[command(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct Entry {
    cache: String,
    nodes: usize,
    /// How many of them have it in memory.
    held_by: usize,
    #[serde(flatten)]
    in_redis: EntryView,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Some(cache) = &args.cache else {
        let operator = args.place.connect().await?;
        let reports = operator.reports(None).await.plainly()?;
        let overview = Overview::new(operator.namespace(), &reports, None);
        output.text(format_args!("{}\n{}", overview.headline(), overview.cache_sheet()))?;
        output.data(&overview)?;
        return Ok(overview.verdict());
    };
    let (operator, cache) = args.place.connect_to(cache).await?;
    let Some(key) = &args.key else {
        let reports = operator.reports(None).await.plainly()?.map(|mut report| {
            report.caches.retain(|name, _| *name == cache);
            report
        });
        let overview = Overview::new(operator.namespace(), &reports, None);
        output.result(&overview)?;
        return Ok(overview.verdict());
    };
    let keys = operator.keys(&cache, key).await.plainly()?;
    let in_redis = operator.entry(&cache, &keys).await.plainly()?;
    let entry = Entry { cache, nodes: keys.nodes, held_by: keys.holders, in_redis };
    output.result(&entry)?;
    Ok(if entry.in_redis.bytes > 0 || entry.held_by > 0 {
        Verdict::Passed
    } else {
        Verdict::Failed
    })
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let EntryView { key, tags, bytes, lease_ms, is_garbage, stored } = &self.in_redis;
        let time = |ms: u64| format_duration(Duration::from_millis(ms));
        let mut line = |name: &str, text: &str| writeln!(f, "{name:<10} {}", printable(text));
        line("cache", &self.cache)?;
        line("key", key)?;
        if !tags.is_empty() {
            line("tags", &tags.join(", "))?;
        }
        line("in memory", &format!("on {} of {}", self.held_by, count_of(self.nodes, "node")))?;
        line(
            "lease",
            &lease_ms.map_or("none".into(), |ms| format!("held, for {} more", time(ms))),
        )?;
        let Some(stored) = stored else {
            let garbage = format!("{} that are not an entry", HumanBytes(*bytes));
            return line("in Redis", if *is_garbage { &garbage } else { "no value" });
        };
        line("in Redis", stored.state)?;
        line("age", &format!("{}, of {}", time(stored.age_ms), time(stored.ttl_ms)))?;
        let compressed = if stored.is_compressed { ", compressed" } else { "" };
        line("size", &format!("{}{compressed}", HumanBytes(*bytes)))?;
        line("version", &stored.version.to_string())?;
        let value = if stored.is_absent { "absent".into() } else { format!("{:#}", stored.value) };
        let names = std::iter::once("value").chain(std::iter::repeat(""));
        names.zip(value.lines()).try_for_each(|(name, text)| line(name, text))
    }
}
