//! Why a feed could not be installed or started.

/// Why a feed could not be installed or started. No variant holds a password or a row's data.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The feed's description cannot work.
    #[error("bad feed: {0}")]
    Feed(String),
    /// The database lacks a table, column or trigger that the feed needs.
    #[error("{0}")]
    Schema(String),
    /// The database was out of reach or refused a statement, as it does for a missing privilege.
    #[error("could not {action}: {source}")]
    Database {
        /// What was being done.
        action: String,
        /// The driver's error.
        source: sqlx::Error,
    },
    /// A cache's settings are bad.
    #[error(transparent)]
    Cache(#[from] seawall::Error),
}

pub(crate) fn failed_to(action: impl Into<String>) -> impl FnOnce(sqlx::Error) -> Error {
    |source| Error::Database { action: action.into(), source }
}
