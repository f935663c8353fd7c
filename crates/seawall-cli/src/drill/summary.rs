//! The results of the scenarios, and how they look in a terminal.

use std::fmt;

use console::{Style, style};
use serde::Serialize;

use super::figures::{Count, Figures};
use super::scenario::Scenario;
use crate::output::{count, millis, printable};
use crate::table::Table;

const WIDTH: usize = 80;
const BAR: u64 = 12;

pub const LEGEND: &str = "Loads are queries, counted at the database call. Peak is the most that \
    were running or waiting for a connection at once. p50 and p99 are what callers waited.";

#[derive(Default, Serialize)]
pub struct Summary {
    /// The conditions, as a topic and a sentence or two on it.
    #[serde(serialize_with = "as_map")]
    pub setup: Vec<(&'static str, String)>,
    pub scenarios: Vec<Comparison>,
    pub skipped: Vec<String>,
    pub breaches: Vec<String>,
}

/// One scenario, played each way.
#[derive(Serialize)]
pub struct Comparison {
    pub scenario: Scenario,
    pub story: String,
    pub ways: Vec<Figures>,
}

fn as_map<S: serde::Serializer>(setup: &[(&str, String)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(setup.iter().map(|(topic, text)| (topic.to_lowercase(), text)))
}

impl Summary {
    pub fn opening(&self) -> String {
        let topic = |(topic, text): &(&str, String)| {
            format!("{}{}\n", style(format!("{topic:13}")).bold(), wrap(text, 13))
        };
        self.setup.iter().map(topic).collect()
    }

    pub fn closing(&self) -> String {
        let mut text = format!("\n{}\n", style(wrap(LEGEND, 0)).dim());
        for skipped in &self.skipped {
            text += &format!("Skipped: {}\n", wrap(skipped, 9));
        }
        text + &failures(&self.breaches)
    }
}

pub fn failures(breaches: &[String]) -> String {
    breaches.iter().map(|breach| format!("{} {breach}\n", style("Failed:").red().bold())).collect()
}

impl Comparison {
    pub fn title(&self) -> String {
        let name = self.scenario.to_string().replace('-', " ");
        name[..1].to_uppercase() + &name[1..]
    }

    /// The header, then a row for each way.
    pub fn cells(&self) -> Vec<Vec<String>> {
        let extra: Option<(_, Count)> = match self.scenario {
            Scenario::StaleRace => Some(("stale", |it| it.stale)),
            Scenario::Batches => Some(("keys", |it| it.keys_loaded)),
            _ => None,
        };
        let header = ["", "loads"].into_iter().chain(extra.map(|(name, _)| name));
        let header = header.chain(["peak", "errors", "p50", "p99"]).map(str::to_owned).collect();
        let row = |it: &Figures| {
            let counts =
                [Some(it.loads), extra.map(|(_, read)| read(it)), Some(it.peak), Some(it.errors)];
            let cells =
                [it.way.to_string()].into_iter().chain(counts.into_iter().flatten().map(count));
            cells.chain([it.p50_ms, it.p99_ms].map(millis)).collect()
        };
        [header].into_iter().chain(self.ways.iter().map(row)).collect()
    }

    pub fn errors(&self) -> impl Iterator<Item = String> {
        self.ways
            .iter()
            .filter_map(|it| Some(format!("First error, {}: {}", it.way, it.first_error.as_ref()?)))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{}\n{}", style(self.title()).bold(), wrap(&self.story, 0))?;
        let most = self.ways.iter().map(|figures| figures.loads).max().unwrap_or(0).max(1);
        // Fixed least widths line the scenarios' tables up with each other.
        let lay_out = |mut cells: Vec<String>, bar: &str| {
            cells[0] = format!("{:16}", cells[0]);
            cells[1] = format!("{:>5} {bar:width$}", cells[1], width = BAR as usize);
            cells.iter_mut().skip(2).for_each(|cell| *cell = format!("{cell:>5}"));
            cells.iter_mut().rev().take(2).for_each(|cell| *cell = format!("{cell:>8}"));
            cells
        };
        let mut rows = self.cells().into_iter();
        let mut table = Table::new(1, lay_out(rows.next().unwrap_or_default(), "on database"));
        for (cells, figures) in rows.zip(&self.ways) {
            let bar = match (figures.loads * BAR + most / 2) / most {
                0 if figures.loads > 0 => "▏".into(),
                length => "█".repeat(length as usize),
            };
            let look =
                if figures.way.is_seawall() { Style::new().cyan().bold() } else { Style::new() };
            table.row(lay_out(cells, &bar), look);
        }
        write!(f, "{table}")?;
        self.errors().try_for_each(|error| writeln!(f, "  {}", wrap(&error, 2)))
    }
}

/// Printable lines that fit a terminal. The first is taken to be indented already.
pub fn wrap(text: &str, indent: usize) -> String {
    let lines = textwrap::fill(&printable(text), WIDTH - indent);
    lines.replace('\n', &format!("\n{:indent$}", ""))
}
