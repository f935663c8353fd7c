//! What a fleet keeps in Redis about itself: who is in it, and small notices for all to read.
//! Every key expires, and one that holds garbage reads as missing.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Remote, names};
use crate::clock::Millis;
use crate::link::{Command, Fault, Script, Value};
use crate::runtime;

static ENROL: Script = Script::new(include_str!("lua/enrol.lua"));
static POST: Script = Script::new(include_str!("lua/post.lua"));

/// A sorted set whose members drop out unless they are listed again within `stay`.
#[derive(Clone, Copy)]
pub(crate) struct Roll {
    pub name: &'static str,
    pub stay: Millis,
}

const NODES: Roll = Roll { name: "nodes", stay: 5_000 };

/// Longer than any two nodes' wall clocks differ.
const CLAIM_KEPT: Millis = 60 * 60 * 1000;
const LONGEST_NOTICE: u64 = 1 << 20;

pub(super) fn text(value: Value) -> Option<String> {
    match value {
        Value::Bytes(bytes) => String::from_utf8(bytes).ok(),
        _ => None,
    }
}

impl Remote {
    /// Sends commands from any thread.
    pub(super) async fn request_all(&self, commands: Vec<Command>) -> Vec<Result<Value, Fault>> {
        let (link, timeout, count) = (self.link.clone(), self.timeout, commands.len());
        let replies = runtime::own().spawn(async move { link.send(commands, timeout).await }).await;
        let replies = replies.unwrap_or_else(|_| vec![Err(Fault::Unreachable); count]);
        replies.into_iter().map(|reply| Ok(reply?.value)).collect()
    }

    pub(super) async fn request(&self, command: Command) -> Result<Value, Fault> {
        self.request_all(vec![command]).await.pop().unwrap_or(Err(Fault::Unreachable))
    }

    /// Returns how many are listed.
    pub(crate) async fn enrol(&self, roll: Roll, member: &str) -> Result<u32, Fault> {
        let enrol = Command::script(&ENROL, &self.key(roll.name)).arg(roll.stay).arg(member);
        match self.request(enrol).await? {
            Value::Int(count) => Ok(count.try_into().unwrap_or(u32::MAX)),
            _ => Err(Fault::Unreachable),
        }
    }

    pub(crate) async fn listed(&self, roll: Roll) -> Result<Vec<String>, Fault> {
        match self.request(Command::script(&ENROL, &self.key(roll.name)).arg(roll.stay)).await? {
            Value::List(members) => Ok(members.into_iter().filter_map(text).collect()),
            _ => Err(Fault::Unreachable),
        }
    }

    /// Counts this node as live for a few seconds. Returns how many are.
    pub(crate) async fn join_roster(&self) -> Result<u32, Fault> {
        let count = self.enrol(NODES, &self.node_id).await?;
        self.fleet_size.store(count, Ordering::Relaxed);
        Ok(count)
    }

    pub(crate) async fn live_nodes(&self) -> Result<Vec<String>, Fault> {
        self.listed(NODES).await
    }

    /// Spares the others the wait for this node to drop out.
    pub(crate) fn leave_roster(self: &Arc<Self>) {
        let leave = Command::new("ZREM", self.key(NODES.name)).arg(self.node_id.as_str());
        let remote = self.clone();
        runtime::own().spawn(async move { remote.request(leave).await });
    }

    /// True for one node, of all that ask about `task`.
    pub(crate) async fn is_first(&self, task: &str) -> Result<bool, Fault> {
        let claim = format!("SW1:{}", self.node_id);
        let post = Command::script(&POST, &self.key(&format!("once:{task}")));
        let stands =
            self.request(post.arg(CLAIM_KEPT).arg(claim.as_str()).arg("^SW1:%x+$")).await?;
        Ok(text(stands) == Some(claim))
    }

    pub(crate) async fn post_notice(
        &self,
        name: &str,
        text: String,
        span: Millis,
    ) -> Result<(), Fault> {
        self.request(Command::script(&POST, &self.key(name)).arg(span.max(1)).arg(text))
            .await
            .map(drop)
    }

    /// Its text, and how long it has left.
    pub(crate) async fn notice(&self, name: &str) -> Option<(String, Millis)> {
        let key = self.key(name);
        let read = Command::new("GETRANGE", &key).arg(0).arg(LONGEST_NOTICE);
        match self.request_all(vec![read, Command::new("PTTL", &key)]).await.try_into() {
            Ok::<[_; 2], _>([Ok(value), Ok(Value::Int(left))]) => {
                text(value).zip(left.try_into().ok())
            }
            _ => None,
        }
    }

    pub(crate) fn is_up(&self) -> bool {
        self.link.all_up()
    }

    /// At least the shard with the log is up.
    pub(crate) fn is_reachable(&self) -> bool {
        self.can_reach(names::LOG)
    }

    pub(crate) fn last_trouble(&self) -> Option<String> {
        self.link.last_trouble()
    }

    pub(crate) fn log_lag(&self) -> Option<Millis> {
        let until = Some(self.current_until.load(Ordering::Acquire)).filter(|until| *until > 0)?;
        Some((self.clock.now() + self.max_lag).saturating_sub(until + self.clock.error()))
    }
}
