//! What the cache itself can say in place of a value.

use std::io;
use std::time::Duration;

use humantime::format_duration;

/// Why Seawall could not answer. A loader's own errors reach the caller unchanged.
///
/// No variant holds a key or a password. Redis trouble is never an error: reads go on without it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The load was refused, to protect the database.
    #[error("cache `{cache}` refused a load: {reason}")]
    Overloaded {
        /// The cache's name.
        cache: String,
        /// Which limit was reached, with the option that sets it.
        reason: String,
    },
    /// The [`caller`](crate::caller) has asked for too many absent keys of late.
    #[error(
        "cache `{cache}` refused a load: this caller asked for too many absent keys (option `miss_budget`)"
    )]
    OverBudget {
        /// The cache's name.
        cache: String,
    },
    /// The call, waits included, took longer than `timeout`.
    #[error("cache `{cache}` timed out after {} (option `timeout`)", format_duration(*.after))]
    TimedOut {
        /// The cache's name.
        cache: String,
        /// The `timeout` in force.
        after: Duration,
    },
    /// The database is out of reach: a shared load failed with an outage, or the breaker is open.
    #[error("the source of cache `{cache}` is unavailable: {cause}")]
    Unavailable {
        /// The cache's name.
        cache: String,
        /// What went wrong.
        cause: String,
    },
    /// A loader keeps asking for the key that it is loading.
    #[error("a loader of cache `{cache}` keeps asking for the key that it is loading")]
    Cycle {
        /// The cache's name.
        cache: String,
    },
    /// A setting is unknown or has a bad value.
    #[error("bad Seawall setting `{setting}`: {problem}")]
    Config {
        /// The option, variable or file, as the user spelled it.
        setting: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    pub(crate) fn config(setting: impl ToString, problem: impl ToString) -> Self {
        Self::Config { setting: setting.to_string(), problem: problem.to_string() }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Overloaded { .. } => io::ErrorKind::ResourceBusy,
            Error::OverBudget { .. } => io::ErrorKind::QuotaExceeded,
            Error::TimedOut { .. } => io::ErrorKind::TimedOut,
            Error::Unavailable { .. } => io::ErrorKind::NotConnected,
            Error::Cycle { .. } => io::ErrorKind::Deadlock,
            Error::Config { .. } => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

#[cfg(feature = "sqlx")]
impl From<Error> for sqlx::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Config { .. } => Self::Configuration(error.into()),
            _ => Self::Io(error.into()),
        }
    }
}
