//! Reading entries: plain GETs, one round trip for each shard, tags included.

use std::sync::Arc;

use super::Budget;
use super::convoy::{Convoy, Errand, Few};
use super::envelope::{self, Body, Envelope, Generations};
use super::shelf::{Address, Shelf, mix};
use crate::clock::Millis;
use crate::entry::Life;
use crate::link::{Command, Fault, Reply, Term, Value};

/// What Redis held under an entry's name, which may be nothing, a bare lease or garbage.
pub(crate) struct Record {
    pub(super) address: Arc<Address>,
    pub(super) bytes: Vec<u8>,
    pub(super) term: Term,
    pub(super) generations: Option<Generations>,
    /// The digest of the cache's own generations came from memory, and may be out of date.
    from_memory: bool,
    pub asked_at: Millis,
}

pub(crate) enum Stored<'a> {
    /// `born` is on this node's clock.
    Entry {
        born: Millis,
        spans: Life,
        body: Option<Body<'a>>,
    },
    Nothing,
    /// Garbage, or another build's value.
    Unreadable,
    /// It may match the generations that Redis has now: look again.
    Unsure,
}

impl Record {
    pub(crate) fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(crate) fn load_id(&self) -> &[u8] {
        envelope::load_id(&self.bytes)
    }
}

pub(super) struct Lookup {
    address: Arc<Address>,
    again: bool,
}

impl Errand for Lookup {
    type Outcome = Option<Record>;

    fn convoy(shelf: &Shelf) -> &Convoy<Self> {
        &shelf.lookups
    }

    fn name(&self) -> &str {
        &self.address.name
    }

    async fn run(shelf: Arc<Shelf>, lookups: Vec<Self>) -> Vec<Option<Record>> {
        shelf.fetch(lookups).await
    }
}

impl Shelf {
    /// `None` for an entry that Redis cannot be asked about just now. `again` reads every
    /// generation afresh.
    pub(crate) async fn look_up(
        self: &Arc<Self>,
        addresses: Few<Arc<Address>>,
        again: bool,
        budget: &mut Budget,
    ) -> Few<Option<Record>> {
        if budget.0.is_zero()
            || !addresses.iter().any(|address| self.remote.can_reach(&address.name))
        {
            return Few::new();
        }
        self.send(addresses.into_iter().map(|address| Lookup { address, again }).collect(), budget)
            .await
    }

    async fn fetch(self: Arc<Self>, lookups: Vec<Lookup>) -> Vec<Option<Record>> {
        let again = lookups.iter().any(|lookup| lookup.again);
        let addresses: Vec<_> = lookups.into_iter().map(|lookup| lookup.address).collect();
        let remote = &self.remote;
        let repairs = remote.recent.repairs();
        let clear = self.wait_for_own_invalidations(&addresses).await;
        let remembered =
            self.remembered(addresses.iter().map(|address| &**address), false).filter(|_| !again);
        let own = if remembered.is_some() { &[][..] } else { &self.generation_names };
        let names = addresses.iter().flat_map(|address| address.tags.iter().chain([&address.name]));
        let gets =
            own.iter().chain(names).map(|name| Command::new("GET", remote.key(name))).collect();

        let asked_at = remote.clock.now();
        let mut replies = remote.link.send(gets, remote.timeout).await.into_iter();
        if remote.recent.repairs() != repairs {
            return addresses.iter().map(|_| None).collect();
        }
        let own: Vec<_> = replies.by_ref().take(own.len()).collect();
        let era = addresses.iter().map(|address| address.era).min().unwrap_or_default();
        let own_are_clear = clear.iter().any(|&clear| clear);
        let base = remembered.or_else(|| own_are_clear.then(|| self.remember(era, &own, None))?);
        let away = |reply: &Result<Reply, Fault>| matches!(reply, Err(Fault::Unreachable));

        let records = addresses.into_iter().zip(clear).map(|(address, clear)| {
            let tags: Vec<_> = replies.by_ref().take(address.tags.len()).collect();
            let entry = replies.next()?;
            if !clear || own.iter().chain(&tags).chain([&entry]).any(away) {
                return None;
            }
            let (bytes, term) = match entry {
                Ok(Reply { value: Value::Bytes(bytes), term }) => (bytes, term),
                _ => (Vec::new(), 0),
            };
            self.saw_record(bytes.len());
            let generations = base.and_then(|base| tags.iter().try_fold(base, mix));
            Some(Record {
                address,
                bytes,
                term,
                generations,
                from_memory: remembered.is_some(),
                asked_at,
            })
        });
        records.collect()
    }

    /// Runs on the caller's thread, as does decoding the body.
    pub(crate) fn open<'a>(&self, record: &'a Record) -> Stored<'a> {
        let Some(envelope) = Envelope::open(&record.address.name, &record.bytes) else {
            return if record.load_id().is_empty() { Stored::Nothing } else { Stored::Unreadable };
        };
        if envelope.schema != self.schema {
            return Stored::Unreadable;
        }
        let matching = record.generations.filter(|now| now.values == envelope.generations.values);
        let Some(generations) = matching else {
            let unsure = record.from_memory && record.generations.is_some();
            return if unsure { Stored::Unsure } else { Stored::Nothing };
        };
        let same_terms = envelope.term == record.term && envelope.generations == generations;
        match self.remote.birth(envelope.term, envelope.born, same_terms) {
            Some(born) => Stored::Entry { born, spans: envelope.spans, body: envelope.body },
            None => Stored::Nothing,
        }
    }
}
