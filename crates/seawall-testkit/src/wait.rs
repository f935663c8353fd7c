//! Waiting on a condition, with a limit that only a real failure reaches.

use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(10);

/// Polls `condition` until it holds, on a Tokio runtime: `eventually("it is up", async || ..)`.
///
/// # Panics
///
/// After 90 seconds, naming `what`.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !condition().await {
            tokio::time::sleep(PAUSE).await;
        }
    };
    let outcome = tokio::time::timeout(LIMIT, polling).await;
    assert!(outcome.is_ok(), "gave up waiting until {what}");
}

/// [`eventually`] for plain functions.
#[track_caller]
pub fn eventually_blocking(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LIMIT, "gave up waiting until {what}");
        std::thread::sleep(PAUSE);
    }
}
