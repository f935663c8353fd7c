//! Reads the change log and applies other nodes' invalidations.
//!
//! The node is current as of the *send* time of its last read that reached the head with nothing
//! missing. After a lost connection it goes on from where it was, and keeps its local tier. After a
//! gap it drops its local tier, whose entries then come back from Redis.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::log::{self, Position, Record};
use super::{OrderId, Remote, Target};
use crate::clock::Millis;
use crate::link::{Command, Dedicated, Fault, Term};

const RECORDS_A_READ: usize = 512;
const LONGEST_BLOCK: Millis = 500;
/// A reply costs Redis about 20 µs. Reads that are this far apart for each node keep the whole
/// fleet's to 10,000 a second, however many writes there are.
const PACE: Duration = Duration::from_micros(100);
const RETRY: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Progress {
    at: Option<(Term, Position)>,
    failing: bool,
}

/// What is left of the gap between two reads, unless it is too short for a timer.
fn pause(nodes: u32, max_lag: Millis, passed: Duration) -> Option<Duration> {
    let gap = (PACE * nodes).min(Duration::from_millis(max_lag / 8));
    gap.checked_sub(passed).filter(|pause| *pause >= Duration::from_millis(1))
}

impl Remote {
    pub(super) async fn follow_log(self: Arc<Self>) {
        self.link.started().await;
        let mut progress = Progress::default();
        loop {
            let Err(fault) = self.follow_on_one_connection(&mut progress).await;
            self.followed_until.store(0, Ordering::Release);
            self.finish_starting();
            if !std::mem::replace(&mut progress.failing, true) {
                tracing::warn!(
                    ?fault,
                    "cannot read the change log: entries older than `max_lag` will be reloaded"
                );
            }
            let _ = tokio::time::timeout(RETRY, self.link.changed()).await;
        }
    }

    async fn follow_on_one_connection(&self, progress: &mut Progress) -> Result<Infallible, Fault> {
        let key = self.log_key();
        let mut connection = self.link.dedicated(&key).await?;
        let block = (self.max_lag / 4).clamp(1, LONGEST_BLOCK);
        let limit = Duration::from_millis(block + LONGEST_BLOCK).saturating_add(self.timeout);
        loop {
            let (term, mut position) = self.check_head(&mut connection, limit, progress).await?;
            // A blocked read is not woken when its stream is replaced, so silence sends us back.
            loop {
                let read = Command::routed("XREAD", &key)
                    .arg("COUNT")
                    .arg(RECORDS_A_READ as u64)
                    .arg("BLOCK")
                    .arg(block);
                let read = read.arg("STREAMS").arg(key.as_str()).arg(position.to_string());
                let (sent, began) = (self.clock.now(), Instant::now());
                let reply = connection.send(read, limit).await?;
                let items = log::items(&reply.value);
                for item in items {
                    let Some(record) = Record::after(position, item) else {
                        progress.at = None;
                        break;
                    };
                    self.apply(&record);
                    position = record.position;
                    progress.at = Some((term, position));
                }
                if items.is_empty() || progress.at.is_none() {
                    break;
                }
                if items.len() < RECORDS_A_READ {
                    self.become_current(sent, progress);
                    let nodes = self.fleet_size.load(Ordering::Relaxed);
                    if let Some(pause) = pause(nodes, self.max_lag, began.elapsed()) {
                        tokio::time::sleep(pause).await;
                    }
                }
            }
        }
    }

    /// Returns where to read on from.
    async fn check_head(
        &self,
        connection: &mut Dedicated,
        limit: Duration,
        progress: &mut Progress,
    ) -> Result<(Term, Position), Fault> {
        let sent = self.clock.now();
        let reply = connection.send(self.append([]), limit).await?;
        let head = Position::parse(&reply.value).ok_or(Fault::Unreachable)?;
        let at = match progress.at {
            Some((term, position))
                if term == reply.term
                    && position.epoch == head.epoch
                    && position.offset <= head.offset =>
            {
                (term, position)
            }
            last => {
                // A promoted replica may have written other records under ids that we have read.
                let failed_over = last.is_some_and(|(term, _)| term != reply.term);
                if !failed_over {
                    self.recent.restart(sent);
                }
                if self.has_started() {
                    tracing::info!(failed_over, "the change log has a gap: dropping local entries");
                }
                self.tell(|audience| audience.lost_track());
                (reply.term, head)
            }
        };
        progress.at = Some(at);
        if at.1 == head {
            self.become_current(sent, progress);
        }
        Ok(at)
    }

    fn become_current(&self, as_of: Millis, progress: &mut Progress) {
        let until = as_of + self.max_lag - self.clock.error();
        *self.followed.lock() = progress.at;
        self.current_until.store(until, Ordering::Release);
        self.followed_until.store(until, Ordering::Release);
        self.finish_starting();
        if std::mem::take(&mut progress.failing) {
            tracing::info!("following the change log again");
        }
    }

    fn finish_starting(&self) {
        if !self.started.swap(true, Ordering::SeqCst) {
            self.starting.notify(usize::MAX);
        }
    }

    fn apply(&self, record: &Record) {
        if record.sender == self.node_id {
            return;
        }
        let now = self.clock.now();
        for line in record.lines.split('\n') {
            if let Some(target) = Target::parse(line) {
                self.recent.note(line.into(), false, now);
                self.tell(|audience| audience.invalidated(&target));
            } else if let Some((id, order)) = OrderId::parse(line) {
                self.tell(|audience| audience.ordered(id, order));
            }
            self.wakes.wake(line.strip_prefix(log::WAKE).unwrap_or(line));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_and_busy_fleet_pauses_and_well_within_max_lag() {
        let millis = |nodes, passed| {
            pause(nodes, 2_000, Duration::from_millis(passed)).map(|pause| pause.as_millis())
        };
        assert_eq!([millis(9, 0), millis(100, 10)], [None, None]);
        assert_eq!([millis(100, 3), millis(u32::MAX, 0)], [Some(7), Some(250)]);
    }
}
