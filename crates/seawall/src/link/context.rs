//! What all of a link's tasks share.

use std::time::Duration;

use arc_swap::ArcSwap;
use event_listener::Event;
use parking_lot::Mutex;

use super::address::Address;
use super::connection::Connection;
use super::reply::{Cause, Term};
use super::url::{Login, RedisUrl};
use super::waiting::capped;
use crate::clock::Clock;

/// Connecting takes DNS and several round trips, and no caller waits for it.
const LEAST_CONNECT_LIMIT: Duration = Duration::from_secs(3);
const REMEMBERED_TERMS: usize = 1024;

pub(super) struct Context {
    pub url: RedisUrl,
    pub timeout: Duration,
    pub clock: Clock,
    pub on_new_term: Box<dyn Fn() + Send + Sync>,
    /// Some shard's state or primary has changed.
    pub changed: Event,
    /// The routes may be out of date.
    pub doubted: Event,
    /// The latest heartbeat first.
    offsets: ArcSwap<Vec<(Term, i64)>>,
    last_trouble: Mutex<Option<String>>,
}

impl Context {
    pub fn new(
        url: RedisUrl,
        timeout: Duration,
        clock: Clock,
        on_new_term: Box<dyn Fn() + Send + Sync>,
    ) -> Self {
        Self {
            url,
            timeout: capped(timeout),
            clock,
            on_new_term,
            changed: Event::new(),
            doubted: Event::new(),
            offsets: ArcSwap::default(),
            last_trouble: Mutex::default(),
        }
    }

    pub async fn connect(&self, address: &Address) -> Result<Connection, Cause> {
        self.open(address, &self.url.login, self.url.db).await
    }

    pub async fn connect_to_sentinel(&self, address: &Address) -> Result<Connection, Cause> {
        self.open(address, &self.url.sentinel_login, 0).await
    }

    async fn open(
        &self,
        to: &Address,
        login: &Option<Login>,
        db: u32,
    ) -> Result<Connection, Cause> {
        let limit = LEAST_CONNECT_LIMIT.max(self.timeout * 4);
        Connection::open(to, self.url.tls.as_ref(), login.as_ref(), db, limit).await
    }

    pub fn too_slow(&self) -> Cause {
        format!("no answer within {:?} (option `redis_timeout`)", self.timeout)
    }

    pub fn note_trouble(&self, address: &Address, cause: &Cause) {
        let is_only_host = self.url.hosts == std::slice::from_ref(address);
        let trouble = if is_only_host { cause.clone() } else { format!("{address}: {cause}") };
        *self.last_trouble.lock() = Some(trouble);
    }

    /// Why some server was last found unusable.
    pub fn last_trouble(&self) -> Option<String> {
        self.last_trouble.lock().clone()
    }

    pub fn announce_change(&self) {
        self.changed.notify(usize::MAX);
    }

    pub fn doubt_routes(&self) {
        self.doubted.notify(usize::MAX);
    }

    pub fn clock_offset(&self, term: Term) -> Option<i64> {
        let offsets = self.offsets.load();
        Some(offsets.iter().find(|(known, _)| *known == term)?.1)
    }

    pub fn record_offset(&self, term: Term, offset: i64) {
        self.offsets.rcu(|old| {
            let others = old.iter().copied().filter(|(known, _)| *known != term);
            [(term, offset)].into_iter().chain(others).take(REMEMBERED_TERMS).collect::<Vec<_>>()
        });
    }
}
