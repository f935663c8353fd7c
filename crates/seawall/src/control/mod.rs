//! A node as one of a fleet: the roster, hot keys, and what operators ask of it.
//!
//! A node's work here does not grow with the fleet: three small requests a second, and hot keys at
//! a pace that slows as nodes are added.

mod degradation;
mod head_start;
mod hot_keys;
mod managed;
mod messages;
mod obey;
pub mod operator;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{SetOnce, mpsc};

pub use self::degradation::Degradation;
pub(crate) use self::managed::Managed;
use self::messages::Order;
use crate::clock::Millis;
use crate::node::Node;
use crate::remote::{OrderId, Remote};
use crate::runtime::Task;
use crate::warm::Routine;

const BEAT: Duration = Duration::from_secs(1);

/// A roster that Redis lost fills again within this many beats. Until then, the old count stands.
const COUNTS_KEPT: usize = 4;

/// What the fleet's state means for a node's guards.
#[derive(Clone, Copy)]
pub(crate) struct Steering {
    /// At least one.
    pub nodes: u32,
    level: Degradation,
    until: Millis,
}

impl Default for Steering {
    fn default() -> Self {
        Self { nodes: 1, level: Degradation::Off, until: 0 }
    }
}

#[derive(Default)]
pub(crate) struct Control {
    /// Lock order: this, then the node's guards.
    state: Mutex<State>,
    agreeing: tokio::sync::Mutex<()>,
    pub head_start: head_start::HeadStart,
    warmers: Mutex<HashMap<String, Weak<dyn Routine>>>,
    /// The first attempt to join the roster and fetch the hot keys has ended, either way.
    started: SetOnce<()>,
    orders: OnceLock<mpsc::Sender<(OrderId, Order)>>,
    retired: AtomicBool,
    tasks: Mutex<Vec<Task>>,
}

#[derive(Default)]
struct State {
    steering: Steering,
    /// The level was set on this node, and Redis has not had it yet.
    unposted: bool,
    logged_level: Degradation,
    counts: VecDeque<u32>,
}

impl Control {
    pub(crate) fn steering(&self) -> Steering {
        self.state.lock().steering
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    pub(crate) async fn started(&self) {
        self.started.wait().await;
    }

    /// An order that this build does not know goes unanswered.
    pub(crate) fn take_order(&self, id: OrderId, text: &str) {
        if let Some((orders, order)) = self.orders.get().zip(messages::read(text)) {
            _ = orders.try_send((id, order));
        }
    }

    pub(crate) fn offer_warmer(&self, cache: &str, warmer: Weak<dyn Routine>) {
        let mut warmers = self.warmers.lock();
        warmers.retain(|_, warmer| warmer.strong_count() > 0);
        warmers.insert(cache.into(), warmer);
    }
}

impl Node {
    pub(crate) fn join_fleet(self: &Arc<Self>) {
        let Some(remote) = &self.remote else { return };
        let node = Arc::downgrade(self);
        let (orders, taken) = mpsc::channel(obey::ORDERS_AT_ONCE);
        _ = self.control.orders.set(orders);
        // `beat` adds a task of its own, which must not be replaced by these.
        self.control.tasks.lock().extend([
            Task::spawn(obey::obey(node.clone(), remote.clone(), taken)),
            Task::spawn(beat(node.clone(), remote.clone())),
            Task::spawn(hot_keys::share(node, remote.clone())),
        ]);
    }

    /// For the provisional default, when `install` replaces it.
    pub(crate) fn retire(&self, successor: &Node) {
        self.set_enabled(false);
        self.control.retired.store(true, Ordering::SeqCst);
        self.control.tasks.lock().clear();
        _ = self.control.started.set(());
        self.control.head_start.discard();
        for (cache, warmer) in self.control.warmers.lock().drain() {
            successor.control.offer_warmer(&cache, warmer);
        }
    }

    /// Changes the state, tells the guards, and logs a level that has begun or ended.
    fn steer(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.control.state.lock();
        change(&mut state);
        self.guards().iter().for_each(|guard| guard.steer(state.steering));
        let (level, left) = state.steering.degradation(self.settings.clock.now());
        if std::mem::replace(&mut state.logged_level, level) != level {
            drop(state);
            match level {
                Degradation::Off => tracing::info!("degradation has ended"),
                _ => tracing::warn!(%level, seconds = left / 1000, "the fleet is degraded"),
            }
        }
    }

    /// Brings every guard, a new one too, up to date.
    pub(crate) fn steer_guards(&self) {
        self.steer(|_| {});
    }

    fn counted(&self, nodes: u32) {
        self.steer(|state| {
            state.counts.truncate(COUNTS_KEPT - 1);
            state.counts.push_front(nodes);
            state.steering.nodes = state.counts.iter().fold(1, |most, nodes| most.max(*nodes));
        });
    }
}

/// Takes the node off the roster when its beat ends.
struct Seat(Arc<Remote>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.leave_roster();
    }
}

async fn beat(node: Weak<Node>, remote: Arc<Remote>) {
    remote.started().await;
    let (_seat, mut has_fetched) = (Seat(remote.clone()), false);
    while let Some(node) = node.upgrade() {
        let (count, _) = tokio::join!(remote.join_roster(), node.agree_on_degradation(&remote));
        count.into_iter().for_each(|nodes| node.counted(nodes));
        if !has_fetched && remote.is_connected() {
            has_fetched = true;
            let fetch = head_start::fetch(Arc::downgrade(&node), remote.clone());
            node.control.tasks.lock().push(Task::spawn(fetch));
        } else if !has_fetched {
            _ = node.control.started.set(());
        }
        drop(node);
        // Nodes that started together drift apart.
        tokio::time::sleep(BEAT.mul_f64(1.0 - fastrand::f64() / 5.0)).await;
    }
}
