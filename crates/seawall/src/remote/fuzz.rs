//! Fuzzing of what is read from Redis. Checksums and offsets are made right, as no fuzzer could.

use super::envelope::{self, Envelope, FIELDS, MAGIC, checksum};
use super::log::{Position, Record, weight};
use super::names::Target;
use crate::link::Value;

/// An envelope that opens seals to the same fields, and its times can be added.
pub fn envelope(input: &[u8]) {
    const NAME: &str = "e:cache=1";
    _ = (Envelope::open(NAME, input), envelope::load_id(input), envelope::lease_ends(input));
    let head = [MAGIC, &[0; FIELDS - MAGIC.len() - 8], &checksum(NAME, input)].concat();
    if let Some(opened) = Envelope::open(NAME, &[&head, input].concat()) {
        assert!(opened.spans.from(opened.born).ends >= opened.born);
        assert_eq!(Envelope::open(NAME, &opened.seal(NAME, 1)), Some(opened));
    }
}

/// The input is the previous record's id, a zero byte, and the text. Each name reads back.
pub fn log_record(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let (Some(id), Some(text)) = (parts.next(), parts.next()) else { return };
    let Some(previous) = Position::parse(&Value::Bytes(id.into())) else { return };
    let offset = previous.offset.wrapping_add(weight(&String::from_utf8_lossy(text)));
    let item = Value::List(vec![
        Value::Bytes(Position { offset, ..previous }.to_string().into()),
        Value::List(vec![Value::Bytes("1".into()), Value::Bytes(text.into())]),
    ]);
    let Some(record) = Record::after(previous, &item) else { return };
    assert!(record.position.offset > previous.offset);
    for target in record.lines.lines().filter_map(Target::parse) {
        let name = target.to_string();
        assert!(!name.contains(['\n', '{', '}']));
        assert_eq!(Target::parse(&name), Some(target));
    }
}
