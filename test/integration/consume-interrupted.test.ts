/** `consume` when it, or the lake's writer, has been stopped halfway. */
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { beforeEach, describe, expect, test } from "vitest";
import { openLake } from "../../lib/cli/lake.ts";
import { lakeSteps } from "../../lib/ops/readers/steps.ts";
import { startTailrace, tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { canalDdl, canalRow, START_MS } from "../support/records.ts";
import { CSV, filesIn, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const server = mysqlForTests();
const clear = () => server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace");
beforeEach(clear);

const HIVE = "protocol=csv&layout=hive";
const STATE = ["--state", "state"];
const ask = async (sql) => (await server.sql.query({ sql, rowsAsArray: true }))[0].flat();
const argsOf = (lake, replica = "create-tables=true") => [
  ...["consume", "--upstream-uri", lake],
  ...["--downstream-uri", `${server.uri}?${replica}`],
];
async function consume(lake, replica = undefined) {
  const { code, stderr } = await tailrace(argsOf(lake, replica));
  expect(code, stderr).toBe(0);
  return stderr;
}
async function tables() {
  const found = {};
  for (const name of await ask("SHOW TABLES FROM shop"))
    found[name] = await ask(`SELECT id FROM shop.${name} ORDER BY id`);
  return found;
}

/** Of tables without a key, a second apart. */
const history = (...changes) =>
  changes.map(([table, change], at) => {
    const ms = START_MS + at * 1000;
    if (typeof change === "string") return canalDdl(change, { table, ms });
    return canalRow({ table, [change < 0 ? "before" : "after"]: { id: Math.abs(change) }, pkNames: [], ms });
  });
const CREATE = ["t", "CREATE TABLE t (id INT)"];
const RENAME = ["u", "RENAME TABLE t TO u"];

describe("a table without a key, whose last transaction goes on or comes again in a new file", () => {
  const DOUBT = /shop\.t has no key.*CDC0*\d\.csv/;

  /** Each of `files` lists ids. Those from 10 on belong to a later transaction. */
  async function consumed(files, isLive, gzip = false) {
    const { lake } = await run(history(["t", 1], ["t", 10]), { options: CSV });
    const find = (pattern) => `${lake}/${readdirSync(lake, { recursive: true }).find((key) => pattern.test(key))}`;
    const [first, index] = [find(/CDC0*1\.csv$/), find(/\.index$/)];
    const [header, ...lines] = readFileSync(first, "utf8").split(/(?<=\n)/);
    const lineOf = (id) => lines[id < 10 ? 0 : 1].replace(/\d+("?\s+)$/, `${id}$1`);
    let said = "";
    for (const [at, ids] of files.entries()) {
      const path = first.replace(/1\.csv$/, `${at + 1}.csv${gzip ? ".gz" : ""}`);
      const text = header + ids.map(lineOf).join("");
      writeFileSync(path, gzip ? gzipSync(text) : text);
      writeFileSync(index, `${path.split("/").at(-1)}\n`);
      if (isLive || at === files.length - 1) said += await consume(`file://${lake}?${CSV}`);
    }
    return [(await tables()).t, DOUBT.test(said)];
  }

  describe.each([true, false])("with a pass after each file: %s", (isLive) => {
    test.each([
      ["comes again", "1 2|1 2", [1, 2], true],
      ["comes again twice, and is followed", "1 2|1 2|1 2 10", [1, 2, 10], true],
      ["was cut short, and comes again whole", "1 2|1 2 3", [1, 2, 3], true],
      ["comes again in pieces", "1 2 3|1|2 3 4", [1, 2, 3, 4], true],
      ["comes again in part, and then whole", "1 2 3|1 2|1 2 3", [1, 2, 3], true],
      ["goes on", "1 2|2|3", [1, 2, 2, 3], false],
      ["goes on with its first row", "1 2|1 3", [1, 1, 2, 3], false],
      ["ends with its first row", "1 2|1 10", [1, 1, 2, 10], false],
      ["comes again after an earlier one", "1 10|1|10", [1, 10], false],
    ])("%s", async (_, files, ids, warns) => {
      const listed = files.split("|").map((file) => file.split(" ").map(Number));
      expect(await consumed(listed, isLive)).toEqual([ids, warns]);
    });
  });

  test("goes on with the same rows where Tailrace may have cut it", async () => {
    expect(await consumed([[1], [1]], false, true)).toEqual([[1, 1], true]);
  });

  test("keeps all rows of one that Tailrace has cut, also if it is published while the lake is listed", async () => {
    const types = { note: "mediumtext" };
    const row = canalRow({ after: { note: "x".repeat(1 << 19) }, types, pkNames: [], ms: START_MS });
    const { lake, files } = await run(Array(130).fill(row), { options: CSV });
    const isData = (key) => key.endsWith(".csv");
    expect(Object.keys(files).filter(isData)).toHaveLength(2);

    const opened = await openLake(`file://${lake}?${CSV}`, undefined);
    const early = {
      get: (key) => opened.store.get(key),
      async *list(prefix) {
        for await (const file of opened.store.list(prefix)) if (!isData(file.key)) yield file;
      },
    };
    for (const store of [opened.store, early]) {
      let count = 0;
      for await (const steps of lakeSteps({ ...opened, store }, {})(new Map()))
        for (const step of steps) count += "rows" in step ? step.rows.length : 0;
      expect(count).toBe(130);
    }
  });

  test("is warned of if its files hold no commit-ts", async () => {
    const { lake } = await run(history(["t", 1]), { options: "protocol=csv" });
    expect(await consume(lake)).toContain("shop.t has no key, and its files hold no commit-ts");
  });

  test("is warned of if its files are kept by writer", async () => {
    const { lake, files } = await run(history(["t", 1]), { options: CSV });
    for (const key of Object.keys(files).filter((key) => key.includes("/CDC"))) {
      const named = (text) => text.replace(/CDC(?=\d)/, "CDC_w_").replace("CDC.index", "CDC_w.index");
      writeFileSync(`${lake}/${named(key)}`, named(files[key]));
      rmSync(`${lake}/${key}`);
    }
    expect(await consume(`file://${lake}?${CSV}`)).toContain("shop.t has no key, and its files are kept by writer");
    expect(await tables()).toEqual({ t: [1] });
  });
});

describe("a first pass over a hive lake that is killed", () => {
  /** Kills it once it waits to write to `table`. */
  async function killedAt(table, lake, replica) {
    const holder = await server.connect();
    await holder.query(`BEGIN; SELECT * FROM shop.${table} FOR UPDATE`);
    const { child, done } = startTailrace(argsOf(lake, `${replica}&max-txn-row=1`));
    try {
      const states = () => ask("SELECT trx_state FROM information_schema.innodb_trx");
      await expect.poll(states, { timeout: 20_000, interval: 200 }).toContain("LOCK WAIT");
    } finally {
      child.kill("SIGKILL");
      await done;
      await holder.end();
    }
  }

  test.each(["create-tables=false", "create-tables=true"])(
    "leaves a dump's rows as they should be (%s)",
    async (replica) => {
      await server.sql.query(
        "CREATE DATABASE shop; USE shop; CREATE TABLE t (id INT); CREATE TABLE u (id INT); INSERT u VALUES (7), (8)",
      );
      const { lake } = await run(history(["t", 1], RENAME, CREATE, ["t", 2], ["u", -8]), { options: HIVE });
      await killedAt("u", lake, replica);
      await consume(lake, replica);
      expect(await tables()).toEqual({ t: [2], u: [1, 7] });
    },
  );

  test("deletes from a dump's table that it had found to be there", async () => {
    await server.sql.query("CREATE DATABASE shop; CREATE TABLE shop.t (id INT); INSERT shop.t VALUES (7), (8)");
    const { lake } = await run(history(["t", 1], ["t", -8]), { options: HIVE });
    await killedAt("t", lake, "create-tables=true");
    await consume(lake);
    expect(await tables()).toEqual({ t: [1, 7] });
  });

  test("refills a table that it had filled, and that is then renamed in the replica too", async () => {
    await server.sql.query("CREATE DATABASE shop; USE shop; CREATE TABLE t (id INT); CREATE TABLE z (id INT)");
    const [folder, replica] = [scratch(), "create-tables=false"];
    const records = history(["t", 1], ["z", 2], RENAME);
    const { lake } = await run(records.slice(0, 2), { options: HIVE, folder, args: STATE });
    await killedAt("z", lake, replica);
    await server.sql.query("RENAME TABLE t TO u");
    await run(records, { options: HIVE, folder, args: STATE });
    await consume(lake, replica);
    expect(await tables()).toEqual({ u: [1], z: [2] });
  });
});

test.each([
  ["ALTER TABLE t ADD v INT", [1], true],
  ["TRUNCATE TABLE t", [], false],
])("a hive table that is emptied after %s is warned of if a dump's rows may be lost", async (sql, t, warns) => {
  const [folder, records] = [scratch(), history(CREATE, ["t", 1], ["t", sql])];
  await server.sql.query("CREATE DATABASE shop; CREATE TABLE shop.t (id INT); INSERT shop.t VALUES (7)");
  const said = [];
  for (const end of [2, 3]) {
    const { lake } = await run(records.slice(0, end), { options: HIVE, folder, args: STATE });
    said.push((await consume(lake)).includes("rows that only a dump had"));
  }
  expect([await tables(), said]).toEqual([{ t }, [false, warns]]);
});

describe.each([HIVE, CSV])("a round that is half published (%s)", (options) => {
  test.each([
    ["a rename", [RENAME, ["u", 2]], { u: [1, 2] }],
    ["a rename whose former name is taken again", [RENAME, CREATE, ["t", 2]], { t: [2], u: [1] }],
    [
      "a rename of a new table",
      [
        ["v", "CREATE TABLE v (id INT)"],
        ["v", 2],
        ["u", "RENAME TABLE v TO u"],
      ],
      { t: [1], u: [2] },
    ],
    ["a DROP", [["t", "DROP TABLE t"]], {}],
    [
      "a TRUNCATE",
      [
        ["t", "TRUNCATE TABLE t"],
        ["t", 2],
      ],
      { t: [2] },
    ],
  ])("is applied only when it is whole: %s", { timeout: 120_000 }, async (_, changes, end) => {
    const folder = scratch();
    const records = history(CREATE, ["t", 9], ["t", -9], ["t", 1], ...changes);
    const lake = `${folder}/lake`;
    for (const [name, count] of [
      ["first", 2],
      ["before", 4],
    ] as const) {
      await run(records.slice(0, count), { options, folder, args: STATE });
      cpSync(lake, `${folder}/${name}`, { recursive: true });
    }
    const before = filesIn(lake);
    const { files } = await run(records, { options, folder, args: STATE });
    const changed = (pattern) => Object.keys(files).filter((key) => pattern.test(key) && files[key] !== before[key]);
    // The writer publishes these in any order, after the history and before the rows.
    const described = changed(/^_catalog\/|\/schema_/);
    const half = `${folder}/half`;
    const uri = `file://${half}?${options}`;
    for (const some of [...described.map((key) => [key]), ...(described.length > 1 ? [described] : [])]) {
      await clear();
      rmSync(half, { recursive: true, force: true });
      cpSync(`${folder}/first`, half, { recursive: true });
      await consume(uri);
      cpSync(`${folder}/before`, half, { recursive: true });
      for (const key of [...changed(/^_history\//), ...some]) cpSync(`${lake}/${key}`, `${half}/${key}`);
      await consume(uri);
      expect(await tables(), some.join()).toEqual({ t: [1] });
      cpSync(lake, half, { recursive: true });
      await consume(uri);
      expect(await tables(), some.join()).toEqual(end);
    }
  });
});
