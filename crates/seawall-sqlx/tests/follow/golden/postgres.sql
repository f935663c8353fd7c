DO $seawall$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('seawall_shop_v1_outbox'));
IF to_regclass('seawall_shop_v1_outbox') IS NULL THEN
  CREATE TABLE IF NOT EXISTS seawall_shop_v1_outbox (
    id bigint NOT NULL DEFAULT uuid_hash_extended(gen_random_uuid(), 0),
    noted_at bigint NOT NULL,
    view_id text COLLATE "C" NOT NULL,
    row_key text NOT NULL,
    PRIMARY KEY (view_id, id)
  ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
END IF;
END $seawall$;

DO $seawall$
DECLARE
  followed regclass := '"pages"'::regclass;
  wanted record;
BEGIN
CREATE OR REPLACE FUNCTION seawall_shop_v1_7e2fa8662606() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET bytea_output = 'hex' SET datestyle = 'ISO' AS $seawall_body$
DECLARE
  counter text := 'seawall.seawall_shop_v1_7e2fa8662606_' || TG_RELID::text;
  rows_so_far bigint := coalesce(nullif(current_setting(counter, true), ''), '0');
  old_key text; new_key text; one_key text; noted_id bigint;
BEGIN
  IF rows_so_far > 50000 THEN RETURN NULL; END IF;
  BEGIN
    IF TG_OP = 'TRUNCATE' OR rows_so_far = 50000 THEN
      new_key := '*';
    ELSIF TG_OP <> 'UPDATE' OR record_image_ne(ROW(OLD."body"), ROW(NEW."body"))
      OR record_image_ne(ROW(OLD."slug"), ROW(NEW."slug"))
      OR record_image_ne(ROW(OLD."tenant"), ROW(NEW."tenant")) THEN
      IF TG_OP <> 'INSERT' THEN old_key := coalesce(CASE pg_typeof(coalesce(OLD."tenant", NULL)) WHEN 'bytea'::regtype THEN substr(OLD."tenant"::text, 3, 2 * 1001) ELSE encode(convert_to(left(OLD."tenant"::text, 1001), 'UTF8'), 'hex') END, '-')
        || ',' || coalesce(CASE pg_typeof(coalesce(OLD."slug", NULL)) WHEN 'bytea'::regtype THEN substr(OLD."slug"::text, 3, 2 * 1001) ELSE encode(convert_to(left(OLD."slug"::text, 1001), 'UTF8'), 'hex') END, '-'); END IF;
      IF TG_OP <> 'DELETE' THEN new_key := coalesce(CASE pg_typeof(coalesce(NEW."tenant", NULL)) WHEN 'bytea'::regtype THEN substr(NEW."tenant"::text, 3, 2 * 1001) ELSE encode(convert_to(left(NEW."tenant"::text, 1001), 'UTF8'), 'hex') END, '-')
        || ',' || coalesce(CASE pg_typeof(coalesce(NEW."slug", NULL)) WHEN 'bytea'::regtype THEN substr(NEW."slug"::text, 3, 2 * 1001) ELSE encode(convert_to(left(NEW."slug"::text, 1001), 'UTF8'), 'hex') END, '-'); END IF;
    ELSE
      RETURN NULL;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    new_key := '*';
  END;
  IF to_regclass('seawall_shop_v1_outbox') IS NULL THEN RETURN NULL; END IF;
  counter := set_config(counter, (rows_so_far + 1)::text, true);
  FOREACH one_key IN ARRAY ARRAY[new_key, nullif(old_key, new_key)] LOOP
    CONTINUE WHEN one_key IS NULL;
    IF length(one_key) > 2000 THEN one_key := '*'; END IF;
    INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES ('7e2fa8662606', one_key, (date_part('epoch', clock_timestamp()) * 1000)::bigint) RETURNING id INTO noted_id;
    CONTINUE WHEN noted_id % 1021 <> 0;
    CONTINUE WHEN pg_relation_size('seawall_shop_v1_outbox'::regclass) < 2500000;
    BEGIN
      IF (SELECT count(*) FROM seawall_shop_v1_outbox WHERE view_id = '7e2fa8662606') > 50000 THEN
        DELETE FROM seawall_shop_v1_outbox WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM seawall_shop_v1_outbox WHERE view_id = '7e2fa8662606' FOR UPDATE SKIP LOCKED));
        INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES ('7e2fa8662606', '*', (date_part('epoch', clock_timestamp()) * 1000)::bigint);
      END IF;
    EXCEPTION WHEN serialization_failure THEN
      NULL;
    END;
  END LOOP;
  RETURN NULL;
END $seawall_body$;
REVOKE ALL ON FUNCTION seawall_shop_v1_7e2fa8662606() FROM PUBLIC;
EXECUTE format('GRANT EXECUTE ON FUNCTION seawall_shop_v1_7e2fa8662606() TO %s',
  (SELECT relowner::regrole FROM pg_class WHERE oid = followed));
EXECUTE format('ALTER FUNCTION seawall_shop_v1_7e2fa8662606() SET search_path = pg_catalog, %s, pg_temp',
  (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'seawall_shop_v1_outbox'::regclass));
FOR wanted IN
  SELECT followed AS target, 'seawall_shop_v1_7e2fa8662606_write' AS name, 'INSERT OR UPDATE OR DELETE' AS events, 'ROW' AS each
  UNION SELECT followed, 'seawall_shop_v1_7e2fa8662606_truncate', 'TRUNCATE', 'STATEMENT'
  UNION SELECT relid, 'seawall_shop_v1_7e2fa8662606_truncate', 'TRUNCATE', 'STATEMENT'
    FROM pg_partition_tree(followed) JOIN pg_class ON oid = relid WHERE relkind <> 'f'
LOOP
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = wanted.target AND tgname = wanted.name) THEN
    EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH %s EXECUTE FUNCTION seawall_shop_v1_7e2fa8662606()',
      wanted.name, wanted.events, wanted.target, wanted.each);
  END IF;
  IF pg_has_role((SELECT relowner FROM pg_class WHERE oid = wanted.target), 'USAGE') THEN
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', wanted.target, wanted.name);
  END IF;
END LOOP;
END $seawall$;

INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES ('7e2fa8662606', '+', (date_part('epoch', clock_timestamp()) * 1000)::bigint);

DROP FUNCTION IF EXISTS seawall_shop_v1_7e2fa8662606() CASCADE;

DROP TABLE IF EXISTS seawall_shop_v1_outbox;
