//! An overview as rows of text, for the live view and for plain output alike.

use std::fmt;
use std::time::Duration;

use console::{Style, truncate_str};
use humantime::format_duration;
use indicatif::HumanBytes;
use seawall::Degradation;

use super::acted::count_of;
use super::overview::{CacheView, Overview, Traffic};
use crate::output::{count, millis, printable};
use crate::table::Table;

const WIDEST_CELL: usize = 60;

/// The first column holds names, and the rest figures.
pub struct Sheet {
    pub title: String,
    pub header: Vec<String>,
    /// Safe for a terminal. Each says whether it shows trouble.
    pub rows: Vec<(Vec<String>, bool)>,
}

impl Sheet {
    fn new(
        title: &str,
        header: Vec<String>,
        rows: impl Iterator<Item = (Vec<String>, bool)>,
    ) -> Self {
        let safe = |text: &String| truncate_str(&printable(text), WIDEST_CELL, "…").into_owned();
        let rows = rows.map(|(cells, trouble)| (cells.iter().map(safe).collect(), trouble));
        Self { title: printable(title), header, rows: rows.collect() }
    }
}

impl fmt::Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(1, &self.header);
        for (cells, trouble) in &self.rows {
            table.row(cells, if *trouble { Style::new().red() } else { Style::new() });
        }
        write!(f, "\n{}\n{table}", self.title)
    }
}

impl Traffic {
    fn amount(&self, amount: u64) -> String {
        self.seconds.map_or_else(|| count(amount), |seconds| rate(amount as f64 / seconds))
    }

    fn share(&self, share: Option<f64>) -> String {
        share
            .filter(|_| self.reads > 0)
            .map_or("-".into(), |share| format!("{:.1}%", share * 100.0))
    }
}

fn rate(per_second: f64) -> String {
    if per_second < 9.95 { format!("{per_second:.1}") } else { count(per_second.round() as u64) }
}

impl Overview {
    pub fn headline(&self) -> String {
        let mut line =
            format!("Namespace {}: {}", self.namespace, count_of(self.nodes.len(), "node"));
        if self.silent > 0 {
            line += &format!(", and {} that did not answer", self.silent);
        } else if self.nodes.is_empty() {
            line += " (if the service sets a namespace, give it with --namespace)";
        }
        if self.degradation != Degradation::Off {
            let left = format_duration(Duration::from_secs(self.degraded_for_seconds));
            line += &format!(", DEGRADED to {} for {left} more", self.degradation);
        }
        line
    }

    /// `*` in a heading marks a count, which is a rate in a view over time.
    fn header(&self, headings: &[&str]) -> Vec<String> {
        let is_rate = self.nodes.iter().any(|node| node.traffic.seconds.is_some());
        headings
            .iter()
            .map(|heading| heading.replace('*', if is_rate { "/s" } else { "" }))
            .collect()
    }

    pub fn cache_sheet(&self) -> Sheet {
        let row = |CacheView { name, entries, load_p99_ms, traffic: it, .. }: &CacheView| {
            let cells = vec![
                name.clone(),
                it.amount(it.reads),
                it.share(it.hit_ratio),
                it.share(Some(it.local_hits as f64 / it.reads as f64)),
                it.amount(it.loads),
                millis(*load_p99_ms),
                it.amount(it.failed_loads),
                it.amount(it.shed),
                it.amount(it.stale),
                count(*entries),
            ];
            (cells, it.seconds.is_some() && (it.failed_loads > 0 || it.shed > 0))
        };
        let header = [
            "cache", "reads*", "hits", "local", "loads*", "p99", "failed*", "shed*", "stale*",
            "entries",
        ];
        Sheet::new("Caches", self.header(&header), self.caches.iter().map(row))
    }

    pub fn node_sheet(&self) -> Sheet {
        let rows = self.nodes.iter().map(|node| {
            let (it, sources, open) = (&node.traffic, node.sources.values(), node.open_breakers());
            let cells = vec![
                node.name.clone(),
                it.amount(it.reads),
                it.share(it.hit_ratio),
                it.amount(it.loads),
                count(sources.clone().map(|source| u64::from(source.running)).sum()),
                count(sources.fold(0, |sum, source| source.queued.saturating_add(sum))),
                node.log_lag_ms.map_or("-".into(), |lag| format!("{lag} ms")),
                count(node.pending_invalidations),
                if open.is_empty() {
                    "closed".into()
                } else {
                    format!("OPEN: {}", open.join(", "))
                },
            ];
            (cells, node.is_troubled())
        });
        let header =
            ["node", "reads*", "hits", "loads*", "running", "queued", "lag", "pending", "breakers"];
        Sheet::new("Nodes", self.header(&header), rows)
    }
}

impl CacheView {
    pub fn key_sheets(&self) -> [Sheet; 2] {
        let hottest =
            self.hottest.iter().map(|it| (vec![it.key.clone(), rate(it.reads_per_second)], false));
        let largest = self
            .largest
            .iter()
            .map(|it| (vec![it.key.clone(), HumanBytes(it.bytes).to_string()], false));
        let header = |figure: &str| vec!["key".into(), figure.into()];
        [
            Sheet::new(&format!("Hottest keys of {}", self.name), header("reads/s"), hottest),
            Sheet::new(&format!("Largest keys of {}", self.name), header("size"), largest),
        ]
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.headline(), self.cache_sheet())?;
        self.caches.iter().flat_map(CacheView::key_sheets).try_for_each(|sheet| sheet.fmt(f))?;
        self.node_sheet().fmt(f)
    }
}
