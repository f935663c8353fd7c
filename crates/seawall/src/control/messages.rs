//! What operators and nodes say to each other, as JSON. Version 1.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Progress, Stats, Status};

const VERSION: &str = "SW1:";

pub(super) fn write(message: &impl Serialize) -> String {
    format!("{VERSION}{}", serde_json::to_string(message).unwrap_or_default())
}

/// `None` for garbage, or another version.
pub(super) fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    serde_json::from_str(text.strip_prefix(VERSION)?).ok()
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "kebab-case")]
pub(super) enum Order {
    /// Answered with the names of the node's caches. The log is in order, so the answer also shows
    /// that the node has applied all that came before.
    List,
    /// Answered with a [`Report`].
    Report,
    /// Answered with a [`Finding`].
    Find { cache: String, key: String },
    /// Answered with the level in force, after a look at the fleet's.
    Degrade,
    /// Answered with a [`Warming`], again and again. With `has_keys`, they are attached.
    Warm { cache: String, has_keys: bool },
    /// Answered with whether the cache has a filter.
    RebuildFilter { cache: String },
}

/// One node's answer to an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer<T> {
    /// The program, its process id and its host.
    pub node: String,
    /// Its form depends on the order.
    pub says: T,
}

/// One node's statistics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The node itself.
    pub status: Status,
    /// By name.
    pub caches: BTreeMap<String, CacheReport>,
}

/// One cache on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheReport {
    /// Since the cache was made.
    pub stats: Stats,
    /// Keys, with their reads a second.
    pub hottest: Vec<(String, f32)>,
    /// Keys, with their values' bytes.
    pub largest: Vec<(String, u64)>,
}

/// What a node makes of a key as a person typed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Finding {
    NoSuchCache,
    /// The cache never leaves the process, so its keys have no text.
    LocalCache,
    NotAKey {
        key_type: String,
    },
    Key {
        key: String,
        tags: Vec<String>,
        is_held: bool,
        is_sealed: bool,
    },
}

/// A node's part in a commanded warm-up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Warming {
    /// It keeps no warmer for the cache.
    NoWarmer,
    /// Another node has the run.
    StandingBy,
    /// It has the run.
    Running(Progress),
    /// It has finished the run.
    Done(Progress),
    /// The attached key at this index is not one of the cache's.
    NotAKey(usize),
    /// Why its run ended early.
    Failed(String),
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use serde::de::DeserializeOwned;

    use super::*;

    fn pinned<T: Serialize + DeserializeOwned + PartialEq + Debug>(message: T, json: &str) {
        assert_eq!(write(&message), format!("SW1:{json}"));
        assert_eq!(read(&format!("SW1:{json}")), Some(message));
        assert_eq!(read::<T>(&format!("SW2:{json}")), None);
    }

    #[test]
    fn version_1_is_pinned() {
        let text = String::from;
        pinned(Order::List, r#"{"order":"list"}"#);
        pinned(Order::Report, r#"{"order":"report"}"#);
        pinned(Order::Degrade, r#"{"order":"degrade"}"#);
        pinned(
            Order::Find { cache: text("c"), key: text("\n") },
            r#"{"order":"find","cache":"c","key":"\n"}"#,
        );
        pinned(
            Order::Warm { cache: text("c"), has_keys: true },
            r#"{"order":"warm","cache":"c","has_keys":true}"#,
        );
        pinned(
            Order::RebuildFilter { cache: text("c") },
            r#"{"order":"rebuild-filter","cache":"c"}"#,
        );
        pinned(
            Answer { node: text("n"), says: Warming::StandingBy },
            r#"{"node":"n","says":"standing-by"}"#,
        );
        pinned(Warming::Done(Progress::default()), r#"{"done":{"keys":0,"loaded":0,"retries":0}}"#);
        pinned(
            Finding::Key { key: text("1"), tags: vec![], is_held: true, is_sealed: false },
            r#"{"key":{"key":"1","tags":[],"is_held":true,"is_sealed":false}}"#,
        );
    }

    #[test]
    fn a_report_may_have_more_fields_or_fewer() {
        let report = r#"SW1:{"new":1,"status":{"nodes":3},"caches":{"c":{"stats":{"loads":2},"hottest":[["7",1.5]]}}}"#;
        let Report { status, caches } = read(report).unwrap();
        assert_eq!((status.nodes, caches["c"].stats.loads), (3, 2));
        assert_eq!(caches["c"].hottest, [("7".into(), 1.5)]);
    }
}
