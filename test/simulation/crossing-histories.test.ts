/** Histories in which a statement passes a row, another statement or a load. Each step is delivered before the next. */
import { describe, expect, test } from "vitest";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { writtenWorld } from "./written.ts";

const insert = (pos, after, table = "t") => debeziumRow({ pos, after, table });
const ddl = (pos, sql, table = "t") => debeziumDdl(sql, { pos, table });
const loaded = (at, id, snapshot) => debeziumRow({ ...at, after: { id, v: 0 }, server: 0, snapshot });

async function staleAfter(...steps) {
  const world = writtenWorld();
  let ending;
  for (const step of steps) ending = await world.settle(...[step].flat());
  expect(ending.stop).toBeUndefined();
  return [...ending.stale.keys()];
}

test("a row that comes after its table was renamed twice marks the table under its present name", async () => {
  const renames = [ddl(200, "RENAME TABLE t TO u", "u"), ddl(300, "ALTER TABLE u RENAME TO w", "w")];
  expect(await staleAfter(renames, insert(100, { id: 1, v: 0 }))).toEqual(["w"]);
});

test("a late row of the table that has taken the old name marks nothing", async () => {
  const swap = [ddl(100, "RENAME TABLE t TO u", "u"), ddl(200, "CREATE TABLE t (id INT PRIMARY KEY, v INT)")];
  expect(await staleAfter([...swap, insert(400, { id: 2, v: 0 })], insert(300, { id: 1, v: 0 }))).toEqual([]);
});

test("an ADD COLUMN that comes after rows with that column marks the table, since older rows missed its default", async () => {
  const rows = [insert(100, { id: 1, v: 0 }), insert(300, { id: 2, v: 0, c: 5 })];
  expect(await staleAfter(rows, ddl(200, "ALTER TABLE t ADD c INT DEFAULT 7"))).toEqual(["t"]);
});

test("a MODIFY that comes after its column was dropped does not bring the column back", async () => {
  const world = writtenWorld();
  await world.settle(insert(100, { id: 1, v: 0 }), ddl(300, "ALTER TABLE t DROP v"));
  await world.settle(ddl(200, "ALTER TABLE t MODIFY v BIGINT"));
  expect(await world.rowsOf()).toEqual(["1"]);
});

test.each([
  [["DROP v", "ADD v INT"]],
  [["RENAME COLUMN v TO w", "ADD v INT"]],
  [["RENAME COLUMN v TO w, ADD v INT"]],
  [["RENAME COLUMN v TO id, RENAME COLUMN id TO v"]],
])("a row that comes after its column's name has gone to another marks the table: %j", async (clauses) => {
  const statements = clauses.map((clause, at) => ddl(200 + at * 100, `ALTER TABLE t ${clause}`));
  expect(await staleAfter(statements, insert(100, { id: 1, v: 5 }))).toEqual(["t"]);
});

test("a row that comes after an ADD COLUMN, and lacks that column, marks nothing", async () => {
  expect(await staleAfter(ddl(200, "ALTER TABLE t ADD c INT"), insert(100, { id: 1, v: 5 }))).toEqual([]);
});

test("a table's first row, if it comes after one of its columns was dropped, does not bring that column", async () => {
  const world = writtenWorld();
  await world.settle(ddl(200, "ALTER TABLE x DROP v", "x"));
  const { stale } = await world.settle(insert(100, { id: 1, v: 5 }, "x"));
  expect([await world.rowsOf("x"), stale.get("x")]).toEqual([[], ["quarantine"]]);
});

describe("a statement that takes a name from its table, after a snapshot of the next table of that name,", () => {
  const snapshot = [loaded({ pos: 900 }, 1, "first"), loaded({ pos: 900 }, 2, "last")];
  const created = ddl(300, "CREATE TABLE t (id INT PRIMARY KEY, v INT)");

  test.each([
    ["RENAME TABLE t TO u", ["t", "u"]],
    ["DROP TABLE t", ["t"]],
    ["DROP DATABASE shop", ["t"]],
  ])("marks what it takes the rows from, and where it puts them: %s", async (sql, marked) => {
    expect(await staleAfter(snapshot, [ddl(200, sql), created])).toEqual(marked);
  });

  test("marks nothing if it is newer than the snapshot", async () => {
    expect(await staleAfter(snapshot, ddl(950, "RENAME TABLE t TO u"), ddl(960, "DROP TABLE u", "u"))).toEqual([]);
  });
});

test("a snapshot waits for a statement below its position that comes within settle", async () => {
  const world = writtenWorld();
  await world.settle(insert(100, { id: 1, v: 0 }));
  const at = { pos: 900, table: "u" };
  await world.arrive(loaded(at, 1, "first"), loaded(at, 2, "last"));
  world.nowMs += 3000;
  await world.arrive(ddl(200, "RENAME TABLE t TO u", "u"));
  // The snapshot is ripe, and the statement is not.
  world.nowMs += 3000;
  await world.deliver();
  const { stale } = await world.settle();
  expect([await world.rowsOf("u"), stale.size]).toEqual([["1 0", "2 0"], 0]);
});

test.each([
  ["last", 3000],
  ["first", 8000],
])("a snapshot's %s row, resent after %i ms, does not take the next one ahead of a statement", async (role, ms) => {
  const world = writtenWorld();
  const rows = (at) => ({ first: loaded(at, 1, "first"), last: loaded(at, 2, "last") });
  const [older, newer] = [rows({ pos: 100 }), rows({ pos: 900, table: "u" })];
  await world.arrive(older.first, older.last, debeziumRow({ pos: 150, table: "other", after: { id: 1 } }));
  world.nowMs += ms;
  await world.arrive(ddl(200, "RENAME TABLE t TO u", "u"), newer.first, newer.last, older[role]);
  // Only the older snapshot is ripe.
  world.nowMs += 3000;
  await world.deliver();
  const { stale } = await world.settle();
  expect([await world.rowsOf("u"), stale.size]).toEqual([["1 0", "2 0"], 0]);
});

describe("a late CREATE TABLE", () => {
  const CREATE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";
  const altered = [ddl(200, "ALTER TABLE t ADD c INT"), insert(300, { id: 1, v: 0, c: 5 })];

  test("marks its table if it comes after an ALTER, and not after rows alone", async () => {
    expect(await staleAfter(altered, ddl(100, CREATE))).toEqual(["t"]);
    expect(await staleAfter(insert(300, { id: 1, v: 0 }), ddl(100, CREATE))).toEqual([]);
  });

  test.each([`USE shop; ${CREATE}`, ""])("of a snapshot takes no newer column away, given %j", async (schemaSql) => {
    const world = writtenWorld({ schemaSql });
    await world.settle(...altered);
    const { stale } = await world.settle(debeziumDdl(CREATE, { pos: 100, server: 0, snapshot: true }));
    expect([await world.rowsOf(), stale.size]).toEqual([["1 0 5"], 0]);
  });
});

test("a TRUNCATE that comes after its table was renamed marks the table that kept the rows", async () => {
  const first = [insert(100, { id: 1, v: 0 }), ddl(300, "RENAME TABLE t TO u", "u")];
  expect(await staleAfter(first, ddl(200, "TRUNCATE TABLE t"))).toEqual(["u"]);
});

test("a late statement that has passed only other tables' changes, or is a resend, marks nothing", async () => {
  const alter = ddl(200, "ALTER TABLE t ADD c INT DEFAULT 7");
  const other = [ddl(100, "CREATE TABLE o (id INT PRIMARY KEY)", "o"), insert(300, { id: 1 }, "o")];
  expect(await staleAfter(other, alter, insert(400, { id: 1, v: 0, c: 5 }), alter)).toEqual([]);
});

test("a TRUNCATE from before a load does not remove the load's rows", async () => {
  const world = writtenWorld();
  await world.settle(insert(100, { id: 9, v: 0 }));
  await world.settle(loaded({ pos: 300 }, 1, "first"), loaded({ pos: 300 }, 2, "last"));
  const { stale } = await world.settle(ddl(200, "TRUNCATE TABLE t"));
  expect([await world.rowsOf(), stale.size]).toEqual([["1 0", "2 0"], 0]);
});

test("a RENAME from before a load of its target marks that table", async () => {
  const load = [1, 2].map((id) => loaded({ pos: 300, table: "u" }, id, id === 1 ? "first" : "last"));
  expect(await staleAfter(insert(100, { id: 9, v: 0 }), load, ddl(200, "RENAME TABLE t TO u", "u"))).toEqual(["u"]);
});

test("a load after a failover is not taken for more of the load before it, though its last row comes first", async () => {
  const world = Object.assign(writtenWorld(), { failovers: 1 });
  await world.settle(
    loaded({ pos: 5000 }, 1, "first"),
    loaded({ pos: 5000 }, 2, "last"),
    insert(5100, { id: 3, v: 0 }),
  );
  const later = (ms) => ({ ms: START_MS + ms, server: 2 });
  const { stale } = await world.settle(debeziumRow({ ...later(20_000), pos: 100, after: { id: 4, v: 0 } }));
  expect(stale.get("t")).toEqual(["epoch"]);

  world.nowMs += 120_000;
  const again = { ...later(140_000), pos: 200 };
  const ending = await world.settle(loaded(again, 4, "last"), loaded(again, 1, "first"));
  expect([await world.rowsOf(), ending.stale.size]).toEqual([["1 0", "4 0"], 0]);
});

describe("a failover just after a snapshot, before anything has been streamed", () => {
  const snapshot = [loaded({ pos: 5000 }, 1, "first"), loaded({ pos: 5000 }, 2, "last")];
  const soon = (pos, ms) => ({ pos, ms: START_MS + ms, server: 2 });
  const update = debeziumRow({ ...soon(100, 3000), before: { id: 1, v: 0 }, after: { id: 1, v: 7 } });

  test("keeps a change that lies below the snapshot, and is released with it", async () => {
    const world = writtenWorld();
    const { stale } = await world.settle(...snapshot, update);
    expect([await world.rowsOf(), stale.size]).toEqual([["1 7", "2 0"], 0]);
  });

  test("delivers a change that comes after the snapshot, and then the new server's own snapshot", async () => {
    const world = writtenWorld();
    await world.settle(...snapshot);
    await world.settle(update);
    expect(await world.rowsOf()).toEqual(["1 7", "2 0"]);
    const { stale } = await world.settle(loaded(soon(200, 20_000), 2, "first"), loaded(soon(200, 20_000), 3, "last"));
    expect([await world.rowsOf(), stale.size]).toEqual([["2 0", "3 0"], 0]);
  });
});

test("the end of a snapshot does not take the next one's rows ahead of the changes between them", async () => {
  const world = writtenWorld({ sink: "files" });
  await world.arrive(loaded({ pos: 100 }, 1, "first"), loaded({ pos: 100 }, 2, "last"));
  world.nowMs += 2500;
  const next = { pos: 300, ms: START_MS + 2500 };
  await world.arrive(debeziumRow({ pos: 200, before: { id: 2, v: 0 } }), loaded(next, 1, "first"));
  world.nowMs += 4000;
  await world.deliver();
  const { counts } = await world.settle(loaded(next, 3, "last"));
  expect([await world.rowsOf(), counts.duplicates]).toEqual([["1 0", "3 0"], 0]);
});
