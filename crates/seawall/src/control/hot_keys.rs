//! The fleet's hot keys: one short list in Redis for each cache, which nodes merge their own into.
//! Two merges that race lose one node's figures until its next turn.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::messages::{self, write};
use crate::clock::Millis;
use crate::node::Node;
use crate::remote::{Remote, Roll, Target};

/// The caches that have a list. Both outlast a restart of the whole fleet.
pub(super) const CACHES: Roll = Roll { name: "hot", stay: 60 * 60 * 1000 };

/// Twice the hundred that must be there, since the ranks are estimates.
const MOST_KEYS: usize = 200;
/// Of a key and its tags.
const MOST_BYTES: usize = 1_024;
/// A listed rate halves in this time.
const HALF_LIFE: f64 = 30_000.0;

/// A node's turn comes this often, and less often in a fleet of more than `NODES_AT_FULL_PACE`.
const TURN: Duration = Duration::from_secs(1);
const NODES_AT_FULL_PACE: f64 = 4.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HotKey {
    pub key: String,
    /// Reads a second on one node.
    pub rate: f32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
}

impl HotKey {
    pub(super) fn new(key: String, tags: Vec<String>, rate: f64) -> Option<Self> {
        let bytes = key.len() + tags.iter().map(|tag| tag.len() + 1).sum::<usize>();
        (bytes <= MOST_BYTES).then_some(Self { key, rate: rate as f32, tags })
    }
}

fn notice_name(cache: &str) -> String {
    format!("{}:{}", CACHES.name, Target::Cache(cache.into()))
}

fn read(notice: &str, age: Millis) -> Option<Vec<HotKey>> {
    let keys: Vec<HotKey> = messages::read(notice)?;
    let faded = 0.5_f64.powf(age as f64 / HALF_LIFE);
    let fade = |hot: HotKey| HotKey::new(hot.key, hot.tags, f64::from(hot.rate) * faded);
    Some(keys.into_iter().filter_map(fade).take(MOST_KEYS).collect())
}

/// Hottest first.
pub(super) async fn listed(remote: &Remote, cache: &str) -> Vec<HotKey> {
    let notice = remote.notice(&notice_name(cache)).await;
    notice
        .and_then(|(text, left)| read(&text, CACHES.stay.saturating_sub(left)))
        .unwrap_or_default()
}

fn merge(mut keys: Vec<HotKey>, ours: Vec<HotKey>) -> Vec<HotKey> {
    keys.extend(ours);
    keys.sort_by(|a, b| b.rate.total_cmp(&a.rate));
    let mut seen = std::collections::HashSet::new();
    keys.into_iter().filter(|hot| seen.insert(hot.key.clone())).take(MOST_KEYS).collect()
}

pub(super) async fn share(node: Weak<Node>, remote: Arc<Remote>) {
    let mut answers = HashMap::new();
    while let Some(nodes) = node.upgrade().map(|node| node.control.steering().nodes) {
        let pace = (f64::from(nodes) / NODES_AT_FULL_PACE).max(1.0);
        tokio::time::sleep(TURN.mul_f64(pace * (0.5 + fastrand::f64()))).await;
        let Some(node) = node.upgrade().filter(|_| remote.is_up()) else { continue };
        // Users' code encodes the keys, and heartbeats share this thread.
        let ranked = tokio::task::spawn_blocking(move || rank_busy_caches(&node, answers)).await;
        let lists;
        (answers, lists) = ranked.unwrap_or_default();
        for (cache, ours) in lists {
            let keys = merge(listed(&remote, &cache).await, ours);
            _ = remote.post_notice(&notice_name(&cache), write(&keys), CACHES.stay).await;
            _ = remote.enrol(CACHES, &cache).await;
        }
    }
}

/// How many answers each cache has given.
type Answers = HashMap<String, u64>;

fn rank_busy_caches(node: &Node, before: Answers) -> (Answers, Vec<(String, Vec<HotKey>)>) {
    let (mut answers, mut lists) = (Answers::new(), Vec::new());
    for (cache, member) in node.members() {
        let stats = member.stats();
        let count = stats.local_hits + stats.redis_hits + stats.misses + stats.stale;
        if before.get(&cache) != Some(&count) {
            lists.push((cache.clone(), member.hot_keys(MOST_KEYS)));
        }
        answers.insert(cache, count);
    }
    lists.retain(|(_, keys)| !keys.is_empty());
    (answers, lists)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hot(key: &str, rate: f32) -> HotKey {
        HotKey { key: key.into(), rate, tags: Vec::new() }
    }

    #[test]
    fn version_1_is_pinned() {
        let keys = [hot("42", 8.0), HotKey { tags: vec!["t".into()], ..hot("\"a\"", 0.5) }];
        let golden = r#"SW1:[{"key":"42","rate":8.0},{"key":"\"a\"","rate":0.5,"tags":["t"]}]"#;
        assert_eq!(notice_name("shop::{p}"), "hot:c:shop::%7Bp%7D");
        assert_eq!(write(&keys), golden);
        assert_eq!(read(golden, 0).as_deref(), Some(&keys[..]));
        assert_eq!(read("SW2:[]", 0), None);
    }

    #[test]
    fn old_figures_fade_and_give_way_to_new_ones() {
        let old = read(&write(&[hot("1", 8.0), hot("2", 4.0)]), 60_000).unwrap();
        let merged = merge(old, vec![hot("2", 3.0), hot("3", 1.5)]);
        assert_eq!(merged, [hot("2", 3.0), hot("1", 2.0), hot("3", 1.5)]);
    }
}
