//! What the caches on one handle share: the Redis link, the guards and the tags.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::builder::Spec;
use crate::config::{Policy, Settings};
use crate::control::{Control, Managed};
use crate::guard::Guard;
use crate::key::{Key, Value};
use crate::remote::{Audience, OrderId, Remote, Target, Ticket};
use crate::runtime::Task;
use crate::store::Store;
use crate::tags::Tags;
use crate::write::Settling;
use crate::{Error, Stats, telemetry};

const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// A [`Store`] of any type.
pub(crate) trait Member: Managed + Send + Sync {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync>;
    /// Whether other nodes' invalidations can concern it.
    fn follows_the_fleet(&self) -> bool;
    fn forget_encoded(&self, key: &str);
    fn forget_all(&self);
    fn add_tag_to_filter(&self, tag: &str);
    /// Its filter may lack any key.
    fn doubt_filter(&self);
    /// Starts a scan, one for all the nodes that are told at once. False if it has no filter.
    fn rebuild_filter(&self) -> bool;
    /// Frees some of the entries that have expired or were invalidated by a tag or a clear.
    fn sweep(&self);
    fn stats(&self) -> Stats;
}

pub(crate) struct Node {
    pub settings: Settings,
    pub remote: Option<Arc<Remote>>,
    pub tags: Arc<Tags>,
    pub settling: Settling,
    pub control: Control,
    /// It serves as the default only until `install` is called.
    pub provisional: bool,
    enabled: AtomicBool,
    members: RwLock<HashMap<String, Weak<dyn Member>>>,
    guards: Mutex<HashMap<String, Weak<Guard>>>,
    tasks: Vec<Task>,
}

impl Node {
    pub(crate) fn start(settings: Settings, provisional: bool) -> Arc<Self> {
        let node = Arc::new_cyclic(|node: &Weak<Self>| {
            let (remote, tasks) = settings
                .redis
                .clone()
                .map(|url| Remote::start(url, &settings, node.clone()))
                .unzip();
            let mut tasks = tasks.unwrap_or_default();
            tasks.push(Task::spawn(keep_house(node.clone())));
            Self {
                remote,
                tags: Arc::default(),
                settling: Settling::default(),
                control: Control::default(),
                provisional,
                enabled: settings.enabled.into(),
                members: RwLock::default(),
                guards: Mutex::default(),
                tasks,
                settings,
            }
        });
        node.join_fleet();
        node
    }

    /// Caches of one name share their keys in Redis, so here they share a store too.
    pub(crate) fn store<K: Key, V: Value>(
        self: &Arc<Self>,
        spec: &Arc<Spec<K, V>>,
    ) -> Result<Arc<Store<K, V>>, Error> {
        let policy = self.settings.policy(&spec.name, &spec.options)?;
        let member = match self.member(&spec.name) {
            Some(member) => member,
            None => {
                // Built outside the lock: it runs the user's `Deserialize`.
                let store = Arc::new(Store::new(self, spec, policy.clone())?);
                self.steer_guards();
                let end_head_start = self.control.head_start.give_to(&store);
                let new: Arc<dyn Member> = store.clone();
                let mut members = self.members.write();
                end_head_start();
                let slot = members.entry(spec.name.clone()).or_insert_with(|| Arc::downgrade(&new));
                slot.upgrade().unwrap_or_else(|| {
                    *slot = Arc::downgrade(&new);
                    new
                })
            }
        };
        let store = member.into_any().downcast::<Store<K, V>>().ok();
        store.filter(|store| store.policy == policy && store.spec.is_like(spec)).ok_or_else(|| {
            Error::config(
                "name",
                format!(
                    "`{}` is already the name of a different cache: give one of them another",
                    spec.name
                ),
            )
        })
    }

    pub(crate) fn guard(&self, policy: &Policy) -> Arc<Guard> {
        let mut guards = self.guards.lock();
        guards.get(&policy.source).and_then(Weak::upgrade).unwrap_or_else(|| {
            let guard = Guard::new(
                policy.source.clone(),
                policy.limits.clone(),
                self.settings.clock.clone(),
            );
            guards.insert(policy.source.clone(), Arc::downgrade(&guard));
            guard
        })
    }

    pub(crate) fn guards(&self) -> Vec<Arc<Guard>> {
        self.guards.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn member(&self, name: &str) -> Option<Arc<dyn Member>> {
        self.members.read().get(name)?.upgrade()
    }

    pub(crate) fn members(&self) -> Vec<(String, Arc<dyn Member>)> {
        self.members
            .read()
            .iter()
            .filter_map(|(name, member)| Some((name.clone(), member.upgrade()?)))
            .collect()
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.load(Ordering::SeqCst)
    }

    pub(crate) fn set_enabled(&self, enabled: bool) {
        self.enabled.store(enabled, Ordering::SeqCst);
        // Hits do not look at the switch: they find nothing.
        if !enabled {
            self.members().iter().for_each(|(_, member)| member.forget_all());
        }
    }

    /// For a tag, or everything.
    pub(crate) fn invalidate(&self, target: &Target) -> Option<Ticket> {
        let ticket = self.remote.as_ref().map(|remote| remote.invalidate(target));
        self.invalidated(target);
        ticket
    }

    pub(crate) fn review_leases(&self) {
        if let Some(remote) = &self.remote {
            remote.review_leases();
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(remote) = self.remote.take() {
            remote.wind_down(std::mem::take(&mut self.tasks));
        }
    }
}

impl Audience for Node {
    fn invalidated(&self, target: &Target) {
        self.control.head_start.invalidated(target);
        match target {
            Target::Entry { cache, key } => {
                self.member(cache).iter().for_each(|member| member.forget_encoded(key))
            }
            Target::Cache(cache) => {
                self.member(cache).iter().for_each(|member| member.forget_all())
            }
            Target::Tag(tag) => {
                self.members().iter().for_each(|(_, member)| member.add_tag_to_filter(tag));
                self.tags.revoke(tag);
                self.review_leases();
            }
            Target::Filter(cache) => {
                self.member(cache).iter().for_each(|member| member.doubt_filter())
            }
            Target::Everything => self.lost_track(),
        }
    }

    fn ordered(&self, id: OrderId, order: &str) {
        self.control.take_order(id, order);
    }

    fn lost_track(&self) {
        self.control.head_start.discard();
        self.members()
            .iter()
            .filter(|(_, member)| member.follows_the_fleet())
            .for_each(|(_, member)| member.forget_all());
    }
}

async fn keep_house(node: Weak<Node>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(node) = node.upgrade() else { continue };
        // Dropping users' values can take any time, and heartbeats share this thread.
        let sweep = tokio::task::spawn_blocking(move || {
            node.members.write().retain(|_, member| member.strong_count() > 0);
            node.guards.lock().retain(|_, guard| guard.strong_count() > 0);
            node.members().iter().for_each(|(_, member)| member.sweep());
            node.steer_guards();
            telemetry::publish(&node);
        });
        let _ = sweep.await;
    }
}
