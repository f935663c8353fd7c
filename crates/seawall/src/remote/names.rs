//! Seawall's key names in Redis, without the namespace in front. The change log uses the same ones.
//!
//! Escaping keeps them unambiguous, on one line, and free of the braces that choose a Cluster slot.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::{
    AsciiSet, CONTROLS, PercentEncode, percent_decode_str, utf8_percent_encode,
};

const IN_KEYS: &AsciiSet = &CONTROLS.add(b'%').add(b'{').add(b'}');
const IN_CACHE_NAMES: &AsciiSet = &IN_KEYS.add(b'=');

pub(super) const EVERYTHING: &str = "all";
pub(super) const LOG: &str = "log";

/// What can be invalidated. Deleting its Redis key does it: for all but an entry, that key holds a
/// generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target<'a> {
    Entry {
        cache: Cow<'a, str>,
        key: Cow<'a, str>,
    },
    Cache(Cow<'a, str>),
    Tag(Cow<'a, str>),
    /// A cache's filter, which has been caught wrong. It is only ever announced.
    Filter(Cow<'a, str>),
    Everything,
}

impl<'a> Target<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let text = |escaped: &'a str| percent_decode_str(escaped).decode_utf8().ok();
        Some(match name.split_once(':') {
            Some(("e", entry)) => {
                let (cache, key) = entry.split_once('=')?;
                Self::Entry { cache: text(cache)?, key: text(key)? }
            }
            Some(("c", cache)) => Self::Cache(text(cache)?),
            Some(("t", tag)) => Self::Tag(text(tag)?),
            Some(("f", cache)) => Self::Filter(text(cache)?),
            None if name == EVERYTHING => Self::Everything,
            _ => return None,
        })
    }

    /// The next larger target, which stands in for many when a queue overflows.
    pub(super) fn widened(self) -> Self {
        match self {
            Self::Entry { cache, .. } | Self::Cache(cache) | Self::Filter(cache) => {
                Self::Cache(cache)
            }
            Self::Tag(_) | Self::Everything => Self::Everything,
        }
    }
}

pub(super) fn escape_key(key: &str) -> PercentEncode<'_> {
    utf8_percent_encode(key, IN_KEYS)
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = utf8_percent_encode;
        match self {
            Self::Entry { cache, key } => {
                write!(f, "e:{}={}", escape(cache, IN_CACHE_NAMES), escape_key(key))
            }
            Self::Cache(cache) => write!(f, "c:{}", escape(cache, IN_CACHE_NAMES)),
            Self::Tag(tag) => write!(f, "t:{}", escape(tag, IN_KEYS)),
            Self::Filter(cache) => write!(f, "f:{}", escape(cache, IN_CACHE_NAMES)),
            Self::Everything => f.write_str(EVERYTHING),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_pinned_and_read_back() {
        let entry = |cache: &'static str, key: &'static str| Target::Entry {
            cache: cache.into(),
            key: key.into(),
        };
        for (target, name) in [
            (entry("shop::product", "42"), "e:shop::product=42"),
            (entry("a=b", r#"{"é":"=%"}"#), r#"e:a%3Db=%7B"%C3%A9":"=%25"%7D"#),
            (Target::Cache("shop::product".into()), "c:shop::product"),
            (Target::Tag("user:{7}\n".into()), "t:user:%7B7%7D%0A"),
            (Target::Filter("shop::product".into()), "f:shop::product"),
            (Target::Everything, "all"),
        ] {
            assert_eq!(target.to_string(), name);
            assert_eq!(Target::parse(name), Some(target));
        }
    }
}
