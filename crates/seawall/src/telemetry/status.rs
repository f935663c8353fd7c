//! The state of a node and its sources.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::node::Node;
use crate::{Degradation, Seawall};

/// A snapshot of one node. [`Seawall::stats`] has its caches' counters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// Whether the breaker of every Redis shard is closed. `None` without Redis.
    pub redis_up: Option<bool>,
    /// How long ago the node last knew that it had missed no invalidation: up to a second in
    /// health. `None` without Redis, and until the node first reaches it.
    pub log_lag: Option<Duration>,
    /// Invalidations that Redis has not had yet.
    pub pending_invalidations: u64,
    /// The live nodes of the fleet, as last counted.
    pub nodes: u32,
    /// The level that is forced on the fleet.
    pub degradation: Degradation,
    /// How long until that level ends by itself.
    pub degraded_for: Duration,
    /// By name.
    pub sources: BTreeMap<String, SourceStatus>,
}

/// A snapshot of the guard of one source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Loads under way.
    pub running: u32,
    /// Loads that wait their turn.
    pub queued: u64,
    /// `max_loads`, or this node's share of `fleet_max_loads` if that is less.
    pub ceiling: u32,
    /// Whether the breaker is open.
    pub breaker_open: bool,
}

impl Seawall {
    /// The state of this node, of its link to Redis and of its sources.
    pub fn status(&self) -> Status {
        self.node().status()
    }

    /// Brings the `metrics` recorder up to date, as also happens once a second. Call it before
    /// rendering a scrape.
    pub fn publish_metrics(&self) {
        super::publish(self.node());
    }
}

impl Node {
    pub(crate) fn status(&self) -> Status {
        let (remote, steering) = (self.remote.as_ref(), self.control.steering());
        let (degradation, left) = steering.degradation(self.settings.clock.now());
        Status {
            redis_up: remote.map(|remote| remote.is_up()),
            log_lag: remote.and_then(|remote| remote.log_lag()).map(Duration::from_millis),
            pending_invalidations: remote.map_or(0, |remote| remote.pending_invalidations() as u64),
            nodes: steering.nodes,
            degradation,
            degraded_for: Duration::from_millis(left),
            sources: self.guards().iter().map(|guard| guard.status()).collect(),
        }
    }
}
