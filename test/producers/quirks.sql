-- Values that Debezium sends as others, and a compressed transaction whose statements depend on their order.
SET sql_mode = '';
CREATE DATABASE lab;
USE lab;
CREATE TABLE odd (id INT PRIMARY KEY, y YEAR, at TIMESTAMP NOT NULL, e ENUM('a\\b', 'c,d', 'it''s'), s SET('x\\y', 'z'));
CREATE TABLE keyed (id INT PRIMARY KEY, v VARCHAR(200));
CREATE TABLE keyless (v VARCHAR(200));
CREATE TABLE ignored (id INT);
INSERT INTO odd VALUES (1, 0, 0, 1, 3), (2, 1901, '1970-01-01 00:00:01', 2, 2), (3, NULL, 0, 3, 0);

SET binlog_transaction_compression = ON;
BEGIN;
INSERT INTO keyed VALUES (1, REPEAT('a', 200)), (2, 'a'), (3, 'a');
INSERT INTO ignored VALUES (1);
UPDATE keyed SET v = 'b' WHERE id = 3;
UPDATE keyed SET v = 'a' WHERE id = 3;
UPDATE keyed SET v = 'b' WHERE id = 3;
UPDATE keyed SET id = 4 WHERE id = 2;
DELETE FROM keyed WHERE id = 1;
INSERT INTO keyless VALUES ('twice');
INSERT INTO keyless VALUES ('twice');
INSERT INTO keyed VALUES (2, 'again');
COMMIT;

INSERT INTO keyed VALUES (9, 'last');
