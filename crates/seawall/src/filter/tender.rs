//! The task that gets a filter its tables: it takes any newer snapshot, and scans when it must.
//!
//! It runs on the user's runtime. Its pauses are in real time, as they wait on other machines; only
//! the schedule goes by the handle's clock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::Filter;
use super::draft::Draft;
use super::edition::Live;
use super::scan::{Scan, Setback};
use super::screen::Screen;
use super::snapshot::{Offer, Snapshots};
use crate::clock::{self, Millis, millis};
use crate::key::{Key, Value};
use crate::link::Fault;
use crate::node::Node;
use crate::remote::{Target, Turn};
use crate::store::Store;
use crate::{Clock, Error};

const IDLE_PAUSE: Duration = Duration::from_secs(1);
const EAGER_PAUSE: Duration = Duration::from_millis(100);
/// Scans that nobody asked for take about a tenth of the time at most, two in a row aside.
const REST_FOR_EACH_SCAN: u64 = 10;
const LEAST_REST: Millis = 1_000;
const LONGEST_BACKOFF: Millis = 60_000;
/// Churn only leaves deleted keys in the table, so it can wait.
const LEAST_AGE_FOR_CHURN: Millis = 60_000;
/// After this many failures in Redis in a row, a node scans for itself.
const MOST_FAULTS: u32 = 5;

pub(super) fn real_now() -> Millis {
    Clock::default().now()
}

pub(super) struct Request {
    /// The earliest that the scan may have begun, in real time. `None` takes any table.
    pub since: Option<Millis>,
    pub reply: oneshot::Sender<Result<(), Error>>,
}

pub(super) struct Tender<K, V> {
    screen: Arc<Screen<K, V>>,
    filter: Filter<K>,
    node: Weak<Node>,
    snapshots: Option<Snapshots<K, V>>,
    is_enabled: bool,
    timeout: Millis,
    settle: Millis,
    max_lag: Millis,
    waiting: Vec<Request>,
    /// When the rebuild that is still owed was asked for.
    commanded: Option<Millis>,
    last_count: u64,
    /// The id of a snapshot that proved useless.
    rejected: Option<u64>,
    rested_at: Millis,
    backoff: Millis,
    faults: u32,
}

impl<K: Key, V: Value> Tender<K, V> {
    pub(super) fn new(store: &Store<K, V>, screen: Arc<Screen<K, V>>, filter: Filter<K>) -> Self {
        let (policy, period) = (&store.policy, millis(filter.rebuild_every));
        let snapshots = (store.shared.as_ref()).map(|shared| {
            Snapshots::new(shared, &store.spec.name, policy.version, filter.plan, period)
        });
        Self {
            screen,
            filter,
            node: Arc::downgrade(&store.node),
            snapshots,
            is_enabled: policy.enabled,
            timeout: policy.timeout,
            settle: store.node.settings.settle,
            max_lag: store.node.settings.max_lag,
            waiting: Vec::new(),
            commanded: None,
            last_count: 0,
            rejected: None,
            rested_at: 0,
            backoff: 0,
            faults: 0,
        }
    }

    pub(super) async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        if let Some(snapshots) = &self.snapshots {
            snapshots.depot.remote.started().await;
        }
        // Attaching always asks for a first table.
        let mut request = requests.recv().await;
        loop {
            while let Some(new) = request.take().or_else(|| requests.try_recv().ok()) {
                self.commanded = self.commanded.max(new.since);
                self.waiting.retain(|request| !request.reply.is_closed());
                self.waiting.push(new);
            }
            let pause = self.tend().await;
            tokio::select! {
                Some(new) = requests.recv() => request = Some(new),
                () = self.screen.news.notified() => {}
                () = clock::sleep(pause) => {}
            }
        }
    }

    /// Returns how long to pause.
    async fn tend(&mut self) -> Duration {
        if self.screen.has_suspect_from(real_now().saturating_sub(self.max_lag)) {
            self.admit_mistake();
        }
        let screen = self.screen.clone();
        // Before the switch is read, so that turning it off overtakes this draft.
        let draft = Draft::begin(&screen);
        if !self.is_enabled || !self.node.upgrade().is_some_and(|node| node.is_enabled()) {
            self.stand_by("it is switched off");
            return IDLE_PAUSE;
        }
        if !screen.is_following(screen.clock.now()) {
            self.stand_by("Redis is out of reach");
            return EAGER_PAUSE;
        }
        match self.renew(draft).await {
            Ok(()) => self.faults = 0,
            Err(fault) => {
                tracing::debug!(cache = screen.spec.name, %fault, "the filter cannot be shared");
                self.faults = self.faults.saturating_add(1);
            }
        }
        if let Some(live) = screen.live() {
            let is_met = |since: Option<Millis>| since <= Some(live.edition.began);
            self.last_count = live.edition.keys.load(Relaxed);
            self.commanded = self.commanded.filter(|&since| !is_met(Some(since)));
            for request in self.waiting.extract_if(.., |request| is_met(request.since)) {
                let _ = request.reply.send(Ok(()));
            }
        }
        if self.reason_to_scan().is_some() { EAGER_PAUSE } else { IDLE_PAUSE }
    }

    fn admit_mistake(&self) {
        let cache = &self.screen.spec.name;
        tracing::warn!(cache, "a row was inserted with no invalidation: rebuilding the filter");
        self.screen.mistakes.bump();
        if let Some(snapshots) = &self.snapshots {
            snapshots.depot.remote.announce(&Target::Filter(cache.into()));
        }
        self.screen.doubt();
    }

    /// A process is ready without a filter that it could not use. A rebuild stays owed.
    fn stand_by(&mut self, why: &str) {
        let error = self.error(format!("its filter is not rebuilt while {why}"));
        for Request { since, reply } in self.waiting.drain(..) {
            let _ = reply.send(since.map_or(Ok(()), |_| Err(error.clone())));
        }
    }

    fn error(&self, cause: String) -> Error {
        Error::Unavailable { cache: self.screen.spec.name.clone(), cause }
    }

    fn reason_to_scan(&self) -> Option<&'static str> {
        let Some(live) = self.screen.live() else { return Some("no table") };
        let (age, capacity) = (live.age(self.screen.clock.now()), live.edition.capacity);
        Some(match () {
            () if self.commanded > Some(live.edition.began) => "command",
            () if self.screen.is_full(&live.edition) => "full",
            () if age >= millis(self.filter.rebuild_every) => "schedule",
            () if live.passed_by_tag.load(Relaxed) > capacity / 50 => "tags",
            () if age >= LEAST_AGE_FOR_CHURN && live.churn.load(Relaxed) > capacity / 2 => "churn",
            () => return None,
        })
    }

    /// Writes that were invalidated before the journal began get `settle` to commit. A command
    /// waits too, so that one scan serves all the nodes that heard it.
    fn may_scan(&self) -> bool {
        let quiet_since = self.screen.state.lock().doubted_at.max(self.commanded.unwrap_or(0));
        let is_awaited = self.commanded.is_some() && self.backoff == 0;
        let now = real_now();
        now >= quiet_since + self.settle && (is_awaited || now >= self.rested_at)
    }

    async fn renew(&mut self, draft: Draft<'_, K, V>) -> Result<(), Fault> {
        let reason = self.reason_to_scan().filter(|_| self.may_scan());
        let mut turn = None;
        if let Some(snapshots) =
            self.snapshots.as_ref().filter(|_| reason.is_none() || self.faults < MOST_FAULTS)
        {
            // The turn first: whoever had it before has published by then.
            if reason.is_some() {
                turn = snapshots.depot.take_turn().await?;
            }
            if let Some(offer) = snapshots.offer().await?.filter(|offer| self.is_news(offer)) {
                drop(turn);
                return self.adopt(offer, draft).await;
            }
            if turn.is_none() {
                return Ok(());
            }
        }
        if let Some(reason) = reason {
            self.rebuild(reason, draft, turn).await;
        }
        Ok(())
    }

    fn is_news(&self, offer: &Offer) -> bool {
        let id = offer.manifest.id;
        let is_newer =
            |held: Arc<Live<K>>| held.edition.id != id && held.edition.began < offer.began;
        self.rejected != Some(id) && self.screen.live().is_none_or(is_newer)
    }

    async fn adopt(&mut self, offer: Offer, draft: Draft<'_, K, V>) -> Result<(), Fault> {
        let Some(snapshots) = &self.snapshots else { return Ok(()) };
        self.last_count = offer.manifest.keys;
        let Some(edition) = snapshots.fetch(offer, &draft).await? else {
            self.rejected = Some(offer.manifest.id);
            return Ok(());
        };
        if draft.finish(edition).await.is_ok() {
            self.rest(offer.began, offer.manifest.scan_took);
        }
        Ok(())
    }

    fn rest(&mut self, began: Millis, took: Millis) {
        let rest = (took * REST_FOR_EACH_SCAN).max(LEAST_REST);
        (self.rested_at, self.backoff) = ((self.rested_at + rest).min(began + rest).max(began), 0);
    }

    async fn rebuild(&mut self, reason: &str, draft: Draft<'_, K, V>, turn: Option<Turn>) {
        let (began, cache) = (real_now(), &draft.screen.spec.name);
        match self.scan(draft, turn).await {
            Ok(()) => {
                tracing::info!(cache, reason, millis = real_now() - began, "the filter is built");
                self.rest(began, real_now() - began);
            }
            Err(Setback::Overtaken) => self.rest(began, real_now() - began),
            Err(Setback::Failed(cause)) => {
                tracing::warn!(cache, cause, "the filter's scan failed, and will be tried again");
                self.backoff = (2 * self.backoff).clamp(LEAST_REST, LONGEST_BACKOFF);
                self.rested_at = real_now() + self.backoff.max(real_now() - began);
                let error = self.error(format!("the filter's scan failed: {cause}"));
                self.waiting
                    .drain(..)
                    .for_each(|request| _ = request.reply.send(Err(error.clone())));
            }
        }
    }

    async fn scan(&self, mut draft: Draft<'_, K, V>, _turn: Option<Turn>) -> Result<(), Setback> {
        let scan = Scan { filter: &self.filter, draft: &draft, timeout: self.timeout };
        let edition = scan.run(self.last_count).await?;
        if let Some(snapshots) = &self.snapshots
            && let Some(bookmark) = snapshots.depot.remote.bookmark()
        {
            draft.catch_up(&edition).await?;
            if !edition.table.has_overflowed()
                && let Err(fault) = snapshots.publish(&edition, bookmark).await
            {
                let cache = &self.screen.spec.name;
                tracing::warn!(cache, %fault, "the filter is not shared: other nodes will scan too");
            }
        }
        Ok(draft.finish(edition).await?)
    }
}
