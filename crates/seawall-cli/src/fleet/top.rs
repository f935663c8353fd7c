//! `top`: asks the fleet for its statistics again and again.

use std::io::{IsTerminal, stdout};
use std::time::{Duration, Instant};

use anyhow::Result;
use seawall::__private::operator::{Answers, Operator, Report};

use super::overview::Overview;
use super::{Place, Plainly, screen, span};
use crate::exit::Verdict;
use crate::output::Output;

/// A large fleet is asked less often, so that its answers never take much of Redis.
const TIME_A_NODE: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
#[command(after_help = "Keys: up and down choose a cache, and q quits.")]
pub struct Args {
    /// The time between updates
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = span)]
    every: Duration,
    /// Print one update and end, as happens with --json or in a pipe
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    place: Place,
}

pub struct Watch {
    operator: Operator,
    every: Duration,
    /// How long to wait for the slowest node, if not as long as usual.
    patience: Option<Duration>,
    last: (Answers<Report>, Instant),
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let operator = args.place.connect().await?;
    let is_live = !args.once && !output.json && stdout().is_terminal();
    let patience = is_live.then_some(args.every.max(Duration::from_secs(1)));
    let asked = Instant::now();
    let last = (operator.reports(patience).await.plainly()?, asked);
    let mut watch = Watch { operator, every: args.every, patience, last };
    if is_live {
        let totals = Overview::new(watch.operator.namespace(), &watch.last.0, None);
        return screen::show(totals, watch).await.map(|()| Verdict::Passed);
    }
    let overview = watch.next().await?;
    output.result(&overview)?;
    Ok(overview.verdict())
}

impl Watch {
    pub async fn next(&mut self) -> Result<Overview> {
        let least = TIME_A_NODE * self.last.0.live().try_into()?;
        tokio::time::sleep(self.every.max(least)).await;
        let asked = Instant::now();
        let reports =
            self.operator.reports(self.patience.map(|it| it.max(least))).await.plainly()?;
        let (before, asked_before) = std::mem::replace(&mut self.last, (reports, asked));
        Ok(Overview::new(
            self.operator.namespace(),
            &self.last.0,
            Some((&before, asked - asked_before)),
        ))
    }
}
