/** Histories in which two features meet, and a table could be wrong without a mark. Each has a healthy twin. */
import { describe, expect, test } from "vitest";
import { modelWorld } from "../support/model-sink.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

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
