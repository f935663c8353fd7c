//! PostgreSQL.
//!
//! - One function per view runs with its owner's rights and its own `search_path`, so writers need
//!   no privilege on the outbox.
//! - Columns are named only inside that function, so migrations can drop or retype them. The block
//!   that reads them writes nothing, so its error handler costs no transaction id.
//! - Ids are random: a sequence would change the writer's `lastval()`.

use super::{
    CLEAR, CUT_AT, Caveat, LONGEST_KEY, MOST_ROWS, Sql, TRIM_EVERY, concerns, list, literal,
    loose_key, note, quoted, row_key,
};
use crate::Feed;
use crate::feed::{Table, Watch};

/// Less than [`MOST_ROWS`] of the smallest rows take. Under it the triggers never read the outbox,
/// which would give serializable writers conflicts with each other.
const SMALL_OUTBOX_BYTES: usize = MOST_ROWS * 50;

pub(super) struct Postgres;

fn name(name: &str) -> String {
    quoted(name, "\"")
}

fn qualified(table: &Table) -> String {
    let parts: Vec<_> = table.schema.iter().chain([&table.name]).collect();
    list(&parts, ".", name)
}

fn oid(table: &Table) -> String {
    format!("to_regclass({})", literal(&qualified(table)))
}

fn key(watch: &Watch, row: &str) -> String {
    let cell = |column: &str| {
        let value = format!("{row}.{}", name(column));
        // `coalesce` turns a domain into its base type.
        format!(
            "coalesce(CASE pg_typeof(coalesce({value}, NULL)) WHEN 'bytea'::regtype \
             THEN substr({value}::text, 3, 2 * {CUT_AT}) \
             ELSE encode(convert_to(left({value}::text, {CUT_AT}), 'UTF8'), 'hex') END, '-')"
        )
    };
    row_key(watch, cell, |cells| cells.join("\n        || ',' || "))
}

impl Postgres {
    fn function(&self, feed: &Feed, watch: &Watch) -> String {
        let (outbox, function) = (feed.outbox(), feed.object(&watch.id));
        let (view, clear) = (literal(&watch.id), literal(CLEAR));
        let (old_key, new_key) = (key(watch, "OLD"), key(watch, "NEW"));
        // Comparing stored bytes needs no equality operator, and no collation hides a change from it.
        let concerned = concerns(watch, |column| {
            format!("record_image_ne(ROW(OLD.{0}), ROW(NEW.{0}))", name(column))
        });
        let note_key = note(feed, &view, "one_key", self.now());
        let note_clear = note(feed, &view, &clear, self.now());
        format!(
            "CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET bytea_output = 'hex' SET datestyle = 'ISO' AS $seawall_body$
DECLARE
  counter text := 'seawall.{function}_' || TG_RELID::text;
  rows_so_far bigint := coalesce(nullif(current_setting(counter, true), ''), '0');
  old_key text; new_key text; one_key text; noted_id bigint;
BEGIN
  IF rows_so_far > {MOST_ROWS} THEN RETURN NULL; END IF;
  BEGIN
    IF TG_OP = 'TRUNCATE' OR rows_so_far = {MOST_ROWS} THEN
      new_key := {clear};
    ELSIF TG_OP <> 'UPDATE' OR {concerned} THEN
      IF TG_OP <> 'INSERT' THEN old_key := {old_key}; END IF;
      IF TG_OP <> 'DELETE' THEN new_key := {new_key}; END IF;
    ELSE
      RETURN NULL;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    new_key := {clear};
  END;
  IF to_regclass('{outbox}') IS NULL THEN RETURN NULL; END IF;
  counter := set_config(counter, (rows_so_far + 1)::text, true);
  FOREACH one_key IN ARRAY ARRAY[new_key, nullif(old_key, new_key)] LOOP
    CONTINUE WHEN one_key IS NULL;
    IF length(one_key) > {LONGEST_KEY} THEN one_key := {clear}; END IF;
    {note_key} RETURNING id INTO noted_id;
    CONTINUE WHEN noted_id % {TRIM_EVERY} <> 0;
    CONTINUE WHEN pg_relation_size('{outbox}'::regclass) < {SMALL_OUTBOX_BYTES};
    BEGIN
      IF (SELECT count(*) FROM {outbox} WHERE view_id = {view}) > {MOST_ROWS} THEN
        DELETE FROM {outbox} WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM {outbox} WHERE view_id = {view} FOR UPDATE SKIP LOCKED));
        {note_clear};
      END IF;
    EXCEPTION WHEN serialization_failure THEN
      NULL;
    END;
  END LOOP;
  RETURN NULL;
END $seawall_body$"
        )
    }
}

impl Sql for Postgres {
    fn create_outbox(&self, feed: &Feed) -> Vec<String> {
        let outbox = feed.outbox();
        vec![format!(
            "DO $seawall$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('{outbox}'));
IF to_regclass('{outbox}') IS NULL THEN
  CREATE TABLE IF NOT EXISTS {outbox} (
    id bigint NOT NULL DEFAULT uuid_hash_extended(gen_random_uuid(), 0),
    noted_at bigint NOT NULL,
    view_id text COLLATE \"C\" NOT NULL,
    row_key text NOT NULL,
    PRIMARY KEY (view_id, id)
  ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
END IF;
END $seawall$"
        )]
    }

    fn create_triggers(&self, feed: &Feed, watch: &Watch) -> Vec<String> {
        let (outbox, stem, function) =
            (feed.outbox(), feed.object(&watch.id), self.function(feed, watch));
        let table = literal(&qualified(&watch.table));
        // Partitions inherit row triggers, but not those for TRUNCATE. Whoever adds a partition
        // must be allowed to execute the function.
        vec![format!(
            "DO $seawall$
DECLARE
  followed regclass := {table}::regclass;
  wanted record;
BEGIN
{function};
REVOKE ALL ON FUNCTION {stem}() FROM PUBLIC;
EXECUTE format('GRANT EXECUTE ON FUNCTION {stem}() TO %s',
  (SELECT relowner::regrole FROM pg_class WHERE oid = followed));
EXECUTE format('ALTER FUNCTION {stem}() SET search_path = pg_catalog, %s, pg_temp',
  (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = '{outbox}'::regclass));
FOR wanted IN
  SELECT followed AS target, '{stem}_write' AS name, 'INSERT OR UPDATE OR DELETE' AS events, 'ROW' AS each
  UNION SELECT followed, '{stem}_truncate', 'TRUNCATE', 'STATEMENT'
  UNION SELECT relid, '{stem}_truncate', 'TRUNCATE', 'STATEMENT'
    FROM pg_partition_tree(followed) JOIN pg_class ON oid = relid WHERE relkind <> 'f'
LOOP
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = wanted.target AND tgname = wanted.name) THEN
    EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH %s EXECUTE FUNCTION {stem}()',
      wanted.name, wanted.events, wanted.target, wanted.each);
  END IF;
  IF pg_has_role((SELECT relowner FROM pg_class WHERE oid = wanted.target), 'USAGE') THEN
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', wanted.target, wanted.name);
  END IF;
END LOOP;
END $seawall$"
        )]
    }

    fn events(&self) -> &'static [&'static str] {
        &["write", "truncate"]
    }

    fn drop_triggers(&self, feed: &Feed, view: &str) -> Vec<String> {
        vec![format!("DROP FUNCTION IF EXISTS {}() CASCADE", feed.object(view))]
    }

    fn briefly(&self, statements: &str) -> String {
        format!("SET LOCAL lock_timeout = '1s';\n{statements}")
    }

    fn columns(&self, table: &Table) -> String {
        format!(
            "SELECT attname::text FROM pg_attribute WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            oid(table)
        )
    }

    fn is_same_column(&self, listed: &str, named: &str) -> bool {
        listed == named
    }

    fn working_triggers(&self, feed: &Feed, table: &Table) -> String {
        // One that a node with another `search_path` made writes to another outbox.
        format!(
            "SELECT tgname::text FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid \
             WHERE tgrelid = {} AND tgenabled IN ('O', 'A') AND EXISTS (SELECT FROM pg_class \
             WHERE oid = to_regclass('{}') AND 'search_path=pg_catalog, ' || relnamespace::regnamespace::text || ', pg_temp' = ANY (proconfig))",
            oid(table),
            feed.outbox()
        )
    }

    fn view_objects(&self) -> &'static str {
        "SELECT proname::text FROM pg_proc WHERE proname LIKE 'seawall%' AND pg_function_is_visible(oid)"
    }

    fn caveats(&self, feed: &Feed, watch: &Watch) -> Vec<Caveat> {
        let (table, oid, stem) = (&watch.table, oid(&watch.table), feed.object(&watch.id));
        let key = list(&watch.view.key, ", ", literal);
        vec![
            Caveat {
                query: format!("SELECT ''::text FROM pg_class WHERE oid = {oid} AND relkind = 'p'"),
                message: format!(
                    "{table} has partitions: attaching, detaching or dropping one fires no trigger, \
                     nor does TRUNCATE of one that was added after the install"
                ),
            },
            Caveat {
                query: format!(
                    "SELECT ''::text FROM pg_inherits JOIN pg_class ON oid = inhparent WHERE oid = {oid} AND relkind = 'r'"
                ),
                message: format!(
                    "other tables inherit from {table}, and their rows do not fire its triggers: follow them too"
                ),
            },
            Caveat {
                query: format!(
                    "SELECT ''::text FROM pg_trigger WHERE tgrelid = {oid} AND tgname = '{stem}_write' AND tgenabled = 'O'"
                ),
                message: format!(
                    "logical replication and sessions with session_replication_role = replica skip the \
                     triggers on {table}: have its owner run the feed's SQL"
                ),
            },
            Caveat {
                query: format!(
                    "SELECT ''::text FROM pg_attribute JOIN pg_collation ON oid = attcollation \
                     WHERE attrelid = {oid} AND attname::text = ANY (ARRAY[{key}]::text[]) \
                     AND (NOT collisdeterministic OR atttypid = to_regtype('citext'))"
                ),
                message: loose_key(watch),
            },
        ]
    }

    fn obstacle(&self, watch: &Watch) -> Caveat {
        let columns = list(&watch.view.columns(), ", ", literal);
        Caveat {
            query: format!(
                "SELECT ''::text FROM pg_attribute WHERE attrelid = {} AND attgenerated = 'v' \
                 AND attname::text = ANY (ARRAY[{columns}]::text[])",
                oid(&watch.table)
            ),
            message: format!(
                "{watch} names a virtual generated column, which triggers cannot read: make it STORED"
            ),
        }
    }

    fn now(&self) -> &'static str {
        "(date_part('epoch', clock_timestamp()) * 1000)::bigint"
    }

    fn preamble(&self) -> &'static str {
        // A delete that a crash undoes only repeats an invalidation. Only a plain index scan marks
        // deleted rows, so that the next poll skips them.
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off; \
         SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; "
    }
}
