//! One primary, its breaker and its supervisor.
//!
//! The breaker is closed exactly while the shard holds a live connection. Anyone may open it, by
//! closing that connection. Only the supervisor closes it, after a timely heartbeat on a new one,
//! so no caller is ever a trial and nothing piles up behind a frozen server.

use std::pin::pin;
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_lite::future::or;
use tokio::time::{Instant, sleep};

use super::address::Address;
use super::connection::Connection;
use super::context::Context;
use super::heartbeat::{Beat, HEARTBEAT, Role, heartbeat};
use super::reply::{Cause, Term};
use super::waiting::{Backoff, within};
use crate::runtime::Task;

/// A server that talks, but whose heartbeats run this many timeouts late in a row, is too slow.
const PATIENCE: u32 = 4;

pub(super) struct Shard {
    pub address: Address,
    /// Every call reads it, and it changes only with the connection.
    state: ArcSwap<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    /// Outlives the connection, unless the server was last seen as a replica.
    term: Option<Term>,
    was_tried: bool,
    is_retired: bool,
}

impl Shard {
    /// `None` while the breaker is open.
    pub fn session(&self) -> Option<(Arc<Connection>, Term)> {
        let state = self.state.load();
        let connection = state.connection.as_ref().filter(|it| !it.is_closed())?;
        Some((connection.clone(), state.term?))
    }

    pub fn is_up(&self) -> bool {
        let state = self.state.load();
        state.term.is_some() && state.connection.as_ref().is_some_and(|it| !it.is_closed())
    }

    pub fn term(&self) -> Option<Term> {
        self.state.load().term
    }

    /// The first attempt to reach it has ended, either way.
    pub fn was_tried(&self) -> bool {
        self.state.load().was_tried
    }

    /// It is no longer one of the primaries.
    pub fn is_retired(&self) -> bool {
        self.state.load().is_retired
    }

    fn set(&self, connection: Option<Arc<Connection>>, term: Option<Term>) {
        let new = Arc::new(State { connection, term, was_tried: true, is_retired: false });
        self.state.rcu(|old| if old.is_retired { old } else { &new }.clone());
    }
}

/// Keeps a shard connected. Dropping it fails the commands that wait on that shard.
pub(super) struct Supervised {
    pub shard: Arc<Shard>,
    _supervisor: Task,
}

impl Supervised {
    pub fn start(address: Address, context: Arc<Context>) -> Self {
        let state = ArcSwap::default();
        let shard = Arc::new(Shard { address, state });
        let supervisor =
            Supervisor { shard: shard.clone(), context, backoff: Backoff::new(), trouble: None };
        let _supervisor = Task::spawn(supervisor.run());
        Self { shard, _supervisor }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        let retired = State { was_tried: true, is_retired: true, ..State::default() };
        let last = self.shard.state.swap(Arc::new(retired));
        if let Some(connection) = &last.connection {
            connection.close("the server is no longer a primary of ours".into());
        }
    }
}

struct Supervisor {
    shard: Arc<Shard>,
    context: Arc<Context>,
    backoff: Backoff,
    /// Why the breaker is open, as last logged.
    trouble: Option<Cause>,
}

impl Supervisor {
    async fn run(mut self) {
        loop {
            let cause = match self.context.connect(&self.shard.address).await {
                Ok(connection) => {
                    let connection = Arc::new(connection);
                    let cause = or(self.attend(&connection), connection.closed()).await;
                    connection.close(cause);
                    connection.closed().await
                }
                Err(cause) => cause,
            };
            self.go_down(cause);
            self.backoff.pause().await;
        }
    }

    /// Beats until the connection is of no more use.
    async fn attend(&mut self, connection: &Arc<Connection>) -> Cause {
        // One short of the limit: the first heartbeat, which closes the breaker, must be on time.
        let mut lateness = PATIENCE - 1;
        loop {
            let Beat { role, clock_offset } = match self.beat(connection, &mut lateness).await {
                Ok(beat) => beat,
                Err(cause) => return cause,
            };
            match role {
                Role::Primary(term) => {
                    self.context.record_offset(term, clock_offset);
                    self.go_up(connection, term);
                }
                Role::ReplicaOf(primary) => {
                    self.shard.set(None, None);
                    return format!("the server is a replica of {primary}");
                }
            }
            sleep(HEARTBEAT).await;
            self.backoff = Backoff::new();
        }
    }

    async fn beat(&self, connection: &Connection, lateness: &mut u32) -> Result<Beat, Cause> {
        let mut beat = pin!(heartbeat(connection, &self.context.clock));
        let lateness_before = *lateness;
        loop {
            let pulse = connection.pulse();
            if let Some(beat) = within(Instant::now() + self.context.timeout, &mut beat).await {
                if *lateness == lateness_before {
                    *lateness = 0;
                }
                return beat;
            }
            *lateness += 1;
            if connection.pulse() == pulse || *lateness >= PATIENCE {
                return Err(self.context.too_slow());
            }
        }
    }

    fn go_up(&mut self, connection: &Arc<Connection>, term: Term) {
        let is_new_term = self.shard.term() != Some(term);
        if !is_new_term && self.trouble.is_none() {
            return;
        }
        if is_new_term {
            // Senders share this thread, so none runs between the call and the change.
            (self.context.on_new_term)();
        }
        self.trouble = None;
        let address = &self.shard.address;
        tracing::info!(%address, term, is_new_term, "Redis is up");
        self.shard.set(Some(connection.clone()), Some(term));
        self.context.announce_change();
    }

    fn go_down(&mut self, cause: Cause) {
        self.context.note_trouble(&self.shard.address, &cause);
        self.shard.set(None, self.shard.term());
        self.context.doubt_routes();
        if self.trouble.as_ref() != Some(&cause) {
            let address = &self.shard.address;
            tracing::warn!(%address, %cause, "Redis is down; reads go on without it");
            self.trouble = Some(cause);
            self.context.announce_change();
        }
    }
}
