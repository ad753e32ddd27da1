import { expect, test } from "vitest";
import { modelWorld } from "../support/model-sink.ts";
import { START_MS } from "../support/records.ts";

const record = (pos, rest) =>
  JSON.stringify({ database: "shop", table: "t", ts: START_MS / 1000, position: `b.1:${pos}`, xid: pos, ...rest });

test("the round that docs/architecture.md works through", async () => {
  const world = modelWorld({ source: { schemaSql: "USE shop; CREATE TABLE t (id INT PRIMARY KEY, v TEXT)" } });
  const update = record(300, { type: "update", commit: true, data: { id: 3, v: "a" }, old: { id: 1 } });
  for (const [shard, ms, text] of [
    ["a", 0, record(100, { type: "insert", commit: true, data: { id: 2, v: "b" } })],
    ["b", 100, record(100, { type: "insert", xoffset: 0, data: { id: 1, v: "a" } })],
    ["b", 1000, update],
    ["b", 1200, update],
    ["a", 2000, record(400, { type: "table-alter", ts: START_MS, sql: "ALTER TABLE t ADD note TEXT" })],
    ["a", 9000, record(500, { type: "insert", commit: true, data: { id: 4, v: "d", note: "new" } })],
  ]) {
    world.nowMs = START_MS + ms;
    await world.send([text], shard);
  }
  await world.deliver(999);
  expect(world.counts).toMatchObject({ records: 6, rows: 4, delivered: 3, duplicates: 1 });
  expect(world.rows()).toEqual(["2 b", "3 a"]);
  await world.deliver(4001);
  expect(world.rows()).toEqual(["2 b", "3 a", "4 d new"]);
});

test.each([0, 600, 1 << 20])("a round gives the same rows with %i bytes of memory", async (roundMemoryBytes) => {
  const world = modelWorld({ roundMemoryBytes });
  const ids = [...Array(9).keys()];
  for (const id of ids)
    await world.send([record(100 + id, { type: "insert", commit: true, data: { id } })], `s${id % 2}`);
  await world.deliver();
  expect(world.rows()).toEqual(ids.map(String));
});

test.each([
  ["v INT NOT NULL DEFAULT 7", ["shop.t gap"]],
  ["v INT", []],
])("an insert that lacks %s marks %j", async (column, stale) => {
  const world = modelWorld({ source: { schemaSql: `USE shop; CREATE TABLE t (id INT PRIMARY KEY, ${column})` } });
  await world.play([record(100, { type: "insert", commit: true, data: { id: 1 } })]);
  expect(world.stale).toEqual(stale);
});

test("a log of a later format fails the delivery, which does not try for ever", async () => {
  const world = await modelWorld().play([record(100, { type: "insert", commit: true, data: { id: 1 } })]);
  const { items } = world.storage;
  await items.put({ partition: "shards", sort: "later", revision: "1", body: { format: 99 } }, undefined);
  const put = items.put.bind(items);
  let writes = 0;
  items.put = (...args) => (++writes > 5 ? Promise.reject(new Error("It goes on writing.")) : put(...args));
  await expect(world.deliver()).rejects.toMatchObject({ code: "unknown-format" });
});
