/** What comes after rows that were read once it had run. Row 2 is in no streamed change, so nothing writes it again. */
import { describe, expect, test } from "vitest";
import { modelWorld } from "../support/model-sink.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const create = (b = "INT", id = "PRIMARY KEY") => `CREATE TABLE t (id INT ${id}, a INT, b ${b})`;
const ROW = { id: 2, a: 10, b: 20 };
const MARKED = ["shop.t gap"];
const [BEFORE, READ, AFTER] = [1, 2, 3];

const maxwell = (type, second, more) =>
  JSON.stringify({ database: "shop", table: "t", type, ts: START_MS / 1000 + second, ...more });
const place = (second, number = 0) => ({ ms: START_MS + second * 1000, pos: second * 1000 + number });
const position = (second, number) => `binlog.000001:${place(second, number).pos}`;

const MAXWELL = {
  read: (data) => [
    maxwell("bootstrap-start", READ, { data: {} }),
    maxwell("bootstrap-insert", READ, { data }),
    maxwell("bootstrap-complete", READ, { data: {} }),
  ],
  statement: (sql, second, number) =>
    maxwell("table-alter", 0, { ts: place(second).ms, sql, position: position(second, number) }),
  insert: (data, second) => maxwell("insert", second, { xid: 1, commit: true, position: position(second, 0), data }),
};
const debezium = (snapshot) => ({
  read: (after) => [debeziumRow({ after, ...place(READ), snapshot })],
  statement: (sql, second, number) => debeziumDdl(sql, place(second, number)),
  insert: (after, second) => debeziumRow({ after, ...place(second) }),
});

describe.each([
  ["a bootstrap", MAXWELL, false],
  ["a partial bootstrap", MAXWELL, true],
  ["a partial snapshot", debezium("last"), true],
  ["an incremental snapshot", debezium("incremental"), false],
])("after %s", (_, { read, statement, insert }, partialLoads) => {
  async function marksAfter(table, ...parts) {
    const source = { schemaSql: `USE shop; ${table}`, partialLoads };
    return (await modelWorld({ source, sink: { runsDdl: true } }).play(...parts)).stale;
  }

  test.each([
    ["DROP b, ADD b INT"],
    ["DROP b", "ADD b INT"],
    ["RENAME COLUMN a TO b, RENAME COLUMN b TO a"],
    ["MODIFY b DECIMAL(9,2)"],
  ])("%s, and what follows, marks only if the read has seen it", async (...clauses) => {
    const at = (second) => clauses.map((one, number) => statement(`ALTER TABLE t ${one}`, second, number));
    expect(await marksAfter(create(), read(ROW), at(BEFORE))).toEqual(MARKED);
    expect(await marksAfter(create(), read(ROW), at(AFTER))).toEqual([]);
    expect(await marksAfter(create(), at(BEFORE), read(ROW))).toEqual([]);
  });

  test("a column that the read has brought is not added again in silence", async () => {
    const added = statement("ALTER TABLE t ADD c INT DEFAULT 7", BEFORE, 0);
    expect(await marksAfter(create(), read({ ...ROW, c: 30 }), [added])).toEqual(MARKED);
  });

  test("a renamed table keeps its mark for a column that the read of its successor has brought", async () => {
    const moved = ["RENAME TABLE t TO old", "TRUNCATE old"].map((sql, number) => statement(sql, BEFORE, number));
    expect(await marksAfter(create(), read({ ...ROW, c: 30 }), moved)).toEqual(["shop.old definition"]);
    expect(await marksAfter(create(), read(ROW), moved)).toEqual([]);
  });

  test.each(["ADD INDEX (a)", "MODIFY b BIGINT"])("%s leaves the rows as they are", async (clause) => {
    expect(await marksAfter(create(), read(ROW), [statement(`ALTER TABLE t ${clause}`, BEFORE, 0)])).toEqual([]);
  });

  test("an insert that the read has seen doubles a row without a key", async () => {
    const keyless = create("INT", "NOT NULL");
    expect(await marksAfter(keyless, read(ROW), [insert(ROW, BEFORE)])).toEqual(MARKED);
    expect(await marksAfter(keyless, read(ROW), [insert(ROW, AFTER)])).toEqual([]);
    expect(await marksAfter(create(), read(ROW), [insert(ROW, BEFORE)])).toEqual([]);
  });
});

test("a replica has rounded the rows of a snapshot whose CREATE came ahead of the ALTER", async () => {
  const snapshot = [
    debeziumDdl(create("DECIMAL(9,2)"), { ...place(READ), snapshot: true }),
    ...debezium("last").read({ ...ROW, b: "20.25" }),
  ];
  const marksAfter = async (sql, second) => {
    const source = { schemaSql: `USE shop; ${create()}`, debezium: { decimalHandling: "string" } };
    const world = modelWorld({ source, sink: { runsDdl: true } });
    return (await world.play(snapshot, [debeziumDdl(`ALTER TABLE t ${sql}`, place(second))])).stale;
  };
  expect(await marksAfter("MODIFY b DECIMAL(9,2)", BEFORE)).toEqual(MARKED);
  expect(await marksAfter("MODIFY b DECIMAL(9,2)", AFTER)).toEqual([]);
  expect(await marksAfter("ADD INDEX (a)", BEFORE)).toEqual([]);
});
