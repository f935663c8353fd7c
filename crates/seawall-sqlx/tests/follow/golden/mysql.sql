CREATE TABLE IF NOT EXISTS seawall_shop_v1_outbox (
  id BIGINT NOT NULL AUTO_INCREMENT,
  fence TINYINT NOT NULL DEFAULT 0,
  noted_at BIGINT NOT NULL,
  view_id CHAR(12) NOT NULL,
  row_key VARCHAR(2000) NOT NULL,
  PRIMARY KEY (id, fence),
  KEY by_view (view_id, id)
) ENGINE = InnoDB CHARACTER SET ascii COLLATE ascii_bin;

INSERT IGNORE INTO seawall_shop_v1_outbox (id, fence, noted_at, view_id, row_key) VALUES (-1, 1, 0, '', '');

CREATE PROCEDURE IF NOT EXISTS seawall_shop_v1_note(one_view CHAR(12) CHARACTER SET ascii, one_key TEXT CHARACTER SET ascii)
MODIFIES SQL DATA
BEGIN
  DECLARE swept, low, high, old_id BIGINT;
  DECLARE old_view CHAR(12) CHARACTER SET ascii;
  DECLARE cleared TEXT CHARACTER SET ascii DEFAULT '';
  DECLARE old_rows CURSOR FOR SELECT id, view_id FROM seawall_shop_v1_outbox FORCE INDEX (PRIMARY)
    WHERE (id < swept OR id >= low AND id < high) AND fence = 0 ORDER BY id;
  DECLARE EXIT HANDLER FOR SQLSTATE '42S02' BEGIN END;
  INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES (one_view, IF(LENGTH(one_key) > 2000, '*', one_key), TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000);
  SET high = CAST(LAST_INSERT_ID() AS SIGNED) - 50000;
  IF high > 0 AND high MOD 1021 = 0 THEN
    SET low = high - 1021 * CAST(@@auto_increment_increment AS SIGNED);
    SET swept = IF(high MOD 5103979 = 0, high - 5103979, 0);
    INSERT INTO seawall_shop_v1_outbox (id, fence, noted_at, view_id, row_key) VALUES (high, 1, 0, '', '');
    OPEN old_rows;
    BEGIN
      DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
      LOOP
        FETCH old_rows INTO old_id, old_view;
        DELETE FROM seawall_shop_v1_outbox WHERE id = old_id AND fence = 0;
        IF NOT FIND_IN_SET(old_view, cleared) THEN
          SET cleared = CONCAT(cleared, ',', old_view);
          INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES (old_view, '*', TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000);
        END IF;
      END LOOP;
    END;
    CLOSE old_rows;
    DELETE FROM seawall_shop_v1_outbox WHERE id = high AND fence = 1;
  END IF;
END;

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_7e2fa8662606_insert AFTER INSERT ON `pages` FOR EACH ROW
BEGIN
  DECLARE old_key, new_key TEXT CHARACTER SET ascii;
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION, SQLWARNING SET new_key = '*';
    SET new_key = CONCAT_WS(',', IF(NEW.`tenant` IS NULL, '-', IF(CHARSET(NEW.`tenant`) = 'binary', HEX(LEFT(NEW.`tenant`, 1001)), HEX(CONVERT(LEFT(NEW.`tenant`, 1001) USING utf8mb4)))),
        IF(NEW.`slug` IS NULL, '-', IF(CHARSET(NEW.`slug`) = 'binary', HEX(LEFT(NEW.`slug`, 1001)), HEX(CONVERT(LEFT(NEW.`slug`, 1001) USING utf8mb4)))));
  END;
  IF old_key IS NOT NULL OR new_key IS NOT NULL THEN
    SET @seawall_shop_v1_7e2fa8662606_rows = IF(CAST(@seawall_shop_v1_7e2fa8662606_began AS CHAR) <=> CAST(UTC_TIMESTAMP(6) AS CHAR)
        AND MICROSECOND(UTC_TIMESTAMP(6)) <> 0, @seawall_shop_v1_7e2fa8662606_rows + 1, 0),
      @seawall_shop_v1_7e2fa8662606_began = CAST(UTC_TIMESTAMP(6) AS CHAR);
    IF @seawall_shop_v1_7e2fa8662606_rows < 50000 THEN
      IF new_key IS NOT NULL THEN CALL seawall_shop_v1_note('7e2fa8662606', new_key); END IF;
      IF old_key IS NOT NULL AND NOT (old_key <=> new_key) THEN CALL seawall_shop_v1_note('7e2fa8662606', old_key); END IF;
    ELSEIF (@seawall_shop_v1_7e2fa8662606_rows - 50000) MOD 1021 = 0 THEN
      CALL seawall_shop_v1_note('7e2fa8662606', '*');
    END IF;
  END IF;
END;

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_7e2fa8662606_update AFTER UPDATE ON `pages` FOR EACH ROW
BEGIN
  DECLARE old_key, new_key TEXT CHARACTER SET ascii;
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION, SQLWARNING SET new_key = '*';
    IF NOT (OLD.`body` <=> NEW.`body` AND CAST(OLD.`body` AS BINARY) <=> CAST(NEW.`body` AS BINARY))
      OR NOT (OLD.`slug` <=> NEW.`slug` AND CAST(OLD.`slug` AS BINARY) <=> CAST(NEW.`slug` AS BINARY))
      OR NOT (OLD.`tenant` <=> NEW.`tenant` AND CAST(OLD.`tenant` AS BINARY) <=> CAST(NEW.`tenant` AS BINARY)) THEN
      SET old_key = CONCAT_WS(',', IF(OLD.`tenant` IS NULL, '-', IF(CHARSET(OLD.`tenant`) = 'binary', HEX(LEFT(OLD.`tenant`, 1001)), HEX(CONVERT(LEFT(OLD.`tenant`, 1001) USING utf8mb4)))),
        IF(OLD.`slug` IS NULL, '-', IF(CHARSET(OLD.`slug`) = 'binary', HEX(LEFT(OLD.`slug`, 1001)), HEX(CONVERT(LEFT(OLD.`slug`, 1001) USING utf8mb4)))));
      SET new_key = CONCAT_WS(',', IF(NEW.`tenant` IS NULL, '-', IF(CHARSET(NEW.`tenant`) = 'binary', HEX(LEFT(NEW.`tenant`, 1001)), HEX(CONVERT(LEFT(NEW.`tenant`, 1001) USING utf8mb4)))),
        IF(NEW.`slug` IS NULL, '-', IF(CHARSET(NEW.`slug`) = 'binary', HEX(LEFT(NEW.`slug`, 1001)), HEX(CONVERT(LEFT(NEW.`slug`, 1001) USING utf8mb4)))));
    END IF;
  END;
  IF old_key IS NOT NULL OR new_key IS NOT NULL THEN
    SET @seawall_shop_v1_7e2fa8662606_rows = IF(CAST(@seawall_shop_v1_7e2fa8662606_began AS CHAR) <=> CAST(UTC_TIMESTAMP(6) AS CHAR)
        AND MICROSECOND(UTC_TIMESTAMP(6)) <> 0, @seawall_shop_v1_7e2fa8662606_rows + 1, 0),
      @seawall_shop_v1_7e2fa8662606_began = CAST(UTC_TIMESTAMP(6) AS CHAR);
    IF @seawall_shop_v1_7e2fa8662606_rows < 50000 THEN
      IF new_key IS NOT NULL THEN CALL seawall_shop_v1_note('7e2fa8662606', new_key); END IF;
      IF old_key IS NOT NULL AND NOT (old_key <=> new_key) THEN CALL seawall_shop_v1_note('7e2fa8662606', old_key); END IF;
    ELSEIF (@seawall_shop_v1_7e2fa8662606_rows - 50000) MOD 1021 = 0 THEN
      CALL seawall_shop_v1_note('7e2fa8662606', '*');
    END IF;
  END IF;
END;

CREATE TRIGGER IF NOT EXISTS seawall_shop_v1_7e2fa8662606_delete AFTER DELETE ON `pages` FOR EACH ROW
BEGIN
  DECLARE old_key, new_key TEXT CHARACTER SET ascii;
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION, SQLWARNING SET new_key = '*';
    SET old_key = CONCAT_WS(',', IF(OLD.`tenant` IS NULL, '-', IF(CHARSET(OLD.`tenant`) = 'binary', HEX(LEFT(OLD.`tenant`, 1001)), HEX(CONVERT(LEFT(OLD.`tenant`, 1001) USING utf8mb4)))),
        IF(OLD.`slug` IS NULL, '-', IF(CHARSET(OLD.`slug`) = 'binary', HEX(LEFT(OLD.`slug`, 1001)), HEX(CONVERT(LEFT(OLD.`slug`, 1001) USING utf8mb4)))));
  END;
  IF old_key IS NOT NULL OR new_key IS NOT NULL THEN
    SET @seawall_shop_v1_7e2fa8662606_rows = IF(CAST(@seawall_shop_v1_7e2fa8662606_began AS CHAR) <=> CAST(UTC_TIMESTAMP(6) AS CHAR)
        AND MICROSECOND(UTC_TIMESTAMP(6)) <> 0, @seawall_shop_v1_7e2fa8662606_rows + 1, 0),
      @seawall_shop_v1_7e2fa8662606_began = CAST(UTC_TIMESTAMP(6) AS CHAR);
    IF @seawall_shop_v1_7e2fa8662606_rows < 50000 THEN
      IF new_key IS NOT NULL THEN CALL seawall_shop_v1_note('7e2fa8662606', new_key); END IF;
      IF old_key IS NOT NULL AND NOT (old_key <=> new_key) THEN CALL seawall_shop_v1_note('7e2fa8662606', old_key); END IF;
    ELSEIF (@seawall_shop_v1_7e2fa8662606_rows - 50000) MOD 1021 = 0 THEN
      CALL seawall_shop_v1_note('7e2fa8662606', '*');
    END IF;
  END IF;
END;

INSERT INTO seawall_shop_v1_outbox (view_id, row_key, noted_at) VALUES ('7e2fa8662606', '+', TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000);

DROP TRIGGER IF EXISTS seawall_shop_v1_7e2fa8662606_insert;

DROP TRIGGER IF EXISTS seawall_shop_v1_7e2fa8662606_update;

DROP TRIGGER IF EXISTS seawall_shop_v1_7e2fa8662606_delete;

DROP PROCEDURE IF EXISTS seawall_shop_v1_note;

DROP TABLE IF EXISTS seawall_shop_v1_outbox;
