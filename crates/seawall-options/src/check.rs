//! Which values are allowed.

use std::time::Duration;

use crate::{Problem, may_hold_password};

/// Leaves room for the envelope within Redis's limit of 512 MiB.
const MAX_VALUE_BYTES: u64 = 500 << 20;
const MAX_SOURCE_BYTES: usize = 200;

/// Fails with `problem` unless the condition holds.
pub fn require(holds: bool, problem: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(problem.into()) }
}

/// At least 1.
pub fn positive<T: Copy + Into<u64>>(count: &T) -> Result<(), Problem> {
    require((*count).into() > 0, "must be at least 1")
}

/// At least a millisecond.
pub fn not_instant(span: &Duration) -> Result<(), Problem> {
    require(*span >= Duration::from_millis(1), "must be at least 1ms")
}

/// At least 0 and below 1.
pub fn below_one(share: &f64) -> Result<(), Problem> {
    require(
        (0.0..1.0).contains(share),
        "must be at least 0 and below 1: 0.1 makes lifetimes up to 10% shorter",
    )
}

/// A size that Redis accepts for a value.
pub fn fits_redis(bytes: &u64) -> Result<(), Problem> {
    positive(bytes)?;
    require(*bytes <= MAX_VALUE_BYTES, "must be at most 500MiB")
}

/// A short, printable name that is not a URL.
pub fn source_name(name: &str) -> Result<(), Problem> {
    require(!may_hold_password(name), "expected a name for the database, not its URL")?;
    require(
        (1..=MAX_SOURCE_BYTES).contains(&name.trim().len()) && !name.contains(char::is_control),
        "expected a name of 1 to 200 bytes, without control characters",
    )
}
