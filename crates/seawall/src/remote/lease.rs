//! One load per key across the fleet. A value is stored only while the lease taken before its load
//! is still in the entry's key, so an invalidation, which deletes the key, beats any earlier load.

use std::sync::Arc;

use super::convoy::{Convoy, Errand, Few};
use super::envelope::{Body, Envelope, Generations};
use super::keeper::{Holder, LEASE};
use super::shelf::{Address, Shelf, mix};
use super::{Budget, Remote, Wake, unique};
use crate::clock::Millis;
use crate::entry::Life;
use crate::link::{Command, Fault, Reply, Script, Term, Value};

static CLAIM: Script =
    Script::new(concat!(include_str!("lua/entry.lua"), include_str!("lua/claim.lua")));
pub(super) static FINISH: Script =
    Script::new(concat!(include_str!("lua/entry.lua"), include_str!("lua/finish.lua")));

/// What the scripts say of a lease.
pub(super) const LOST: i64 = 0;
pub(super) const WAITED_FOR: i64 = 2;

/// A write that takes longer than this invalidates in place of storing.
const LONGEST_WRITE: Millis = 30_000;

pub(crate) enum Claim {
    Granted(Lease),
    /// Another node is loading.
    Busy(Wake),
    /// A value has been stored since the lookup.
    Filled,
    /// Redis cannot arbitrate: load, and keep the value out of Redis.
    Away,
}

/// Renewed until it is finished. Dropping it releases it, so other nodes need not wait it out.
pub(crate) struct Lease {
    remote: Arc<Remote>,
    address: Arc<Address>,
    token: u64,
    grant: Grant,
    /// How long Redis is to keep the value that ends it, if any.
    value_span: Option<Millis>,
    ended: bool,
}

#[derive(Clone, Copy, Default)]
struct Grant {
    term: Term,
    on_redis_clock: Millis,
    heard_at: Millis,
    generations: Generations,
    is_for_write: bool,
}

pub(crate) enum Finish<'a> {
    /// `born` is when the load began.
    Store { born: Millis, spans: Life, body: Option<Body<'a>> },
    /// The value that was there is out of date, and the new one is not for Redis.
    Drop,
}

/// An entry, and the load id of the value to replace. Without a holder the claim is a write's: it
/// always succeeds, and any other claim undoes it.
pub(super) type Wanted = (Arc<Address>, Vec<u8>, Option<Holder>);

pub(super) type Ending = (Lease, Command);

impl Errand for Wanted {
    type Outcome = Claim;

    fn convoy(shelf: &Shelf) -> &Convoy<Self> {
        &shelf.claims
    }

    fn name(&self) -> &str {
        &self.0.name
    }

    async fn run(shelf: Arc<Shelf>, wanted: Vec<Self>) -> Vec<Claim> {
        shelf.ask(wanted).await
    }
}

impl Errand for Ending {
    type Outcome = Option<bool>;

    const IS_URGENT: bool = true;

    fn convoy(shelf: &Shelf) -> &Convoy<Self> {
        &shelf.endings
    }

    fn name(&self) -> &str {
        &self.0.address.name
    }

    async fn run(shelf: Arc<Shelf>, endings: Vec<Self>) -> Vec<Option<bool>> {
        shelf.end(endings).await
    }
}

impl Shelf {
    pub(crate) async fn claim(
        self: &Arc<Self>,
        wanted: Few<Wanted>,
        budget: &mut Budget,
    ) -> Few<Claim> {
        if budget.0.is_zero() || wanted.is_empty() {
            return Few::new();
        }
        self.send(wanted, budget).await
    }

    async fn ask(self: Arc<Self>, wanted: Vec<Wanted>) -> Vec<Claim> {
        let remote = &self.remote;
        let addresses: Vec<_> = wanted.iter().map(|(address, ..)| address.clone()).collect();
        let repairs = remote.recent.repairs();
        // An invalidation of ours that is still on its way would delete the lease.
        if !self.wait_for_own_invalidations(&addresses).await.contains(&true) {
            return Vec::new();
        }
        let remembered = self.remembered(addresses.iter().map(|address| &**address), true);
        let mut commands: Vec<_> =
            if remembered.is_some() { Vec::new() } else { self.capture_own().collect() };
        let own = commands.len();
        let mut asked = Vec::with_capacity(wanted.len());
        for (address, seen, holder) in wanted {
            let token = unique();
            let (ms, role) =
                if holder.is_some() { (LEASE, "read") } else { (LONGEST_WRITE, "write") };
            commands.extend(remote.keep_tags(&address, ms));
            commands.push(remote.script(&CLAIM, &address.name, token).arg(ms).arg(seen).arg(role));
            asked.push((remote.wakes.watch(&address.name), address, token, holder));
        }

        let sent = remote.clock.now();
        let mut replies = remote.link.send(commands, remote.timeout).await.into_iter();
        let heard_at = remote.clock.now();
        let own: Vec<_> = replies.by_ref().take(own).collect();
        let era = addresses.iter().map(|address| address.era).min().unwrap_or_default();
        let trusted = remote.recent.repairs() == repairs;
        let base =
            trusted.then(|| remembered.or_else(|| self.remember(era, &own, Some(sent)))).flatten();

        let claims = asked.into_iter().map(|(wake, address, token, holder)| {
            let tags: Vec<_> = replies.by_ref().take(address.tags.len()).collect();
            let (time, term) = match replies.next() {
                Some(Ok(Reply { value: Value::Int(0), .. })) => return Claim::Busy(wake),
                Some(Ok(Reply { value: Value::Int(..0), .. })) => return Claim::Filled,
                Some(Ok(Reply { value: Value::Int(time), term })) => (time.unsigned_abs(), term),
                _ => return Claim::Away,
            };
            let mut lease = Lease {
                remote: remote.clone(),
                address,
                token,
                grant: Grant::default(),
                value_span: None,
                ended: false,
            };
            let Some(generations) = base.and_then(|base| tags.iter().try_fold(base, mix)) else {
                return Claim::Away;
            };
            let is_for_write = holder.is_none();
            lease.grant = Grant { term, on_redis_clock: time, heard_at, generations, is_for_write };
            if let Some(holder) = holder {
                remote.keeper.hold(token, lease.address.clone(), holder);
            }
            Claim::Granted(lease)
        });
        claims.collect()
    }

    /// The command that ends `lease`, for [`finish`](Self::finish).
    pub(crate) fn ending(&self, mut lease: Lease, finish: Finish) -> Ending {
        let command = self.remote.script(&FINISH, &lease.address.name, lease.token);
        let Finish::Store { born, spans, body } = finish else {
            return (lease, command.arg("drop"));
        };
        let (Grant { term, on_redis_clock, heard_at, generations, .. }, now) =
            (lease.grant, self.remote.clock.now());
        let kept_until = match body {
            Some(_) => born + spans.ends,
            None if self.has_room_for_absent(now) => born + spans.expires,
            None => now,
        };
        let born = on_redis_clock + born.saturating_sub(heard_at);
        let envelope = Envelope { term, born, spans, generations, schema: self.schema, body };
        let record = envelope.seal(&lease.address.name, lease.token);
        self.saw_record(record.len());
        let span = kept_until.saturating_sub(now);
        lease.value_span = Some(span).filter(|&span| span > 0);
        (lease, command.arg("store").arg(span).arg(record))
    }

    /// For each lease, whether it still stood. `None` if Redis did not say in time.
    pub(crate) async fn finish(
        self: &Arc<Self>,
        endings: Vec<Ending>,
        budget: &mut Budget,
    ) -> Few<Option<bool>> {
        if endings.is_empty() {
            return Few::new();
        }
        self.send(endings.into(), budget).await
    }

    async fn end(self: Arc<Self>, endings: Vec<Ending>) -> Vec<Option<bool>> {
        let remote = &self.remote;
        let (leases, mut commands): (Vec<_>, Vec<_>) = endings.into_iter().unzip();
        let stored = leases.iter().filter_map(|lease| Some((&lease.address, lease.value_span?)));
        commands.extend(stored.flat_map(|(address, span)| remote.keep_tags(address, span)));
        // A failover that loses a write's value brings the old one back.
        for lease in leases.iter().filter(|lease| lease.grant.is_for_write) {
            remote.recent.note(lease.address.name.as_str().into(), true, remote.clock.now());
        }
        let replies = remote.link.send(commands, remote.timeout).await;
        let stood = leases.into_iter().zip(replies).map(|(mut lease, reply)| {
            let stood = remote.lease_ended(&lease.address, &reply);
            lease.ended = stood.is_some();
            stood
        });
        stood.collect()
    }
}

impl Remote {
    pub(super) fn script(&self, script: &'static Script, name: &str, token: u64) -> Command {
        Command::script(script, &self.key(name)).arg(&token.to_be_bytes()[..])
    }

    /// Wakes the nodes that waited, and says whether the lease still stood.
    pub(super) fn lease_ended(
        &self,
        address: &Address,
        reply: &Result<Reply, Fault>,
    ) -> Option<bool> {
        let Ok(Reply { value: Value::Int(state), .. }) = reply else { return None };
        if *state == WAITED_FOR {
            self.wakes.wake(&address.name);
            self.outbox.wake_others(&address.name);
        }
        Some(*state != LOST)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.remote.keeper.forget(self.token);
        if !self.ended {
            self.remote.keeper.release(self.token, self.address.clone());
        }
    }
}
