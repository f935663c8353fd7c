//! Which of sqlx's errors count as outages, in each of the usual wrappers.

use std::borrow::Cow;
use std::error::Error;
use std::io;

use seawall::cached;
use sqlx::error::{DatabaseError, ErrorKind};

use crate::support::isolated_blocking;

#[derive(Debug, thiserror::Error)]
enum AppError {
    #[error(transparent)]
    Transparent(sqlx::Error),
    #[error("the query failed")]
    Source(#[source] sqlx::Error),
    #[error("no product is named {0}")]
    Quoting(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Reply(Option<&'static str>, &'static str);

impl DatabaseError for Reply {
    fn message(&self) -> &str {
        self.1
    }
    fn code(&self) -> Option<Cow<'_, str>> {
        self.0.map(Cow::from)
    }
    fn as_error(&self) -> &(dyn Error + Send + Sync + 'static) {
        self
    }
    fn as_error_mut(&mut self) -> &mut (dyn Error + Send + Sync + 'static) {
        self
    }
    fn into_error(self: Box<Self>) -> Box<dyn Error + Send + Sync> {
        self
    }
    fn kind(&self) -> ErrorKind {
        ErrorKind::Other
    }
}

fn falls_back(error: impl Into<anyhow::Error>) -> bool {
    #[cached(ttl = "5m", fallback = 0, skip(error))]
    fn fails(error: anyhow::Error) -> anyhow::Result<u8> {
        Err(error)
    }
    let mut answered = false;
    isolated_blocking(|| answered = fails(error.into()).is_ok());
    answered
}

#[test]
fn a_wrapper_does_not_change_what_is_an_outage() {
    let cases: [(fn() -> sqlx::Error, bool); 15] = [
        (|| sqlx::Error::PoolTimedOut, true),
        (|| sqlx::Error::PoolClosed, true),
        (|| sqlx::Error::WorkerCrashed, true),
        (|| sqlx::Error::Io(io::ErrorKind::UnexpectedEof.into()), true),
        (|| sqlx::Error::Tls("no handshake".into()), true),
        (|| Reply(Some("57P03"), "the database system is starting up").into(), true),
        (|| Reply(Some("08P01"), "no more connections allowed").into(), true),
        (|| Reply(None, "Too many connections").into(), true),
        (
            || Reply(Some("42000"), "User a already has more than 'max_user_connections'").into(),
            true,
        ),
        (|| Reply(Some("42000"), "Syntax error near 'max_user_connections'").into(), false),
        (|| Reply(Some("08P01"), "bind message supplies 0 parameters").into(), false),
        (|| Reply(Some("08S01"), "Got a packet bigger than 'max_allowed_packet'").into(), false),
        (|| Reply(Some("23505"), "duplicate key").into(), false),
        (|| sqlx::Error::RowNotFound, false),
        (|| seawall::Error::Cycle { cache: "nested".into() }.into(), false),
    ];
    for (error, is_outage) in cases {
        let verdicts = [
            falls_back(error()),
            falls_back(AppError::Source(error())),
            falls_back(AppError::Transparent(error())),
        ];
        assert_eq!(verdicts, [is_outage; 3], "{}", error());
    }
}

#[test]
fn quoting_an_outage_is_not_one() {
    assert!(!falls_back(AppError::Quoting(sqlx::Error::PoolTimedOut.to_string())));
}
