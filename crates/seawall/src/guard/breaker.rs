//! Stops loads from piling onto a source that is down.

use crate::clock::Millis;

/// Outages or timeouts in a row that open it.
const FAILURES_TO_OPEN: u32 = 5;

/// An open breaker lets one trial through this often, even if the last one still hangs.
const TRIAL_EVERY: Millis = 1_000;

#[derive(Default)]
pub(super) struct Breaker {
    failures: u32,
    next_trial: Millis,
}

impl Breaker {
    pub(super) fn is_open(&self) -> bool {
        self.failures >= FAILURES_TO_OPEN
    }

    pub(super) fn refuses(&self, now: Millis) -> bool {
        self.is_open() && now < self.next_trial
    }

    pub(super) fn start_trial(&mut self, now: Millis) {
        self.next_trial = now + TRIAL_EVERY;
    }

    pub(super) fn cancel_trial(&mut self) {
        self.next_trial = 0;
    }

    pub(super) fn record(&mut self, source: &str, healthy: bool, now: Millis) {
        let was_open = self.is_open();
        self.failures = if healthy { 0 } else { self.failures.saturating_add(1) };
        match (was_open, self.is_open()) {
            (false, true) => {
                self.start_trial(now);
                tracing::warn!(
                    source,
                    "breaker opened: loads keep timing out or failing with outages"
                );
            }
            (true, false) => tracing::info!(source, "breaker closed"),
            _ => {}
        }
    }
}
