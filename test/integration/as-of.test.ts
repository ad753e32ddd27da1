/** `query --as-of` on hive lakes. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { canalDdl, canalRow, debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { route } from "../support/routes.ts";
import { hiding, query, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const at = (second) => START_MS + second * 1000;
const asOf = (second) => ["--as-of", new Date(at(second)).toISOString()];
const ddl = (second, sql) => canalDdl(sql, { ms: at(second) });
const row = (second, change) => canalRow({ ...change, ms: at(second) });
const LATEST = "SELECT * FROM shop_t_latest ORDER BY id";

const HISTORY = [
  ddl(1, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(40))"),
  row(2, { after: { id: 1, v: "a" } }),
  row(3, { before: { id: 1, v: "a" }, after: { id: 1, v: "b" } }),
  ddl(4, "ALTER TABLE t RENAME COLUMN v TO w, ADD n VARCHAR(40) DEFAULT 'x'"),
  ddl(5, "TRUNCATE TABLE t"),
  row(6, { after: { id: 2, w: "c", n: "y" } }),
  ddl(7, "RENAME TABLE t TO u"),
];

test.each(["csv", "debezium", "parquet"])(
  "a %s table has the rows and the columns that it had then",
  async (protocol) => {
    const { lake } = await run(HISTORY, { options: `protocol=${protocol}&layout=hive` });
    const states = await Promise.all([2, 4, 6].map((second) => query(lake, LATEST, asOf(second))));
    expect(states).toEqual([[{ id: "1", v: "a" }], [{ id: "1", w: "b", n: "x" }], [{ id: "2", w: "c", n: "y" }]]);
    expect(await query(lake, "SELECT count(*) AS n FROM shop.t", asOf(3))).toEqual([{ n: "2" }]);
  },
);

test("a time that is not kept, or not understood, is an error and never an empty table", async () => {
  const { lake } = await run(HISTORY, { options: "protocol=csv&layout=hive" });
  await expect(query(lake, LATEST, asOf(0))).rejects.toThrow("Its earliest is of 2025-12-31T23:59:51.000Z");
  await expect(query(lake, LATEST, asOf(8))).rejects.toThrow("had been dropped or renamed");
  for (const time of ["yesterday", "1767225590"]) {
    const refused = await tailrace(["query", LATEST, "--lake", lake, "--as-of", time]);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("a time with its zone") });
  }
  rmSync(join(lake, "_history"), { recursive: true });
  await expect(query(lake, "FROM shop.u_latest", asOf(6))).rejects.toThrow("keeps no state of shop.u as early");
});

test("the rows that a load removes are there until it ends, and a column that is hidden since stays hidden", async () => {
  const folder = scratch();
  const settings = {
    folder,
    options: "protocol=canal-json&layout=hive",
    schema: "USE shop; CREATE TABLE t (id INT PRIMARY KEY, secret TEXT);",
    args: ["--state", join(folder, "state")],
  };
  const insert = (id) => debeziumRow({ after: { id, secret: "s" }, ms: at(id), pos: id * 100 });
  const read = (id, second, snapshot) =>
    debeziumRow({ after: { id, secret: "s" }, ms: at(second), pos: 900, snapshot });
  const records = [insert(1), insert(2), read(2, 10, "first"), read(3, 12, "last")];
  await run(records, settings);
  const { lake } = await run(records, { ...settings, config: hiding(["*", "!secret"]) });
  expect(await query(lake, LATEST, asOf(5))).toEqual([{ id: "1" }, { id: "2" }]);
  expect(await query(lake, LATEST, asOf(20))).toEqual([{ id: "2" }, { id: "3" }]);
});

test("a shard's load holds from its own end, whatever follows in its round", async () => {
  const place = (second) => ({ ms: at(second), pos: second * 100 });
  const load = (second, table, first, last) => [
    debeziumRow({ ...place(second), table, after: { id: first }, snapshot: "first" }),
    debeziumRow({ ...place(second), table, after: { id: last }, snapshot: "last" }),
  ];
  const records = [
    debeziumDdl("CREATE TABLE s1 (id INT PRIMARY KEY)", place(1)),
    debeziumDdl("CREATE TABLE s2 LIKE s1", place(2)),
    debeziumRow({ ...place(3), table: "s1", after: { id: 1 } }),
    ...load(4, "s1", 2, 3),
    debeziumRow({ ...place(5), table: "s2", after: { id: 9 } }),
    debeziumDdl("RENAME TABLE s1 TO s3", place(6)),
    ...load(7, "s3", 4, 5),
    debeziumRow({ ...place(8), table: "s2", before: { id: 9 } }),
    debeziumDdl("CREATE TABLE other (id INT)", place(9)),
  ];
  const { lake } = await run(records, {
    options: "protocol=csv&layout=hive",
    config: route("shop.s*", "shop", "t", "merge = true"),
  });
  const rowsAt = async (second) =>
    (await query(lake, LATEST, asOf(second))).map(({ _shard, id }) => `${_shard} ${id}`).join(", ");
  expect(await Promise.all([3, 5, 6, 8].map(rowsAt))).toEqual([
    "shop.s1 1",
    "shop.s1 2, shop.s1 3, shop.s2 9",
    "shop.s3 2, shop.s3 3, shop.s2 9",
    "shop.s3 4, shop.s3 5",
  ]);
});

const maxwell = (second, type, more) =>
  JSON.stringify({ database: "shop", table: "t", type, ts: at(second) / 1000, data: {}, ...more });
const INSERT = maxwell(1, "insert", { position: "b.1:100", xid: 1, commit: true, data: { id: 1 } });
const KEYED = { options: "protocol=csv&layout=hive", schema: "USE shop; CREATE TABLE t (id INT PRIMARY KEY);" };

test("a load that brings no row empties its table at its own time", async () => {
  const { lake } = await run([INSERT, maxwell(100, "bootstrap-start"), maxwell(100, "bootstrap-complete")], KEYED);
  expect(await Promise.all([50, 100].map((second) => query(lake, LATEST, asOf(second))))).toEqual([[{ id: "1" }], []]);
});

test.each(["TRUNCATE t", "DROP TABLE t", "RENAME TABLE t TO u", "DROP DATABASE shop"])(
  "a load that %s cuts short in its first round is not described as under way",
  async (sql) => {
    const statement = maxwell(100, "table-alter", { ts: at(100), position: "b.1:200", sql });
    const loaded = [INSERT, maxwell(5, "bootstrap-start"), maxwell(5, "bootstrap-insert", { data: { id: 1 } })];
    const { files } = await run([...loaded, statement], KEYED);
    expect(JSON.parse(files["_catalog/shop/t.json"]).loading).toBeUndefined();
  },
);
