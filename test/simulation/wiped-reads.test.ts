/** Statements that empty a table, and come after rows that were read once they had run. Row 2 is in no streamed change. */
import { describe, expect, test } from "vitest";
import { modelWorld } from "../support/model-sink.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { writtenWorld } from "./written.ts";

const CREATE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";
const record = (type, second, more) =>
  JSON.stringify({ database: "shop", table: "t", type, ts: START_MS / 1000 + second, ...more });
const at = (offset) => ({ position: `binlog.000001:${offset}` });
const insert = (offset, second, id, database = "shop") =>
  record("insert", second, { database, xid: offset, commit: true, ...at(offset), data: { id, v: 0 } });
const statements = (second, ...all) =>
  all.map((sql, number) => record("table-alter", 0, { ts: START_MS + second * 1000, sql, ...at(200 + number) }));
const part = (name, second, id) => record(`bootstrap-${name}`, second, { data: id ? { id, v: 0 } : {} });
const bootstrap = (second, ...ids) => [
  part("start", second),
  ...ids.map((id) => part("insert", second, id)),
  part("complete", second),
];

/** Each part is delivered before the next arrives. */
async function play(...parts) {
  const world = writtenWorld({ sink: "iceberg" });
  let ending = await world.settle(insert(100, 0, 1));
  for (const records of parts) ending = await world.settle(...records);
  expect(ending.stop).toBeUndefined();
  return { rows: await world.rowsOf(), marks: ending.stale.get("t") };
}

describe.each([
  ["TRUNCATE t"],
  ["TRUNCATE t", "TRUNCATE t"],
  ["DROP TABLE t", CREATE],
  ["DROP DATABASE shop", "CREATE DATABASE shop", CREATE],
  ["RENAME TABLE t TO old", "CREATE TABLE t LIKE old"],
  ["DROP TABLE t", "CREATE TABLE u (id INT PRIMARY KEY, v INT)", "RENAME TABLE u TO t", "TRUNCATE t"],
])("%s and what follows, after a bootstrap", (...sql) => {
  const MARKED = { rows: [], marks: ["gap"] };

  test.each([1, 2])("marks the table if the bootstrap may have seen it (second %i of 2)", async (second) => {
    expect(await play(bootstrap(2, 2), statements(second, ...sql))).toEqual(MARKED);
    expect(await play([...bootstrap(2, 2), ...statements(second, ...sql)])).toEqual(MARKED);
  });

  test("marks the table if a later position has gone out meanwhile", async () => {
    const { marks } = await play([...bootstrap(2, 2), insert(900, 3, 9, "other")], statements(2, ...sql));
    expect(marks).toContain("gap");
  });

  test("marks the table if only the bootstrap's rows may have seen it, and not its start", async () => {
    const [start, ...rest] = [part("start", 1), part("insert", 2, 2), part("complete", 2)];
    expect(await play([start, ...rest], statements(2, ...sql))).toEqual(MARKED);
    const { rows, marks } = await play([start], statements(2, ...sql), rest);
    if (!marks) expect(rows).toEqual(["2 0"]);
  });

  test("marks nothing if it was made later, or came first", async () => {
    expect(await play(bootstrap(2, 2), statements(3, ...sql))).toEqual({ rows: [], marks: undefined });
    expect(await play(statements(2, ...sql), bootstrap(2, 2))).toEqual({ rows: ["2 0"], marks: undefined });
  });

  test("is mended by the next bootstrap", async () => {
    const ending = await play(bootstrap(2, 2), statements(1, ...sql), bootstrap(200, 2));
    expect(ending).toEqual({ rows: ["2 0"], marks: undefined });
  });
});

test("a DROP alone marks its table only if it is clearly older than the bootstrap", async () => {
  const after = async (second) => (await play(bootstrap(2, 2), statements(second, "DROP TABLE t"))).marks;
  expect([await after(1), await after(2)]).toEqual([["gap"], undefined]);
});

test("nothing is marked where no row is lost", async () => {
  expect(await play(bootstrap(2), statements(1, "TRUNCATE t"))).toEqual({ rows: [], marks: undefined });
  expect(await play(bootstrap(2, 1), statements(1, CREATE.replace("t (", "IF NOT EXISTS t (")))).toEqual({
    rows: ["1 0"],
    marks: undefined,
  });
});

describe("with partial loads", () => {
  const world = () => modelWorld({ source: { schemaSql: `USE shop; ${CREATE}`, partialLoads: true } });

  test("a TRUNCATE that a bootstrap has seen marks the table", async () => {
    expect((await world().play(bootstrap(2, 2), statements(1, "TRUNCATE t"))).stale).toEqual(["shop.t gap"]);
  });

  test.each([
    [200, ["shop.t gap"]],
    [400, []],
  ])("a snapshot's position decides, and not its time (a TRUNCATE at %i)", async (pos, marks) => {
    const read = debeziumRow({ after: { id: 2, v: 0 }, pos: 300, snapshot: "last" });
    expect((await world().play([read], [debeziumDdl("TRUNCATE t", { pos })])).stale).toEqual(marks);
  });
});

describe("in a replica, which repeats what is done to a partition", () => {
  const PARTS = "PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN MAXVALUE)";
  const schemaSql = `USE shop; ${CREATE} ${PARTS}; ${CREATE.replace("t (", "u (")}`;
  const EXCHANGE = "ALTER TABLE t EXCHANGE PARTITION a WITH TABLE u";
  const BOTH = ["shop.t gap", "shop.u gap"];

  async function marksAfter(partialLoads, ...parts) {
    const world = modelWorld({ source: { schemaSql, partialLoads }, sink: { runsDdl: true } });
    return (await world.play(...parts)).stale.toSorted();
  }

  describe.each([false, true])("with partial-loads = %s", (isPartial) => {
    test.each([
      ["ALTER TABLE t TRUNCATE PARTITION a", "t", ["shop.t gap"]],
      ["ALTER TABLE t TRUNCATE PARTITION ALL", "t", ["shop.t gap"]],
      ["ALTER TABLE t DROP PARTITION a", "t", ["shop.t gap"]],
      [EXCHANGE, "t", BOTH],
      [EXCHANGE, "u", BOTH],
    ])("%s marks only if a read of %s may have seen it", async (sql, table, marks) => {
      const rows = bootstrap(2, 2).map((text) => JSON.stringify({ ...JSON.parse(text), table }));
      expect(await marksAfter(isPartial, rows, statements(1, sql))).toEqual(marks);
      expect(await marksAfter(isPartial, rows, statements(3, sql))).toEqual([]);
      expect(await marksAfter(isPartial, statements(1, sql), rows)).toEqual([]);

      const read = [debeziumRow({ table, after: { id: 2, v: 0 }, pos: 300, snapshot: "last" })];
      expect(await marksAfter(isPartial, read, [debeziumDdl(sql, { pos: 200 })])).toEqual(marks);
      expect(await marksAfter(isPartial, read, [debeziumDdl(sql, { pos: 400 })])).toEqual([]);
    });
  });
});
