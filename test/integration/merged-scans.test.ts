/** Debezium's incremental snapshots of one shard, while things happen to it and to the others. */
import { describe, expect, test } from "vitest";
import { START_MS } from "../support/records.ts";
import { deliver, linesOf, recordsFor, route, sinksFor } from "../support/routes.ts";
import { scratch } from "../support/scratch.ts";

const config = route("s*.t*", "dw", "t", "merge = true");
const create = (database, name = "t") => [database, `CREATE TABLE ${name} (id INT PRIMARY KEY, n INT)`];
const filled = (database, name = "t") => [
  create(database, name),
  ...[1, 2].map((id) => [`${database}.${name}`, { id, n: 0 }]),
];
const signal = (id, type, data = {}) => ["c.signals", { id, type, data: JSON.stringify(data) }];
const read = (id) => ["s1.t", { id, n: 7 }, undefined, "incremental"];
const notice = (type, additional_data) => (at) =>
  JSON.stringify({
    id: "a",
    type,
    aggregate_type: "Incremental Snapshot",
    additional_data,
    timestamp: START_MS + at * 1000,
  });
const BEGIN = [
  notice("STARTED", { data_collections: "s1.t" }),
  signal("a", "execute-snapshot", { "data-collections": ["s1.t"] }),
];
const end = (rows) => [
  notice("TABLE_SCAN_COMPLETED", { scanned_collection: "s1.t", total_rows_scanned: rows, status: "SUCCEEDED" }),
  signal("a-close", "snapshot-window-close"),
];

/** Each of `runs` is its steps, and its configuration if that is another. */
async function played(kind, ...runs) {
  const folder = scratch();
  const { sink, rowsOf } = sinksFor({}, folder)[kind];
  const records = [];
  let result;
  for (const [steps, own = config] of runs) {
    for (const step of steps)
      records.push(typeof step === "function" ? step(records.length) : recordsFor([step], records.length)[0]);
    result = await deliver(records, { config: own, folder, sink });
    expect(result.stopped).toBeUndefined();
  }
  return [...linesOf(await rowsOf("dw.t")), ...result.stale.map((table) => `stale: ${table}`)];
}

describe.each(["hive lake", "TiCDC's layout", "Iceberg"])("in a %s, a shard's scan", (kind) => {
  const both = [...filled("s1"), ...filled("s2")];

  test("removes its own unread rows while another shard is altered and renamed", async () => {
    const meanwhile = [
      ["s2", "ALTER TABLE t ADD z INT DEFAULT 3, MODIFY id BIGINT"],
      ["s2", "RENAME TABLE t TO t2"],
    ];
    expect(await played(kind, [[...both, ...BEGIN, read(1)]], [[...meanwhile, read(3), ...end(2)]])).toEqual([
      "_shard=s1.t id=1 n=7",
      "_shard=s1.t id=3 n=7",
      "_shard=s2.t2 id=1 n=0 z=3",
      "_shard=s2.t2 id=2 n=0 z=3",
    ]);
  });

  test("removes nothing from the shard that is swapped in", async () => {
    const swap = ["s1", "RENAME TABLE s1.t TO s1.t9, s2.t TO s1.t, s1.t9 TO s2.t"];
    expect(await played(kind, [[...both, ...BEGIN, read(1)]], [[swap, ...end(1)]])).toEqual([
      "_shard=s1.t id=1 n=0",
      "_shard=s1.t id=2 n=0",
      "_shard=s2.t id=1 n=7",
      "_shard=s2.t id=2 n=0",
    ]);
  });

  test("mends a cut-over", async () => {
    const cutOver = [...filled("s1"), ...filled("s1", "copy"), ["s1", "RENAME TABLE t TO old, copy TO t"]];
    expect(await played(kind, [cutOver], [[...BEGIN, read(1), read(2), ...end(2)]])).toEqual([
      "_shard=s1.t id=1 n=7",
      "_shard=s1.t id=2 n=7",
      "stale: s1.old",
    ]);
  });

  test("that is broken off by the filter leaves the shard marked when it comes back", async () => {
    const without = `${config}[filter]\nrules = ["*.*", "!s1.t"]`;
    const lines = await played(kind, [[...both, ...BEGIN]], [[read(1)], without], [[["s2.t", { id: 3, n: 0 }]]]);
    expect(lines.at(-1)).toBe("stale: s1.t");
  });
});
