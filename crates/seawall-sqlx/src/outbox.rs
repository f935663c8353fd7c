//! Reading and deleting the outbox's rows.
//!
//! Nothing is claimed or locked while an invalidation is on its way, so a node that dies or freezes
//! holds nobody up. Two nodes may handle one row, which does no harm. Rows are deleted by the ids
//! that were read, never by range: a smaller id may commit later.
//!
//! SQLite has one writer, and a write of ours fails any transaction that has read and is about to
//! write. There, delivered rows are passed over, and deleted when the outbox falls quiet.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use tokio::time::Instant;

use crate::error::failed_to;
use crate::pool::{Reply, Session};
use crate::sql::{CLEAR, INSTALLED, MOST_ROWS};
use crate::{Dialect, Error, Feed};

pub(crate) const KEYS_AT_A_TIME: usize = 2_000;
/// More than the triggers let a view have, so that one clear does for a whole backlog.
const IDS_AT_A_TIME: usize = 2 * MOST_ROWS;
const IDS_A_DELETE: usize = 500;

const QUIET: Duration = Duration::from_secs(2);
const MOST_PASSED_OVER: usize = 10_000;

pub(crate) struct Outbox {
    pub feed: Feed,
    dialect: Dialect,
    /// For each view, the newest row that was delivered and not yet deleted.
    passed: HashMap<String, Position>,
    passed_rows: usize,
    last_passed: Instant,
}

/// The time tells a delivered row from one in an outbox that was recreated, where ids start anew.
#[derive(Clone, Copy, Default)]
struct Position {
    id: i64,
    noted_at: i64,
}

/// What waits for one view.
pub(crate) struct Backlog {
    pub view: String,
    pub rows: u64,
    pub holds_a_clear: bool,
    pub age: Duration,
}

pub(crate) struct Row {
    position: Position,
    pub key: String,
}

impl Outbox {
    pub(crate) fn new(feed: Feed, dialect: Dialect) -> Self {
        Self { feed, dialect, passed: HashMap::new(), passed_rows: 0, last_passed: Instant::now() }
    }

    /// Fails for a user who may not delete, and on a read replica.
    pub(crate) async fn check_access(&self, session: &mut Session) -> Result<(), Error> {
        self.send(session, "delete from", self.dialect.sql().delete(&self.feed, "", "0"))
            .await
            .map(drop)
    }

    /// Only for this build's views. The rest is left to the builds that know it.
    pub(crate) async fn survey(&self, session: &mut Session) -> Result<Vec<Backlog>, Error> {
        let clears = format!("COUNT(CASE WHEN row_key IN ('{CLEAR}', '{INSTALLED}') THEN 1 END)");
        let age = format!("{} - MIN(noted_at)", self.dialect.sql().now());
        let views: Vec<_> = self.feed.watches.iter().map(|watch| self.waiting(&watch.id)).collect();
        let filter = format!("{} GROUP BY view_id", views.join(" OR "));
        let rows = self.select(session, ["view_id", "COUNT(*)", &clears, &age], &filter).await?;
        let backlog = |[view, rows, clears, age]: [String; 4]| {
            let age = Duration::from_millis(number::<i64>(&age)?.try_into().unwrap_or(0));
            Ok(Backlog { view, rows: number(&rows)?, holds_a_clear: clears != "0", age })
        };
        rows.into_iter().map(backlog).collect()
    }

    pub(crate) async fn read_keys(
        &self,
        session: &mut Session,
        view: &str,
    ) -> Result<Vec<Row>, Error> {
        self.read(session, view, "row_key", KEYS_AT_A_TIME).await
    }

    /// With keys cut to the one character that tells a marker.
    pub(crate) async fn read_ids(
        &self,
        session: &mut Session,
        view: &str,
    ) -> Result<Vec<Row>, Error> {
        self.read(session, view, "SUBSTR(row_key, 1, 1)", IDS_AT_A_TIME).await
    }

    async fn read(
        &self,
        session: &mut Session,
        view: &str,
        key: &str,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let filter =
            format!("{} ORDER BY {}.id LIMIT {limit}", self.waiting(view), self.feed.outbox());
        let rows = self.select(session, ["id", "noted_at", key], &filter).await?;
        let row = |[id, noted_at, key]: [String; 3]| {
            Ok(Row { position: Position { id: number(&id)?, noted_at: number(&noted_at)? }, key })
        };
        rows.into_iter().map(row).collect()
    }

    /// For rows that have been delivered. False if other nodes had deleted them all.
    pub(crate) async fn finish(
        &mut self,
        session: &mut Session,
        view: &str,
        rows: &[Row],
    ) -> Result<bool, Error> {
        if !self.dialect.has_one_writer() {
            return self.delete(session, view, rows).await;
        }
        let passed = self.passed.entry(view.into()).or_default();
        for Row { position, .. } in rows {
            *passed =
                Position { id: position.id, noted_at: position.noted_at.max(passed.noted_at) };
        }
        self.passed_rows += rows.len();
        self.last_passed = Instant::now();
        // Left in place, a marker would clear the cache again for each node that starts.
        if rows.iter().any(|row| [CLEAR, INSTALLED].contains(&&*row.key)) {
            self.delete_passed(session).await?;
        }
        Ok(true)
    }

    /// Whether it is time to delete the rows that were passed over.
    pub(crate) fn is_untidy(&self) -> bool {
        self.passed_rows >= MOST_PASSED_OVER
            || self.passed_rows > 0 && self.last_passed.elapsed() >= QUIET
    }

    pub(crate) async fn delete_passed(&mut self, session: &mut Session) -> Result<(), Error> {
        let outbox = self.feed.outbox();
        for view in self.passed.keys() {
            let sql = format!(
                "DELETE FROM {outbox} WHERE view_id = '{view}' AND NOT {}",
                self.waiting(view)
            );
            self.send(session, "delete from", sql).await?;
        }
        self.passed.clear();
        self.passed_rows = 0;
        Ok(())
    }

    pub(crate) async fn delete_unknown_views(&self, session: &mut Session) -> Result<(), Error> {
        for [view] in self.select(session, ["view_id"], "1 = 1 GROUP BY view_id").await? {
            let is_id = self.feed.view_of(&self.feed.object(&view)) == Some(&view);
            while is_id && self.feed.find(&view).is_none() {
                let rows = self.read_ids(session, &view).await?;
                if !self.delete(session, &view, &rows).await? {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn delete(&self, session: &mut Session, view: &str, rows: &[Row]) -> Result<bool, Error> {
        let mut deleted = 0;
        for rows in rows.chunks(IDS_A_DELETE) {
            let ids: Vec<_> = rows.iter().map(|row| row.position.id.to_string()).collect();
            let sql = self.dialect.sql().delete(&self.feed, view, &ids.join(","));
            deleted += self.send(session, "delete from", sql).await?.changed;
        }
        Ok(deleted > 0)
    }

    /// The condition for a view's undelivered rows.
    fn waiting(&self, view: &str) -> String {
        match self.passed.get(view) {
            Some(Position { id, noted_at }) => {
                format!("(view_id = '{view}' AND (id > {id} OR noted_at > {noted_at}))")
            }
            None => format!("view_id = '{view}'"),
        }
    }

    async fn select<const N: usize>(
        &self,
        session: &mut Session,
        columns: [&str; N],
        filter: &str,
    ) -> Result<Vec<[String; N]>, Error> {
        let columns = columns.map(|column| self.dialect.sql().text(column)).join(", ");
        let sql = format!("SELECT {columns} FROM {} WHERE {filter}", self.feed.outbox());
        let rows = self.send(session, "read", sql).await?.rows;
        rows.into_iter().map(|row| row.try_into().map_err(|_| malformed())).collect()
    }

    async fn send(&self, session: &mut Session, verb: &str, sql: String) -> Result<Reply, Error> {
        let reply = session.send(format!("{}{sql}", self.dialect.sql().preamble())).await;
        reply.map_err(failed_to(format!("{verb} the outbox {}", self.feed.outbox())))
    }
}

fn number<T: FromStr>(text: &str) -> Result<T, Error> {
    text.parse().map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::Schema("the outbox holds a row that no trigger wrote".into())
}
