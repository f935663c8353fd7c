//! Which shard a key belongs to.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::address::Address;
use super::context::Context;
use super::shard::{Shard, Supervised};

pub(super) const SLOTS: u16 = 16384;

/// How long a node that owns no slot stays connected after the last redirection to it.
const GUEST_STAY: Duration = Duration::from_secs(10);
const MAX_SHARDS: usize = 1000;

/// The primaries, as discovery found them.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Layout {
    Single(Address),
    /// Sorted by slot.
    Slots(Vec<(RangeInclusive<u16>, Address)>),
}

/// A snapshot of the layout, with a shard in place of each address.
#[derive(Default)]
pub(super) struct Routes {
    pub is_cluster: bool,
    ranges: Vec<(RangeInclusive<u16>, Arc<Shard>)>,
}

impl Routes {
    pub fn owner(&self, key: &str) -> Option<&Arc<Shard>> {
        let slot = if self.is_cluster { slot(key) } else { 0 };
        let at = self.ranges.partition_point(|(slots, _)| *slots.end() < slot);
        let (slots, shard) = self.ranges.get(at)?;
        slots.contains(&slot).then_some(shard)
    }

    /// Once for each range of slots.
    pub fn shards(&self) -> impl Iterator<Item = &Arc<Shard>> {
        self.ranges.iter().map(|(_, shard)| shard)
    }

    /// False while no primary is known.
    pub fn all(&self, test: impl Fn(&Shard) -> bool) -> bool {
        !self.ranges.is_empty() && self.ranges.iter().all(|(_, shard)| test(shard))
    }
}

/// Redis Cluster's rule: the text in the first pair of braces, unless it is empty, else the key.
pub(super) fn slot(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    let tag = tag.map(|(tag, _)| tag).filter(|tag| !tag.is_empty());
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key).as_bytes()) % SLOTS
}

pub(super) struct Router {
    pub context: Arc<Context>,
    routes: ArcSwap<Routes>,
    members: Mutex<HashMap<Address, Member>>,
}

struct Member {
    supervised: Supervised,
    /// Set for a node that a redirection named and the layout does not.
    leaves_at: Option<Instant>,
}

impl Router {
    pub fn new(context: Context) -> Self {
        Self { context: Arc::new(context), routes: ArcSwap::default(), members: Mutex::default() }
    }

    pub fn routes(&self) -> Guard<Arc<Routes>> {
        self.routes.load()
    }

    /// Keeps the shards that stay, with their connections, and retires former primaries.
    pub fn install(&self, layout: &Layout) {
        let ranges = match layout {
            Layout::Single(address) => &vec![(0..=SLOTS - 1, address.clone())],
            Layout::Slots(ranges) => ranges,
        };
        let mut members = self.members.lock();
        members.retain(|address, member| {
            member.leaves_at.is_some() || ranges.iter().any(|(_, owner)| owner == address)
        });
        let ranges = ranges.iter().map(|(slots, address)| {
            let member = members.entry(address.clone());
            let member = member.or_insert_with(|| self.enrol(address, None));
            member.leaves_at = None;
            (slots.clone(), member.supervised.shard.clone())
        });
        self.routes.store(Arc::new(Routes {
            is_cluster: matches!(layout, Layout::Slots(_)),
            ranges: ranges.collect(),
        }));
        drop(members);
        self.context.announce_change();
    }

    /// The shard that a redirection names. It may not be connected yet.
    pub fn visit(&self, address: &Address) -> Option<Arc<Shard>> {
        let leaves_at = Some(Instant::now() + GUEST_STAY);
        let mut members = self.members.lock();
        if members.len() >= MAX_SHARDS && !members.contains_key(address) {
            return None;
        }
        let member = members.entry(address.clone());
        let member = member.or_insert_with(|| self.enrol(address, leaves_at));
        member.leaves_at = member.leaves_at.and(leaves_at);
        Some(member.supervised.shard.clone())
    }

    fn enrol(&self, address: &Address, leaves_at: Option<Instant>) -> Member {
        Member { supervised: Supervised::start(address.clone(), self.context.clone()), leaves_at }
    }

    pub fn see_off_guests(&self) {
        let now = Instant::now();
        let mut members = self.members.lock();
        members.retain(|_, member| member.leaves_at.is_none_or(|at| at > now));
    }

    pub fn any_shard(&self, test: impl Fn(&Shard) -> bool) -> bool {
        let members = self.members.lock();
        members.values().any(|it| test(&it.supervised.shard))
    }

    pub fn retire_all(&self) {
        self.members.lock().clear();
        self.context.announce_change();
    }

    /// Waits for a change of state after which `test` holds, unless it holds already.
    pub async fn until(&self, test: impl Fn() -> bool) {
        while !test() {
            let changed = self.context.changed.listen();
            if !test() {
                changed.await;
            }
        }
    }
}
