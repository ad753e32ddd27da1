/** Histories in which a snapshot names table `t`, and brings no row of it. */
import { expect, test } from "vitest";
import { debeziumDdl, debeziumRow } from "../support/records.ts";
import { writtenWorld } from "./written.ts";

const change = (pos, before, after) => debeziumRow({ pos, before, after });
const NAMED = debeziumDdl("DROP TABLE IF EXISTS shop.t", { pos: 900, server: 0, snapshot: true });
const ENDED = debeziumRow({ pos: 900, server: 0, table: "other", after: { id: 1 }, snapshot: "last" });
const INSERTED = change(100, null, { id: 1, v: 0 });
const ALTERED = debeziumDdl("ALTER TABLE t ADD c INT DEFAULT 7", { pos: 200 });

async function isMarkedAfter(...steps) {
  const world = writtenWorld({ sink: "files" });
  for (const step of steps) await world.settle(step);
  return (await world.settle(ENDED)).stale.has("t");
}

test("a table whose rows were all deleted is not marked, though it was altered in between", async () => {
  expect(await isMarkedAfter(INSERTED, ALTERED, change(300, { id: 1, v: 0, c: 7 }, null), NAMED)).toBe(false);
});

test("it is marked if the deleted row was another, or an update has brought one", async () => {
  expect(await isMarkedAfter(INSERTED, ALTERED, change(300, { id: 2, v: 0, c: 7 }, null), NAMED)).toBe(true);
  expect(await isMarkedAfter(change(100, { id: 1, v: 0 }, { id: 1, v: 1 }), NAMED)).toBe(true);
});

test("a late delete does not hide the row that has taken its key", async () => {
  expect(await isMarkedAfter(INSERTED, change(50, { id: 1, v: 5 }, null), NAMED)).toBe(true);
});

test("changes from before the snapshot count, though its statement went out ahead of them", async () => {
  const deleted = change(300, { id: 1, v: 0 }, null);
  expect(await isMarkedAfter(INSERTED, NAMED, deleted, change(1000, null, { id: 2, v: 0 }))).toBe(false);
  expect(await isMarkedAfter(NAMED, INSERTED)).toBe(true);
});

test("a TRUNCATE from before the snapshot does not hide the rows that follow it", async () => {
  const truncated = debeziumDdl("TRUNCATE t", { pos: 200 });
  expect(await isMarkedAfter(INSERTED, NAMED, truncated)).toBe(false);
  expect(await isMarkedAfter(INSERTED, NAMED, truncated, change(300, null, { id: 2, v: 0 }))).toBe(true);
});
