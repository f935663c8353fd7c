//! One cache's filter on one node: the check, and everything that keeps the table in use true.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::edition::{Edition, Live};
use super::journal::Journal;
use super::naming::{Naming, hash_tag};
use super::spot::SpotChecks;
use super::table::Table;
use super::tender::real_now;
use crate::builder::Spec;
use crate::clock::Millis;
use crate::key::{Key, Value};
use crate::stats::Counter;
use crate::store::Store;
use crate::{AsKey, Clock, Stats};

const MOST_SUSPECTS: usize = 256;

pub(crate) struct Screen<K, V> {
    pub(super) live: ArcSwapOption<Live<K>>,
    has_suspects: AtomicBool,
    /// See `Remote::followed_until`. For ever, without Redis.
    followed_until: Arc<AtomicU64>,
    spot_checks: SpotChecks,
    pub(super) clock: Clock,
    pub(super) naming: Naming<K, V>,
    pub(super) spec: Arc<Spec<K, V>>,
    settle: Millis,
    pub(super) state: Mutex<State>,
    /// Wakes the tender.
    pub(super) news: Notify,
    pub(super) scans: Counter,
    pub(super) mistakes: Counter,
}

#[derive(Default)]
pub(super) struct State {
    pub journal: Journal,
    /// How many invalidations have named no key, and the real time of the last.
    pub doubts: u64,
    pub doubted_at: Millis,
    /// Rows that the table lacked, and the real time that each was found. Their invalidations may
    /// be on the way.
    suspects: Vec<(u64, Millis)>,
}

impl<K: Key, V: Value> Screen<K, V> {
    pub(super) fn new(store: &Store<K, V>) -> Self {
        let (naming, followed_until) = match &store.shared {
            Some(shared) => (
                Naming::Shared(shared.codec.clone(), Box::default()),
                shared.shelf.remote.followed_until.clone(),
            ),
            None => (Naming::InProcess(Default::default()), Arc::new(Millis::MAX.into())),
        };
        Self {
            live: ArcSwapOption::empty(),
            has_suspects: false.into(),
            followed_until,
            spot_checks: SpotChecks::default(),
            clock: store.clock.clone(),
            naming,
            spec: store.spec.clone(),
            settle: store.node.settings.settle + store.clock.error(),
            state: Mutex::new(State { doubted_at: real_now(), ..State::default() }),
            news: Notify::new(),
            scans: Counter::default(),
            mistakes: Counter::default(),
        }
    }

    /// The whole of a refused read, after the local miss. `refused` counts the refusals so far.
    #[inline]
    pub(super) fn refuses<Q: AsKey<K> + ?Sized>(
        &self,
        key: &Q,
        refused: impl FnOnce() -> u64,
    ) -> bool {
        let now = self.clock.now();
        // Before the table is read: a node that regains its footing after a gap discards it first.
        if !self.is_trusted(now) {
            return false;
        }
        let live = self.live.load();
        let Some(live) = &*live else { return false };
        self.naming.hash(key).is_some_and(|hash| self.lacks(live, hash, key))
            && !self.spot_checks.take(now, refused)
    }

    #[inline]
    fn is_trusted(&self, now: Millis) -> bool {
        self.is_following(now) && !self.has_suspects.load(Acquire)
    }

    #[inline]
    pub(super) fn is_following(&self, now: Millis) -> bool {
        now < self.followed_until.load(Acquire)
    }

    #[inline]
    fn lacks<Q: AsKey<K> + ?Sized>(&self, live: &Live<K>, hash: u64, key: &Q) -> bool {
        let table = &live.edition.table;
        if live.holds(hash, key) {
            return false;
        }
        let Some(tags) = &self.spec.tags else { return true };
        let by_tag = tags(&key.to_key()).iter().any(|tag| table.contains(hash_tag(tag)));
        if by_tag {
            live.passed_by_tag.fetch_add(1, Relaxed);
        }
        !by_tag
    }

    /// The key was invalidated, so its row may be new.
    pub(crate) fn add(&self, key: &K) {
        if let Some(hash) = self.naming.hash(key) {
            let mut state = self.state.lock();
            self.insert(&mut state, hash, Some(key));
            state.suspects.retain(|&(suspect, _)| suspect != hash);
            self.has_suspects.store(!state.suspects.is_empty(), SeqCst);
        }
    }

    /// The tag was invalidated, so any row that has it may be new.
    pub(crate) fn add_tag(&self, tag: &str) {
        if self.spec.tags.is_some() {
            self.insert(&mut self.state.lock(), hash_tag(tag), None);
        }
    }

    fn insert(&self, state: &mut State, hash: u64, key: Option<&K>) {
        let now = self.clock.now();
        state.journal.note(hash, now);
        let Some(live) = &*self.live.load() else { return };
        let is_new = live.edition.add(hash);
        live.churn.fetch_add(1, Relaxed);
        if let Table::Cuckoo(cuckoo) = &live.edition.table {
            live.deletions.write().added(cuckoo.place(hash), key, is_new, now);
        }
    }

    /// Any row may be new, so everything passes until there is a new table.
    pub(crate) fn doubt(&self) {
        let mut state = self.state.lock();
        let discarded = self.live.swap(None);
        (state.doubts, state.doubted_at) = (state.doubts + 1, real_now());
        state.suspects.clear();
        self.has_suspects.store(false, SeqCst);
        drop((state, discarded));
        self.news.notify_one();
    }

    /// Takes note of what a load that began at `born` found.
    pub(crate) fn learn(&self, key: &K, exists: bool, born: Millis) {
        let Some(live) = self.live() else { return };
        let Some(hash) = self.naming.hash(key) else { return };
        if self.lacks(&live, hash, key) != exists {
            return;
        }
        if exists {
            let mut state = self.state.lock();
            // An invalidation may have come meanwhile, and the key must then not wait for another.
            let is_missed = !live.holds(hash, key);
            self.insert(&mut state, hash, Some(key));
            // An older value may be that of a row that was deleted before the scan.
            if is_missed && born >= live.since && state.suspects.len() < MOST_SUSPECTS {
                state.suspects.push((hash, real_now()));
                self.has_suspects.store(true, SeqCst);
            }
        } else if let Table::Cuckoo(cuckoo) = &live.edition.table {
            let _one_writer = self.state.lock();
            let freed =
                live.deletions.write().confirm(cuckoo, hash, key, born.saturating_sub(self.settle));
            live.edition.keys.fetch_sub(freed.into(), Relaxed);
        }
    }

    /// Whether a row that the table lacked has gone uninvalidated since `real_time`.
    pub(super) fn has_suspect_from(&self, real_time: Millis) -> bool {
        self.state.lock().suspects.iter().any(|&(_, found)| found <= real_time)
    }

    pub(super) fn live(&self) -> Option<Arc<Live<K>>> {
        self.live.load_full()
    }

    pub(super) fn is_full(&self, edition: &Edition) -> bool {
        let _no_writer = self.state.lock();
        edition.table.has_overflowed() || edition.keys.load(Relaxed) > edition.capacity
    }

    pub(crate) fn describe(&self, stats: &mut Stats) {
        (stats.filter_scans, stats.filter_mistakes) = (self.scans.get(), self.mistakes.get());
        if let Some(Live { edition, .. }) = self.live().as_deref() {
            let _no_writer = self.state.lock();
            stats.filter_active =
                self.is_trusted(self.clock.now()) && !edition.table.has_overflowed();
            stats.filter_keys = edition.keys.load(Relaxed);
            stats.filter_bytes = 8 * edition.table.words() as u64;
        }
    }
}
