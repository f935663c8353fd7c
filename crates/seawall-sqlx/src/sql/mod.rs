//! All that differs from one database to the next.
//!
//! Each dialect's triggers do the same job: for a changed row, note the view's old and new key in the
//! outbox, or [`CLEAR`] if the key cannot be had. They also keep the outbox bounded, by putting a
//! `CLEAR` in the place of rows that nobody has drained.

mod mysql;
mod postgres;
mod sqlite;

use crate::Feed;
use crate::feed::{Table, Watch};

/// As a `row_key`: anything in the view may have changed.
pub(crate) const CLEAR: &str = "*";
/// As a `row_key`: the view has just got its triggers.
pub(crate) const INSTALLED: &str = "+";

/// Past this many rows, the triggers trim the outbox.
pub(crate) const MOST_ROWS: usize = 50_000;
/// One row in this many looks whether to trim. A prime, so that no stride of ids misses it.
const TRIM_EVERY: usize = 1_021;

/// A longer `row_key` becomes [`CLEAR`].
const LONGEST_KEY: usize = 2_000;
/// Values are cut to this before they are encoded. One that was cut makes too long a key.
const CUT_AT: usize = LONGEST_KEY / 2 + 1;

/// A kind of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// PostgreSQL 13 or later.
    Postgres,
    /// MySQL 8.0.29 or later, or MariaDB 10.6 or later.
    MySql,
    /// SQLite.
    Sqlite,
}

/// Something to say at start-up, if the query returns a row.
pub(crate) struct Caveat {
    pub query: String,
    pub message: String,
}

pub(crate) trait Sql: Sync {
    fn create_outbox(&self, feed: &Feed) -> Vec<String>;
    fn create_triggers(&self, feed: &Feed, watch: &Watch) -> Vec<String>;
    /// The ends of the names of a view's triggers.
    fn events(&self) -> &'static [&'static str] {
        &["insert", "update", "delete"]
    }
    fn drop_triggers(&self, feed: &Feed, view: &str) -> Vec<String> {
        let drop = |event| format!("DROP TRIGGER IF EXISTS {}_{event}", feed.object(view));
        self.events().iter().map(drop).collect()
    }
    fn drop_outbox(&self, feed: &Feed) -> Vec<String> {
        vec![format!("DROP TABLE IF EXISTS {}", feed.outbox())]
    }
    /// Runs `statements` so that they give up before writers queue behind them for long.
    fn briefly(&self, statements: &str) -> String;
    /// Undoes what `briefly`, failed or not, did to the session.
    fn restore_session(&self) -> Option<&'static str> {
        None
    }

    /// Queries for names. A table that is missing has no columns.
    fn columns(&self, table: &Table) -> String;
    fn is_same_column(&self, listed: &str, named: &str) -> bool {
        listed.to_lowercase() == named.to_lowercase()
    }
    fn working_triggers(&self, feed: &Feed, table: &Table) -> String;
    /// Anything that may be named after a view.
    fn view_objects(&self) -> &'static str;
    fn caveats(&self, feed: &Feed, watch: &Watch) -> Vec<Caveat>;
    /// Why the view cannot be followed at all.
    fn obstacle(&self, watch: &Watch) -> Caveat;

    /// Milliseconds since 1970.
    fn now(&self) -> &'static str;
    fn text(&self, value: &str) -> String {
        format!("CAST({value} AS TEXT)")
    }
    /// Goes before each statement on the outbox, to keep the pool's own settings from mattering.
    fn preamble(&self) -> &'static str;
    /// Locks nothing but those rows.
    fn delete(&self, feed: &Feed, view: &str, ids: &str) -> String {
        format!("DELETE FROM {} WHERE view_id = '{view}' AND id IN ({ids})", feed.outbox())
    }
}

impl Dialect {
    pub(crate) fn sql(self) -> &'static dyn Sql {
        match self {
            Self::Postgres => &postgres::Postgres,
            Self::MySql => &mysql::MySql,
            Self::Sqlite => &sqlite::Sqlite,
        }
    }

    /// Then ids are in commit order, and any write of ours gets in the way of the user's.
    pub(crate) fn has_one_writer(self) -> bool {
        self == Self::Sqlite
    }

    pub(crate) fn install<'a>(
        self,
        feed: &Feed,
        watches: impl IntoIterator<Item = &'a Watch>,
    ) -> Vec<String> {
        let sql = self.sql();
        let mut statements = sql.create_outbox(feed);
        for watch in watches {
            statements.extend(sql.create_triggers(feed, watch));
            statements.push(note(feed, &format!("'{}'", watch.id), &literal(INSTALLED), sql.now()));
        }
        statements
    }

    pub(crate) fn uninstall<'a>(
        self,
        feed: &Feed,
        views: impl IntoIterator<Item = &'a String>,
    ) -> Vec<String> {
        let triggers = views.into_iter().flat_map(|view| self.sql().drop_triggers(feed, view));
        triggers.chain(self.sql().drop_outbox(feed)).collect()
    }
}

fn note(feed: &Feed, view: &str, key: &str, now: &str) -> String {
    format!(
        "INSERT INTO {} (view_id, row_key, noted_at) VALUES ({view}, {key}, {now})",
        feed.outbox()
    )
}

fn quoted(name: &str, quote: &str) -> String {
    format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
}

fn literal(text: &str) -> String {
    quoted(text, "'")
}

fn list<T: AsRef<str>>(items: &[T], between: &str, each: impl Fn(&str) -> String) -> String {
    items.iter().map(|item| each(item.as_ref())).collect::<Vec<_>>().join(between)
}

/// Whether an update concerns the view, given the test for one column.
fn concerns(watch: &Watch, differs: impl Fn(&str) -> String) -> String {
    match (&watch.view.depends_on, &watch.view.columns()[..]) {
        (None, _) => "1 = 1".into(),
        (Some(_), []) => "1 = 0".into(),
        (Some(_), columns) => list(columns, "\n      OR ", differs),
    }
}

/// The row's `row_key`, given the expression for one column and the way to join them with commas.
fn row_key(
    watch: &Watch,
    cell: impl Fn(&str) -> String,
    join: impl Fn(Vec<String>) -> String,
) -> String {
    let cells: Vec<_> = watch.view.key.iter().map(|column| cell(column)).collect();
    if cells.is_empty() { "'-'".into() } else { join(cells) }
}

fn loose_key(watch: &Watch) -> String {
    format!(
        "{watch} has a key column that ignores case or accents, and only the spelling in the row is \
         invalidated: look entries up by that spelling, or normalise both with `View::keys_from`"
    )
}
