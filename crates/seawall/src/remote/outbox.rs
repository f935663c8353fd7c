//! Delivers this node's invalidations: first the deletes, then one record in the log for them all.
//! What Redis cannot take now stays pending, and this node keeps away from those keys meanwhile.

use std::sync::Arc;
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::pending::{Pending, Sending, Serial, Status, Steps};
use super::shelf::{Address, Shelf};
use super::{Remote, Target, log, names};
use crate::clock;
use crate::link::{Command, Fault, Value};

const RETRY: Duration = Duration::from_millis(100);

/// Beyond this, waiters on other nodes fall back on their poll.
const MOST_WAKE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    pending: Mutex<Pending>,
    /// Lines for the log, each with its line end.
    wakes: Mutex<String>,
    work: Notify,
    round_ended: Event,
}

/// One invalidation, to ask after.
pub(crate) struct Ticket {
    remote: Arc<Remote>,
    name: Arc<str>,
    serial: Serial,
}

impl Outbox {
    pub(super) fn add(&self, name: Arc<str>, steps: Steps) -> Serial {
        let serial = self.pending.lock().add(name, steps);
        self.work.notify_one();
        serial
    }

    pub(super) fn wake_others(&self, name: &str) {
        let mut wakes = self.wakes.lock();
        if wakes.len() < MOST_WAKE_BYTES {
            wakes.extend([log::WAKE, name, "\n"]);
            self.work.notify_one();
        }
    }

    /// Waits until `done` says so, for `limit` at most.
    async fn wait(&self, limit: Duration, done: impl Fn(&Pending) -> bool) {
        let rounds = async {
            while !done(&self.pending.lock()) {
                let round_ended = self.round_ended.listen();
                if !done(&self.pending.lock()) {
                    round_ended.await;
                }
            }
        };
        or(rounds, async { clock::sleep(limit).await }).await;
    }
}

impl Ticket {
    /// False if it is still pending.
    pub(crate) async fn delivered(&self) -> bool {
        let (outbox, status) =
            (&self.remote.outbox, |pending: &Pending| pending.status(&self.name, self.serial));
        let limit = self.remote.timeout.saturating_mul(2);
        outbox.wait(limit, |pending| status(pending) != Status::OnItsWay).await;
        let pending = outbox.pending.lock();
        status(&pending) == Status::Delivered && !pending.was_widened(self.serial)
    }
}

impl Shelf {
    /// For each address, whether Redis has had all of this node's invalidations that bear on it.
    pub(super) async fn wait_for_own_invalidations(&self, addresses: &[Arc<Address>]) -> Vec<bool> {
        let outbox = &self.remote.outbox;
        let serial = {
            let pending = outbox.pending.lock();
            if pending.len() == 0 {
                return vec![true; addresses.len()];
            }
            pending.serial()
        };
        let any = |pending: &Pending, address: &Address, wanted: &[Status]| {
            let mut names =
                self.generation_names.iter().chain(&address.tags).chain([&address.name]);
            names.any(|name| wanted.contains(&pending.status(name, serial)))
        };
        let arrived = |pending: &Pending| {
            !addresses.iter().any(|address| any(pending, address, &[Status::OnItsWay]))
        };
        outbox.wait(self.remote.timeout, arrived).await;
        let pending = outbox.pending.lock();
        addresses
            .iter()
            .map(|address| !any(&pending, address, &[Status::OnItsWay, Status::Stuck]))
            .collect()
    }
}

impl Remote {
    /// Call this before dropping the local copy, so that no read fetches the old value back.
    pub(crate) fn invalidate(self: &Arc<Self>, target: &Target) -> Ticket {
        self.post(target, Steps { delete: true, announce: true, apply_here: false })
    }

    /// Has other nodes drop their copies of an entry that is already up to date in Redis.
    pub(crate) fn announce(self: &Arc<Self>, target: &Target) -> Ticket {
        self.post(target, Steps { announce: true, ..Steps::default() })
    }

    fn post(self: &Arc<Self>, target: &Target, steps: Steps) -> Ticket {
        let name: Arc<str> = target.to_string().into();
        Ticket { remote: self.clone(), serial: self.outbox.add(name.clone(), steps), name }
    }

    pub(crate) fn pending_invalidations(&self) -> usize {
        self.outbox.pending.lock().len()
    }

    /// Whether nothing is pending any more, after `limit` at most.
    pub(crate) async fn drain(&self, limit: Duration) -> bool {
        self.outbox.wait(limit, |pending| pending.len() == 0).await;
        self.pending_invalidations() == 0
    }

    /// Whether all that was posted before this call is delivered, after `limit` at most.
    pub(super) async fn deliver_earlier(&self, limit: Duration) -> bool {
        let serial = self.outbox.pending.lock().serial();
        self.outbox.wait(limit, |pending| pending.has_delivered_up_to(serial)).await;
        self.outbox.pending.lock().has_delivered_up_to(serial)
    }

    pub(super) fn can_reach(&self, name: &str) -> bool {
        self.link.all_up() || self.link.is_up(&self.key(name))
    }

    pub(super) async fn deliver(self: Arc<Self>) {
        self.link.started().await;
        let (outbox, mut next_retry, mut refused) = (&self.outbox, Instant::now(), false);
        loop {
            let (round, stuck) = {
                let mut pending = outbox.pending.lock();
                if pending.has_stuck() && Instant::now() >= next_retry {
                    next_retry = Instant::now() + RETRY;
                    if self.can_reach(names::LOG) {
                        pending.retry(|name| self.can_reach(name));
                    }
                }
                (pending.next_round(), pending.has_stuck())
            };
            let wakes = std::mem::take(&mut *outbox.wakes.lock());
            if round.is_empty() && wakes.is_empty() {
                let _ = tokio::time::timeout(
                    if stuck { RETRY } else { Duration::MAX },
                    outbox.work.notified(),
                )
                .await;
                continue;
            }
            let results = self.send_round(&round, &wakes).await;
            let refusal = results.iter().find(|result| matches!(result, Err(Fault::Refused(_))));
            if !std::mem::replace(&mut refused, refusal.is_some())
                && let Some(Err(Fault::Refused(reason))) = refusal
            {
                tracing::warn!(reason, "Redis refuses invalidations: they stay pending");
            }
            let mut pending = outbox.pending.lock();
            round
                .into_iter()
                .zip(results)
                .for_each(|(sent, result)| pending.record(sent, result.is_ok()));
            drop(pending);
            outbox.round_ended.notify(usize::MAX);
        }
    }

    async fn send_round(&self, round: &[Sending], wakes: &str) -> Vec<Result<(), Fault>> {
        // Before they are sent, so that a failover that is noticed in mid-round redoes them.
        let now = self.clock.now();
        for sent in round.iter().filter(|sent| sent.steps.delete && sent.steps.announce) {
            self.recent.note(sent.name.clone(), true, now);
        }
        let deletes = round
            .iter()
            .filter(|sent| sent.steps.delete)
            .map(|sent| Command::new("DEL", self.key(&sent.name)));
        let mut deleted = self.link.send(deletes.collect(), self.timeout).await.into_iter();
        let mut results: Vec<_> = round
            .iter()
            .map(|sent| {
                if !sent.steps.delete {
                    return Ok(());
                }
                let reply = deleted.next().unwrap_or(Err(Fault::Unreachable))?;
                // Another node's delete had been lost. That node may be gone, and a third may have
                // read what came back.
                if !sent.steps.announce && reply.value != Value::Int(0) {
                    self.outbox.add(sent.name.clone(), Steps { announce: true, ..sent.steps });
                }
                Ok(())
            })
            .collect();

        let mut lines: Vec<_> = wakes.lines().collect();
        for (sent, _) in round.iter().zip(&results).filter(|(_, result)| result.is_ok()) {
            self.wakes.wake(&sent.name);
            if sent.steps.announce {
                lines.push(&sent.name);
            }
            if sent.steps.apply_here
                && let Some(target) = Target::parse(&sent.name)
            {
                self.tell(|audience| audience.invalidated(&target));
            }
        }
        if !lines.is_empty()
            && let Some(Err(fault)) =
                self.link.send(vec![self.append(lines)], self.timeout).await.pop()
        {
            for (_, result) in
                round.iter().zip(&mut results).filter(|(sent, _)| sent.steps.announce)
            {
                *result = Err(fault.clone());
            }
        }
        results
    }
}
