/** Histories of Maxwell's bootstrap, whose records have no position. */
import { describe, expect, test } from "vitest";
import { START_MS } from "../support/records.ts";
import { writtenWorld } from "./written.ts";

const record = (type, second, data, more = {}) =>
  JSON.stringify({ database: "shop", table: "t", type, ts: START_MS / 1000 + second, ...more, data });
const insert = (offset, second, id) =>
  record("insert", second, { id, v: 0 }, { xid: offset, commit: true, position: `binlog.000001:${offset}` });
const bootstrap = (part, second, id) => record(`bootstrap-${part}`, second, id ? { id, v: 0 } : {});

test("a change that was sorted ahead of a load does not supersede its row, though it arrived after the load began", async () => {
  const world = writtenWorld();
  await world.settle(insert(200, 0, 1), bootstrap("start", 0), bootstrap("insert", 0, 1), insert(100, 0, 2));
  const { stale } = await world.settle(bootstrap("insert", 0, 2), bootstrap("complete", 0));
  expect([await world.rowsOf(), stale.size]).toEqual([["1 0", "2 0"], 0]);
});

test("the same holds if that change went out a round before the load", async () => {
  const world = writtenWorld();
  await world.arrive(insert(200, 1, 1));
  world.nowMs += 2000;
  await world.arrive(bootstrap("start", 2), insert(100, 0, 2));
  await world.arrive(bootstrap("insert", 2, 1), bootstrap("insert", 2, 2), bootstrap("complete", 2));
  // Only the first record is ripe.
  world.nowMs += 4000;
  await world.deliver();
  const { stale, counts } = await world.settle();
  expect([await world.rowsOf(), stale.size, counts.quarantined]).toEqual([["1 0", "2 0"], 0, 0]);
});

test("a bootstrap that comes after a newer statement has given its column's name to another is marked", async () => {
  const world = writtenWorld();
  const sql = "ALTER TABLE t RENAME COLUMN v TO w, ADD v INT";
  await world.settle(record("table-alter", 0, undefined, { ts: START_MS + 3000, sql, position: "binlog.000001:200" }));
  const { stale } = await world.settle(bootstrap("start", 1), bootstrap("insert", 1, 1), bootstrap("complete", 1));
  expect(stale.get("t")).toEqual(["gap"]);
});

test("the end of a bootstrap does not take the next one's rows ahead of the changes between them", async () => {
  const world = writtenWorld();
  await world.arrive(bootstrap("start", 0), bootstrap("insert", 0, 1), bootstrap("complete", 0));
  world.nowMs += 3000;
  await world.arrive(insert(100, 2, 2), bootstrap("start", 3), bootstrap("insert", 3, 3), bootstrap("complete", 3));
  world.nowMs += 3000;
  await world.deliver();
  expect(await world.rowsOf()).toEqual(["1 0"]);
  await world.settle();
  expect(await world.rowsOf()).toEqual(["3 0"]);
});

describe("a statement that arrives after a bootstrap that has seen it", () => {
  const ddl = (offset, second, sql) =>
    record("table-alter", 0, undefined, { ts: START_MS + second * 1000, sql, position: `binlog.000001:${offset}` });
  const loadOf = (row, table = "t") => [
    record("bootstrap-start", 2, {}, { table }),
    record("bootstrap-insert", 2, row, { table }),
    record("bootstrap-complete", 2, {}, { table }),
  ];
  const CASES = [
    ["ALTER TABLE t ADD c INT DEFAULT 7", { id: 1, v: 0, c: 7 }, "t"],
    ["ALTER TABLE t RENAME COLUMN v TO w", { id: 1, w: 0 }, "t"],
    ["RENAME TABLE t TO u", { id: 1, v: 0 }, "u"],
  ];

  test.each(CASES)("goes out first if it is within settle: %s", async (sql, row, table) => {
    const world = writtenWorld();
    await world.settle(insert(50, 0, 9));
    await world.arrive(...loadOf(row, table), insert(100, 1, 1));
    world.nowMs += 3000;
    await world.arrive(ddl(200, 1, sql));
    // The load is ripe, and the statement is not.
    world.nowMs += 3000;
    await world.deliver();
    const { stale } = await world.settle();
    expect([await world.rowsOf(table), stale.size]).toEqual([[Object.values(row).join(" ")], 0]);
  });

  test.each(CASES)("marks the table if it is later than that: %s", async (sql, row, table) => {
    const world = writtenWorld({ sink: "files" });
    await world.settle(...loadOf(row, table));
    const { stale } = await world.settle(insert(100, 1, 1), ddl(200, 1, sql));
    expect(stale.get(table)).toEqual(["gap"]);
  });

  test("goes out first also if a change below a held transaction is released meanwhile", async () => {
    const world = writtenWorld();
    const position = "binlog.000001:150";
    await world.arrive(record("insert", 1, { id: 2, v: 0 }, { position, xid: 150, xoffset: 0 }));
    world.nowMs += 1000;
    await world.arrive(...loadOf({ id: 1, v: 0, c: 7 }), insert(100, 1, 1));
    world.nowMs += 3000;
    await world.arrive(insert(150, 1, 3), ddl(200, 1, CASES[0][0]));
    world.nowMs += 3000;
    await world.deliver();
    const { stale } = await world.settle();
    expect([await world.rowsOf(), stale.size]).toEqual([["1 0 7"], 0]);
  });

  test("is not supposed where the rows lack its column", async () => {
    const world = writtenWorld();
    const { stale } = await world.settle(...loadOf({ id: 1, v: 0 }), ddl(200, 2, CASES[0][0]));
    expect([await world.rowsOf(), stale.size]).toEqual([["1 0 7"], 0]);
  });
});
