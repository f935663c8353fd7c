//! The Redis tier. It deals in names and bytes, and all its I/O runs on Seawall's own thread.
//!
//! - `lookup` and `lease` serve the read path, one cache's `shelf` at a time, in `convoy`s.
//! - `outbox` delivers this node's invalidations, and `follower` applies other nodes', through `log`.
//! - `depot` holds a filter's snapshot.
//! - `roster` and `orders` are how the fleet counts itself and hears an operator.
//! - `repair` redoes the deletes that a failover may have lost.

mod convoy;
mod depot;
mod envelope;
mod follower;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod handout;
mod keeper;
mod lease;
mod log;
mod lookup;
mod names;
mod orders;
mod outbox;
mod pending;
mod repair;
mod roster;
mod shelf;
mod untyped;
mod wakes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use event_listener::Event;
use parking_lot::Mutex;

pub(crate) use self::depot::{Bookmark, Depot, Turn};
pub(crate) use self::envelope::Body;
pub(crate) use self::keeper::Holder;
pub(crate) use self::lease::{Claim, Finish, Lease};
pub(crate) use self::lookup::{Record, Stored};
pub(crate) use self::names::Target;
pub(crate) use self::orders::OrderId;
pub(crate) use self::outbox::Ticket;
pub(crate) use self::roster::Roll;
pub(crate) use self::shelf::{Address, Shelf};
pub(crate) use self::wakes::Wake;
use crate::Clock;
use crate::clock::Millis;
use crate::config::Settings;
use crate::link::{Link, RedisUrl, Term};
use crate::runtime::{self, Task};

/// How long a node that has been dropped goes on trying to deliver its invalidations.
const WIND_DOWN: Duration = Duration::from_secs(60);

/// The local side of a node, which the Redis tier tells what other nodes did.
pub(crate) trait Audience: Send + Sync {
    fn invalidated(&self, target: &Target);
    fn ordered(&self, id: OrderId, order: &str);
    /// Invalidations may have been missed.
    fn lost_track(&self);
}

pub(crate) struct Remote {
    link: Arc<Link>,
    clock: Clock,
    /// The namespace and a colon.
    prefix: String,
    /// Marks this node's records in the log.
    node_id: String,
    timeout: Duration,
    max_lag: Millis,
    audience: Weak<dyn Audience>,
    /// Until then, this node has missed no invalidation older than `max_lag`.
    pub current_until: Arc<AtomicU64>,
    /// The same, except that it ends as soon as reading the log fails.
    pub followed_until: Arc<AtomicU64>,
    /// The last record that this node has applied.
    followed: Mutex<Option<(Term, log::Position)>>,
    /// As of this node's last turn on the roster.
    fleet_size: AtomicU32,
    /// The first attempt to reach Redis and its log has ended, either way.
    started: AtomicBool,
    starting: Event,
    outbox: outbox::Outbox,
    keeper: keeper::Keeper,
    wakes: wakes::Wakes,
    recent: repair::Recent,
}

/// How much longer one read may wait for Redis.
pub(crate) struct Budget(Duration);

impl Budget {
    /// One `redis_timeout` for a single read. A large batch needs several round trips.
    pub(crate) fn new(settings: &Settings, keys: usize) -> Self {
        Self(settings.redis_timeout.saturating_mul((1 + keys / 100).try_into().unwrap_or(u32::MAX)))
    }
}

impl Remote {
    /// The tier works until the tasks are dropped.
    pub(crate) fn start(
        url: RedisUrl,
        settings: &Settings,
        audience: Weak<dyn Audience>,
    ) -> (Arc<Self>, Vec<Task>) {
        let remote = Arc::new_cyclic(|remote: &Weak<Self>| {
            let remote = remote.clone();
            let repair =
                Box::new(move || remote.upgrade().iter().for_each(|remote| remote.repair()));
            Self {
                link: Link::start(url, settings.redis_timeout, settings.clock.clone(), repair),
                clock: settings.clock.clone(),
                prefix: format!("{}:", settings.namespace),
                node_id: format!("{:016x}", unique()),
                timeout: settings.redis_timeout,
                max_lag: settings.max_lag,
                audience,
                current_until: Arc::default(),
                followed_until: Arc::default(),
                followed: Mutex::default(),
                fleet_size: 0.into(),
                started: false.into(),
                starting: Event::new(),
                outbox: Default::default(),
                keeper: Default::default(),
                wakes: Default::default(),
                recent: Default::default(),
            }
        });
        let tasks = vec![
            Task::spawn(remote.clone().follow_log()),
            Task::spawn(remote.clone().deliver()),
            Task::spawn(remote.clone().keep_leases()),
        ];
        (remote, tasks)
    }

    /// Ends `tasks` once they have delivered the invalidations that this node still owes.
    pub(crate) fn wind_down(self: Arc<Self>, tasks: Vec<Task>) {
        if self.pending_invalidations() > 0 {
            runtime::own().spawn(async move {
                if !self.drain(WIND_DOWN).await {
                    tracing::error!("a handle was dropped with invalidations that Redis never got");
                }
                drop(tasks);
            });
        }
    }

    fn key(&self, name: &str) -> String {
        [&self.prefix, name].concat()
    }

    /// Users' `Deserialize`, `Hash` and `Drop` run in here, and must not end the calling task.
    fn tell(&self, news: impl FnOnce(&dyn Audience)) {
        if let Some(audience) = self.audience.upgrade()
            && catch_unwind(AssertUnwindSafe(|| news(&*audience))).is_err()
        {
            tracing::error!("applying an invalidation panicked: dropping local entries");
            audience.lost_track();
        }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.clock.now() < self.current_until.load(Ordering::Acquire)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.is_current() && self.link.all_up()
    }

    pub(crate) fn has_started(&self) -> bool {
        self.started.load(Ordering::SeqCst)
    }

    pub(crate) async fn started(&self) {
        let starting = self.starting.listen();
        if !self.has_started() {
            starting.await;
        }
    }

    /// Lets a process's first reads share their loads, if Redis answers in time.
    pub(crate) async fn wait_for_start(self: &Arc<Self>, budget: &mut Budget) {
        let (remote, patience) = (self.clone(), budget.0);
        let wait = runtime::own().spawn(async move {
            let began = Instant::now();
            let _ = tokio::time::timeout(patience.min(remote.timeout), remote.started()).await;
            began.elapsed()
        });
        let took = wait.await.unwrap_or_default();
        if !self.is_connected() {
            budget.0 = budget.0.saturating_sub(took);
        }
    }
}

/// Never zero, and unaffected by an application that seeds its own random numbers.
pub(crate) fn unique() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(()).max(1)
}
