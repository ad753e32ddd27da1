/** Histories in which two features meet, and a table could be wrong without a mark. Each has a healthy twin. */
import { describe, expect, test } from "vitest";
import { resume } from "../../lib/ops/control.ts";
import { modelWorld } from "../support/model-sink.ts";
import { debeziumDdl, debeziumRow, START_MS, tsoAt } from "../support/records.ts";

const KEYED = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))";
const KEYLESS = "CREATE TABLE t (id INT, v VARCHAR(9))";
const at = (pos) => ({ pos, ms: START_MS - 3_600_000 + pos * 100 });
const image = (id) => id && { id, v: "1" };
const ddl = (pos, sql, more) => debeziumDdl(sql, { ...at(pos), ...more });
const change = (pos, before, after, table = "t") =>
  debeziumRow({ ...at(pos), table, before: image(before), after: image(after) });
const insert = (pos, id, table) => change(pos, undefined, id, table);
const read = (pos, id, snapshot, table = "t") =>
  debeziumRow({ ...at(pos), table, after: image(id), server: 0, snapshot });
const staleAfter = async (parts, settings) => (await modelWorld(settings).play(...parts)).stale;

describe("a load that removes nothing", () => {
  const again = [read(2000, 1, "incremental")];

  test.each([
    ["has no key", [ddl(10, KEYLESS), insert(20, 1)]],
    ["has no known key", [insert(20, 1)]],
    ["was read before", [read(20, 1, "incremental")]],
  ])("marks a table that %s, whose rows it doubles", async (_, before) => {
    expect(await staleAfter([before, again])).toEqual(["shop.t gap"]);
  });

  test("does so under partial-loads too", async () => {
    const parts = [[ddl(10, KEYLESS), insert(20, 1)], [read(200, 1, "last")]];
    expect(await staleAfter(parts, { source: { partialLoads: true } })).toEqual(["shop.t gap"]);
  });

  test.each([
    ["has a key", [ddl(10, KEYED), insert(20, 1)]],
    ["had no rows", [ddl(10, KEYLESS)]],
    ["was truncated", [ddl(10, KEYLESS), insert(20, 1), ddl(30, "TRUNCATE t")]],
  ])("does not mark one that %s", async (_, before) => {
    expect(await staleAfter([before, again, [read(2010, 2, "incremental")]])).toEqual([]);
  });
});

describe("a snapshot", () => {
  const filled = [ddl(10, KEYED), insert(20, 1), insert(30, 2)];
  const opening = (sql = "DROP TABLE IF EXISTS `shop`.`t`", pos = 200) => ddl(pos, sql, { snapshot: true, server: 0 });
  const end = read(200, 1, "last", "u");

  test.each([
    ["empty", [opening(), opening(KEYED), end]],
    ["gone", [opening("DROP DATABASE IF EXISTS `shop`"), end]],
  ])("marks a table that had rows and is %s", async (_, snapshot) => {
    expect(await staleAfter([filled, snapshot])).toEqual(["shop.t load"]);
    expect(await staleAfter([filled, ...snapshot.map((record) => [record])])).toEqual(["shop.t load"]);
  });

  test.each([
    ["it does not name", [filled, [end]]],
    ["it only describes", [filled, [opening(), opening(KEYED)]]],
    ["was truncated", [filled, [ddl(40, "TRUNCATE t")], [opening(), end]]],
    ["has a row after its end", [filled, [opening(), end, read(200, 1, "last_in_data_collection")]]],
    ["got its rows after it, when it is sent again", [[opening(), end], [insert(300, 1)], [opening(), end]]],
  ])("does not mark a table that %s", async (_, parts) => {
    expect(await staleAfter(parts)).toEqual([]);
  });

  test("ends its loads at a last row that is filtered out", async () => {
    const world = modelWorld({ options: { filter: { rules: ["shop.t"] } } });
    await world.play(filled, [opening(), read(200, 1, "first"), end]);
    expect([world.rows(), world.stale]).toEqual([["1 1"], []]);
  });
});

describe("a row that comes after a later ALTER", () => {
  const history = (clause) => [[ddl(10, KEYED), ddl(30, `ALTER TABLE t ${clause}`)], [insert(20, 1)]];

  test.each([
    "MODIFY v VARCHAR(2)",
    "DROP PARTITION p0",
    "TRUNCATE PARTITION p0",
    "ADD w INT DEFAULT 5",
    "ADD w INT AS (id * 2) STORED",
    "DROP v, ADD v VARCHAR(9)",
  ])("marks its table: %s", async (clause) => {
    expect(await staleAfter(history(clause))).toEqual(["shop.t gap"]);
  });

  test.each(["ADD w INT", "ADD w INT DEFAULT NULL", "ADD INDEX (v)"])("does not: %s", async (clause) => {
    expect(await staleAfter(history(clause))).toEqual([]);
  });
});

describe("a cascade", () => {
  const family = (key = "FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE") => [
    ddl(10, KEYED),
    ddl(11, `CREATE TABLE c (id INT PRIMARY KEY, v VARCHAR(9), ${key})`, { table: "c" }),
    ...[insert(20, 1), insert(21, 2), insert(30, 1, "c"), insert(31, 2, "c")],
  ];

  test.each([
    [["t"], ["shop.c cascade"]],
    [["c"], []],
    [["t", "c"], []],
  ])("from below a snapshot of %j leaves %j", async (tables, stale) => {
    const snapshot = tables.map((table) => read(200, 2, "last_in_data_collection", table));
    expect(await staleAfter([family(), snapshot, [change(100, 1, undefined)]])).toEqual(stale);
  });

  test("follows a key that names no columns of its parent", async () => {
    const parts = [family("FOREIGN KEY (id) REFERENCES t ON UPDATE CASCADE"), [change(100, 1, 3)]];
    expect(await staleAfter(parts)).toEqual(["shop.c cascade"]);
  });
});

describe("a table that is swapped in", () => {
  const filled = [ddl(10, KEYED), insert(20, 1)];
  const swap = ddl(40, "RENAME TABLE t TO old, fresh TO t");

  test("is marked if the stream has shown nothing of it", async () => {
    expect(await staleAfter([filled, [swap]])).toEqual(["shop.t ddl"]);
  });

  test.each([
    ["its CREATE", ddl(30, "CREATE TABLE fresh LIKE t", { table: "fresh" })],
    ["its rows", insert(30, 5, "fresh")],
  ])("is not after %s", async (_, shown) => {
    expect(await staleAfter([filled, [shown, swap]])).toEqual([]);
  });
});

test.each([
  ["only a last row", []],
  ["no first row", [2]],
])("snapshots at one position with %s are told apart by their times", async (_, others) => {
  const snapshot = (hour, v) =>
    [...others, 1].map((id) =>
      debeziumRow({ pos: 100, ms: START_MS - hour * 3_600_000, after: { id, v }, snapshot: id === 1 ? "last" : true }),
    );
  const world = await modelWorld().play([ddl(10, KEYED)], snapshot(3, "a"), snapshot(2, "b"), snapshot(1, "a"));
  expect([world.rows(), world.stale]).toEqual([[1, ...others].map((id) => `${id} a`), []]);
});

test("a fresh start keeps a mark from before it, until a load", async () => {
  const world = await modelWorld().play([ddl(10, KEYED), insert(20, 1), ddl(30, "ALTER TABLE t DROP PARTITION p0")]);
  await resume(world.storage, "f", { fromTs: tsoAt(world.nowMs) });
  await world.deliver();
  expect([world.stale, world.toldStale]).toEqual([["shop.t partition"], ["t"]]);
  await world.play([debeziumRow({ pos: 100, ms: world.nowMs + 1000, after: image(2), snapshot: "last" })]);
  expect([world.rows(), world.stale]).toEqual([["2 1"], []]);
});

describe("a column that comes without its ALTER", () => {
  const wider = debeziumRow({ ...at(30), after: { ...image(2), w: 5 } });

  test("marks a table whose older rows lack it", async () => {
    expect(await staleAfter([[ddl(10, KEYED), insert(20, 1)], [wider]])).toEqual(["shop.t ddl"]);
  });

  test.each([
    ["had no rows", [ddl(10, KEYED)]],
    ["is known from rows alone", [insert(20, 1)]],
  ])("does not mark one that %s", async (_, before) => {
    expect(await staleAfter([before, [wider]])).toEqual([]);
  });
});

test.each([
  ["DELETE FROM t WHERE id = 1", ["shop.t ddl"]],
  ["/* job */ UPDATE `shop`.`t` SET v = 'u'", ["shop.t ddl"]],
  ["INSERT INTO u (id, t) SELECT id, v FROM t", ["shop.u ddl"]],
  ["LOAD DATA INFILE 'rows' INTO TABLE t", ["shop.t ddl"]],
  ["INSERT INTO mysql.rds_heartbeat2(id, value) values (1, 2)", []],
  ["ANALYZE TABLE t", []],
])("%s, logged as a statement, marks %j", async (sql, stale) => {
  const tables = [ddl(10, KEYED), ddl(15, KEYED.replace(" t ", " u ")), insert(20, 1)];
  expect(await staleAfter([[...tables, ddl(30, sql, { table: "" })]])).toEqual(stale);
});
