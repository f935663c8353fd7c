//! Building a table from the user's stream of keys.
//!
//! A table's size is fixed, and keeping the hashes until the count is known would take several times
//! its memory. So a large source is read twice at first: to count, then to fill. Later scans guess
//! from the last count, and read again only if that was far off.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_lite::future::or;
use futures_util::{FutureExt, StreamExt};

use super::Filter;
use super::draft::{Draft, Overtaken};
use super::edition::Edition;
use super::table::{LEAST_CAPACITY, MOST_CAPACITY, Table};
use super::tender::real_now;
use crate::clock::{self, Millis};
use crate::key::{Key, Value};
use crate::remote::unique;

/// Up to this many hashes (1 MiB) are kept, so that a small source is read only once.
const MOST_KEPT: usize = 1 << 17;
const MOST_PASSES: u32 = 3;
const KEYS_A_TURN: u64 = 2_048;

pub(super) enum Setback {
    Overtaken,
    Failed(String),
}

impl From<Overtaken> for Setback {
    fn from(_: Overtaken) -> Self {
        Self::Overtaken
    }
}

pub(super) struct Scan<'a, K, V> {
    pub filter: &'a Filter<K>,
    pub draft: &'a Draft<'a, K, V>,
    /// The longest wait for one key.
    pub timeout: Millis,
}

impl<K: Key, V: Value> Scan<'_, K, V> {
    pub(super) async fn run(&self, guess: u64) -> Result<Edition, Setback> {
        let scan = AssertUnwindSafe(self.passes(guess)).catch_unwind();
        scan.await.unwrap_or_else(|_| Err(Setback::Failed("the stream of keys panicked".into())))
    }

    async fn passes(&self, mut keys: u64) -> Result<Edition, Setback> {
        let began = real_now();
        for pass in 0..MOST_PASSES {
            let filled = if keys <= MOST_KEPT as u64 {
                self.count(&mut keys).await?
            } else {
                self.fill(&mut keys, pass == 0).await?
            };
            if let Some((table, capacity)) = filled.filter(|(table, _)| !table.has_overflowed()) {
                let (id, took) = (unique(), real_now() - began);
                return Ok(Edition { table, id, capacity, keys: keys.into(), began, took });
            }
        }
        Err(Setback::Failed("the number of keys grows faster than they can be read".into()))
    }

    /// Gives a table too, if the keys were few.
    async fn count(&self, keys: &mut u64) -> Result<Option<(Table, u64)>, Setback> {
        let mut kept = Some(Vec::new());
        let keep = |hash| match &mut kept {
            Some(hashes) if hashes.len() < MOST_KEPT => hashes.push(hash),
            _ => kept = None,
        };
        *keys = self.read(keep).await?;
        let Some(hashes) = kept else { return Ok(None) };
        let (table, capacity) = self.allocate(*keys).await?;
        hashes.into_iter().for_each(|hash| _ = table.insert(hash));
        Ok(Some((table, capacity)))
    }

    /// Gives no table if `keys` proves to be a bad estimate.
    async fn fill(&self, keys: &mut u64, is_guess: bool) -> Result<Option<(Table, u64)>, Setback> {
        let (table, capacity) = self.allocate(*keys).await?;
        *keys = self.read(|hash| _ = table.insert(hash)).await?;
        let ideal = self.capacity_for(*keys)?;
        let is_close = (ideal - ideal / 10..=ideal + ideal / 25).contains(&capacity);
        Ok((is_close || !is_guess && *keys <= capacity).then_some((table, capacity)))
    }

    /// With room to grow by a fifth, a Bloom filter at 0.1% takes 17.3 bits a key.
    fn capacity_for(&self, keys: u64) -> Result<u64, Setback> {
        let room = (keys / 5).max(2 * self.draft.additions()?);
        Some((keys + room).max(LEAST_CAPACITY))
            .filter(|&capacity| capacity <= MOST_CAPACITY)
            .ok_or_else(|| Setback::Failed("a filter holds 3.5 billion keys at most".into()))
    }

    async fn allocate(&self, keys: u64) -> Result<(Table, u64), Setback> {
        let capacity = self.capacity_for(keys)?;
        let table = self.filter.plan.allocate(capacity).await;
        Ok((table.ok_or_else(|| Setback::Failed("its table was not allocated".into()))?, capacity))
    }

    /// Returns the number of keys, only if the stream came to its end.
    async fn read(&self, mut each: impl FnMut(u64)) -> Result<u64, Setback> {
        self.draft.screen.scans.bump();
        let (mut keys, mut count) = (self.filter.source.keys(), 0);
        let silence = || async {
            clock::sleep(Duration::from_millis(self.timeout)).await;
            Some(Err("no key came within `timeout`".into()))
        };
        while let Some(key) = or(keys.next(), silence()).await {
            let key = key.map_err(|error| Setback::Failed(error.to_string()))?;
            self.draft.screen.naming.hash(&key).into_iter().for_each(&mut each);
            count += 1;
            if count % KEYS_A_TURN == 0 {
                self.capacity_for(count)?;
                tokio::task::yield_now().await;
            }
        }
        Ok(count)
    }
}
