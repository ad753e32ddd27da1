import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { quoteString } from "../../lib/schema/sql-tokens.ts";
import { parseTypeText } from "../../lib/schema/type-text.ts";
import { DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { createDecoder } from "../../lib/sources/decode.ts";
import { valueReader } from "../../lib/sources/value-reader.ts";
import { holds, orRefused, textOf } from "../support/property.ts";
import { debeziumRow } from "../support/records.ts";

const decode = (record) =>
  createDecoder(DEFAULT_SOURCE)(Buffer.from(typeof record === "string" ? record : JSON.stringify(record)));

function read(format, type, text, { literal = true, shape = {}, sent = {} } = {}) {
  const column = { name: "c", type: parseTypeText(type), nullable: true };
  const whole = { format, database: "d", table: "t", columns: [column], ...shape };
  const reader = valueReader(whole, { name: "c", ...sent }, column, DEFAULT_SOURCE);
  return orRefused(() => reader.convert(text, literal));
}

describe("a Canal message that is not marked as DDL and has no rows", () => {
  const message = (type, database, sql) => ({ database, table: "t", isDdl: false, type, es: 1, sql, data: null });

  test.each([
    ["ALTER", "d", "ALTER TABLE t ADD c INT"],
    ["ERASE", "d", "DROP TABLE t"],
    ["TRUNCATE", "d", "truncate t"],
    ["CINDEX", "d", "CREATE UNIQUE INDEX i ON t (c)"],
    ["QUERY", "", "/* why */ drop database d"],
    ["QUERY", "d", "CREATE TABLE t (id INT)"],
    ["QUERY", "d", "SET STATEMENT lock_wait_timeout=1 FOR TRUNCATE t"],
  ])("is followed: %s in '%s', %s", (type, database, sql) => {
    expect(decode(message(type, database, sql))).toMatchObject([{ kind: "ddl", database, sql }]);
  });

  test.each([
    ["QUERY", "", "insert into t values ('DROP TABLE t')"],
    ["QUERY", "d", "/* ALTER */ UPDATE t SET c = 1"],
    ["QUERY", "", "CREATE TABLE t SELECT 1"],
    ["QUERY", "", "SET INSERT_ID = 4"],
    ["QUERY", "d", "SAVEPOINT `a`"],
    ["XACOMMIT", "", "XA COMMIT X'78',X'',1"],
    ["MHEARTBEAT", "", null],
  ])("is passed over: %s in '%s', %s", (type, database, sql) => {
    expect(decode(message(type, database, sql))).toEqual([]);
  });

  test.each([
    ["UPDATE", "UPDATE t SET c = 1", /binlog_format=ROW/],
    ["XAROLLBACK", "XA ROLLBACK X'78',X'',1", /rolled back/],
  ])("is refused where a table is left wrong: %s", (type, sql, reason) => {
    expect(() => decode(message(type, "d", sql))).toThrow(reason);
  });
});

test.each([1_760_000_000, 1_760_000_000_000, 1_760_000_000_000_000])("Maxwell's ts %d is the same instant", (ts) => {
  const [change] = decode({ database: "d", table: "t", type: "insert", ts, data: { id: 1 } });
  expect(change.commitMs).toBe(1_760_000_000_000);
});

test("a position and a time that a tool has respelt are the same, unless digits may be lost", () => {
  const record = debeziumRow({ after: { id: 1 }, pos: 4100, row: 2, ms: 1_760_000_000_123 });
  const respelt = (pos) => record.replace(":4100", `:${pos}`).replace(/("(?:row|ts_ms|server_id)":\d+)/g, "$1.0");
  const provenance = (text) => decode(text).map(({ position, commitMs, serverId }) => [position, commitMs, serverId]);
  for (const pos of ["4100.0", '"4100.00"', "4.1E3"]) expect(provenance(respelt(pos))).toEqual(provenance(record));
  for (const pos of ["4100.5", "-4100.0", "4.1e18"]) expect(() => decode(respelt(pos))).toThrow(/"pos" is not/);
});

test.each([
  ["debezium", "date", "19000.0", "2022-01-08"],
  ["debezium", "date", "19000.5", "Refusal"],
  ["debezium", "datetime(3)", "1760000000123.0", "2025-10-09 08:53:20.123"],
  ["debezium", "datetime(3)", "1.760000000123E12", "2025-10-09 08:53:20.123"],
  ["debezium", "datetime(6)", "2.53402300799999E17", "Refusal"],
  ["debezium", "time", "-3600000000.0", "-01:00:00"],
  ["maxwell", "bit(8)", "-1", "255"],
  ["maxwell", "bit(16)", "-2", "65534"],
  ["maxwell", "bit(64)", "-1", "18446744073709551615"],
  ["maxwell", "bit(8)", "-129", "Refusal"],
  ["maxwell", "bit(5)", "-1", "Refusal"],
  ["maxwell", "year", "-1", "Refusal"],
  ["maxwell", "year", "1900", "1900"],
  ["maxwell", "tinyint unsigned", "-1", "255"],
  ["debezium", "year", "1900", "0"],
  ["debezium", "year", "1901", "1901"],
])("%s's %s %s is %s", (format, type, text, value) => {
  expect(read(format, type, text)).toBe(value);
});

test.each([
  ["canal-json", "json", "", "null"],
  ["debezium", "timestamp(0)", "1970-01-01T00:00:00Z", "0000-00-00 00:00:00"],
  ["debezium", "timestamp(3)", "1970-01-01T00:00:00Z", "0000-00-00 00:00:00.000"],
  ["debezium", "timestamp(0)", "1970-01-01T00:00:01Z", "1970-01-01 00:00:01"],
  ["debezium", "datetime(0)", "1970-01-01T00:00:00Z", "1970-01-01 00:00:00"],
  ["debezium", String.raw`set('a\\b','c\nd')`, String.raw`a\\b,c\nd`, "a\\b,c\nd"],
  ["debezium", String.raw`enum('a\\b','a\\\\b')`, String.raw`a\\b`, "Refusal"],
])("%s's %s text %j is %j", (format, type, text, value) => {
  expect(read(format, type, text, { literal: false })).toBe(value);
});

test("an untyped 1.0 is 1 in a key, and stays as it was sent elsewhere", () => {
  expect(read("maxwell", "", "1.0", { shape: { primaryKey: ["c"] } })).toBe("1");
  expect(read("maxwell", "", "1.0", { shape: { primaryKey: ["c"] }, literal: false })).toBe("1.0");
  expect(read("maxwell", "", "1.0", { shape: { primaryKey: ["id"] } })).toBe("1.0");
});

test("Debezium's label is the same from the binlog, which spells it as SQL, and from a snapshot", () =>
  holds([textOf([..."an\\\n'%"], 6)], (label) => {
    const spelt = quoteString(label).slice(1, -1).replaceAll("''", "'");
    const type = `enum(${quoteString(label)})`;
    for (const text of [spelt, label]) expect(read("debezium", type, text, { literal: false })).toBe(label);
    const wire = { type: "string", parameters: { labels: "sql" } };
    expect(read("debezium", "enum", spelt, { literal: false, sent: { wire } })).toBe(label);
  }));

test("a negative number in an unsigned column is refused, or has the same bits", () =>
  holds([fc.bigInt(-(2n ** 17n), -1n), fc.integer({ min: 1, max: 24 })], (value, bits) => {
    const fits = bits % 8 === 0 && value >= -(2n ** BigInt(bits - 1));
    expect(read("maxwell", `bit(${bits})`, String(value))).toBe(fits ? String(2n ** BigInt(bits) + value) : "Refusal");
  }));
