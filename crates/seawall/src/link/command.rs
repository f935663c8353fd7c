//! What is sent to Redis.

use std::sync::OnceLock;

/// A Lua script that takes one key.
pub(crate) struct Script {
    source: &'static str,
    sha: OnceLock<String>,
}

impl Script {
    pub(crate) const fn new(source: &'static str) -> Self {
        let sha = OnceLock::new();
        Self { source, sha }
    }

    fn sha(&self) -> &str {
        let digest = || sha1_smol::Sha1::from(self.source).digest().to_string();
        self.sha.get_or_init(digest)
    }
}

/// One command, routed by its one key. It must be idempotent, as it may be sent again.
#[derive(Clone)]
pub(crate) struct Command {
    verb: Verb,
    key: String,
    args: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
enum Verb {
    Keyed(&'static str),
    Routed(&'static str),
    Script(&'static Script),
}

impl Command {
    /// The key is the first argument.
    pub(crate) fn new(name: &'static str, key: impl Into<String>) -> Self {
        Self::of(Verb::Keyed(name), key)
    }

    /// Goes to the key's shard, without adding the key as an argument.
    pub(crate) fn routed(name: &'static str, key: &str) -> Self {
        Self::of(Verb::Routed(name), key)
    }

    /// The key is `KEYS[1]` and the arguments are `ARGV`.
    pub(crate) fn script(script: &'static Script, key: &str) -> Self {
        Self::of(Verb::Script(script), key)
    }

    fn of(verb: Verb, key: impl Into<String>) -> Self {
        let (key, args) = (key.into(), Vec::new());
        Self { verb, key, args }
    }

    pub(crate) fn arg(mut self, arg: impl Arg) -> Self {
        self.args.push(arg.into_bytes());
        self
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn is_plain_get(&self) -> bool {
        matches!(self.verb, Verb::Keyed("GET")) && self.args.is_empty()
    }

    pub(super) fn script_sha(&self) -> Option<&'static str> {
        match self.verb {
            Verb::Script(script) => Some(script.sha()),
            Verb::Keyed(_) | Verb::Routed(_) => None,
        }
    }

    /// The command as Redis reads it. A script goes by its digest unless `with_source`.
    pub(super) fn words(&self, with_source: bool) -> impl Iterator<Item = &[u8]> + Clone {
        let key = self.key.as_str();
        let (head, len) = match self.verb {
            Verb::Routed(name) => ([name, "", "", ""], 1),
            Verb::Keyed(name) => ([name, key, "", ""], 2),
            Verb::Script(script) if with_source => (["EVAL", script.source, "1", key], 4),
            Verb::Script(script) => (["EVALSHA", script.sha(), "1", key], 4),
        };
        let head = head.into_iter().take(len).map(str::as_bytes);
        head.chain(self.args.iter().map(Vec::as_slice))
    }
}

/// An argument of a [`Command`]. Owned ones are moved in.
pub(crate) trait Arg {
    fn into_bytes(self) -> Vec<u8>;
}

macro_rules! args {
    ($($kind:ty),*) => {$(
        impl Arg for $kind {
            fn into_bytes(self) -> Vec<u8> {
                self.into()
            }
        }
    )*};
}
args!(&str, &[u8], String, Vec<u8>);

impl Arg for u64 {
    fn into_bytes(self) -> Vec<u8> {
        self.to_string().into()
    }
}
