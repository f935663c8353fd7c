//! Wakes the calls that wait for another node's lease. Names share slots, which bounds the table;
//! a needless wake costs one lookup.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use xxhash_rust::xxh3::xxh3_64;

use super::Remote;
use crate::clock;

const SLOTS: usize = 512;

/// The safety net, for a holder that died or a message that was lost.
const POLL: Duration = Duration::from_millis(100);

pub(super) struct Wakes(Box<[Slot]>);

#[derive(Default)]
struct Slot {
    wakes: AtomicU64,
    woken: Event,
}

/// Taken before asking for a lease, so that no wake can be missed.
pub(crate) struct Wake {
    slot: usize,
    seen: u64,
}

impl Default for Wakes {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| Slot::default()).collect())
    }
}

fn slot(name: &str) -> usize {
    xxh3_64(name.as_bytes()) as usize % SLOTS
}

impl Wakes {
    pub(super) fn watch(&self, name: &str) -> Wake {
        let slot = slot(name);
        Wake { slot, seen: self.0[slot].wakes.load(Ordering::SeqCst) }
    }

    pub(super) fn wake(&self, name: &str) {
        let slot = &self.0[slot(name)];
        slot.wakes.fetch_add(1, Ordering::SeqCst);
        slot.woken.notify(usize::MAX);
    }
}

impl Remote {
    /// Returns when it is worth looking at the entry again.
    pub(crate) async fn wait_for_holder(&self, wake: Wake) {
        let slot = &self.wakes.0[wake.slot];
        let woken = slot.woken.listen();
        if slot.wakes.load(Ordering::SeqCst) == wake.seen {
            or(woken, clock::sleep(POLL)).await;
        }
    }
}
