/** Rows that come late for a table that has been renamed, when the next table of its name has been loaded. */
import { expect, test } from "vitest";
import { modelWorld } from "../support/model-sink.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const CREATE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";
const at = (second) => ({ ms: START_MS + second * 1000, pos: 1000 + second * 1000 });
const row = (id, second, snapshot = false) => debeziumRow({ after: { id, v: 0 }, ...at(second), snapshot });
const RENEWAL = [debeziumDdl("RENAME TABLE t TO old", at(2)), debeziumDdl(CREATE, at(3))];

async function play(...parts) {
  const world = await modelWorld({ source: { schemaSql: `USE shop; ${CREATE}` } }).play([row(1, 0)], ...parts);
  return { old: world.rows("old"), t: world.rows(), marks: world.stale };
}

test.each([
  ["a change", [row(2, 1)]],
  ["a load", [row(1, 1, "first"), row(2, 1, "last")]],
])("%s that is late marks the renamed table, and one that is resent does not", async (_, records) => {
  const load = [row(3, 4, "last")];
  expect(await play(RENEWAL, load, records)).toEqual({ old: ["1 0"], t: ["3 0"], marks: ["shop.old gap"] });
  expect(await play(records, RENEWAL, load, records)).toEqual({ old: ["1 0", "2 0"], t: ["3 0"], marks: [] });
});
