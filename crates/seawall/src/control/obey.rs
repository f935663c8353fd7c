//! Carries out operators' orders, and answers them. Statistics leave a node only this way, so they
//! cost Redis nothing while nobody watches.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::mpsc;

use super::messages::{self, Answer, Finding, Order, Report, Warming};
use crate::Progress;
use crate::node::Node;
use crate::remote::{OrderId, Remote};

/// As many again may wait. Any more go unanswered.
pub(super) const ORDERS_AT_ONCE: usize = 64;
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

static NODE_NAME: LazyLock<String> = LazyLock::new(|| {
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().display();
    let host = std::env::var("HOSTNAME").map(|host| format!("@{host}")).unwrap_or_default();
    format!("{program}[{}]{host}", std::process::id())
});

struct Errand {
    node: Weak<Node>,
    remote: Arc<Remote>,
    id: OrderId,
}

pub(super) async fn obey(
    node: Weak<Node>,
    remote: Arc<Remote>,
    mut orders: mpsc::Receiver<(OrderId, Order)>,
) {
    let carry_out = |(id, order)| {
        let errand = Errand { node: node.clone(), remote: remote.clone(), id };
        async move { _ = errand.carry_out(order).await }
    };
    stream::poll_fn(|task| orders.poll_recv(task))
        .for_each_concurrent(ORDERS_AT_ONCE, carry_out)
        .await;
}

impl Errand {
    /// `None` if the order is closed, or the node is gone.
    async fn carry_out(self, order: Order) -> Option<()> {
        match order {
            Order::List => self.say(self.look(cache_names).await?).await,
            Order::Report => self.say(self.look(report).await?).await,
            Order::Find { cache, key } => {
                let find = move |node: &Node| Some(node.member(&cache)?.find(&key));
                self.say(self.look(find).await?.unwrap_or(Finding::NoSuchCache)).await
            }
            Order::Degrade => {
                let node = self.node.upgrade()?;
                node.agree_on_degradation(&self.remote).await;
                self.say(node.status().degradation).await
            }
            Order::Warm { cache, has_keys } => self.say(self.warm(cache, has_keys).await?).await,
            Order::RebuildFilter { cache } => {
                self.remote.is_open(self.id).await.then_some(())?;
                let start =
                    move |node: &Node| node.member(&cache).is_some_and(|it| it.rebuild_filter());
                self.say(self.look(start).await?).await
            }
        }
    }

    async fn say(&self, says: impl Serialize) -> Option<()> {
        let answer = messages::write(&Answer { node: NODE_NAME.clone(), says });
        self.remote.answer(self.id, answer).await.then_some(())
    }

    /// Keys go through users' code, and heartbeats share this thread.
    async fn look<T: Send + 'static>(
        &self,
        at: impl FnOnce(&Node) -> T + Send + 'static,
    ) -> Option<T> {
        let node = self.node.upgrade()?;
        tokio::task::spawn_blocking(move || at(&node)).await.ok()
    }

    async fn warm(&self, cache: String, has_keys: bool) -> Option<Warming> {
        let warmer = self.node.upgrade()?.control.warmers.lock().get(&cache).cloned();
        let Some(warmer) = warmer.and_then(|warmer| warmer.upgrade()) else {
            return Some(Warming::NoWarmer);
        };
        let (_, member) = warmer.home().ok()?;
        self.remote.is_open(self.id).await.then_some(())?;
        if member.is_shared() {
            match self.remote.is_first(&self.id.name()).await {
                Ok(true) => {}
                Ok(false) => return Some(Warming::StandingBy),
                Err(fault) => return Some(Warming::Failed(fault.to_string())),
            }
        }
        let mut keys = None;
        if has_keys {
            let attached = self.remote.attachment(self.id).await;
            let Some(typed) = attached.and_then(|text| messages::read::<Vec<String>>(&text)) else {
                return Some(Warming::Failed("Redis has lost the keys".into()));
            };
            let check = move |_: &Node| (typed.iter().position(|key| !member.is_key(key)), typed);
            keys = match self.look(check).await? {
                (Some(bad), _) => return Some(Warming::NotAKey(bad)),
                (None, typed) => Some(typed),
            };
        }
        let progress = Arc::new(Mutex::new(Progress::default()));
        let latest = progress.clone();
        let mut run = warmer.start(keys, Box::new(move |now| *latest.lock() = now));
        loop {
            let so_far = *progress.lock();
            self.say(Warming::Running(so_far)).await?;
            if let Ok(ended) = tokio::time::timeout(PROGRESS_EVERY, &mut run).await {
                return Some(ended.map_or_else(Warming::Failed, Warming::Done));
            }
        }
    }
}

fn cache_names(node: &Node) -> BTreeSet<String> {
    let mut names: BTreeSet<_> = node.members().into_iter().map(|(name, _)| name).collect();
    let warmers = node.control.warmers.lock();
    names.extend(warmers.iter().filter(|it| it.1.strong_count() > 0).map(|it| it.0.clone()));
    names
}

fn report(node: &Node) -> Report {
    let caches = node.members().into_iter().map(|(name, member)| (name, member.report()));
    Report { caches: caches.collect(), status: node.status() }
}
