//! What each scenario sends, and when. A plan is seeded, so every way gets the same requests.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use fastrand::Rng;
use serde::Serialize;

use super::keys::Keys;
use crate::output::count;

const LONG_TTL: Duration = Duration::from_secs(300);
const SLOWDOWN: Duration = Duration::from_millis(800);
const BATCH: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// A flood of keys that do not exist
    Penetration,
    /// Many callers want one key that is not cached
    Stampede,
    /// Many keys expire together
    Avalanche,
    /// A burst of traffic meets empty caches
    ColdStart,
    /// Redis goes away and comes back (needs --redis)
    RedisOutage,
    /// The database turns slow for a while
    SlowDatabase,
    /// A write overtakes a load
    StaleRace,
    /// Reads of many keys at once, over a Cluster's shards (needs --redis)
    Batches,
}

/// A scenario's name, or `all`.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    One(Scenario),
    All,
}

impl ValueEnum for Choice {
    fn value_variants<'a>() -> &'a [Self] {
        static CHOICES: std::sync::LazyLock<Vec<Choice>> = std::sync::LazyLock::new(|| {
            let each = Scenario::value_variants().iter().copied().map(Choice::One);
            each.chain([Choice::All]).collect()
        });
        &CHOICES
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::One(scenario) => scenario.to_possible_value(),
            Self::All => Some(PossibleValue::new("all").help("Every scenario that can run")),
        }
    }
}

pub enum Step {
    Read(String),
    ReadMany(Vec<String>),
    /// A load reads the row and is held, a write overtakes it, and then the key is read again.
    Race(String),
    CutRedis(bool),
    SlowDatabase(Duration),
}

pub struct Plan {
    pub story: String,
    pub ttl: Duration,
    /// Cached on every node before the first step, and not counted.
    pub warm: Vec<String>,
    /// From the start of warming to time zero.
    pub lead: Duration,
    /// In milliseconds from time zero, in order.
    pub steps: Vec<(u64, Step)>,
}

impl Scenario {
    pub const CLASSIC: [Self; 3] = [Self::Penetration, Self::Stampede, Self::Avalanche];

    /// No second of a plan has more than `rate` requests.
    pub fn plan(self, keys: &Keys, rate: usize) -> Plan {
        let mut dice = Rng::with_seed(self as u64);
        let number = |number: usize| count(number as u64);
        let first = |many: usize| keys.first(many);
        let half = rate / 2;
        let (mut ttl, mut lead, mut warm) = (LONG_TTL, Duration::ZERO, Vec::new());
        let (story, mut steps) = match self {
            Self::Penetration => {
                let repeated = (rate / 100).max(1);
                let absent =
                    |n: usize| if n.is_multiple_of(2) { n / 2 % repeated } else { repeated + n };
                let story = format!(
                    "{} requests in 1 s for keys that do not exist. Half are for the same {repeated}; the rest never repeat.",
                    number(half)
                );
                (story, steady(half, 1_000, |n| Step::Read(keys.absent(absent(n)))))
            }
            Self::Stampede => {
                let key = first(1).remove(0);
                let story = format!(
                    "{} callers at once want the key `{key}`, which is not cached.",
                    number(half)
                );
                (story, burst(half, |_| Step::Read(key.clone())))
            }
            Self::Avalanche => {
                (ttl, lead, warm) =
                    (Duration::from_secs(2), Duration::from_millis(1_400), first(rate / 10));
                let story = format!(
                    "{} keys that were cached together expire during 1 s of {} requests.",
                    number(warm.len()),
                    number(rate)
                );
                (story, steady(rate, 1_000, |_| Step::Read(pick(&mut dice, &warm))))
            }
            Self::ColdStart => {
                let cold = first(rate * 2 / 5);
                let story = format!(
                    "{} callers at once want {} keys, and every cache is empty.",
                    number(cold.len() * 2),
                    number(cold.len())
                );
                (story, burst(cold.len() * 2, |n| Step::Read(cold[n / 2].clone())))
            }
            Self::RedisOutage => {
                warm = first(rate / 20);
                let story = format!(
                    "{} requests a second for {} cached keys. Redis is cut off from 0.5 s to 3 s.",
                    number(half),
                    number(warm.len())
                );
                let mut steps = steady(half, 4_000, |_| Step::Read(pick(&mut dice, &warm)));
                steps.extend([(500, Step::CutRedis(true)), (3_000, Step::CutRedis(false))]);
                (story, steps)
            }
            Self::SlowDatabase => {
                let mut cold = first(rate / 10 + rate / 40);
                warm = cold.drain(..cold.len() * 4 / 5).collect();
                let story = format!(
                    "{} requests a second, a fifth of them for {} keys that are not cached yet. From 0.1 s to 1.1 s, each query takes {} ms longer.",
                    number(half),
                    number(cold.len()),
                    SLOWDOWN.as_millis()
                );
                let mut steps = steady(half, 1_500, |n| {
                    let is_cold = n.is_multiple_of(5) || warm.is_empty();
                    Step::Read(pick(&mut dice, if is_cold { &cold } else { &warm }))
                });
                steps.extend([
                    (100, Step::SlowDatabase(SLOWDOWN)),
                    (1_100, Step::SlowDatabase(Duration::ZERO)),
                ]);
                (story, steps)
            }
            Self::StaleRace => {
                let raced = first(rate / 20);
                let story = format!(
                    "{} times, a load is held while its row is changed and its key invalidated. Then the key is read again.",
                    number(raced.len())
                );
                (story, steady(raced.len(), 1_000, |n| Step::Race(raced[n].clone())))
            }
            Self::Batches => {
                let (cold, requests) = (first((rate / 4).max(BATCH)), rate / 20);
                let story = format!(
                    "{} requests in 1 s, each for {BATCH} of {} keys, and every cache is empty.",
                    number(requests),
                    number(cold.len())
                );
                let batch = |_| Step::ReadMany(dice.choose_multiple(cold.iter().cloned(), BATCH));
                (story, steady(requests, 1_000, batch))
            }
        };
        steps.sort_by_key(|(at, _)| *at);
        Plan { story, ttl, warm, lead, steps }
    }
}

fn steady(rate: usize, millis: usize, mut step: impl FnMut(usize) -> Step) -> Vec<(u64, Step)> {
    (0..rate * millis / 1_000).map(|n| ((n * 1_000 / rate) as u64, step(n))).collect()
}

fn burst(requests: usize, mut step: impl FnMut(usize) -> Step) -> Vec<(u64, Step)> {
    (0..requests).map(|n| (0, step(n))).collect()
}

fn pick(dice: &mut Rng, keys: &[String]) -> String {
    keys[dice.usize(..keys.len())].clone()
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
