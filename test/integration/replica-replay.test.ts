/** `resume --from` into a real replica that has had all of the replay already. */
import { beforeEach, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { run } from "../support/run.ts";

const server = mysqlForTests();
beforeEach(() => server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace"));

const create = (name, key = "PRIMARY KEY") => `CREATE TABLE ${name} (id INT ${key}, a INT, b INT)`;
const row = (table, id) => ({ table, after: { id, a: 10, b: 20 } });

/** Delivers both lists, and then the second again. A statement is given as text. */
async function replayed(earlier, repeated) {
  const records = [...earlier, ...repeated].map((entry, at) => {
    const place = { ms: START_MS + at * 1000, pos: 1000 + at * 1000 };
    return typeof entry === "string" ? debeziumDdl(entry, place) : debeziumRow({ ...entry, ...place });
  });
  const settings = { sink: server.uri, args: ["--state", "state"] };
  const { folder, counts: first } = await run(records, settings);
  const from = new Date(START_MS + earlier.length * 1000).toISOString();
  await tailrace(["resume", "--state", "state", "--from", from], { cwd: folder });
  const { code, stderr, counts } = await run(records, { ...settings, folder });
  expect([first.stale ?? [], code], stderr).toEqual([[], 0]);
  return (counts.stale ?? []).map(({ table, causes }) => `${table} ${causes}`).sort();
}

const idsOf = async (table) => (await server.sql.query(`SELECT id FROM shop.${table}`))[0].map(({ id }) => id);

test("only a table without a key gets its rows twice, and is marked", async () => {
  expect(await replayed([create("t"), create("k", "")], [row("t", 1), row("k", 1)])).toEqual(["shop.k gap"]);
  expect([await idsOf("t"), await idsOf("k")]).toEqual([[1], [1, 1]]);
});

test("a table that the replay empties is right", async () => {
  expect(await replayed([create("k", "")], [row("k", 1), "TRUNCATE k", row("k", 2)])).toEqual([]);
  expect(await idsOf("k")).toEqual([2]);
});

test.each([
  [["RENAME TABLE t TO z, u TO t, z TO u"], ["shop.t ddl", "shop.u ddl"]],
  [["ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a"], ["shop.t ddl"]],
  [["ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE t"], ["shop.p ddl", "shop.t ddl"]],
  [[row("t", 2), "ALTER TABLE t ADD INDEX i (a)", "DROP TABLE u", create("u")], []],
])("%j marks what it would move twice", async (repeated, marks) => {
  const tables = [create("t"), create("u"), `${create("p")} PARTITION BY HASH (id) PARTITIONS 1`];
  expect(await replayed([...tables, row("t", 1), row("u", 3)], repeated)).toEqual(marks);
});
