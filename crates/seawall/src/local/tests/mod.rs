mod classes;
mod memory;
mod model;
mod policies;

use std::ops::Range;

use super::*;

const POLICIES: [Eviction; 4] = [Eviction::Adaptive, Eviction::Lru, Eviction::Lfu, Eviction::Fifo];

fn entries(entries: u64) -> Bounds {
    Bounds { entries, bytes: None }
}

fn bytes(bytes: u64) -> Bounds {
    Bounds { entries: u64::MAX, bytes: Some(bytes) }
}

impl<T: Send + Sync + 'static> Local<u64, T> {
    fn check(&self) {
        let ledger = self.ledger.0.lock();
        ledger.check();
        assert_eq!(ledger.len(), self.table.len());
    }

    /// Which of these keys are held.
    fn held(&self, keys: Range<u64>) -> Vec<u64> {
        keys.filter(|key| self.peek(key, |_| ()).is_some()).collect()
    }
}

impl Local<u64, u64> {
    /// Reads each key and stores it on a miss. Returns the share of hits.
    fn replay(&self, keys: impl IntoIterator<Item = u64>) -> f64 {
        let (mut hits, mut requests) = (0.0, 0.0);
        for key in keys {
            requests += 1.0;
            match self.get(&key, |_| ()) {
                Some(()) => hits += 1.0,
                None => self.insert(key, key, 1, Class::Value),
            }
        }
        hits / requests
    }
}
