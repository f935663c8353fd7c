//! Deadlines and pauses, in real time: a manual clock does not move the network.

use std::pin::pin;
use std::time::Duration;

use futures_lite::future::poll_once;
use tokio::time::{Instant, sleep, timeout_at};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Keeps sums of spans and instants from overflowing.
pub(super) fn capped(span: Duration) -> Duration {
    span.min(Duration::from_secs(365 * 24 * 3600))
}

/// `None` if the deadline comes first.
pub(super) async fn within<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    if let Ok(done) = timeout_at(deadline, &mut work).await {
        return Some(done);
    }
    // If it is this process that stalled, the answer lies in the socket: let it be read.
    tokio::task::yield_now().await;
    poll_once(work).await
}

/// Pauses between attempts to connect.
pub(super) struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    pub async fn pause(&mut self) {
        sleep(self.next_pause()).await;
    }

    /// Jittered, so that a fleet does not return all at once.
    fn next_pause(&mut self) -> Duration {
        let pause = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = LONGEST_PAUSE.min(self.0 * 2);
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_cap_and_differ() {
        fastrand::seed(1);
        let mut backoff = Backoff::new();
        let pauses: Vec<_> = (0..100).map(|_| backoff.next_pause()).collect();
        assert!(pauses[0] <= FIRST_PAUSE);
        let capped = LONGEST_PAUSE / 2..=LONGEST_PAUSE;
        assert!(pauses[10..].iter().all(|pause| capped.contains(pause)));
        assert_ne!(pauses[98], pauses[99]);
    }
}
