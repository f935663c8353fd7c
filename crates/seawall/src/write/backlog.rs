//! Invalidations that are to be sent again: after `settle`, or once `install` has been called.
//! Both lists are bounded. Past the bound, a whole cache is cleared in place of its keys.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::eviction::{Eviction, Sent};
use crate::clock::{self, Millis};
use crate::node::Node;
use crate::{Error, handle, runtime};

const MOST_SETTLING: usize = 250_000;
const MOST_EARLY: usize = 1_024;

/// So that a long list does not hold up heartbeats.
const SENT_AT_A_TIME: usize = 256;

static EARLY: Mutex<Early> = Mutex::new(Early { list: Vec::new(), widened: BTreeMap::new() });

#[derive(Default)]
struct Early {
    list: Vec<Eviction>,
    widened: BTreeMap<usize, Eviction>,
}

pub(super) fn send(eviction: &Eviction) -> Result<Sent, Error> {
    let sent = eviction.send()?;
    if note_if_early(&sent.0, eviction) { Ok(sent) } else { eviction.send() }
}

/// Keeps what `node` did for a handle that may be installed later. False if one has been meanwhile.
pub(super) fn note_if_early(node: &Node, eviction: &Eviction) -> bool {
    if !node.provisional || eviction.is_scoped() {
        return true;
    }
    let mut early = EARLY.lock();
    if handle::installed().is_some() {
        return false;
    }
    if early.list.len() < MOST_EARLY {
        early.list.push(eviction.clone());
    } else {
        early.widened.entry(eviction.family()).or_insert_with(|| eviction.clone().widened());
    }
    true
}

pub(crate) fn resend_early_invalidations() {
    let early = take(&mut *EARLY.lock());
    early.list.iter().chain(early.widened.values()).for_each(send_again);
}

/// A panic in a user's key or value must not stop the others. A clear touches neither.
fn send_again(eviction: &Eviction) {
    let sent = catch_unwind(AssertUnwindSafe(|| send(eviction)));
    if let Err(error) = sent.unwrap_or_else(|_| send(&eviction.clone().widened())) {
        tracing::error!(%error, "an invalidation was not sent");
    }
}

#[derive(Default)]
pub(crate) struct Settling {
    queue: Mutex<Queue>,
    /// Held while sending, so that a flush sees each eviction either queued or sent.
    sending: Mutex<()>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<(Millis, Eviction)>,
    /// For each family that overflowed, when its clear is due.
    clears: BTreeMap<usize, Millis>,
    has_task: bool,
}

pub(super) fn settle(node: &Arc<Node>, eviction: Eviction) {
    let settle = node.settings.settle;
    if settle == 0 {
        return;
    }
    let mut queue = node.settling.queue.lock();
    let due = node.settings.clock.now() + settle;
    if queue.items.len() < MOST_SETTLING {
        queue.items.push_back((due, eviction));
    } else if queue.clears.get(&eviction.family()).is_none_or(|&clear| clear < due) {
        // A little late, so that it covers the writes that follow too.
        let due = due + settle / 4;
        queue.clears.insert(eviction.family(), due);
        queue.items.push_back((due, eviction.widened()));
    }
    if !std::mem::replace(&mut queue.has_task, true) {
        runtime::own().spawn(send_when_due(node.clone()));
    }
}

async fn send_when_due(node: Arc<Node>) {
    loop {
        let due = {
            let mut queue = node.settling.queue.lock();
            let Some(&(due, _)) = queue.items.front() else {
                *queue = Queue::default();
                return;
            };
            due
        };
        node.settings.clock.sleep_until(due).await;
        node.settling.send_due(node.settings.clock.now(), SENT_AT_A_TIME);
        tokio::task::yield_now().await;
    }
}

impl Settling {
    fn send_due(&self, by: Millis, at_most: usize) {
        let _sending = self.sending.lock();
        let next = || self.queue.lock().items.pop_front_if(|(due, _)| *due <= by);
        std::iter::from_fn(next).take(at_most).for_each(|(_, eviction)| send_again(&eviction));
    }
}

/// Waits in real time, so that it also ends on a clock that stands still.
pub(crate) async fn finish_settling(node: &Node) {
    let (now, last) =
        (node.settings.clock.now(), node.settling.queue.lock().items.back().map(|(due, _)| *due));
    if let Some(last) = last.filter(|&last| last > now) {
        clock::sleep(Duration::from_millis(last - now)).await;
    }
    node.settling.send_due(last.unwrap_or_default().max(now), usize::MAX);
}
