//! Reading a cache's entries without its types or its settings.

use std::sync::Arc;

use super::envelope::{self, Envelope};
use super::{Address, Body, Budget, Record, Remote, Shelf, Target};
use crate::clock::Millis;
use crate::entry::Life;
use crate::link::{Command, Fault, Value};
use crate::tags::Tags;

impl Remote {
    /// Whether Redis may have entries of a cache with exactly this name.
    pub(crate) async fn knows_cache(&self, cache: &str) -> Result<bool, Fault> {
        let generation = self.key(&Target::Cache(cache.into()).to_string());
        Ok(matches!(self.request(Command::new("PTTL", &generation)).await?, Value::Int(0..)))
    }

    /// The size of each key's record. Zero for one that is missing or out of reach.
    pub(crate) async fn sizes(&self, cache: &str, keys: &[&str]) -> Vec<u64> {
        let strlen = |key: &&str| {
            let name = Target::Entry { cache: cache.into(), key: (*key).into() };
            Command::new("STRLEN", self.key(&name.to_string()))
        };
        let commands = keys.iter().map(strlen).collect();
        let size = |reply| if let Ok(Value::Int(size)) = reply { size as u64 } else { 0 };
        self.request_all(commands).await.into_iter().map(size).collect()
    }

    /// The record of each key, which comes with its tags.
    pub(crate) async fn records(
        self: &Arc<Self>,
        cache: &str,
        keys: Vec<(String, Vec<String>)>,
    ) -> Vec<Option<Record>> {
        let (shelf, tags) =
            (Arc::new(Shelf::for_reading(self.clone(), cache)), Arc::<Tags>::default());
        let mut addresses = Vec::new();
        for (key, names) in keys {
            addresses.push(shelf.address(&key, &tags.capture(0, names)));
        }
        shelf.look_up(addresses.into(), true, &mut Budget(self.timeout)).await.into_vec()
    }
}

impl Record {
    pub(crate) fn is_at(&self, address: &Address) -> bool {
        self.address.name == address.name && self.address.tags == address.tags
    }
}

/// What a record holds, for a person. Times are counted from now.
pub(crate) struct Contents<'a> {
    /// What is left of a lease that stands.
    pub lease: Option<Millis>,
    pub is_garbage: bool,
    pub value: Option<Held<'a>>,
}

pub(crate) struct Held<'a> {
    pub age: Millis,
    pub spans: Life,
    pub version: u32,
    /// No clear or tag has ended it.
    pub is_current: bool,
    pub body: Option<Body<'a>>,
}

impl Remote {
    pub(crate) fn contents<'a>(&self, record: &'a Record) -> Contents<'a> {
        let offset = self.link.clock_offset(record.term).unwrap_or(0);
        let now = self.clock.now().saturating_add_signed(offset);
        let lease_ends = envelope::lease_ends(&record.bytes);
        let value = Envelope::open(&record.address.name, &record.bytes).map(|envelope| Held {
            age: now.saturating_sub(envelope.born),
            spans: envelope.spans,
            version: envelope.schema.version,
            is_current: record.generations == Some(envelope.generations),
            body: envelope.body,
        });
        let is_bare_lease = lease_ends.is_some() && record.load_id().is_empty();
        Contents {
            lease: lease_ends.and_then(|ends| ends.checked_sub(now)),
            is_garbage: value.is_none() && !is_bare_lease && !record.bytes.is_empty(),
            value,
        }
    }
}
