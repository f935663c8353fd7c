//! SQLite. The triggers use only what old builds of it have, as any program may open the file.

use super::{
    CLEAR, CUT_AT, Caveat, LONGEST_KEY, MOST_ROWS, Sql, TRIM_EVERY, concerns, list, literal,
    loose_key, note, quoted, row_key,
};
use crate::Feed;
use crate::feed::{Table, Watch};

pub(super) struct Sqlite;

fn name(name: &str) -> String {
    quoted(name, "\"")
}

fn key(watch: &Watch, row: &str) -> String {
    let cell = |column: &str| {
        let value = format!("{row}.{}", name(column));
        format!(
            "CASE WHEN {value} IS NULL THEN '-' ELSE hex(substr(CAST({value} AS BLOB), 1, {CUT_AT})) END"
        )
    };
    row_key(watch, cell, |cells| cells.join("\n      || ',' || "))
}

impl Sql for Sqlite {
    fn create_outbox(&self, feed: &Feed) -> Vec<String> {
        let (outbox, index, trim) = (feed.outbox(), feed.object("by_view"), feed.object("trim"));
        let note_clear = note(feed, "NEW.view_id", &literal(CLEAR), self.now());
        vec![
            // Without AUTOINCREMENT an id is used again, and a slow node would delete the new row unread.
            format!(
                "CREATE TABLE IF NOT EXISTS {outbox} (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  noted_at INTEGER NOT NULL,
  view_id TEXT NOT NULL,
  row_key TEXT NOT NULL
)"
            ),
            format!("CREATE INDEX IF NOT EXISTS {index} ON {outbox} (view_id, id, noted_at)"),
            format!(
                "CREATE TRIGGER IF NOT EXISTS {trim} AFTER INSERT ON {outbox}
WHEN NEW.id % {TRIM_EVERY} = 0 AND (SELECT count(*) FROM {outbox} WHERE view_id = NEW.view_id) > {MOST_ROWS}
BEGIN
  DELETE FROM {outbox} WHERE view_id = NEW.view_id;
  {note_clear};
END"
            ),
        ]
    }

    fn create_triggers(&self, feed: &Feed, watch: &Watch) -> Vec<String> {
        let (outbox, stem, table) =
            (feed.outbox(), feed.object(&watch.id), name(&watch.table.name));
        let (view, clear, now) = (literal(&watch.id), literal(CLEAR), self.now());
        let concerned = concerns(watch, |column| {
            format!(
                "OLD.{0} IS NOT NEW.{0} COLLATE BINARY OR typeof(OLD.{0}) <> typeof(NEW.{0})",
                name(column)
            )
        });
        let trigger = |(event, rows): (&&str, &[&str])| {
            let when = if rows.len() > 1 { format!("\nWHEN {concerned}") } else { String::new() };
            let keys =
                list(rows, "\n    UNION ", |row| format!("SELECT {} AS one_key", key(watch, row)));
            format!(
                "CREATE TRIGGER IF NOT EXISTS {stem}_{event} AFTER {} ON {table}{when}
BEGIN
  INSERT INTO {outbox} (view_id, row_key, noted_at)
  SELECT {view}, CASE WHEN length(one_key) > {LONGEST_KEY} THEN {clear} ELSE one_key END, {now} FROM (
    {keys});
END",
                event.to_uppercase()
            )
        };
        self.events().iter().zip([&["NEW"][..], &["OLD", "NEW"], &["OLD"]]).map(trigger).collect()
    }

    fn briefly(&self, statements: &str) -> String {
        statements.into()
    }

    fn columns(&self, table: &Table) -> String {
        format!("SELECT name FROM pragma_table_xinfo({})", literal(&table.name))
    }

    fn working_triggers(&self, _: &Feed, table: &Table) -> String {
        format!("{} AND tbl_name = {} COLLATE NOCASE", self.view_objects(), literal(&table.name))
    }

    fn view_objects(&self) -> &'static str {
        "SELECT name FROM sqlite_master WHERE type = 'trigger'"
    }

    fn caveats(&self, _: &Feed, watch: &Watch) -> Vec<Caveat> {
        let (table, parts) = (literal(&watch.table.name), watch.view.key.len());
        let in_key = format!("name COLLATE NOCASE IN ({})", list(&watch.view.key, ", ", literal));
        vec![
            Caveat {
                query: "SELECT '' FROM pragma_journal_mode WHERE journal_mode NOT IN ('wal', 'memory')".into(),
                message: "the database is not in WAL mode, so reading the outbox briefly holds up writers: set journal_mode = WAL".into(),
            },
            // A replaced row is safe only if it must have the same key as the row that replaces it.
            Caveat {
                query: format!(
                    "SELECT '' FROM pragma_index_list({table}) AS listed WHERE \"unique\" \
                     AND (SELECT count(*) FROM pragma_index_info(listed.name) WHERE {in_key}) < {parts} \
                     UNION SELECT '' FROM pragma_table_info({table}) WHERE pk > 0 \
                     AND (SELECT count(*) FROM pragma_table_info({table}) WHERE pk > 0 AND {in_key}) < {parts}"
                ),
                message: format!(
                    "{watch} misses rows that REPLACE removes, unless the writer sets \
                     PRAGMA recursive_triggers = ON or uses ON CONFLICT DO UPDATE"
                ),
            },
            Caveat {
                query: format!(
                    "SELECT '' FROM pragma_index_list({table}) AS listed WHERE EXISTS \
                     (SELECT 1 FROM pragma_index_xinfo(listed.name) WHERE {in_key} AND upper(coll) = 'NOCASE')"
                ),
                message: loose_key(watch),
            },
        ]
    }

    fn obstacle(&self, _: &Watch) -> Caveat {
        Caveat {
            query: "SELECT '' FROM pragma_encoding WHERE encoding <> 'UTF-8'".into(),
            message: "only SQLite databases in UTF-8 can be followed".into(),
        }
    }

    fn now(&self) -> &'static str {
        "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"
    }

    fn preamble(&self) -> &'static str {
        ""
    }
}
