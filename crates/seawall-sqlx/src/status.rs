//! How far behind a follower is: as a snapshot, and through the `metrics` facade.

use std::time::{Duration, Instant};

use metrics::{counter, gauge};
use parking_lot::Mutex;

use crate::outbox::Backlog;

/// A follower's state on this node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// How many outbox rows were waiting at the last look.
    pub backlog: u64,
    /// The age of the oldest of them, plus the time since that look. So it also grows while the
    /// database is out of reach.
    pub lag: Duration,
    /// How many outbox rows this node has delivered.
    pub delivered: u64,
    /// How often this node cleared a view in place of invalidating keys.
    pub clears: u64,
    /// Why changes are not getting through, while that is so.
    pub problem: Option<String>,
}

pub(crate) struct Board {
    feed: String,
    state: Mutex<(Status, Instant)>,
}

impl Board {
    pub(crate) fn new(feed: &str) -> Self {
        Self { feed: feed.into(), state: Mutex::new((Status::default(), Instant::now())) }
    }

    pub(crate) fn status(&self) -> Status {
        let (status, surveyed) = self.state.lock().clone();
        Status { lag: status.lag + surveyed.elapsed(), ..status }
    }

    pub(crate) fn surveyed(&self, backlogs: &[Backlog]) {
        let (status, surveyed) = &mut *self.state.lock();
        status.backlog = backlogs.iter().map(|backlog| backlog.rows).sum();
        status.lag = backlogs.iter().map(|backlog| backlog.age).max().unwrap_or_default();
        *surveyed = Instant::now();
    }

    pub(crate) fn delivered(&self, rows: u64, is_clear: bool) {
        let (status, _) = &mut *self.state.lock();
        status.delivered += rows;
        status.clears += u64::from(is_clear);
    }

    /// Logs a problem once, when it begins and when it ends.
    pub(crate) fn set_problem(&self, problem: Option<String>) {
        let (feed, before) =
            (&self.feed, std::mem::replace(&mut self.state.lock().0.problem, problem.clone()));
        match problem {
            _ if problem == before => {}
            Some(problem) => tracing::warn!(feed, problem, "the database is not being followed"),
            None => tracing::info!(feed, "the database is being followed again"),
        }
    }

    pub(crate) fn publish(&self) {
        let (status, labels) = (self.status(), [("feed", self.feed.clone())]);
        gauge!(description: "Outbox rows waiting", "seawall_follow_backlog_rows", &labels)
            .set(status.backlog as f64);
        gauge!(description: "How far behind the database", "seawall_follow_lag_seconds", &labels)
            .set(status.lag);
        gauge!(description: "1 while changes get through", "seawall_follow_healthy", &labels)
            .set(u8::from(status.problem.is_none()));
        counter!(description: "Outbox rows delivered", "seawall_follow_delivered_total", &labels)
            .absolute(status.delivered);
        counter!(description: "Views cleared whole", "seawall_follow_clears_total", &labels)
            .absolute(status.clears);
    }
}
