//! Limits on Seawall's figures, which let the drill fail a CI job.

use std::str::FromStr;

use clap::ValueEnum;

use super::figures::{Count, Figures};
use super::scenario::Scenario;
use super::summary::Comparison;
use super::way::Way;
use crate::output::{count, millis};

#[derive(Clone)]
pub struct Threshold {
    /// `None` for every scenario.
    pub scenario: Option<Scenario>,
    name: &'static str,
    figure: Figure,
    limit: f64,
}

#[derive(Clone, Copy)]
enum Figure {
    Count(Count),
    Millis(fn(&Figures) -> f64),
}

const FIGURES: [(&str, Figure); 6] = [
    ("loads", Figure::Count(|it| it.loads)),
    ("peak", Figure::Count(|it| it.peak)),
    ("errors", Figure::Count(|it| it.errors)),
    ("stale", Figure::Count(|it| it.stale)),
    ("p50", Figure::Millis(|it| it.p50_ms)),
    ("p99", Figure::Millis(|it| it.p99_ms)),
];

impl Threshold {
    /// Says how the scenario went over the limit, if it did.
    pub fn breach(&self, comparison: &Comparison) -> Option<String> {
        let Self { name, limit, .. } = *self;
        let scenario =
            Some(comparison.scenario).filter(|it| self.scenario.is_none_or(|own| own == *it))?;
        let figures = comparison.ways.iter().find(|figures| figures.way == Way::Seawall)?;
        let (value, shown): (_, fn(f64) -> String) = match self.figure {
            Figure::Count(read) => (read(figures) as f64, |value| count(value as u64)),
            Figure::Millis(read) => (read(figures), millis),
        };
        (value > limit).then(|| {
            format!("{scenario}.{name} is {}, above the limit of {}", shown(value), shown(limit))
        })
    }
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, limit) =
            text.split_once('=').ok_or("write it as in loads=100 or stampede.p99=500ms")?;
        let (scenario, name) = match name.split_once('.') {
            Some((scenario, name)) => {
                let unknown = |_| format!("there is no scenario `{scenario}`");
                (Some(Scenario::from_str(scenario, true).map_err(unknown)?), name)
            }
            None => (None, name),
        };
        let known = FIGURES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (name, figure) =
            known.ok_or("the figures are loads, peak, errors, stale, p50 and p99")?;
        let limit = match figure {
            Figure::Count(_) => {
                limit.parse::<u64>().map_err(|_| format!("{name} needs a whole number"))? as f64
            }
            Figure::Millis(_) => {
                let limit = humantime::parse_duration(limit);
                limit.map_err(|_| format!("{name} needs a time, as in 500ms"))?.as_secs_f64()
                    * 1_000.0
            }
        };
        Ok(Self { scenario, name, figure, limit })
    }
}
