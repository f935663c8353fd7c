//! What comes back from Redis.

use std::fmt;

/// A hash of the answering primary's `master_replid`, which changes on restart and on promotion,
/// and when it starts or drops its replication backlog.
pub(crate) type Term = u64;

/// Simple strings are `Bytes`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "redis"), allow(dead_code))]
pub(crate) enum Value {
    Nil,
    Int(i64),
    Bytes(Vec<u8>),
    List(Vec<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reply {
    pub value: Value,
    pub term: Term,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// No primary answered in time. The command may have run, or may still run.
    Unreachable,
    /// Redis answered with an error such as WRONGTYPE, OOM or NOPERM. The breaker stays closed.
    Refused(String),
}

/// A server's value, or its error line, which starts with the error's code.
pub(super) type Answer = Result<Value, String>;

/// Why a server cannot be used, in words for the log.
pub(super) type Cause = String;

impl Value {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// Redis sends some numbers as text.
    pub(super) fn number<T: TryFrom<i64>>(&self) -> Option<T> {
        let number = match self {
            Self::Int(number) => *number,
            _ => self.text()?.parse().ok()?,
        };
        number.try_into().ok()
    }

    /// Empty for anything but a list.
    pub(super) fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Looks `name` up in a list of alternating names and values.
    pub(super) fn entry(&self, name: &str) -> Option<&Value> {
        let mut pairs = self.items().chunks_exact(2);
        Some(&pairs.find(|pair| pair[0].text() == Some(name))?[1])
    }

    /// Looks `name` up in the text that INFO gives.
    pub(super) fn info(&self, name: &str) -> Option<&str> {
        let mut lines = self.text()?.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable => f.write_str("Redis is out of reach"),
            Self::Refused(error) => write!(f, "Redis refused a command: {error}"),
        }
    }
}

/// What an error line asks of the sender.
#[derive(Debug, PartialEq)]
pub(super) enum Remedy<'a> {
    /// MOVED or ASK. The host may be empty or `?`.
    Redirect {
        host: &'a str,
        port: u16,
        asking: bool,
    },
    TryAgain,
    SendSource,
    /// The server is no working primary.
    Leave,
    /// The Cluster is between primaries.
    Wait,
    Report,
}

impl<'a> Remedy<'a> {
    pub fn of(error: &'a str) -> Self {
        let (code, detail) = error.split_once(' ').unwrap_or((error, ""));
        match code {
            "MOVED" | "ASK" => Self::redirect(detail, code == "ASK").unwrap_or(Self::TryAgain),
            "TRYAGAIN" => Self::TryAgain,
            "NOSCRIPT" => Self::SendSource,
            "READONLY" | "LOADING" | "MASTERDOWN" | "BUSY" | "UNBLOCKED" | "NOAUTH" => Self::Leave,
            // Redis 6.2 wraps errors that arise inside a script.
            "ERR" if detail.contains("-READONLY ") => Self::Leave,
            "CLUSTERDOWN" => Self::Wait,
            _ => Self::Report,
        }
    }

    fn redirect(detail: &'a str, asking: bool) -> Option<Self> {
        let (_slot, endpoint) = detail.split_once(' ')?;
        let (host, port) = endpoint.rsplit_once(':')?;
        let port = port.parse().ok()?;
        Some(Self::Redirect { host, port, asking })
    }
}
