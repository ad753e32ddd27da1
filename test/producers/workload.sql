-- What the captures in test/fixtures hold. Each "-- phase" line starts a part that capture.ts runs by itself.
-- phase: before the producers start
CREATE DATABASE lab;
USE lab;
CREATE TABLE loaded (id INT PRIMARY KEY, name VARCHAR(20));
INSERT INTO loaded VALUES (1, 'before'), (2, NULL), (3, '');

-- phase: first run
USE lab;
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
CREATE TABLE kinds (
  id INT PRIMARY KEY,
  i8 TINYINT, u8 TINYINT UNSIGNED, i16 SMALLINT, u16 SMALLINT UNSIGNED, i24 MEDIUMINT, u24 MEDIUMINT UNSIGNED,
  i32 INT DEFAULT 7, u32 INT UNSIGNED, i64 BIGINT, u64 BIGINT UNSIGNED, flag BOOLEAN,
  f32 FLOAT, f64 DOUBLE, money DECIMAL(6,2), wide DECIMAL(65,30), big DECIMAL(30,5),
  b1 BIT(1), b12 BIT(12), b64 BIT(64), y YEAR,
  d DATE, t0 TIME, t6 TIME(6), dt0 DATETIME, dt3 DATETIME(3), dt6 DATETIME(6), ts0 TIMESTAMP NULL, ts6 TIMESTAMP(6) NULL,
  ch CHAR(5), vc VARCHAR(40), tx TEXT, latin VARCHAR(10) CHARACTER SET latin1,
  bin BINARY(3), vb VARBINARY(10), bl BLOB,
  e ENUM('a', 'b c', 'z'), s SET('x', 'y', 'z'), j JSON, g POINT
);
INSERT INTO kinds VALUES
  (1, -128, 0, -32768, 0, -8388608, 0, -2147483648, 0, -9223372036854775808, 0, 0,
   -3.14, -1.7976931348623157e308, -1.50, '-99999999999999999999999999999999999.999999999999999999999999999999', -0.00001,
   0, 0, 0, 1901, '1000-01-01', '00:00:00', '00:00:00.000001', '1600-01-01 00:00:00', '1969-12-31 23:59:59.999',
   '1600-01-01 00:00:00.000001', '1970-01-01 00:00:01', '1970-01-01 00:00:01.000001',
   '', '', '', '', x'010203', '', '', 'a', '', '[]', POINT(0, 0)),
  (2, 127, 255, 32767, 65535, 8388607, 16777215, 2147483647, 4294967295, 9223372036854775807, 18446744073709551615, 1,
   3.402823e38, 2.2250738585072014e-308, 9999.99, '0.000000000000000000000000000001', 1234567890123456789012345.12345,
   1, 4095, 18446744073709551615, 2155, '9999-12-31', '23:59:59', '12:34:56.789000', '9999-12-31 23:59:59', '2024-02-29 05:09:29.530',
   '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07', '2024-05-25 05:09:29.500000',
   'abcde', 'say "hi", \\N \'x\' 😀', 'line\nbreak\r\n\ttab', 'é', x'00ff41', x'00225c0a2cff', x'deadbeef00', 'b c', 'x,z',
   '{"a": [1, 2.5, "x"], "big": 9007199254740993}', POINT(1.5, -2));
INSERT INTO kinds (id, i32) VALUES (3, NULL), (4, 4);
UPDATE kinds SET vc = '\\N', u64 = 9223372036854775808, j = '"text"' WHERE id = 4;
UPDATE kinds SET i8 = 1 WHERE id = 2;

CREATE TABLE seats (id INT PRIMARY KEY, code INT NOT NULL, holder VARCHAR(20), UNIQUE KEY (code));
INSERT INTO seats VALUES (1, 10, 'first'), (2, 20, 'second');
BEGIN;
UPDATE seats SET id = id + 1 ORDER BY id DESC;
UPDATE seats SET code = 0 WHERE code = 10;
UPDATE seats SET code = 10 WHERE code = 20;
UPDATE seats SET code = 20 WHERE code = 0;
INSERT INTO seats VALUES (4, 40, 'fleeting');
DELETE FROM seats WHERE id = 4;
COMMIT;
UPDATE loaded SET name = 'after' WHERE id = 1;

-- phase: sent twice, since the producers are killed and go back to here
USE lab;
CREATE TABLE bulk (id INT PRIMARY KEY, n INT);
BEGIN;
INSERT INTO bulk WITH RECURSIVE counting (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counting WHERE n < 900) SELECT n, n FROM counting;
UPDATE bulk SET id = -id WHERE id % 9 = 0;
DELETE FROM bulk WHERE id % 10 = 1;
COMMIT;

-- phase: second run
USE lab;
ALTER TABLE seats ADD COLUMN price DECIMAL(8,2) NOT NULL DEFAULT 9.5 AFTER code, CHANGE holder guest VARCHAR(30);
INSERT INTO seats VALUES (5, 50, 12.25, 'third');
UPDATE seats SET guest = NULL WHERE id = 2;
CREATE TABLE notes (body VARCHAR(20), n INT);
INSERT INTO notes VALUES ('same', 1), ('same', 1), ('SAME', 1);
DELETE FROM notes WHERE BINARY body = 'SAME';
UPDATE notes SET n = 2 LIMIT 1;
RENAME TABLE notes TO remarks;
INSERT INTO remarks VALUES ('last', 3);
