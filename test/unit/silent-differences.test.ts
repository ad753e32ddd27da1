/** Histories in which two features meet, and a table could be wrong without a mark. Each has a healthy twin. */
import { describe, expect, test } from "vitest";
import { resume } from "../../lib/ops/control.ts";
import { modelWorld } from "../support/model-sink.ts";
import { canalRow, canalWatermark, debeziumDdl, debeziumRow, START_MS, tsoAt } from "../support/records.ts";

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

describe("equal rows of one TiDB transaction, in a table without a key", () => {
  const row = (ms, id, table = "t") => canalRow({ ms: START_MS + ms, table, after: image(id), pkNames: null });
  const [one, other] = [row(1, 1), row(1, 2)];

  test.each([
    ["a later change to the table", [[one, other, row(2, 3), one, other]]],
    ["a watermark", [[one, canalWatermark(START_MS + 1), one, canalWatermark(START_MS + 3)]]],
    ["a delivery", [[one], [one]]],
  ])("are marked if %s came between", async (_, parts) => {
    expect(await staleAfter(parts)).toEqual(["shop.t gap"]);
  });

  test.each([
    ["the rest of the transaction", [[one, other, one, one, row(2, 3)]]],
    ["a later change to another table", [[one, row(2, 1, "u"), one]]],
    ["nothing, though both are late", [[row(2, 3)], [one, one]]],
  ])("are not if %s came between", async (_, parts) => {
    expect(await staleAfter(parts)).toEqual([]);
  });
});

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

test.each([
  [["MODIFY v VARCHAR(9) INVISIBLE"], ["shop.t gap"]],
  [["ADD w INT /*!80023 INVISIBLE */", "RENAME COLUMN w TO x"], ["shop.t gap"]],
  [["ALTER v SET INVISIBLE"], ["shop.t gap"]],
  [["ALTER v SET INVISIBLE", "MODIFY V TEXT"], []],
  [["ADD w INT INVISIBLE", "DROP w"], []],
  [["ADD w INT AS (id) VIRTUAL INVISIBLE"], []],
])("an incremental snapshot, which cannot read an invisible column, after %j leaves %j", async (clauses, stale) => {
  const defined = [ddl(10, KEYED), ...clauses.map((clause, at) => ddl(20 + at, `ALTER TABLE t ${clause}`))];
  expect(await staleAfter([defined, [read(200, 1, "incremental")]])).toEqual(stale);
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
    ["was emptied by deletes", [filled, [change(40, 1, 3), change(50, 2)], [change(60, 3)], [opening(), end]]],
    ["was loaded and then emptied", [filled, [read(100, 5, "last")], [change(110, 5)], [opening(), end]]],
    ["has a row after its end", [filled, [opening(), end, read(200, 1, "last_in_data_collection")]]],
    ["got its rows after it, when it is sent again", [[opening(), end], [insert(300, 1)], [opening(), end]]],
  ])("does not mark a table that %s", async (_, parts) => {
    expect(await staleAfter(parts)).toEqual([]);
  });

  test("marks a table that has had as many deletes as inserts, but of other rows", async () => {
    expect(await staleAfter([filled, [change(40, 1), change(50, 3)], [opening(), end]])).toEqual(["shop.t load"]);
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
    "MODIFY v VARCHAR(20) NOT NULL",
    "CHANGE v w VARCHAR(20), ADD v VARCHAR(9)",
    "DROP PARTITION p0",
    "TRUNCATE PARTITION p0",
    "ADD w INT DEFAULT 5",
    "ADD w INT AS (id * 2) STORED",
    "DROP v, ADD v VARCHAR(9)",
  ])("marks its table: %s", async (clause) => {
    expect(await staleAfter(history(clause))).toEqual(["shop.t gap"]);
  });

  test.each(["ADD w INT", "ADD w INT DEFAULT NULL", "ADD INDEX (v)", "MODIFY v TEXT", "MODIFY id BIGINT NOT NULL"])(
    "does not: %s",
    async (clause) => {
      expect(await staleAfter(history(clause))).toEqual([]);
    },
  );
});

describe("an ALTER that comes after a blocking snapshot, and lies below it", () => {
  const history = (clause, described) => [
    [ddl(10, KEYED), insert(20, 1)],
    [ddl(200, `CREATE TABLE t (id INT PRIMARY KEY, ${described})`, { snapshot: true }), read(200, 1, "last")],
    [ddl(100, `ALTER TABLE t ${clause}`)],
  ];

  test.each([
    ["MODIFY v TEXT", "v TEXT"],
    ["ADD INDEX (v)", "v VARCHAR(9), INDEX (v)"],
    ["ADD w INT", "v VARCHAR(9), w INT"],
    ["DROP w", "v VARCHAR(9)"],
    ["COMMENT 'x'", "v VARCHAR(9)"],
  ])("marks nothing: %s", async (clause, described) => {
    expect(await staleAfter(history(clause, described))).toEqual([]);
  });

  test.each(["DROP v", "DROP v, ADD v VARCHAR(9)", "MODIFY v CHAR(1)", "TRUNCATE PARTITION p0"])(
    "marks its table: %s",
    async (clause) => {
      expect(await staleAfter(history(clause, "v VARCHAR(9)"))).toEqual([expect.stringMatching(/^shop.t .*gap/)]);
    },
  );
});

describe("a column that turns up in a table that is known only from its rows", () => {
  const wider = (record) => record.replace('"v":"1"', '"v":"1","w":"7"');
  const maxwell = (id) => JSON.stringify({ database: "shop", table: "t", type: "insert", ts: 1, data: image(id) });
  const canal = (after) => canalRow({ after });

  test.each([
    ["Debezium", insert(20, 1), wider(insert(30, 2))],
    ["Canal", canal(image(1)), canal({ ...image(2), w: "7" })],
  ])("marks it under %s", async (_, ...records) => {
    expect(await staleAfter(records.map((record) => [record]))).toEqual(["shop.t ddl"]);
    expect(await staleAfter([records])).toEqual(["shop.t ddl"]);
  });

  test.each([
    ["the producer may have left a NULL out", maxwell(1), wider(maxwell(2))],
    ["only a key has come so far", canalRow({ before: { id: 1 } }), canal(image(2))],
  ])("does not where %s", async (_, ...records) => {
    expect(await staleAfter([records])).toEqual([]);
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

  test("that a column's definition declares marks the child, until a snapshot shows that the server ignored it", async () => {
    const [before, gone] = [family("w INT REFERENCES t (id) ON DELETE CASCADE"), [change(300, 1, undefined)]];
    expect(await staleAfter([before, gone])).toEqual(["shop.c cascade"]);
    const described = ["DROP TABLE IF EXISTS c", "CREATE TABLE c (id INT PRIMARY KEY, v VARCHAR(9), w INT)"].map(
      (sql) => ddl(200, sql, { table: "c", server: 0, snapshot: true }),
    );
    expect(await staleAfter([before, [...described, read(200, 2, "last", "c")], gone])).toEqual([]);
  });

  describe("that went out before", () => {
    const [parent, child, ...rows] = family();
    const [parents, gone] = [rows.slice(0, 2), change(100, 1, undefined)];
    const plain = ddl(11, KEYED.replace(" t ", " c "), { table: "c" });
    const key = (pos, on = "DELETE") =>
      ddl(pos, `ALTER TABLE c ADD FOREIGN KEY (id) REFERENCES t (id) ON ${on} CASCADE`, { table: "c" });

    test.each([
      ["the child's first row", [parent, child, ...parents, gone], insert(30, 1, "c")],
      ["the foreign key", [parent, plain, ...rows, gone], key(40)],
      ["the child's CREATE", [parent, ...rows, gone], child],
      ["a key that follows updates", [parent, plain, ...rows, change(100, 1, 3)], key(40, "UPDATE")],
    ])("%s marks the child", async (_, first, late) => {
      expect(await staleAfter([first])).toEqual([]);
      expect(await staleAfter([first, [late]])).toEqual(["shop.c cascade"]);
    });

    test.each([
      ["a row", [parent, child, ...parents, gone, insert(200, 3)], insert(150, 2, "c")],
      ["a key", [parent, plain, ...rows, gone, insert(200, 3)], key(150)],
      ["a key that it does not concern", [parent, plain, ...rows, change(100, 1, 3)], key(40)],
    ])("%s that is late, and yet was no part of it, marks nothing", async (_, first, late) => {
      expect(await staleAfter([first, [late]])).toEqual([]);
    });
  });

  describe("in a replica", () => {
    const replica = { sink: { runsDdl: true } };
    const below = ddl(
      12,
      "CREATE TABLE g (id INT PRIMARY KEY, v TEXT, FOREIGN KEY (id) REFERENCES c (id) ON DELETE CASCADE)",
    );
    const tables = [...family().slice(0, 2), below].map((record) =>
      record.replace('"snapshot":"false"', '"snapshot":"true"'),
    );
    const loaded = (pos, table) => [read(pos, 1, "first", table), read(pos, 2, "last", table)];
    const gone = [change(100, 1, undefined)];

    test("marks a child whose row comes after it", async () => {
      expect(await staleAfter([family(), gone], replica)).toEqual([]);
      expect(await staleAfter([family(), gone, [insert(40, 1, "c")]], replica)).toEqual(["shop.c cascade"]);
    });

    test("marks a child that create-tables may have made, and not one that its own CREATE made", async () => {
      const [parent, child, ...rows] = family();
      const source = { schemaSql: `USE shop; ${JSON.parse(child).ddl}` };
      const sink = { runsDdl: true, createsTables: true };
      expect(await staleAfter([[parent, ...rows], gone], { source, sink })).toEqual(["shop.c cascade"]);
      expect(await staleAfter([[parent, ...rows], gone], { source, ...replica })).toEqual([]);
      expect(await staleAfter([family(), gone], { source, sink })).toEqual([]);
    });

    test.each([
      ["has not been loaded", [], ["shop.g cascade"]],
      ["is being loaded", loaded(70, "c").slice(0, 1), ["shop.g cascade"]],
      ["has been loaded", loaded(70, "c"), []],
    ])("through a table that %s marks what lies beyond it, or nothing", async (_, middle, stale) => {
      expect(await staleAfter([tables, loaded(50, "t"), loaded(60, "g"), middle, gone], replica)).toEqual(stale);
    });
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

  test("is marked if the binlog has room for rows of it that the producer left out", async () => {
    const create = ddl(30, "CREATE TABLE fresh LIKE t", { table: "fresh" });
    const [alter, later] = [ddl(400, "ALTER TABLE fresh ADD w INT"), ddl(750, "RENAME TABLE t TO old, fresh TO t")];
    expect(await staleAfter([filled, [create, later]])).toEqual(["shop.t ddl"]);
    expect(await staleAfter([filled, [create, later]], { options: { filter: { rules: ["shop.t"] } } })).toEqual([
      "shop.t ddl",
    ]);
    expect(await staleAfter([filled, [create], [alter], [later]])).toEqual([]);
    expect(await staleAfter([filled, [create, insert(35, 1, "fresh"), ddl(36, "TRUNCATE fresh"), later]])).toEqual([]);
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

describe("a second snapshot at one position and time", () => {
  const snapshot = (ids, firstUs) =>
    ids.map((id, place) => {
      const record = read(100, id, place === ids.length - 1 ? "last" : place === 0 ? "first" : "true");
      return firstUs ? record.replace('"op":', `"ts_us":${START_MS * 1000 + firstUs + place},"op":`) : record;
    });

  test.each([[[1, 3]], [[3]]])("is told from the first by ts_us, and leaves %j", async (ids) => {
    const world = await modelWorld().play(
      [ddl(10, KEYED)],
      snapshot([1, 2, 3], 1),
      snapshot(ids, 11),
      snapshot(ids, 11),
    );
    expect([world.rows(), world.stale]).toEqual([ids.map((id) => `${id} 1`), []]);
  });

  test("without ts_us marks the table, if it has a row that the first had not", async () => {
    expect(await staleAfter([[ddl(10, KEYED)], snapshot([1, 2, 4]), snapshot([1, 3, 4])])).toEqual(["shop.t gap"]);
  });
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

  test("does not mark one that had no rows", async () => {
    expect(await staleAfter([[ddl(10, KEYED)], [wider]])).toEqual([]);
  });
});

describe("a column whose type changes without its ALTER", () => {
  const row = (id, type, idType = "int") =>
    canalRow({ ms: START_MS + id, after: image(id), types: { id: idType, v: type } });

  test.each([
    ["varchar(9)", "decimal(5,2)", ["shop.t ddl"]],
    ["double", "int", ["shop.t ddl"]],
    ["int", "bigint", []],
    ["int", "varchar(20)", []],
    ["varchar(9)", "text", []],
  ])("from %s to %s marks %j", async (from, to, stale) => {
    expect(await staleAfter([[row(1, from)], [row(2, to)]])).toEqual(stale);
  });

  test("is not marked later for having been widened", async () => {
    const rows = [row(1, "int"), row(2, "varchar(20)"), row(3, "int", "bigint")];
    expect(await staleAfter(rows.map((one) => [one]))).toEqual([]);
  });
});

test.each([
  ["DELETE FROM t WHERE id = 1", ["shop.t ddl"]],
  ["/* job */ UPDATE `shop`.`t` SET v = 'u'", ["shop.t ddl"]],
  ["INSERT INTO u (id, t) SELECT id, v FROM t", ["shop.u ddl"]],
  ["LOAD DATA INFILE 'rows' INTO TABLE t", ["shop.t ddl"]],
  ["CREATE TABLE c AS SELECT * FROM t", ["shop.c ddl"]],
  ["CREATE TABLE c (id INT PRIMARY KEY) SELECT id FROM t", ["shop.c ddl"]],
  ["CREATE TABLE IF NOT EXISTS u SELECT * FROM t", []],
  ["INSERT INTO mysql.rds_heartbeat2(id, value) values (1, 2)", []],
  ["ANALYZE TABLE t", []],
])("%s, logged as a statement, marks %j", async (sql, stale) => {
  const tables = [ddl(10, KEYED), ddl(15, KEYED.replace(" t ", " u ")), insert(20, 1)];
  expect(await staleAfter([[...tables, ddl(30, sql, { table: "" })]])).toEqual(stale);
});
