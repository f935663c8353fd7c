//! The change log: one capped stream for each namespace, format version 1.
//!
//! A record's id is `epoch-offset`. The epoch is new whenever the stream is. The offset grows by each
//! record's weight, so a reader can tell that it missed nothing, and the stream is capped in bytes.
//! A record has one field, named for the version. Its lines are the sender, then the news.

use std::fmt;

use super::{Remote, names};
use crate::link::{Command, Script, Value};

static APPEND: Script = Script::new(include_str!("lua/append.lua"));

const VERSION: &[u8] = b"1";
const KEPT_BYTES: u64 = 8 << 20;
/// About what Redis spends on a record besides its text.
const RECORD_OVERHEAD: u64 = 24;
/// A namespace that no node uses leaves nothing behind after this long.
const IDLE_MILLIS: u64 = 24 * 60 * 60 * 1000;

/// Starts a line that says "the lease on this entry has ended". Other lines name what is invalid.
pub(super) const WAKE: &str = "w:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub epoch: u64,
    pub offset: u64,
}

impl Position {
    pub(super) fn parse(id: &Value) -> Option<Self> {
        let Value::Bytes(id) = id else { return None };
        let (epoch, offset) = str::from_utf8(id).ok()?.split_once('-')?;
        Some(Self { epoch: epoch.parse().ok()?, offset: offset.parse().ok()? })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.epoch, self.offset)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Record<'a> {
    pub position: Position,
    pub sender: &'a str,
    pub lines: &'a str,
}

pub(super) fn weight(text: &str) -> u64 {
    text.len() as u64 + RECORD_OVERHEAD
}

impl<'a> Record<'a> {
    /// `None` unless `item` is a well-formed record that directly follows `previous`.
    pub(super) fn after(previous: Position, item: &'a Value) -> Option<Self> {
        let [id, fields] = list(item)? else { return None };
        let [Value::Bytes(version), Value::Bytes(text)] = list(fields)? else { return None };
        let (position, text) = (Position::parse(id)?, str::from_utf8(text).ok()?);
        let expected = Position { offset: previous.offset.checked_add(weight(text))?, ..previous };
        let (sender, lines) = text.split_once('\n')?;
        (version == VERSION && position == expected).then_some(Self { position, sender, lines })
    }
}

fn list(value: &Value) -> Option<&[Value]> {
    match value {
        Value::List(items) => Some(items),
        _ => None,
    }
}

/// The records in XREAD's reply for one stream.
pub(super) fn items(reply: &Value) -> &[Value] {
    let records = || list(list(list(reply)?.first()?)?.get(1)?);
    records().unwrap_or_default()
}

impl Remote {
    pub(super) fn log_key(&self) -> String {
        self.key(names::LOG)
    }

    /// Answers with the new head. With no lines it only reads the head, starting a log if need be.
    pub(super) fn append<'a>(&self, lines: impl IntoIterator<Item = &'a str>) -> Command {
        let mut text = String::new();
        for line in lines {
            if text.is_empty() {
                text += &self.node_id;
            }
            text.extend(["\n", line]);
        }
        Command::script(&APPEND, &self.log_key())
            .arg(IDLE_MILLIS)
            .arg(KEPT_BYTES)
            .arg(weight(&text))
            .arg(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(id: &str, version: &str, text: &str) -> Value {
        let bytes = |text: &str| Value::Bytes(text.into());
        Value::List(vec![bytes(id), Value::List(vec![bytes(version), bytes(text)])])
    }

    #[test]
    fn version_1_is_pinned_and_anything_else_is_a_gap() {
        let (previous, text) = (Position { epoch: 7, offset: 100 }, "ab\ne:p=1\nt:x");
        let expected = Record {
            position: Position { epoch: 7, offset: 136 },
            sender: "ab",
            lines: "e:p=1\nt:x",
        };
        assert_eq!(Record::after(previous, &item("7-136", "1", text)), Some(expected));
        for (id, version) in [("7-137", "1"), ("8-136", "1"), ("7-136", "2"), ("x", "1")] {
            assert_eq!(Record::after(previous, &item(id, version, text)), None, "{id} {version}");
        }
    }
}
