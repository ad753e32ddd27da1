/** Histories of Maxwell's bootstrap, whose records have no position. */
import { expect, test } from "vitest";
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
