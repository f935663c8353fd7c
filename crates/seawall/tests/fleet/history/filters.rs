//! Filters under the same faults. Rows keep being inserted under new ids, and no node's filter may
//! refuse one that promise 2 covers. The other caches cannot show this: all their ids are soon in
//! any filter.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use seawall::{Cache, Config, Delivery, Filter, Seawall, Served, observe};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::ledger::{Ledger, Promise};
use super::workload::{Fleet, MAX_LAG, NODES};
use crate::support::LONG;

/// Writers go back to rows this recent, and probes favour them.
const RECENT: u32 = 150;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Row {
    exists: bool,
    version: u32,
    /// The node that has invalidated for this version.
    invalidated_by: Option<usize>,
    delivered_at: Option<Duration>,
}

pub struct Filters {
    rows: Mutex<BTreeMap<u32, Row>>,
    ledger: Arc<Ledger>,
    /// Answers of a filter in use, about rows that a delivery had a claim on.
    pub bound_probes: AtomicU64,
}

/// A Bloom filter on a cache with tags, and a cuckoo filter on one without.
type Caches = [Cache<u32, u32>; 2];

fn tag(id: u32) -> String {
    format!("new{id}")
}

impl Filters {
    /// It runs until the tasks are dropped.
    pub fn start(
        fleet: &Fleet,
        url: String,
        ledger: &Arc<Ledger>,
        random: &mut Rng,
    ) -> (Arc<Self>, JoinSet<()>) {
        let this = Arc::new(Self {
            rows: Mutex::default(),
            ledger: ledger.clone(),
            bound_probes: 0.into(),
        });
        let mut tasks = JoinSet::new();
        for (node, handle) in fleet.handles().enumerate() {
            let caches = this.caches(handle);
            tasks.spawn(this.clone().write(node, handle.clone(), caches.clone(), random.fork()));
            tasks.spawn(this.clone().probe(node, caches, random.fork(), usize::MAX));
        }
        tasks.spawn(this.clone().join_and_leave(url, random.fork()));
        (this, tasks)
    }

    fn caches(self: &Arc<Self>, handle: &Seawall) -> Caches {
        let builder = |name| Cache::builder(name).handle(handle).ttl(LONG).timeout(LONG);
        let caches = [builder("bloom").tags(|id| vec![tag(*id)]), builder("cuckoo")]
            .map(|it| it.build().unwrap());
        caches[0].filter(Filter::bloom(self.clone(), |it| it.scan()));
        // Short fingerprints, so that deleted keys share them with rows.
        caches[1].filter(Filter::cuckoo(self.clone(), |it| it.scan()).false_positive_rate(0.1));
        caches
    }

    /// Slow enough for writes to pass it.
    fn scan(&self) -> BoxStream<'_, Result<u32, Infallible>> {
        let ids: Vec<_> =
            self.rows.lock().iter().filter(|(_, row)| row.exists).map(|(id, _)| Ok(*id)).collect();
        stream::once(sleep(Duration::from_millis(50)))
            .map(move |()| stream::iter(ids.clone()))
            .flatten()
            .boxed()
    }

    fn change(&self, id: u32, change: impl FnOnce(&mut Row)) {
        change(self.rows.lock().entry(id).or_default());
    }

    /// Each node writes ids of its own.
    async fn write(self: Arc<Self>, node: usize, handle: Seawall, caches: Caches, mut random: Rng) {
        let (mut newest, mut undelivered) = (node as u32, Vec::new());
        loop {
            newest += NODES as u32;
            let back = random.u32(..=newest.min(RECENT) / NODES as u32) * NODES as u32;
            let (id, exists) =
                if random.bool() { (newest, true) } else { (newest - back, random.bool()) };
            self.change(id, |row| {
                *row = Row { exists, version: row.version + 1, ..Row::default() }
            });
            for (cache, is_tagged) in caches.iter().zip([true, false]) {
                match random.u32(..300) {
                    0 => _ = cache.clear(),
                    1..50 if is_tagged => _ = handle.invalidate_tag(tag(id)),
                    50..100 => _ = cache.put(&id, || async { exists.then_some(id) }).await,
                    _ => _ = cache.invalidate(&id),
                }
                if random.u32(..100) == 0 {
                    cache.rebuild_filter();
                }
            }
            self.change(id, |row| row.invalidated_by = Some(node));
            undelivered.push(id);
            sleep(Duration::from_millis(random.u64(25..75))).await;
            if !exists {
                let load = || async { self.rows.lock()[&id].exists.then_some(id) };
                caches[1].get(&id, load).await;
            }
            if random.u32(..4) == 0 && handle.flush().await == Delivery::Delivered {
                let now = self.ledger.now();
                undelivered
                    .drain(..)
                    .for_each(|id| self.change(id, |row| row.delivered_at = Some(now)));
            }
        }
    }

    /// Probes never load, which would teach the filter the row.
    async fn probe(self: Arc<Self>, node: usize, caches: Caches, mut random: Rng, rounds: usize) {
        for cache in caches.iter().cycle().take(rounds) {
            let refuses = async |id| {
                observe(async { drop(cache.begin(&id, false)) }).await.1 == Served::Filtered
            };
            let newest = self.rows.lock().last_key_value().map_or(0, |(id, _)| *id);
            let is_in_use = refuses(random.u32(1 << 30..)).await;
            for _ in 0..10 {
                let among = if random.bool() { RECENT.min(newest) } else { newest };
                let id = newest - random.u32(..=among);
                let row = || self.rows.lock().get(&id).copied().unwrap_or_default();
                let (before, began) = (row(), self.ledger.now());
                let is_hidden =
                    refuses(id).await && before.exists && row().version == before.version;
                let is_bound = before.delivered_at.is_some_and(|at| at + MAX_LAG <= began)
                    && self.ledger.binds(began);
                self.bound_probes
                    .fetch_add((is_in_use && is_bound && before.exists).into(), SeqCst);
                if is_hidden && (is_bound || before.invalidated_by == Some(node)) {
                    let story = format!(
                        "{} on node {node} at {began:?}: row {id}, {before:?}",
                        cache.name()
                    );
                    self.ledger.report(Promise::NoRowHidden, story);
                }
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn join_and_leave(self: Arc<Self>, url: String, mut random: Rng) {
        loop {
            let config = Config::new().ignore_env().redis_url(&url).settle(Duration::ZERO);
            let caches = self.caches(&Seawall::new(config.max_lag(MAX_LAG)).unwrap());
            self.clone().probe(NODES, caches, random.fork(), 100).await;
        }
    }
}
