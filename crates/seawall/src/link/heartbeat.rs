//! Asks a server for its role, its term and its time.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::address::Address;
use super::connection::Connection;
use super::reply::{Cause, Term, Value};
use crate::clock::Clock;

pub(super) const HEARTBEAT: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Primary(Term),
    ReplicaOf(Address),
}

impl Role {
    /// Reads the reply to `INFO replication`.
    pub fn of(info: &Value) -> Result<Self, Cause> {
        let role = || match info.info("role")? {
            "master" => Some(Self::Primary(xxh3_64(info.info("master_replid")?.as_bytes()))),
            _ => {
                let port = info.info("master_port")?.parse().ok()?;
                Some(Self::ReplicaOf(Address::new(info.info("master_host")?, port)))
            }
        };
        role().ok_or_else(|| {
            "INFO shows no role or no master_replid \
            (for a sentinel, write redis+sentinel://host:port/service)"
                .into()
        })
    }
}

pub(super) struct Beat {
    pub role: Role,
    /// The server's clock minus ours, in milliseconds. Never too small.
    pub clock_offset: i64,
}

pub(super) async fn heartbeat(connection: &Connection, clock: &Clock) -> Result<Beat, Cause> {
    let sent = clock.now();
    // Of these, only PING fails while a snapshot is loading.
    let [time, info, _] = connection.ask([&["TIME"], &["INFO", "replication"], &["PING"]]).await?;
    let time = millis_rounded_up(&time).ok_or("the reply to TIME is not a time")?;
    Ok(Beat { role: Role::of(&info)?, clock_offset: time.saturating_sub_unsigned(sent) })
}

fn millis_rounded_up(time: &Value) -> Option<i64> {
    let [seconds, micros] = time.items() else {
        return None;
    };
    let millis = micros.number::<u32>()?.div_ceil(1000);
    let whole = seconds.number::<i64>()?.checked_mul(1000)?;
    whole.checked_add(millis.into())
}
