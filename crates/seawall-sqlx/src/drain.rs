//! One pass over the outbox: read, invalidate, and only then delete.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use seawall::__private::Evictions;
use seawall::Delivery;

use crate::Error;
use crate::feed::Watch;
use crate::outbox::{Backlog, KEYS_AT_A_TIME, Outbox, Row};
use crate::pool::{Session, Source};
use crate::row_key::{RowKey, Unreadable};
use crate::sql::{CLEAR, INSTALLED};
use crate::status::Board;

/// A view with more rows waiting is cleared, which takes constant time.
const MOST_KEYS: u64 = 20_000;

pub(crate) struct Drain {
    pub pool: Arc<dyn Source>,
    pub outbox: Outbox,
    pub board: Arc<Board>,
    /// The views whose unreadable keys have been logged.
    pub warned: HashSet<String>,
}

/// How a pass ended. Of several views' endings, the last in this order counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pass {
    /// Another node did the same work sooner.
    Overtaken,
    Done,
    MoreWaits,
    Undelivered,
}

impl Drain {
    pub(crate) async fn pass(&mut self) -> Result<Pass, Error> {
        let backlogs = self.survey().await?;
        let mut pass = None;
        for backlog in &backlogs {
            pass = pass.max(Some(self.drain(backlog).await?));
        }
        if self.outbox.is_untidy() {
            self.outbox.delete_passed(&mut Session::open(&*self.pool).await?).await?;
        }
        Ok(pass.unwrap_or(Pass::Done))
    }

    pub(crate) async fn survey(&self) -> Result<Vec<Backlog>, Error> {
        let backlogs = self.outbox.survey(&mut Session::open(&*self.pool).await?).await?;
        self.board.surveyed(&backlogs);
        Ok(backlogs)
    }

    async fn drain(&mut self, backlog: &Backlog) -> Result<Pass, Error> {
        let Some(watch) = self.outbox.feed.find(&backlog.view).cloned() else {
            return Ok(Pass::Done);
        };
        let collapses = backlog.holds_a_clear || backlog.rows > MOST_KEYS;
        let mut session = Session::open(&*self.pool).await?;
        let rows = if collapses {
            self.outbox.read_ids(&mut session, &watch.id).await?
        } else {
            self.outbox.read_keys(&mut session, &watch.id).await?
        };
        // The user's pool gets its connection back while Redis is awaited.
        drop(session);
        if rows.is_empty() {
            return Ok(Pass::Done);
        }

        let keys = if collapses { None } else { self.evictions(&watch, &rows) };
        let is_clear = keys.is_none();
        let mut evictions = keys.unwrap_or_else(|| {
            let mut evictions = Evictions::new();
            watch.view.target.add_all(&mut evictions);
            evictions
        });
        // An install is no write that a replica could lag behind, and a second clear would undo a warm-up.
        let is_install = rows.iter().all(|row| row.key == INSTALLED);
        let invalidation = if is_install { evictions.send_once() } else { evictions.send() };
        if invalidation.await == Delivery::Pending {
            return Ok(Pass::Undelivered);
        }
        self.board.delivered(rows.len() as u64, is_clear);

        let mut session = Session::open(&*self.pool).await?;
        Ok(match self.outbox.finish(&mut session, &watch.id, &rows).await? {
            false => Pass::Overtaken,
            true if rows.len() >= KEYS_AT_A_TIME => Pass::MoreWaits,
            true => Pass::Done,
        })
    }

    /// `None` if only a clear covers the rows.
    fn evictions(&mut self, watch: &Watch, rows: &[Row]) -> Option<Evictions> {
        let keys: HashSet<_> = rows.iter().map(|row| &*row.key).collect();
        if keys.contains(CLEAR) || keys.contains(INSTALLED) {
            return None;
        }
        let mut evictions = Evictions::new();
        for key in keys {
            // It runs the user's code, whose panic must not end the feed.
            let add =
                AssertUnwindSafe(|| watch.view.target.add(&RowKey::decode(key)?, &mut evictions));
            match catch_unwind(add).unwrap_or(Err(Unreadable::Value)) {
                Ok(()) | Err(Unreadable::Null) => {}
                Err(error) => {
                    if self.warned.insert(watch.id.clone()) {
                        tracing::warn!(
                            "{watch} met {error}, so it is cleared; further clears are only counted"
                        );
                    }
                    return None;
                }
            }
        }
        Some(evictions)
    }
}
