//! A table in the making. From its start, the journal keeps every addition for it.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::edition::{Edition, Live};
use super::screen::{Screen, State};
use super::tender::real_now;
use crate::key::{Key, Value};

/// Journal entries applied under one hold of the lock, which Seawall's own thread also takes.
const ADDITIONS_A_STEP: usize = 1_024;

pub(super) struct Draft<'a, K, V> {
    pub screen: &'a Screen<K, V>,
    doubts: u64,
    applied: usize,
}

/// Since the draft began, something was invalidated that the journal does not name.
pub(super) struct Overtaken;

impl<'a, K: Key, V: Value> Draft<'a, K, V> {
    /// Call this before a scan begins, or before the log is read for a snapshot. One at a time.
    pub(super) fn begin(screen: &'a Screen<K, V>) -> Self {
        let mut state = screen.state.lock();
        state.journal.hold(screen.clock.now());
        Self { screen, doubts: state.doubts, applied: 0 }
    }

    fn state(&self) -> Result<MutexGuard<'a, State>, Overtaken> {
        let state = self.screen.state.lock();
        if state.doubts == self.doubts && state.journal.is_held() {
            Ok(state)
        } else {
            Err(Overtaken)
        }
    }

    /// How many additions the table needs room for so far.
    pub(super) fn additions(&self) -> Result<u64, Overtaken> {
        Ok(self.state()?.journal.len() as u64)
    }

    /// Returns the lock, still held, once the table has every addition.
    fn step(&mut self, edition: &Edition) -> Result<Option<MutexGuard<'a, State>>, Overtaken> {
        let state = self.state()?;
        for hash in state.journal.after(self.applied).take(ADDITIONS_A_STEP) {
            edition.add(hash);
            self.applied += 1;
        }
        Ok((self.applied == state.journal.len()).then_some(state))
    }

    pub(super) async fn catch_up(&mut self, edition: &Edition) -> Result<(), Overtaken> {
        while self.step(edition)?.is_none() {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Puts the edition in use, in place of the present one and with no addition between the two.
    pub(super) async fn finish(mut self, edition: Edition) -> Result<(), Overtaken> {
        loop {
            if let Some(state) = self.step(&edition)? {
                let live = Live::new(edition, self.screen.clock.now(), real_now());
                let replaced = self.screen.live.swap(Some(Arc::new(live)));
                drop((state, replaced));
                return Ok(());
            }
            tokio::task::yield_now().await;
        }
    }
}

impl<K, V> Drop for Draft<'_, K, V> {
    fn drop(&mut self) {
        self.screen.state.lock().journal.release(self.screen.clock.now());
    }
}
