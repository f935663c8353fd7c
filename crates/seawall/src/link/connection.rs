//! A logged-in connection that anyone may close, which fails all its waiting commands at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_lite::future::or;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::address::Address;
use super::reply::{Answer, Cause, Value};
use super::tls::Tls;
use super::url::Login;
use super::waiting::within;
use super::wire::{Batch, Wire};
use crate::runtime::Task;

pub(super) const LOST: &str = "the connection was lost";

pub(super) struct Connection {
    wire: Wire,
    pulse: Arc<AtomicU64>,
    closed: Arc<SetOnce<Cause>>,
    _driver: Task,
}

impl Connection {
    pub async fn open(
        address: &Address,
        tls: Option<&Tls>,
        login: Option<&Login>,
        db: u32,
        limit: Duration,
    ) -> Result<Self, Cause> {
        let opening = async {
            let connection = Self::dial(address, tls).await?;
            if let Some(login) = login {
                connection.log_in(login).await?;
            }
            if db != 0 {
                connection.ask([&["SELECT", &db.to_string()]]).await?;
            }
            Ok(connection)
        };
        let late = || Err(format!("connecting took over {limit:?}"));
        let opened = within(Instant::now() + limit, opening).await;
        opened.unwrap_or_else(late)
    }

    async fn dial(address: &Address, tls: Option<&Tls>) -> Result<Self, Cause> {
        let pulse = Arc::<AtomicU64>::default();
        let (wire, driver) = Wire::open(address, tls, pulse.clone()).await?;
        let closed = Arc::new(SetOnce::new());
        let end = closed.clone();
        let _driver = Task::spawn(async move {
            or(async { _ = end.wait().await }, driver).await;
            _ = end.set(LOST.into());
        });
        Ok(Self { wire, pulse, closed, _driver })
    }

    async fn log_in(&self, login: &Login) -> Result<(), Cause> {
        let words = std::iter::once("AUTH").chain(login.user.as_deref());
        let mut batch = Batch::default();
        batch.push(words.map(str::as_bytes).chain([login.password.as_slice()]));
        match self.exchange(batch).await?.next() {
            Some(Err(error)) => Err(login_trouble(&error).into()),
            _ => Ok(()),
        }
    }

    /// One answer per command. Has no time limit of its own.
    pub async fn exchange(&self, batch: Batch) -> Result<impl Iterator<Item = Answer>, Cause> {
        let answers = self.wire.exchange(batch).await;
        answers.inspect_err(|cause| self.close(cause.clone()))
    }

    /// The link's own questions, where any error makes the server unusable.
    pub async fn ask<const N: usize>(&self, commands: [&[&str]; N]) -> Result<[Value; N], Cause> {
        let mut batch = Batch::default();
        for words in commands {
            batch.push(words.iter().map(|word| word.as_bytes()));
        }
        let answers = self.exchange(batch).await?.zip(commands);
        let values = answers.map(|(answer, words)| answer.map_err(|error| explain(words, &error)));
        let values: Vec<Value> = values.collect::<Result<_, _>>()?;
        values.try_into().map_err(|_| LOST.into())
    }

    /// Two equal readings mean that the server was silent between them.
    pub fn pulse(&self) -> u64 {
        self.pulse.load(Ordering::Relaxed)
    }

    /// The first cause stands.
    pub fn close(&self, cause: Cause) {
        _ = self.closed.set(cause);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.initialized()
    }

    pub async fn closed(&self) -> Cause {
        self.closed.wait().await.clone()
    }
}

/// Never the server's own words: "unknown command" quotes the arguments.
pub(super) fn login_trouble(error: &str) -> &'static str {
    if error.starts_with("WRONGPASS") {
        "wrong password or user name, or the user is disabled"
    } else if error.contains("without any password configured") {
        "the URL has a password, but the server has none"
    } else if error.contains("max number of clients") {
        "the server has reached its limit of clients"
    } else {
        "the server refused AUTH"
    }
}

fn explain(words: &[&str], error: &str) -> Cause {
    let command = words.join(" ");
    match error.split(' ').next() {
        Some("NOAUTH") => "the server wants a password, and the URL has none for it \
            (a sentinel's goes in the option sentinel_password)"
            .into(),
        Some("NOPERM") => format!("the user lacks permission for {command}"),
        _ => format!("{command} failed: {}", error.replace(char::is_control, " ")),
    }
}
