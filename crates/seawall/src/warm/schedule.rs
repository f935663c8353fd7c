//! Warm-up on a cron schedule. Every node keeps the time, and the first to claim a run makes it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use croner::Cron;

use super::warmer::Plan;
use super::{Routine, Warmer};
use crate::Error;
use crate::remote::Target;
use crate::runtime::Task;

/// The wall clock may be set while a node sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

impl<E: Display + Send + 'static> Warmer<E> {
    /// Also runs at the times that a cron pattern names, in UTC, on one node of the fleet.
    /// `"30 4 * * *"` is 04:30 each day; a sixth field in front gives seconds.
    ///
    /// It needs the cargo feature `cron`.
    ///
    /// # Errors
    ///
    /// If the pattern is malformed or names no time to come.
    pub fn schedule(mut self, pattern: &str) -> Result<Self, Error> {
        let cron: Cron = pattern.parse().map_err(|error| Error::config("schedule", error))?;
        if cron.find_next_occurrence(&now(), false).is_err() {
            return Err(Error::config("schedule", "the pattern names no time to come"));
        }
        self.schedules.push(Task::spawn(keep_schedule(cron, self.plan.clone())));
        Ok(self)
    }
}

fn now() -> DateTime<Utc> {
    SystemTime::now().into()
}

async fn keep_schedule<E: Display + Send + 'static>(cron: Cron, plan: Arc<Plan<E>>) {
    let mut last = now();
    while let Ok(next) = cron.find_next_occurrence(&last.max(now()), false) {
        while let Ok(left) = (next - now()).to_std() {
            tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
        }
        last = next;
        match is_ours(&plan, next).await {
            // It logs its own failure.
            Ok(true) => _ = plan.clone().start(None, Box::new(|_| {})).await,
            Ok(false) => {}
            Err(cause) => {
                tracing::warn!(cache = plan.cache, cause, "a scheduled warm-up was skipped");
            }
        }
    }
}

/// With Redis away no node runs it, because all would.
async fn is_ours<E: Display + Send + 'static>(
    plan: &Plan<E>,
    time: DateTime<Utc>,
) -> Result<bool, String> {
    let (node, member) = plan.home().map_err(|error| error.to_string())?;
    let Some(remote) = node.remote.as_ref().filter(|_| member.is_shared()) else { return Ok(true) };
    let run = format!("{}:{}", time.timestamp(), Target::Cache(plan.cache.as_str().into()));
    remote.is_first(&run).await.map_err(|fault| fault.to_string())
}
