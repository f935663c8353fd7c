//! A connection of its own, so that a blocking read holds up nothing else.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use tokio::time::Instant;

use super::command::Command;
use super::connection::Connection;
use super::heartbeat::{Role, heartbeat};
use super::pipeline::{Attempt, pipeline};
use super::reply::{Answer, Fault, Remedy, Reply, Term};
use super::router::Router;
use super::shard::Shard;
use super::waiting::{capped, within};

/// Bound to one key's primary in one term. After `Fault::Unreachable`, ask the link for a new one.
pub(crate) struct Dedicated {
    router: Arc<Router>,
    key: String,
    home: Line,
    /// To the node that imports the key's slot, once the key has gone ahead of it.
    detour: Option<Line>,
}

struct Line {
    shard: Arc<Shard>,
    term: Term,
    connection: Connection,
}

impl Line {
    async fn open(router: &Router, shard: Arc<Shard>) -> Option<Self> {
        let context = &router.context;
        let (_, term) = shard.session()?;
        let opening = async {
            let connection = context.connect(&shard.address).await.ok()?;
            // The address may lead to another server by now.
            let beat = heartbeat(&connection, &context.clock);
            let beat = within(Instant::now() + context.timeout, beat).await?.ok()?;
            (beat.role == Role::Primary(term)).then_some(connection)
        };
        let gone = async {
            router.until(|| !shard.is_up()).await;
            None
        };
        let connection = or(opening, gone).await?;
        Some(Self { shard, term, connection })
    }

    fn is_current(&self) -> bool {
        self.shard.term() == Some(self.term)
    }
}

impl Dedicated {
    pub(super) async fn open(router: Arc<Router>, key: &str) -> Option<Self> {
        let shard = router.routes().owner(key)?.clone();
        Some(Self {
            home: Line::open(&router, shard).await?,
            detour: None,
            key: key.to_owned(),
            router,
        })
    }

    /// Fails, also in mid-wait, once the server is not the key's primary or its term has changed.
    pub(crate) async fn send(&mut self, command: Command, limit: Duration) -> Result<Reply, Fault> {
        let sent = within(Instant::now() + capped(limit), self.follow(&command)).await;
        sent.flatten().unwrap_or_else(|| {
            // The command may still be blocking it.
            self.home.connection.close("given up".into());
            Err(Fault::Unreachable)
        })
    }

    async fn follow(&mut self, command: &Command) -> Option<Result<Reply, Fault>> {
        let mut attempt = Attempt::first(command);
        loop {
            let line = match attempt.asking {
                true => self.detour.as_ref()?,
                false => &self.home,
            };
            let term = line.term;
            let error = match self.exchange(line, attempt).await? {
                Ok(value) => return Some(Ok(Reply { value, term })),
                Err(error) => error,
            };
            match Remedy::of(&error) {
                Remedy::SendSource if !attempt.with_source => attempt.with_source = true,
                Remedy::Redirect { host, port, asking } if asking && !attempt.asking => {
                    self.open_detour(host, port).await?;
                    attempt.asking = true;
                }
                Remedy::Report => return Some(Err(Fault::Refused(error))),
                _ => {
                    self.router.context.doubt_routes();
                    return None;
                }
            }
        }
    }

    async fn exchange(&self, line: &Line, attempt: Attempt<'_>) -> Option<Answer> {
        let is_deposed = || {
            let routes = self.router.routes();
            let owner = routes.owner(&self.key);
            let is_home = owner.is_some_and(|owner| Arc::ptr_eq(owner, &self.home.shard));
            !(is_home && self.home.is_current() && line.is_current())
        };
        let deposed = async {
            self.router.until(is_deposed).await;
            None
        };
        let answered = async { pipeline(&line.connection, &[attempt], false).await.ok()?.pop() };
        or(deposed, answered).await
    }

    async fn open_detour(&mut self, host: &str, port: u16) -> Option<()> {
        let address = self.home.shard.address.announced(host, port)?;
        let shard = self.router.visit(&address)?;
        let known = self.detour.as_ref();
        if !known.is_some_and(|line| Arc::ptr_eq(&line.shard, &shard)) {
            self.router.until(|| shard.was_tried()).await;
            self.detour = Some(Line::open(&self.router, shard).await?);
        }
        Some(())
    }
}
