//! The link against real servers.

mod access;
mod cluster;
mod commands;
mod failover;
mod log;
mod outages;
mod urls;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use seawall_testkit::eventually_blocking as eventually;
use tokio::task::JoinHandle;

use super::{Command, Fault, Link, RedisUrl, Reply, Script, Term, Value};
use crate::clock::Clock;
use crate::runtime;

/// No healthy server takes this long, however overloaded the machine.
const PATIENT: Duration = Duration::from_secs(30);
/// For tests in which the breaker must open. They allow for it opening at other times too.
const HASTY: Duration = Duration::from_millis(400);
/// A test that waited this out would hang, so ending at all shows that it did not.
const ENDLESS: Duration = Duration::MAX;

static SET_AND_ECHO: Script = Script::new("redis.call('SET', KEYS[1], ARGV[1]) return ARGV[1]");

struct Client {
    link: Arc<Link>,
    new_terms: Arc<AtomicUsize>,
}

impl Client {
    fn start(url: &str, timeout: Duration) -> Self {
        let new_terms = Arc::new(AtomicUsize::new(0));
        let counter = new_terms.clone();
        let count = Box::new(move || _ = counter.fetch_add(1, Ordering::SeqCst));
        let url = RedisUrl::parse(url).unwrap();
        let link = Link::start(url, timeout, Clock::default(), count);
        Self { link, new_terms }
    }

    fn connected(url: &str, timeout: Duration) -> Self {
        let client = Self::start(url, timeout);
        client.until_up();
        client
    }

    fn until_up(&self) {
        eventually("the link is up", || self.link.all_up());
    }

    fn until_down(&self) {
        eventually("the link is down", || !self.link.all_up());
    }

    fn new_terms(&self) -> usize {
        self.new_terms.load(Ordering::SeqCst)
    }

    fn send_within(&self, commands: Vec<Command>, budget: Duration) -> Vec<Result<Reply, Fault>> {
        let link = self.link.clone();
        join(runtime::own().spawn(async move { link.send(commands, budget).await }))
    }

    fn send(&self, commands: Vec<Command>) -> Vec<Result<Value, Fault>> {
        let outcomes = self.send_within(commands, ENDLESS).into_iter();
        outcomes.map(|outcome| Ok(outcome?.value)).collect()
    }

    fn one(&self, command: Command) -> Result<Value, Fault> {
        self.send(vec![command]).remove(0)
    }

    /// Waits until the key reads as `value`, and returns the term of that reply.
    fn until_reads(&self, key: &str, value: Value) -> Term {
        let mut term = None;
        eventually(&format!("{key} reads as {value:?}"), || {
            let reply = self.send_within(vec![get(key)], HASTY).remove(0).ok();
            term = reply.filter(|it| it.value == value).map(|it| it.term);
            term.is_some()
        });
        term.unwrap()
    }

    /// Blocks on the stream, over a dedicated connection, until it gets a record.
    fn read_stream(&self, key: &str) -> JoinHandle<Result<Reply, Fault>> {
        let (link, key) = (self.link.clone(), key.to_owned());
        runtime::own().spawn(async move {
            let read = Command::routed("XREAD", &key).arg("BLOCK").arg(0);
            let read = read.arg("STREAMS").arg(key.as_str()).arg("0");
            let mut dedicated = link.dedicated(&key).await?;
            drop(link);
            dedicated.send(read, ENDLESS).await
        })
    }
}

fn join<T>(task: JoinHandle<T>) -> T {
    let limited = async { tokio::time::timeout(PATIENT * 4, task).await };
    runtime::own().block_on(limited).expect("it hangs").unwrap()
}

fn until_blocked(redis: &seawall_testkit::Redis) {
    let is_blocked = || redis.info("blocked_clients").unwrap() == "1";
    eventually("the read is blocked", is_blocked);
}

fn get(key: &str) -> Command {
    Command::new("GET", key)
}

fn set(key: &str, value: &str) -> Command {
    Command::new("SET", key).arg(value)
}

fn set_by_script(key: &str, value: &str) -> Command {
    Command::script(&SET_AND_ECHO, key).arg(value)
}

fn text(text: &str) -> Value {
    Value::Bytes(text.into())
}
