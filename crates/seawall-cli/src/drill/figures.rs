//! What one run measured.

use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use super::database::Meter;
use super::way::Way;
use crate::exit::describe;

/// The step of the charts.
pub const SLICE: Duration = Duration::from_millis(25);

/// Picks one of a run's counts.
pub type Count = fn(&Figures) -> u64;

pub struct Answer {
    pub began: Instant,
    pub took: Duration,
    pub is_stale: sqlx::Result<bool>,
}

#[derive(Serialize)]
pub struct Figures {
    pub way: Way,
    pub requests: u64,
    pub loads: u64,
    pub keys_loaded: u64,
    pub peak: u64,
    pub errors: u64,
    pub stale: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub first_error: Option<String>,
    /// For each slice of time, the most loads at once.
    #[serde(skip)]
    pub load_curve: Vec<Option<f64>>,
    /// For each slice of time, the longest that a request which ended in it took, in milliseconds.
    #[serde(skip)]
    pub latency_curve: Vec<Option<f64>>,
}

impl Figures {
    /// A request that failed counts in the latencies, with the time that it took to fail.
    pub fn new(way: Way, zero: Instant, answers: &[Answer], meter: &Meter) -> Self {
        let slice = |moment: Instant| (moment - zero).div_duration_f64(SLICE) as usize;
        let millis = |answer: &Answer| answer.took.as_micros() as f64 / 1_000.0;
        let slices = slice(Instant::now()) + 2;

        let mut latency_curve = vec![None; slices];
        for answer in answers {
            let worst = &mut latency_curve[slice(answer.began + answer.took)];
            *worst = Some(millis(answer).max(worst.unwrap_or_default()));
        }
        let (mut changes, mut level) = (meter.levels.iter().peekable(), 0);
        let load_curve = (0..slices).map(|now| {
            let mut most = level;
            while let Some((_, next)) = changes.next_if(|(moment, _)| slice(*moment) <= now) {
                (level, most) = (*next, most.max(*next));
            }
            Some(most as f64)
        });

        let mut latencies: Vec<_> = answers.iter().map(millis).collect();
        latencies.sort_by(f64::total_cmp);
        let percentile = |percent: usize| latencies[(latencies.len() * percent).div_ceil(100) - 1];
        let errors = || answers.iter().filter_map(|answer| answer.is_stale.as_ref().err());
        Self {
            way,
            requests: answers.len() as u64,
            loads: meter.loads,
            keys_loaded: meter.keys,
            peak: meter.levels.iter().map(|(_, level)| *level).max().unwrap_or(0),
            errors: errors().count() as u64,
            stale: answers.iter().filter(|answer| matches!(answer.is_stale, Ok(true))).count()
                as u64,
            p50_ms: percentile(50),
            p99_ms: percentile(99),
            first_error: errors().next().map(|error| describe(&anyhow::anyhow!("{error}"))),
            load_curve: load_curve.collect(),
            latency_curve,
        }
    }
}

#[test]
fn figures_follow_from_the_answers_and_the_meter() {
    let zero = Instant::now() - Duration::from_secs(1);
    let answer =
        |ms| Answer { began: zero, took: Duration::from_millis(ms), is_stale: Ok(ms == 7) };
    let mut meter = Meter::default();
    meter.levels = vec![(zero, 1), (zero, 2), (zero, 1), (zero + SLICE * 2, 0)];
    let figures =
        Figures::new(Way::NoCache, zero, &(1..=200).map(answer).collect::<Vec<_>>(), &meter);
    assert_eq!((figures.p50_ms, figures.p99_ms, figures.peak, figures.stale), (100.0, 198.0, 2, 1));
    assert_eq!(figures.load_curve[..4], [2.0, 1.0, 1.0, 0.0].map(Some));
    assert_eq!(figures.latency_curve[..2], [24.0, 49.0].map(Some));
}
