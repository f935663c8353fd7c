//! What the fleet tells a guard, and what a guard tells of itself.

use super::Guard;
use crate::SourceStatus;
use crate::control::Steering;

impl Guard {
    pub(crate) fn steer(&self, steering: Steering) {
        // A node with no share at all could never answer a miss.
        let share = self.limits.fleet_max_loads.map(|loads| (loads / steering.nodes).max(1));
        let mut state = self.state();
        state.steering = steering;
        state.queue.ceiling = self.limits.max_loads.min(share.unwrap_or(u32::MAX));
        state.queue.admit_waiters();
    }

    /// With the source's name.
    pub(crate) fn status(&self) -> (String, SourceStatus) {
        let state = self.state();
        let status = SourceStatus {
            running: state.queue.admitted - state.queue.lent,
            queued: state.queue.len() as u64,
            ceiling: state.queue.ceiling,
            breaker_open: state.breaker.is_open(),
        };
        (self.source.clone(), status)
    }
}
