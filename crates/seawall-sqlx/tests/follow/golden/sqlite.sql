CREATE TABLE IF NOT EXISTS seawall_shop_v1_outbox (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  noted_at INTEGER NOT NULL,
  view_id TEXT NOT NULL,
  row_key TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS seawall_shop_v1_by_view ON seawall_shop_v1_outbox (view_id, id, noted_at);

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_trim AFTER INSERT ON seawall_shop_v1_outbox
WHEN NEW.id % 1021 = 0 AND (SELECT count(*) FROM seawall_shop_v1_outbox WHERE view_id = NEW.view_id) > 50000
BEGIN
  DELETE FROM seawall_shop_v1_outbox WHERE view_id = NEW.view_id;
  INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES (NEW.view_id, '*', CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER));
END;

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_7e2fa8662606_insert AFTER INSERT ON "pages"
BEGIN
  INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at)
  SELECT '7e2fa8662606', CASE WHEN length(one_key) > 2000 THEN '*' ELSE one_key END, CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) FROM (
    SELECT CASE WHEN NEW."tenant" IS NULL THEN '-' ELSE hex(substr(CAST(NEW."tenant" AS BLOB), 1, 1001)) END
      || ',' || CASE WHEN NEW."slug" IS NULL THEN '-' ELSE hex(substr(CAST(NEW."slug" AS BLOB), 1, 1001)) END AS one_key);
END;

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_7e2fa8662606_update AFTER UPDATE ON "pages"
WHEN OLD."body" IS NOT NEW."body" COLLATE BINARY OR typeof(OLD."body") <> typeof(NEW."body")
      OR OLD."slug" IS NOT NEW."slug" COLLATE BINARY OR typeof(OLD."slug") <> typeof(NEW."slug")
      OR OLD."tenant" IS NOT NEW."tenant" COLLATE BINARY OR typeof(OLD."tenant") <> typeof(NEW."tenant")
BEGIN
  INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at)
  SELECT '7e2fa8662606', CASE WHEN length(one_key) > 2000 THEN '*' ELSE one_key END, CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) FROM (
    SELECT CASE WHEN OLD."tenant" IS NULL THEN '-' ELSE hex(substr(CAST(OLD."tenant" AS BLOB), 1, 1001)) END
      || ',' || CASE WHEN OLD."slug" IS NULL THEN '-' ELSE hex(substr(CAST(OLD."slug" AS BLOB), 1, 1001)) END AS one_key
    UNION SELECT CASE WHEN NEW."tenant" IS NULL THEN '-' ELSE hex(substr(CAST(NEW."tenant" AS BLOB), 1, 1001)) END
      || ',' || CASE WHEN NEW."slug" IS NULL THEN '-' ELSE hex(substr(CAST(NEW."slug" AS BLOB), 1, 1001)) END AS one_key);
END;

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_7e2fa8662606_delete AFTER DELETE ON "pages"
BEGIN
  INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at)
  SELECT '7e2fa8662606', CASE WHEN length(one_key) > 2000 THEN '*' ELSE one_key END, CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) FROM (
    SELECT CASE WHEN OLD."tenant" IS NULL THEN '-' ELSE hex(substr(CAST(OLD."tenant" AS BLOB), 1, 1001)) END
      || ',' || CASE WHEN OLD."slug" IS NULL THEN '-' ELSE hex(substr(CAST(OLD."slug" AS BLOB), 1, 1001)) END AS one_key);
END;

INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES ('7e2fa8662606', '+', CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER));

DROP TRIGGER IF EXISTS seawall_shop_v1_7e2fa8662606_insert;

DROP TRIGGER IF EXISTS seawall_shop_v1_7e2fa8662606_update;

DROP TRIGGER IF EXISTS seawall_shop_v1_7e2fa8662606_delete;

DROP TABLE IF EXISTS seawall_shop_v1_outbox;
