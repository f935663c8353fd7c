//! Renews this node's leases while their loads run, and releases the ones that it gives up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Remote;
use super::lease::{FINISH, LOST, WAITED_FOR};
use super::shelf::Address;
use crate::call::Call;
use crate::clock::Millis;
use crate::link::{Reply, Script, Value};

static RENEW: Script =
    Script::new(concat!(include_str!("lua/entry.lua"), include_str!("lua/renew.lua")));

/// What a dead holder costs the others.
pub(super) const LEASE: Millis = 1_200;
const RENEW_AFTER: Duration = Duration::from_millis(250);

/// A node with a long queue of loads could not keep that pace, and would lose leases. So it renews
/// less often, for the longest span that `claim.lua` honours.
const MANY_LEASES: usize = 1_000;
const SLOW_PACE: (Millis, Duration) = (2 * LEASE, Duration::from_secs(1));

const TICK: Duration = Duration::from_millis(100);
const COMMANDS_A_TRIP: usize = 500;

/// The call that a lease is for.
pub(crate) struct Holder {
    pub call: Arc<Call>,
    /// A tag or a clear has overtaken the load, or its time is up: nobody should wait for it.
    pub is_moot: Box<dyn Fn() -> bool + Send + Sync>,
}

#[derive(Default)]
pub(super) struct Keeper {
    held: Mutex<HashMap<u64, Held>>,
    to_release: Mutex<Leases>,
    work: Notify,
}

/// Each with its token.
type Leases = Vec<(u64, Arc<Address>)>;

struct Held {
    address: Arc<Address>,
    holder: Holder,
    due: Instant,
}

impl Keeper {
    pub(super) fn hold(&self, token: u64, address: Arc<Address>, holder: Holder) {
        let mut held = self.held.lock();
        if held.is_empty() {
            self.work.notify_one();
        }
        held.insert(token, Held { address, holder, due: Instant::now() + RENEW_AFTER });
    }

    pub(super) fn forget(&self, token: u64) {
        let forgotten = self.held.lock().remove(&token);
        drop(forgotten);
    }

    pub(super) fn release(&self, token: u64, address: Arc<Address>) {
        self.to_release.lock().push((token, address));
        self.work.notify_one();
    }

    /// Splits the leases into those to release and those to renew, and says for how long.
    fn review(&self) -> ([Leases; 2], Millis) {
        let (mut release, mut renew) = (std::mem::take(&mut *self.to_release.lock()), Vec::new());
        let (mut held, now) = (self.held.lock(), Instant::now());
        let moot: Vec<_> = held.extract_if(|_, lease| (lease.holder.is_moot)()).collect();
        let (span, pause) = if held.len() > MANY_LEASES { SLOW_PACE } else { (LEASE, RENEW_AFTER) };
        for (token, lease) in held.iter_mut().filter(|(_, lease)| now >= lease.due) {
            lease.due = now + pause;
            renew.push((*token, lease.address.clone()));
        }
        drop(held);
        release.extend(moot.into_iter().map(|(token, lease)| (token, lease.address)));
        ([release, renew], span)
    }
}

impl Remote {
    /// Call after a tag or a clear took effect here.
    pub(crate) fn review_leases(&self) {
        self.keeper.work.notify_one();
    }

    pub(super) async fn keep_leases(self: Arc<Self>) {
        let keeper = &self.keeper;
        loop {
            let idle = keeper.held.lock().is_empty();
            let _ = tokio::time::timeout(
                if idle { Duration::MAX } else { TICK },
                keeper.work.notified(),
            )
            .await;
            let ([release, renew], span) = keeper.review();
            for leases in renew.chunks(COMMANDS_A_TRIP) {
                self.renew(leases, span).await;
            }
            for leases in release.chunks(COMMANDS_A_TRIP) {
                let commands = leases.iter().map(|(token, address)| {
                    self.script(&FINISH, &address.name, *token).arg("keep")
                });
                let replies = self.link.send(commands.collect(), self.timeout).await;
                for ((_, address), reply) in leases.iter().zip(&replies) {
                    self.lease_ended(address, reply);
                }
            }
        }
    }

    async fn renew(&self, leases: &[(u64, Arc<Address>)], span: Millis) {
        let commands = leases
            .iter()
            .map(|(token, address)| self.script(&RENEW, &address.name, *token).arg(span));
        let tags = leases.iter().flat_map(|(_, address)| self.keep_tags(address, span));
        let replies = self.link.send(commands.chain(tags).collect(), self.timeout).await;
        for ((token, _), reply) in leases.iter().zip(replies) {
            match reply {
                Ok(Reply { value: Value::Int(LOST), .. }) => self.keeper.forget(*token),
                // The waiter may be a nested call that holds one of its own node's permits.
                Ok(Reply { value: Value::Int(WAITED_FOR), .. }) => {
                    self.keeper
                        .held
                        .lock()
                        .get(token)
                        .iter()
                        .for_each(|lease| lease.holder.call.want());
                }
                _ => {}
            }
        }
    }
}
