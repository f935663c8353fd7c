//! MySQL and MariaDB.
//!
//! Triggers run with their definer's rights. The work is in keeping InnoDB's gap locks away from
//! the end of the outbox, where every writer inserts:
//!
//! - Nodes delete by primary key under READ COMMITTED.
//! - SKIP LOCKED is ignored inside triggers. So a trim finds its rows with a plain read, which sees
//!   only committed ones, and takes only the ids since the trim before, which no other trim wants.
//! - It runs at the writer's isolation level, and a row may have gone since the writer's snapshot.
//!   So it first puts a `fence` row at the end of its range, for any gap lock to stop at.
//! - A rare sweep collects what trims missed or rolled back. It keeps millions of ids behind them,
//!   as a trigger cannot catch a lock timeout.
//!
//! A statement that has noted [`MOST_ROWS`] notes only clears. It is known by its start time, unless
//! that is a whole second, as it is in a session that has pinned its clock.

use super::{
    CLEAR, CUT_AT, Caveat, LONGEST_KEY, MOST_ROWS, Sql, TRIM_EVERY, concerns, list, literal,
    loose_key, note, quoted, row_key,
};
use crate::Feed;
use crate::feed::{Table, Watch};

const SWEEP_EVERY: usize = TRIM_EVERY * 4_999;

pub(super) struct MySql;

fn name(name: &str) -> String {
    quoted(name, "`")
}

fn key(watch: &Watch, row: &str) -> String {
    let cell = |column: &str| {
        let value = format!("{row}.{}", name(column));
        format!(
            "IF({value} IS NULL, '-', IF(CHARSET({value}) = 'binary', HEX(LEFT({value}, {CUT_AT})), \
             HEX(CONVERT(LEFT({value}, {CUT_AT}) USING utf8mb4))))"
        )
    };
    row_key(watch, cell, |cells| format!("CONCAT_WS(',', {})", cells.join(",\n        ")))
}

/// A query on `information_schema`, for the table's rows in `from`.
fn about(table: &Table, select: &str, from: &str) -> String {
    format!(
        "SELECT CAST({select} AS CHAR) FROM information_schema.{from} WHERE table_schema = DATABASE() AND table_name = {}",
        literal(&table.name)
    )
}

impl Sql for MySql {
    fn create_outbox(&self, feed: &Feed) -> Vec<String> {
        let (outbox, procedure, clear) = (feed.outbox(), feed.object("note"), literal(CLEAR));
        let key = format!("IF(LENGTH(one_key) > {LONGEST_KEY}, {clear}, one_key)");
        let note_key = note(feed, "one_view", &key, self.now());
        let note_clear = note(feed, "old_view", &clear, self.now());
        vec![
            format!(
                "CREATE TABLE IF NOT EXISTS {outbox} (
  id BIGINT NOT NULL AUTO_INCREMENT,
  fence TINYINT NOT NULL DEFAULT 0,
  noted_at BIGINT NOT NULL,
  view_id CHAR(12) NOT NULL,
  row_key VARCHAR({LONGEST_KEY}) NOT NULL,
  PRIMARY KEY (id, fence),
  KEY by_view (view_id, id)
) ENGINE = InnoDB CHARACTER SET ascii COLLATE ascii_bin"
            ),
            // MariaDB locks a whole table that is empty for a writer who has switched off its checks.
            format!("INSERT IGNORE INTO {outbox} (id, fence, noted_at, view_id, row_key) VALUES (-1, 1, 0, '', '')"),
            format!(
                "CREATE PROCEDURE IF NOT EXISTS {procedure}(one_view CHAR(12) CHARACTER SET ascii, one_key TEXT CHARACTER SET ascii)
MODIFIES SQL DATA
BEGIN
  DECLARE swept, low, high, old_id BIGINT;
  DECLARE old_view CHAR(12) CHARACTER SET ascii;
  DECLARE cleared TEXT CHARACTER SET ascii DEFAULT '';
  DECLARE old_rows CURSOR FOR SELECT id, view_id FROM {outbox} FORCE INDEX (PRIMARY)
    WHERE (id < swept OR id >= low AND id < high) AND fence = 0 ORDER BY id;
  DECLARE EXIT HANDLER FOR SQLSTATE '42S02' BEGIN END;
  {note_key};
  SET high = CAST(LAST_INSERT_ID() AS SIGNED) - {MOST_ROWS};
  IF high > 0 AND high MOD {TRIM_EVERY} = 0 THEN
    SET low = high - {TRIM_EVERY} * CAST(@@auto_increment_increment AS SIGNED);
    SET swept = IF(high MOD {SWEEP_EVERY} = 0, high - {SWEEP_EVERY}, 0);
    INSERT INTO {outbox} (id, fence, noted_at, view_id, row_key) VALUES (high, 1, 0, '', '');
    OPEN old_rows;
    BEGIN
      DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
      LOOP
        FETCH old_rows INTO old_id, old_view;
        DELETE FROM {outbox} WHERE id = old_id AND fence = 0;
        IF NOT FIND_IN_SET(old_view, cleared) THEN
          SET cleared = CONCAT(cleared, ',', old_view);
          {note_clear};
        END IF;
      END LOOP;
    END;
    CLOSE old_rows;
    DELETE FROM {outbox} WHERE id = high AND fence = 1;
  END IF;
END"
            ),
        ]
    }

    fn create_triggers(&self, feed: &Feed, watch: &Watch) -> Vec<String> {
        let (stem, procedure) = (feed.object(&watch.id), feed.object("note"));
        let (table, view, clear) = (name(&watch.table.name), literal(&watch.id), literal(CLEAR));
        let set = |variable: &str, row: &str| format!("SET {variable} = {};", key(watch, row));
        // A collation can hide a change from the first test, and a float's rounding from the second.
        let concerned = concerns(watch, |column| {
            format!(
                "NOT (OLD.{0} <=> NEW.{0} AND CAST(OLD.{0} AS BINARY) <=> CAST(NEW.{0} AS BINARY))",
                name(column)
            )
        });
        let (old, new) = (set("old_key", "OLD"), set("new_key", "NEW"));
        let both = format!("IF {concerned} THEN\n      {old}\n      {new}\n    END IF;");
        let trigger = |(event, read_keys): (&&str, String)| {
            format!(
                "CREATE TRIGGER IF NOT EXISTS {stem}_{event} AFTER {} ON {table} FOR EACH ROW
BEGIN
  DECLARE old_key, new_key TEXT CHARACTER SET ascii;
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION, SQLWARNING SET new_key = {clear};
    {read_keys}
  END;
  IF old_key IS NOT NULL OR new_key IS NOT NULL THEN
    SET @{stem}_rows = IF(CAST(@{stem}_began AS CHAR) <=> CAST(UTC_TIMESTAMP(6) AS CHAR)
        AND MICROSECOND(UTC_TIMESTAMP(6)) <> 0, @{stem}_rows + 1, 0),
      @{stem}_began = CAST(UTC_TIMESTAMP(6) AS CHAR);
    IF @{stem}_rows < {MOST_ROWS} THEN
      IF new_key IS NOT NULL THEN CALL {procedure}({view}, new_key); END IF;
      IF old_key IS NOT NULL AND NOT (old_key <=> new_key) THEN CALL {procedure}({view}, old_key); END IF;
    ELSEIF (@{stem}_rows - {MOST_ROWS}) MOD {TRIM_EVERY} = 0 THEN
      CALL {procedure}({view}, {clear});
    END IF;
  END IF;
END",
                event.to_uppercase()
            )
        };
        self.events().iter().zip([new, both, old]).map(trigger).collect()
    }

    fn drop_outbox(&self, feed: &Feed) -> Vec<String> {
        vec![
            format!("DROP PROCEDURE IF EXISTS {}", feed.object("note")),
            format!("DROP TABLE IF EXISTS {}", feed.outbox()),
        ]
    }

    fn briefly(&self, statements: &str) -> String {
        format!(
            "SET @seawall_wait = @@lock_wait_timeout, SESSION lock_wait_timeout = 1;\n{statements}"
        )
    }

    fn restore_session(&self) -> Option<&'static str> {
        Some("SET SESSION lock_wait_timeout = @seawall_wait")
    }

    fn columns(&self, table: &Table) -> String {
        about(table, "column_name", "columns") + " ORDER BY ordinal_position"
    }

    fn working_triggers(&self, _: &Feed, table: &Table) -> String {
        format!(
            "SELECT CAST(trigger_name AS CHAR) FROM information_schema.triggers \
             WHERE event_object_schema = DATABASE() AND event_object_table = {}",
            literal(&table.name)
        )
    }

    fn view_objects(&self) -> &'static str {
        "SELECT CAST(trigger_name AS CHAR) FROM information_schema.triggers WHERE event_object_schema = DATABASE()"
    }

    fn caveats(&self, _: &Feed, watch: &Watch) -> Vec<Caveat> {
        let table = &watch.table;
        let key = list(&watch.view.key, "", |column| format!(", {}", literal(column)));
        vec![
            Caveat {
                query: "SELECT '' FROM DUAL WHERE @@log_bin AND @@binlog_format <> 'ROW'".into(),
                message: format!(
                    "binlog_format is not ROW, so reads in triggers take locks: a write may wait for a \
                     transaction that has been open for {MOST_ROWS} changes"
                ),
            },
            Caveat {
                query: about(table, "''", "tables"),
                message: "TRUNCATE and dropping a partition fire no trigger in MySQL and MariaDB: use DELETE, or clear the cache".into(),
            },
            Caveat {
                query: format!(
                    "SELECT '' FROM information_schema.referential_constraints \
                     WHERE constraint_schema = DATABASE() AND table_name = {} \
                     AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))",
                    literal(&table.name)
                ),
                message: format!("{table} has a foreign key that cascades or sets NULL, which fires no trigger: follow its parent table too"),
            },
            Caveat {
                query: about(table, "''", "tables JOIN information_schema.engines USING (engine)") + " AND transactions <> 'YES'",
                message: format!("{table} has no transactions, so a change that outlasts a rollback or a failed statement is missed"),
            },
            Caveat {
                query: about(table, "''", "columns")
                    + &format!(" AND column_name IN (''{key}) AND data_type NOT IN ('enum', 'uuid') AND RIGHT(collation_name, 3) = '_ci'"),
                message: loose_key(watch),
            },
        ]
    }

    fn obstacle(&self, _: &Watch) -> Caveat {
        Caveat {
            query: "SELECT '' FROM DUAL WHERE @@log_bin AND @@binlog_format = 'STATEMENT'".into(),
            message: "with binlog_format STATEMENT, InnoDB refuses the deletes that drain the \
                outbox: set it to ROW or MIXED, at least for this pool"
                .into(),
        }
    }

    fn now(&self) -> &'static str {
        "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000"
    }

    fn text(&self, value: &str) -> String {
        format!("CAST({value} AS CHAR)")
    }

    fn preamble(&self) -> &'static str {
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
    }

    fn delete(&self, feed: &Feed, _: &str, ids: &str) -> String {
        // Given `IN`, the planner scans a small table whatever the hint, and waits at each uncommitted row.
        format!(
            "DELETE noted FROM JSON_TABLE('[{ids}]', '$[*]' COLUMNS (id BIGINT PATH '$')) AS delivered \
             STRAIGHT_JOIN {} AS noted FORCE INDEX (PRIMARY) ON noted.id = delivered.id AND noted.fence = 0",
            feed.outbox()
        )
    }
}
