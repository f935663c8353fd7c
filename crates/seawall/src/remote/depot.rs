//! One filter's part of Redis: the pieces of its snapshot, the turn to scan, and the log's past.
//! Any task may call it.

use std::sync::Arc;
use std::time::Duration;

use super::log::{self, Position, Record};
use super::{Remote, Target, unique};
use crate::clock::Millis;
use crate::link::{Command, Fault, Reply, Script, Term, Value};
use crate::runtime::{self, Task};

static TURN: Script = Script::new(include_str!("lua/turn.lua"));

const TURN_LASTS: Millis = 5_000;
const TURN_RENEWED_EVERY: Duration = Duration::from_secs(1);
const RECORDS_A_READ: u64 = 128;
/// No read waits for a snapshot, so it can take longer than `redis_timeout`.
const PATIENCE: Duration = Duration::from_secs(5);

/// A place in the change log, which means nothing under another primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bookmark {
    pub term: Term,
    pub epoch: u64,
    pub offset: u64,
}

pub(crate) struct Depot {
    pub remote: Arc<Remote>,
    prefix: String,
}

/// Keeps other nodes from scanning until it is dropped. It only saves work: two scans are harmless.
pub(crate) struct Turn {
    remote: Arc<Remote>,
    release: Command,
    _renewal: Task,
}

impl Remote {
    /// This node has applied every record up to there.
    pub(crate) fn bookmark(&self) -> Option<Bookmark> {
        let (term, Position { epoch, offset }) = (*self.followed.lock())?;
        Some(Bookmark { term, epoch, offset })
    }

    /// Stops at the first fault.
    async fn ask(&self, commands: Vec<Command>) -> Result<Vec<Reply>, Fault> {
        let (link, patience) = (self.link.clone(), self.timeout.max(PATIENCE));
        let sent = runtime::own().spawn(async move { link.send(commands, patience).await });
        sent.await.map_err(|_| Fault::Unreachable)?.into_iter().collect()
    }

    async fn ask_one(&self, command: Command) -> Result<Reply, Fault> {
        self.ask(vec![command]).await?.pop().ok_or(Fault::Unreachable)
    }
}

impl Depot {
    /// Builds that can read each other's tables have the same `family`.
    pub(crate) fn new(remote: Arc<Remote>, cache: &str, family: u64) -> Self {
        let prefix = remote.key(&format!("{}={family:016x}:", Target::Filter(cache.into())));
        Self { remote, prefix }
    }

    fn command(&self, verb: &'static str, piece: &str) -> Command {
        Command::new(verb, [&self.prefix, piece].concat())
    }

    /// With its time to live. Anything that Seawall would not have stored is `None`.
    pub(crate) async fn get(&self, piece: &str) -> Result<Option<(Vec<u8>, Millis)>, Fault> {
        let replies = match self
            .remote
            .ask(vec![self.command("GET", piece), self.command("PTTL", piece)])
            .await
        {
            Err(Fault::Refused(error)) if error.starts_with("WRONGTYPE") => return Ok(None),
            replies => replies?,
        };
        let mut values = replies.into_iter().map(|reply| reply.value);
        Ok(match (values.next(), values.next()) {
            (Some(Value::Bytes(bytes)), Some(Value::Int(left @ 0..))) => {
                Some((bytes, left as Millis))
            }
            _ => None,
        })
    }

    pub(crate) async fn set(&self, piece: &str, bytes: Vec<u8>, life: Millis) -> Result<(), Fault> {
        self.remote
            .ask_one(self.command("SET", piece).arg(bytes).arg("PX").arg(life))
            .await
            .map(drop)
    }

    /// What it misses expires.
    pub(crate) async fn delete(&self, pieces: impl Iterator<Item = String>) {
        let _ = self.remote.ask(pieces.map(|piece| self.command("DEL", &piece)).collect()).await;
    }

    /// `None` while another node has it.
    pub(crate) async fn take_turn(&self) -> Result<Option<Turn>, Fault> {
        let turn = Command::script(&TURN, &[&self.prefix, "turn"].concat()).arg(unique());
        let (hold, release) = (turn.clone().arg(TURN_LASTS), turn.arg(0));
        if self.remote.ask_one(hold.clone()).await?.value != Value::Int(1) {
            return Ok(None);
        }
        let remote = self.remote.clone();
        let renewal = Task::spawn(async move {
            loop {
                tokio::time::sleep(TURN_RENEWED_EVERY).await;
                let _ = remote.ask_one(hold.clone()).await;
            }
        });
        Ok(Some(Turn { remote: self.remote.clone(), release, _renewal: renewal }))
    }

    /// Gives `take` every invalidation from `bookmark` until now, this node's own included. False if
    /// some are lost, or `take` returned false.
    pub(crate) async fn replay(
        &self,
        bookmark: Bookmark,
        mut take: impl FnMut(Target) -> bool,
    ) -> Result<bool, Fault> {
        let (remote, key) = (&self.remote, self.remote.log_key());
        // The follower skips this node's records, so those still on their way would be missed.
        if !remote.deliver_earlier(PATIENCE).await {
            return Err(Fault::Unreachable);
        }
        let reply = remote.ask_one(remote.append([])).await?;
        let head = Position::parse(&reply.value).ok_or(Fault::Unreachable)?;
        let mut position = Position { epoch: bookmark.epoch, offset: bookmark.offset };
        if reply.term != bookmark.term
            || head.epoch != position.epoch
            || head.offset < position.offset
        {
            return Ok(false);
        }
        while position.offset < head.offset {
            let read =
                Command::routed("XREAD", &key).arg("COUNT").arg(RECORDS_A_READ).arg("STREAMS");
            let reply = remote.ask_one(read.arg(key.as_str()).arg(position.to_string())).await?;
            let items = log::items(&reply.value);
            if items.is_empty() || reply.term != bookmark.term {
                return Ok(false);
            }
            for item in items {
                let record = Record::after(position, item).filter(|record| {
                    record.lines.split('\n').filter_map(Target::parse).all(&mut take)
                });
                let Some(record) = record else { return Ok(false) };
                position = record.position;
            }
        }
        Ok(true)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (remote, release) = (self.remote.clone(), self.release.clone());
        runtime::own().spawn(async move { remote.ask_one(release).await });
    }
}
