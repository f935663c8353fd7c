//! What the read path may do with a loader's errors.

use std::any::Any;
use std::error::Error as StdError;
use std::io;
use std::sync::Arc;

use crate::Error;

/// Why a read has no answer.
#[derive(Debug)]
pub enum Failure<E> {
    /// The loader's own error.
    Loader(E),
    /// The cache's.
    Cache(Error),
}

type Shared = Arc<dyn Any + Send + Sync>;

/// What is known about the error type `E`, without bounds on the read path.
pub struct Errors<E> {
    pub(crate) refusable: bool,
    pub(crate) cloning: Option<Cloning<E>>,
    pub(crate) is_outage: fn(&E) -> bool,
}

pub(crate) struct Cloning<E> {
    pub share: fn(&E) -> Shared,
    pub take: fn(&Shared) -> Option<E>,
}

impl<E> Errors<E> {
    /// A caller that is not `refusable` waits its turn. It can still fail with a bad setting or a cycle.
    pub fn new(refusable: bool) -> Self {
        Self { refusable, cloning: None, is_outage: |_| false }
    }

    /// Waiters get a clone of a failed load's error.
    pub fn cloned(self) -> Self
    where
        E: Clone + Send + Sync + 'static,
    {
        let cloning = Cloning {
            share: |error: &E| Arc::new(error.clone()),
            take: |shared| shared.downcast_ref().cloned(),
        };
        Self { cloning: Some(cloning), ..self }
    }

    /// Outages count against the breaker, and fail all waiters at once.
    pub fn outage_if(self, is_outage: fn(&E) -> bool) -> Self {
        Self { is_outage, ..self }
    }
}

impl<E> Copy for Errors<E> {}
impl<E> Clone for Errors<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Cloning<E> {}
impl<E> Clone for Cloning<E> {
    fn clone(&self) -> Self {
        *self
    }
}

/// Whether `error`, or one of its causes, says that a server is out of reach.
///
/// The attributes apply it to any error type. The typed API cannot see into a type of your own:
///
/// ```
/// #[derive(Debug, thiserror::Error)]
/// #[error("the query failed")]
/// struct QueryError(#[source] std::io::Error);
///
/// let builder = seawall::Cache::<u64, String>::builder("names")
///     .outage_if(|error: &QueryError| seawall::is_outage(error));
/// ```
pub fn is_outage(error: &(dyn StdError + 'static)) -> bool {
    use io::ErrorKind::*;
    std::iter::successors(Some(error), |error| (*error).source()).any(|error| {
        #[cfg(feature = "sqlx")]
        if let Some(error) = error.downcast_ref() {
            return is_sqlx_outage(error);
        } else if hides_sqlx_outage(error) {
            return true;
        }
        error.downcast_ref::<io::Error>().is_some_and(|error| {
            !is_ours(error)
                && matches!(
                    error.kind(),
                    ConnectionRefused
                        | ConnectionReset
                        | ConnectionAborted
                        | NotConnected
                        | BrokenPipe
                        | TimedOut
                        | HostUnreachable
                        | NetworkUnreachable
                        | NetworkDown
                )
        })
    })
}

/// A nested cache's refusal says nothing about this load's source.
fn is_ours(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<Error>())
}

#[cfg(feature = "sqlx")]
fn is_sqlx_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(error) => !is_ours(error),
        sqlx::Error::Tls(_)
        | sqlx::Error::PoolTimedOut
        | sqlx::Error::PoolClosed
        | sqlx::Error::WorkerCrashed => true,
        sqlx::Error::Database(error) => has_outage_code(&**error),
        _ => false,
    }
}

/// SQLSTATE: connection exceptions, shutting down or starting up, too many connections.
#[cfg(feature = "sqlx")]
fn has_outage_code(error: &dyn sqlx::error::DatabaseError) -> bool {
    let message = error.message();
    match error.code().as_deref() {
        // MySQL turns a connection away before it has agreed to send states.
        None => message == "Too many connections",
        Some("42000") => message.starts_with("User ") && message.contains("'max_user_connections'"),
        // One bad statement can have these two, and so can a lost server.
        Some("08P01") => !message.starts_with("bind message"),
        Some("08S01") => !message.contains("'max_allowed_packet'"),
        Some(code) => {
            code.len() == 5 && ["08", "57P", "53300"].iter().any(|class| code.starts_with(class))
        }
    }
}

/// `#[error(transparent)]` leaves a `sqlx::Error` out of the causes, and shows only its message and
/// its own cause. The whole message must match, so that quoted input cannot open a breaker.
#[cfg(feature = "sqlx")]
fn hides_sqlx_outage(error: &(dyn StdError + 'static)) -> bool {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls, WorkerCrashed};
    let reads_as = |outages: &[sqlx::Error]| {
        let message = error.to_string();
        outages.iter().any(|outage| outage.to_string() == message)
    };
    let Some(cause) = error.source() else {
        return reads_as(&[PoolTimedOut, PoolClosed, WorkerCrashed]);
    };
    if let Some(cause) = cause.downcast_ref::<Box<dyn sqlx::error::DatabaseError>>() {
        return has_outage_code(&**cause);
    }
    !cause.downcast_ref().is_some_and(is_ours)
        && reads_as(&[Io(io::Error::other(cause.to_string())), Tls(cause.to_string().into())])
}

/// [`is_outage`] for the error types that can be recognised without a bound.
pub(crate) fn is_known_outage<E: 'static>(error: &E) -> bool {
    let error: &dyn Any = error;
    #[cfg(feature = "sqlx")]
    if let Some(error) = error.downcast_ref() {
        return is_sqlx_outage(error);
    }
    error.downcast_ref::<io::Error>().is_some_and(|error| is_outage(error))
        || error.downcast_ref::<anyhow::Error>().is_some_and(|error| is_outage(&**error))
        || error
            .downcast_ref::<Box<dyn StdError + Send + Sync>>()
            .is_some_and(|error| is_outage(&**error))
}
