/** `erase` where a key or a name does not keep its meaning. The source is real, and the rows that it has must stay. */
import { describe, expect, test } from "vitest";
import { localStorage } from "../../lib/cli/local-state.ts";
import { sweep } from "../../lib/ops/sweep.ts";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { filesHolding } from "../support/erasure.ts";
import { ADA } from "../support/people.ts";
import { sourceSite } from "../support/source-site.ts";

const source = mysqlForTests();
const RELOAD = "reload";
const unlogged = (sql) => `SET sql_log_bin = 0; ${sql}; SET sql_log_bin = 1`;

describe.each([
  ["lake", false],
  ["lake", true],
  ["iceberg", false],
  ["iceberg", true],
])("%s, with the log swept: %s", (sink, isSwept) => {
  /** Each step is delivered by a run of its own. */
  async function erased(columns, steps, where = `name = '${ADA}'`, gone = ADA) {
    const site = await sourceSite(source, undefined);
    const [table, state] = [`${site.database}.t`, ["--state", site.state(sink)]];
    site.sinks.iceberg += "&history=true";
    for (const step of [`CREATE TABLE t (${columns})`, ...steps]) {
      await (step === RELOAD ? tailrace([RELOAD, table, ...state]) : site.sql(step));
      await site.run(sink);
    }
    const storage = localStorage(site.state(sink), { durable: false });
    const later = { ...storage, runtime: { ...storage.runtime, nowMs: () => Date.now() + 1e10 } };
    if (isSwept) await sweep(later, { changefeeds: ["default"], logRetentionMs: 0 });
    const { code } = await tailrace(["erase", table, "--where", where, "--yes", ...state]);
    await site.expectEqual(sink);
    expect(await filesHolding(site.folder, gone)).toEqual([]);
    return code;
  }

  test("a loaded row that took the key unseen stays, in doubt", async () => {
    const steps = [`INSERT t VALUES (1, '${ADA}')`, unlogged("DELETE FROM t; INSERT t VALUES (1, 'bob')"), RELOAD];
    expect(await erased("id INT PRIMARY KEY, name TEXT", steps)).toBe(1);
  });

  test("a row is followed through a load", async () => {
    const steps = [
      `INSERT t VALUES (1, '${ADA}'), (2, 'bob')`,
      unlogged(`UPDATE t SET name = '${ADA} King' WHERE id = 1`),
      RELOAD,
      "DELETE FROM t WHERE id = 1",
    ];
    expect(await erased("id INT PRIMARY KEY, name TEXT", steps)).toBe(0);
  });

  test.each([`(1, 5, '${ADA}'), (2, 5, 'bob')`, `(2, 5, 'bob'), (1, 5, '${ADA}')`])(
    "rows that only a former primary key told apart: %s",
    async (rows) => {
      const steps = [
        `INSERT t VALUES ${rows}`,
        "DELETE FROM t WHERE shop = 1; ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id)",
      ];
      await erased("shop INT, id INT, name TEXT, PRIMARY KEY (shop, id)", steps);
    },
  );

  test("a new key that was NULL in every row", async () => {
    const steps = [
      `INSERT t VALUES (1, NULL, 'bob'), (2, NULL, '${ADA}'), (3, NULL, 'cyd')`,
      "UPDATE t SET no = id * 10",
      "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (no); DELETE FROM t WHERE id = 2",
    ];
    expect(await erased("id INT PRIMARY KEY, no INT, name TEXT", steps)).toBe(0);
  });

  const HANDOVER = "ALTER TABLE t RENAME COLUMN no TO was, RENAME COLUMN next TO no";
  test.each([
    [[HANDOVER]],
    [[RELOAD, HANDOVER, RELOAD]],
    [["ALTER TABLE t RENAME COLUMN no TO next, RENAME COLUMN next TO no"]],
    [["ALTER TABLE t DROP no", "ALTER TABLE t RENAME COLUMN next TO no"]],
  ])("a column is not the one that had its name before: %j", async (changes) => {
    const steps = [
      `INSERT t VALUES (1, 10, 20, '${ADA}'), (2, 20, 30, 'bob')`,
      ...changes,
      "DELETE FROM t WHERE id = 1",
    ];
    expect(await erased("id INT PRIMARY KEY, no INT, next INT, name TEXT", steps, "no = 20")).toBe(0);
  });

  const [DROP, ADD] = ["ALTER TABLE t DROP no", "ALTER TABLE t ADD no INT"];
  test.each([
    [[DROP, ADD], "no"],
    [["ALTER TABLE t DROP no, ADD no VARCHAR(9)"], "no"],
    [[RELOAD, DROP, RELOAD, ADD], "no"],
    [["ALTER TABLE t RENAME COLUMN no TO was", "ALTER TABLE t DROP was", "ALTER TABLE t ADD was INT"], "was"],
  ])("a match in a dropped column whose name is another's takes only deleted rows: %j", async (changes, column) => {
    const steps = [`INSERT t VALUES (1, 20, '${ADA}'), (2, 20, 'bob')`, "DELETE FROM t WHERE id = 1", ...changes];
    expect(await erased("id INT PRIMARY KEY, no INT, name TEXT", steps, `${column} = 20`)).toBe(1);
  });

  test("a row without a key is followed past a column that was dropped and added", async () => {
    const steps = [
      `INSERT t VALUES (20, '${ADA}'), (30, 'bob')`,
      DROP,
      ADD,
      "UPDATE t SET no = 30 WHERE name <> 'bob'",
    ];
    // Only the log links the halves of such an update, and Iceberg does not say that the column was dropped.
    const gone = sink === "iceberg" || isSwept ? `${ADA} King` : ADA;
    expect(await erased("no INT, name TEXT", [...steps, "DELETE FROM t WHERE no = 30"], "no = 30", gone)).toBe(1);
  });

  test("versions that only a former primary key held together", async () => {
    const steps = [
      `INSERT t VALUES (1, 10, '${ADA}'), (2, 20, 'bob')`,
      `UPDATE t SET no = 11, name = '${ADA} King' WHERE id = 1`,
      "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (no)",
      "DELETE FROM t WHERE id = 1",
    ];
    // An Iceberg table does not tell its former key, so by itself it finds only the version that matches.
    const gone = sink === "iceberg" && isSwept ? `${ADA} King` : ADA;
    await erased("id INT PRIMARY KEY, no INT NOT NULL, name TEXT", steps, "no = 11", gone);
  });
});
