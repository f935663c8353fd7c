//! The database, what each invalidation has promised, and the judging of answers.
//!
//! Every time is taken on the side that favours the cache: a call's start before the call, a load's
//! start inside the loader, a delivery after it was reported. So a slow machine can hide a
//! violation, but cannot make one up. Memory is constant for each row.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use seawall::Served;
use serde::{Deserialize, Serialize};

use super::workload::{KINDS, MAX_LAG, NODES, ROWS};

const KEPT_OF_EACH_PROMISE: usize = 5;

/// Every fifth version of a row is its absence.
fn is_absent(version: u64) -> bool {
    version % 5 == 4
}

/// A kind of cache, and a row's id in it.
pub type RowId = (usize, u32);

/// What a load returns. Times count from the start of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loaded {
    row: RowId,
    version: u64,
    began: Duration,
}

#[derive(Default)]
struct Row {
    version: u64,
    /// The latest absent version that has been overwritten, and when that was.
    last_absence: Option<(u64, Duration)>,
    /// For each node, the latest version that it has invalidated for.
    invalidated: [u64; NODES],
    /// The latest version whose invalidation was delivered at least `MAX_LAG` ago.
    delivered: u64,
    /// Later deliveries, with the time from which each binds.
    on_their_way: VecDeque<(u64, Duration)>,
    failed: [Option<Duration>; NODES],
}

impl Row {
    fn catch_up(&mut self, now: Duration) {
        while let Some((version, _)) = self.on_their_way.pop_front_if(|(_, from)| *from <= now) {
            self.delivered = self.delivered.max(version);
        }
    }
}

/// What had been promised about a row when a call began.
#[derive(Clone, Copy, Debug)]
pub struct Owed {
    node: usize,
    row: RowId,
    began: Duration,
    invalidated: u64,
    delivered: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    /// The call succeeds unless its load fails, with a version that the row has had.
    RightAnswer,
    /// Promise 1.
    Age,
    /// Promise 2, on the node that invalidated.
    OwnInvalidation,
    /// Promise 2 on other nodes, with the one exception that promise 3 makes.
    DeliveredInvalidation,
    /// Promise 2, for a filter's "absent".
    NoRowHidden,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub promise: Promise,
    story: String,
}

pub struct Ledger {
    start: Instant,
    rows: Vec<Mutex<Row>>,
    /// Deliveries bind only calls that began after this. `Duration::MAX` during a failover.
    binding_from: Mutex<Duration>,
    answers: Mutex<BTreeMap<Served, u64>>,
    bound_answers: AtomicU64,
    writes: AtomicU64,
    violations: Mutex<Vec<Violation>>,
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            rows: (0..KINDS.len() * ROWS as usize).map(|_| Mutex::default()).collect(),
            binding_from: Mutex::default(),
            answers: Mutex::default(),
            bound_answers: 0.into(),
            writes: 0.into(),
            violations: Mutex::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn row(&self, (kind, id): RowId) -> parking_lot::MutexGuard<'_, Row> {
        self.rows[kind * ROWS as usize + id as usize].lock()
    }

    fn value(&self, row: RowId, version: u64) -> Option<Loaded> {
        (!is_absent(version)).then(|| Loaded { row, version, began: self.now() })
    }

    pub fn load(&self, row: RowId) -> Option<Loaded> {
        let version = self.row(row).version;
        self.value(row, version)
    }

    pub fn load_failed(&self, node: usize, row: RowId) {
        self.row(row).failed[node] = Some(self.now());
    }

    /// Returns the new version and value.
    pub fn write(&self, id: RowId) -> (u64, Option<Loaded>) {
        self.writes.fetch_add(1, SeqCst);
        let mut row = self.row(id);
        if is_absent(row.version) {
            row.last_absence = Some((row.version, self.now()));
        }
        row.version += 1;
        (row.version, self.value(id, row.version))
    }

    pub fn invalidated(&self, node: usize, row: RowId, version: u64) {
        let latest = &mut self.row(row).invalidated[node];
        *latest = version.max(*latest);
    }

    pub fn delivered(&self, row: RowId, version: u64) {
        let (mut row, now) = (self.row(row), self.now());
        row.catch_up(now);
        row.on_their_way.push_back((version, now + MAX_LAG));
    }

    /// A failover may undo deliveries only until the nodes notice it.
    pub fn failover_begins(&self) {
        *self.binding_from.lock() = Duration::MAX;
    }

    pub fn failover_noticed(&self) {
        *self.binding_from.lock() = self.now() + MAX_LAG;
    }

    /// Whether deliveries bind a call that began then.
    pub fn binds(&self, began: Duration) -> bool {
        began >= *self.binding_from.lock()
    }

    /// Call this just before the read.
    pub fn owed(&self, node: usize, row: RowId) -> Owed {
        let mut state = self.row(row);
        let began = self.now();
        state.catch_up(began);
        Owed { node, row, began, invalidated: state.invalidated[node], delivered: state.delivered }
    }

    pub fn judge(&self, owed: Owed, answer: Option<&Loaded>, served: Served) {
        *self.answers.lock().entry(served).or_default() += 1;
        let is_bound = self.binds(owed.began);
        self.bound_answers.fetch_add(u64::from(is_bound && owed.delivered > 0), SeqCst);

        let row = self.row(owed.row);
        // "Absent" carries no version, so it is taken for the latest absence, loaded at its end.
        let origin = match answer {
            Some(value) if value.row == owed.row => Some((value.version, value.began)),
            Some(_) => None,
            None if is_absent(row.version) => Some((row.version, owed.began)),
            None => row.last_absence,
        };
        let kind = &KINDS[owed.row.0];
        let longest_life = kind.ttl + kind.stale;
        let has_excuse = || {
            let failed_lately = |at| at + longest_life >= owed.began;
            served == Served::Unconfirmed && row.failed[owed.node].is_some_and(failed_lately)
        };
        let broken = match origin {
            None => Promise::RightAnswer,
            Some((_, began)) if began + longest_life < owed.began => Promise::Age,
            Some((version, _)) if version < owed.invalidated => Promise::OwnInvalidation,
            Some((version, _)) if is_bound && version < owed.delivered && !has_excuse() => {
                Promise::DeliveredInvalidation
            }
            Some(_) => return,
        };
        self.report(broken, format!("{}: {answer:?}, {served:?}, for {owed:?}", kind.name));
    }

    pub fn report(&self, promise: Promise, story: String) {
        let mut violations = self.violations.lock();
        if violations.iter().filter(|it| it.promise == promise).count() < KEPT_OF_EACH_PROMISE {
            violations.push(Violation { promise, story });
        }
    }

    pub fn violations(&self) -> Vec<Violation> {
        self.violations.lock().clone()
    }

    pub fn answers(&self, served: Served) -> u64 {
        self.answers.lock().get(&served).copied().unwrap_or(0)
    }

    /// How many answers a delivered invalidation had a claim on.
    pub fn bound_answers(&self) -> u64 {
        self.bound_answers.load(SeqCst)
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let answers = self.answers.lock();
        write!(
            f,
            "{} writes and {} reads in {:.1?} ({} bound by a delivery): {answers:?}",
            self.writes.load(SeqCst),
            answers.values().sum::<u64>(),
            self.now(),
            self.bound_answers()
        )
    }
}
