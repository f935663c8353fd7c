//! Where a server listens.

use std::fmt;

/// A host name or IP address (IPv6 without brackets), and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Self {
        let host = host.to_ascii_lowercase();
        Self { host, port }
    }

    /// An address as this Cluster node announced it. An empty host means "where you reached me",
    /// and `?` that the node does not know.
    pub fn announced(&self, host: &str, port: u16) -> Option<Self> {
        match host {
            "?" => None,
            "" => Some(Self::new(&self.host, port)),
            _ => Some(Self::new(host.trim_matches(['[', ']']), port)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
