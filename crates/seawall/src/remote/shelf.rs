//! One cache's part of Redis, and the generations that its entries must match.
//!
//! The namespace, each cache and each tag has a random generation in Redis. An entry holds a digest
//! of those it was loaded under, so deleting one key invalidates them all, and a generation that
//! went missing can only cause a miss.
//!
//! The first two would make one hot key of every hit, so a node that follows the log remembers
//! them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::convoy::Convoy;
use super::envelope::{Generations, Schema};
use super::lease::{Ending, Wanted};
use super::lookup::Lookup;
use super::names::{self, Target};
use super::{Remote, unique};
use crate::clock::Millis;
use crate::config::Policy;
use crate::link::{Command, Fault, Reply, Script, Value};
use crate::tags::{Era, Validity};

static GENERATION: Script = Script::new(include_str!("lua/generation.lua"));

const GENERATION_MAGIC: &str = "SW1:";

/// A generation outlives its entries by this much.
const TAG_MARGIN: Millis = 1_000;
const CACHE_MARGIN: Millis = 60_000;

/// If Redis evicts a generation, what a node stores under it is of no use to other nodes. So a node
/// that stores checks this often.
const RECHECK: Millis = 2_000;

/// A flood of absent keys leaves about this many in Redis for each node and cache.
const ABSENT_KEYS: u32 = 4_096;

pub(crate) struct Shelf {
    pub remote: Arc<Remote>,
    /// What each entry's name starts with.
    entry_prefix: String,
    /// The names of the namespace's generation and the cache's.
    pub(super) generation_names: [String; 2],
    pub(super) schema: Schema,
    longest_life: Millis,
    absent_ttl: Millis,
    remembered: Mutex<Option<Remembered>>,
    /// When the present window ends, and how many absent keys were stored in it.
    absent_window: Mutex<(Millis, u32)>,
    /// About the size of the largest recent record.
    record_bytes: AtomicUsize,
    pub(super) lookups: Convoy<Lookup>,
    pub(super) claims: Convoy<Wanted>,
    pub(super) endings: Convoy<Ending>,
}

#[derive(Clone, Copy)]
struct Remembered {
    era: Era,
    digest: Generations,
    /// When the keys' expiry was last put off, to cover new entries.
    extended: Option<Millis>,
}

/// Where one entry lives, and what it depends on.
pub(crate) struct Address {
    pub(super) name: String,
    pub(super) tags: SmallVec<[String; 1]>,
    pub(super) era: Era,
}

/// Folds a reply's generation into `digest`. `None` if it is missing or garbage.
pub(super) fn mix(digest: Generations, reply: &Result<Reply, Fault>) -> Option<Generations> {
    match reply {
        Ok(Reply { value: Value::Bytes(bytes), term })
            if bytes.starts_with(GENERATION_MAGIC.as_bytes()) =>
        {
            Some(Generations {
                values: xxh3_64_with_seed(bytes, digest.values),
                terms: xxh3_64_with_seed(&term.to_be_bytes(), digest.terms),
            })
        }
        _ => None,
    }
}

impl Shelf {
    pub(crate) fn new(
        remote: Arc<Remote>,
        cache: &str,
        policy: &Policy,
        fingerprint: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            schema: Schema { version: policy.version, fingerprint },
            longest_life: policy.ttl + policy.stale,
            absent_ttl: policy.absent_ttl,
            ..Self::for_reading(remote, cache)
        })
    }

    /// It can look records up, but neither open nor store them.
    pub(super) fn for_reading(remote: Arc<Remote>, cache: &str) -> Self {
        Self {
            remote,
            entry_prefix: Target::Entry { cache: cache.into(), key: "".into() }.to_string(),
            generation_names: [names::EVERYTHING.into(), Target::Cache(cache.into()).to_string()],
            schema: Schema { version: 0, fingerprint: 0 },
            longest_life: 0,
            absent_ttl: 0,
            remembered: Mutex::default(),
            absent_window: Mutex::default(),
            record_bytes: 0.into(),
            lookups: Convoy::default(),
            claims: Convoy::default(),
            endings: Convoy::default(),
        }
    }

    pub(crate) fn address(&self, key: &str, validity: &Validity) -> Arc<Address> {
        let mut name = String::with_capacity(self.entry_prefix.len() + key.len());
        name.push_str(&self.entry_prefix);
        name.extend(names::escape_key(key));
        Arc::new(Address {
            name,
            tags: validity.tag_names().map(|tag| Target::Tag(tag.into()).to_string()).collect(),
            era: validity.era,
        })
    }

    /// The digest of the namespace's and the cache's generations, for entries at `addresses`.
    /// `storing` asks that their keys also outlive a new entry.
    pub(super) fn remembered<'a>(
        &self,
        mut addresses: impl Iterator<Item = &'a Address>,
        storing: bool,
    ) -> Option<Generations> {
        let known = (*self.remembered.lock())?;
        let may_store = || {
            // The shard that holds the generations may be down, and should not stop the others.
            let trusted_for = if self.remote.link.all_up() { RECHECK } else { CACHE_MARGIN / 2 };
            known.extended.is_some_and(|sent| self.remote.clock.now() < sent + trusted_for)
        };
        let usable = self.remote.is_current()
            && addresses.all(|address| address.era == known.era)
            && (!storing || may_store());
        usable.then_some(known.digest)
    }

    /// Digests the replies for `generation_names`. `extended` is when they were sent, if they were
    /// captures.
    pub(super) fn remember(
        &self,
        era: Era,
        replies: &[Result<Reply, Fault>],
        extended: Option<Millis>,
    ) -> Option<Generations> {
        let digest = replies.iter().try_fold(Generations::default(), mix);
        if !replies.contains(&Err(Fault::Unreachable)) {
            *self.remembered.lock() = digest.map(|digest| Remembered { era, digest, extended });
        }
        digest
    }

    pub(super) fn capture_own(&self) -> impl Iterator<Item = Command> {
        let span = self.longest_life + CACHE_MARGIN;
        self.generation_names.iter().map(move |name| self.remote.generation(name, span))
    }

    /// How many entries may be expected to fit in `bytes`. At least one.
    pub(crate) fn entries_in(&self, bytes: usize) -> usize {
        (bytes / self.record_bytes.load(Ordering::Relaxed).max(1)).max(1)
    }

    pub(super) fn saw_record(&self, bytes: usize) {
        let before = self.record_bytes.load(Ordering::Relaxed);
        // Every lookup reads it, so small changes are not worth a write.
        if bytes > before || bytes < before / 2 {
            self.record_bytes.store(bytes.max(before - before / 16), Ordering::Relaxed);
        }
    }

    pub(super) fn has_room_for_absent(&self, now: Millis) -> bool {
        let (ends, stored) = &mut *self.absent_window.lock();
        if now >= *ends {
            (*ends, *stored) = (now + self.absent_ttl, 0);
        }
        *stored = stored.saturating_add(1);
        *stored <= ABSENT_KEYS
    }
}

impl Remote {
    /// Answers with the generation, which it starts if need be, and keeps for at least `span`.
    fn generation(&self, name: &str, span: Millis) -> Command {
        let fresh = format!("{GENERATION_MAGIC}{:016x}", unique());
        Command::script(&GENERATION, &self.key(name)).arg(fresh).arg(span)
    }

    /// Answers with each tag's generation, and has it outlive a lease or a value that is kept for
    /// `span`. So a load that stores nothing leaves no tag behind.
    pub(super) fn keep_tags(
        &self,
        address: &Address,
        span: Millis,
    ) -> impl Iterator<Item = Command> {
        address.tags.iter().map(move |tag| self.generation(tag, span + TAG_MARGIN))
    }
}
