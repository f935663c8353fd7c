//! Nodes' reports, added up for the fleet.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use seawall::__private::operator::{Answers, CacheReport, Report};
use seawall::{Degradation, SourceStatus, Stats};
use serde::Serialize;

use crate::exit::Verdict;

const KEYS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Overview {
    pub namespace: String,
    /// The highest level that is in force on any node.
    pub degradation: Degradation,
    pub degraded_for_seconds: u64,
    /// Live nodes that did not answer.
    pub silent: usize,
    pub caches: Vec<CacheView>,
    pub nodes: Vec<NodeView>,
}

#[derive(Default, Serialize)]
pub struct CacheView {
    pub name: String,
    pub nodes: usize,
    pub entries: u64,
    /// The slowest node's, since it started.
    pub load_p99_ms: f64,
    pub traffic: Traffic,
    pub hottest: Vec<HotKey>,
    pub largest: Vec<LargeKey>,
}

#[derive(Serialize)]
pub struct HotKey {
    pub key: String,
    pub reads_per_second: f64,
}

#[derive(Serialize)]
pub struct LargeKey {
    pub key: String,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct NodeView {
    pub id: String,
    pub name: String,
    pub traffic: Traffic,
    pub redis_up: bool,
    pub log_lag_ms: Option<u128>,
    pub pending_invalidations: u64,
    pub sources: BTreeMap<String, SourceStatus>,
}

/// Counts over `seconds`, or else since each node started.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Traffic {
    pub seconds: Option<f64>,
    /// The share of reads that needed no load.
    pub hit_ratio: Option<f64>,
    pub reads: u64,
    pub local_hits: u64,
    pub misses: u64,
    pub stale: u64,
    pub loads: u64,
    pub failed_loads: u64,
    pub shed: u64,
}

impl Traffic {
    fn add(&mut self, now: &Stats, before: &Stats) {
        let grown = |count: fn(&Stats) -> u64| count(now).saturating_sub(count(before));
        let (local_hits, misses) = (grown(|it| it.local_hits), grown(|it| it.misses));
        let stale = grown(|it| it.stale.saturating_add(it.unconfirmed));
        let others = [grown(|it| it.redis_hits), grown(|it| it.filtered)];
        for (total, more) in [
            (
                &mut self.reads,
                others
                    .iter()
                    .chain(&[local_hits, misses, stale])
                    .fold(0, |sum, it| it.saturating_add(sum)),
            ),
            (&mut self.local_hits, local_hits),
            (&mut self.misses, misses),
            (&mut self.stale, stale),
            (&mut self.loads, grown(|it| it.loads)),
            (&mut self.failed_loads, grown(|it| it.failed_loads)),
            (&mut self.shed, grown(|it| it.shed)),
        ] {
            *total = total.saturating_add(more);
        }
        self.hit_ratio = (self.reads > 0).then(|| 1.0 - self.misses as f64 / self.reads as f64);
    }
}

impl Overview {
    /// With reports from some time `before`, traffic is what happened since then.
    pub fn new(
        namespace: &str,
        now: &Answers<Report>,
        before: Option<(&Answers<Report>, Duration)>,
    ) -> Self {
        let no_traffic =
            Traffic { seconds: before.map(|(_, ago)| ago.as_secs_f64()), ..Traffic::default() };
        let mut caches = BTreeMap::<&str, (Traffic, Vec<&CacheReport>)>::new();
        let mut nodes = Vec::new();
        for (id, answer) in &now.heard {
            let Report { status, caches: reports } = &answer.says;
            // A node that was not heard before has no traffic that is known to be recent.
            let earlier = before.map(|(before, _)| before.heard.get(id).unwrap_or(answer));
            let mut traffic = no_traffic;
            for (name, report) in reports {
                let earlier = earlier.and_then(|earlier| earlier.says.caches.get(name));
                let earlier = earlier.map(|earlier| earlier.stats.clone()).unwrap_or_default();
                let (of_cache, reports) = caches.entry(name).or_insert((no_traffic, Vec::new()));
                traffic.add(&report.stats, &earlier);
                of_cache.add(&report.stats, &earlier);
                reports.push(report);
            }
            nodes.push(NodeView {
                id: id.clone(),
                name: answer.node.clone(),
                traffic,
                redis_up: status.redis_up == Some(true),
                log_lag_ms: status.log_lag.map(|lag| lag.as_millis()),
                pending_invalidations: status.pending_invalidations,
                sources: status.sources.clone(),
            });
        }
        // In a large fleet, only the first fit on the screen.
        nodes.sort_by_key(|node| (!node.is_troubled(), node.name.clone()));
        let levels =
            now.said().map(|report| (report.status.degradation, report.status.degraded_for));
        let (degradation, left) = levels.max().unwrap_or_default();
        Self {
            namespace: namespace.into(),
            degradation,
            degraded_for_seconds: left.as_secs(),
            silent: now.silent.len(),
            caches: caches
                .into_iter()
                .map(|(name, (traffic, of))| CacheView::new(name, traffic, &of))
                .collect(),
            nodes,
        }
    }

    /// Whether it is the whole of a fleet.
    pub fn verdict(&self) -> Verdict {
        if self.nodes.is_empty() || self.silent > 0 { Verdict::Failed } else { Verdict::Passed }
    }
}

impl CacheView {
    fn new(name: &str, traffic: Traffic, reports: &[&CacheReport]) -> Self {
        let (mut rates, mut sizes) = (HashMap::<_, f64>::new(), HashMap::<_, u64>::new());
        for (key, rate) in reports.iter().flat_map(|report| &report.hottest) {
            *rates.entry(key.clone()).or_default() += f64::from(*rate);
        }
        for (key, bytes) in reports.iter().flat_map(|report| &report.largest) {
            let size = sizes.entry(key.clone()).or_default();
            *size = (*size).max(*bytes);
        }
        let (mut rates, mut sizes) = (Vec::from_iter(rates), Vec::from_iter(sizes));
        rates.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        sizes.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
        let stats = reports.iter().map(|report| &report.stats);
        Self {
            name: name.into(),
            nodes: reports.len(),
            entries: stats
                .clone()
                .fold(0, |sum, it| it.entries.saturating_add(it.pinned).saturating_add(sum)),
            load_p99_ms: stats.map(|it| it.load_micros.p99).max().unwrap_or(0) as f64 / 1e3,
            traffic,
            hottest: rates
                .into_iter()
                .take(KEYS_SHOWN)
                .map(|(key, reads_per_second)| HotKey { key, reads_per_second })
                .collect(),
            largest: sizes
                .into_iter()
                .take(KEYS_SHOWN)
                .map(|(key, bytes)| LargeKey { key, bytes })
                .collect(),
        }
    }
}

impl NodeView {
    pub fn open_breakers(&self) -> Vec<&str> {
        let sources = self.sources.iter().filter(|(_, source)| source.breaker_open);
        sources.map(|(name, _)| name.as_str()).chain((!self.redis_up).then_some("Redis")).collect()
    }

    pub fn is_troubled(&self) -> bool {
        !self.open_breakers().is_empty()
    }
}
