/** Loads, as a lake's sink is told of them and as its readers then see the table. */
import { pathToFileURL } from "node:url";
import { beforeEach, describe, expect, test } from "vitest";
import { cliRuntime } from "../../lib/cli/runtime.ts";
import { packRow } from "../../lib/model/row.ts";
import { DdlType, tableVersion } from "../../lib/schema/events.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { openSink } from "../../lib/sinks/open.ts";
import { NO_BOOKMARK } from "../../lib/sinks/sink.ts";
import { objectStoreOpener } from "../../lib/stores/open.ts";
import { tailrace } from "../support/cli.ts";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { filesIn, query } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { lines } from "../support/workload.ts";

const server = mysqlForTests();
beforeEach(() => server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace"));

const columns = ["id", "v"].map((name) => ({ name, type: { name: "int" }, nullable: false }));
const tableNamed = (name) => ({
  database: "shop",
  name,
  columns,
  primaryKey: name === "keyless" ? [] : ["id"],
  indexes: [],
  origin: "ddl",
});

/** `round` takes a script, and returns what publishes that round: once at once, and again whenever it is called. */
async function lakeOf(options) {
  const folder = scratch();
  const config = changefeedFromOptions("test", `${pathToFileURL(folder)}?protocol=${options}`);
  const sink = await openSink(config, { changefeed: "test", runtime: cliRuntime(), openStore: objectStoreOpener() });
  const [versions, begun] = [new Map(), new Map()];
  let [state, ts] = [undefined, 1n << 58n];
  async function round(script) {
    const parts = [];
    const writer = await sink.beginRound({
      state,
      nowMs: Date.now(),
      addPart: (bytes) => [parts.push(bytes) - 1, 0, bytes.length],
    });
    script({
      insert(name, ...rows) {
        const transaction = { commitTs: ++ts };
        if (!versions.has(name)) versions.set(name, tableVersion(tableNamed(name), ts));
        for (const [seq, row] of rows.entries())
          writer.row({ kind: "insert", table: versions.get(name), transaction, after: packRow(row.map(String)) }, seq);
      },
      load(phase, name) {
        if (phase === "begin") begun.set(name, ts + 1n);
        writer.load({ phase, table: tableNamed(name), commitTs: ++ts, beginTs: begun.get(name), first: false });
      },
      rename(from, to) {
        const [subject, renamedFrom] = [to, from].map(tableNamed);
        const sql = `RENAME TABLE \`${from}\` TO \`${to}\``;
        writer.ddl({ type: DdlType.renameTable, subject, renamedFrom, after: subject, sql, commitTs: ++ts });
      },
      stale: (...names) =>
        writer.stale(names.map((name) => ({ table: tableNamed(name), cause: "gap", reason: "Lost.", sinceMs: 0 }))),
    });
    const { plan, state: next } = await writer.finish(ts);
    state = JSON.parse(JSON.stringify(next));
    const stored = { number: 1, checkpointTs: ts, plan, read: async ([at]) => parts[at] };
    await sink.publish(stored, 0n, NO_BOOKMARK);
    return () => sink.publish(stored, 0n, NO_BOOKMARK);
  }
  return { folder, round, uri: `${pathToFileURL(folder)}?protocol=${options}` };
}

const HIVE = ["csv", "canal-json", "debezium", "parquet"].map((protocol) => `${protocol}&layout=hive`);

describe.each([...HIVE, "csv", "csv&include-commit-ts=true"])("%s", (options) => {
  test("old rows stay until a load ends, and are then gone from the view and from a replica", async () => {
    const { folder, round, uri } = await lakeOf(options);
    const latest = async (...names) => {
      const sql = names.map((name) => `SELECT concat_ws(' ', '${name}', id, v) AS line FROM shop_${name}_latest`);
      return (await query(uri, `${sql.join(" UNION ALL ")} ORDER BY 1`)).map(({ line }) => line);
    };
    const consume = () =>
      tailrace(["consume", "--upstream-uri", uri, "--downstream-uri", `${server.uri}?create-tables=true`]);
    const first = await round(({ insert, load, rename, stale }) => {
      insert("old", [1, 1], [2, 1]);
      insert("keyless", [1, 1], [1, 1], [2, 1]);
      rename("old", "keyed");
      for (const name of ["keyed", "keyless"]) load("begin", name);
      insert("keyed", [1, 2]);
      stale("keyed");
    });
    expect(await latest("keyed")).toEqual(["keyed 1 2", "keyed 2 1"]);
    expect(await consume()).toMatchObject({ code: 0, stderr: expect.stringContaining("shop.keyed is stale") });

    await round(({ insert, load, rename, stale }) => {
      insert("keyed", [3, 2]);
      insert("keyless", [1, 1], [3, 2]);
      for (const name of ["keyed", "keyless"]) load("end", name);
      rename("keyed", "new");
      stale();
    });
    const files = filesIn(folder);
    await first();
    expect(filesIn(folder)).toEqual(files);
    expect(await latest("new", "keyless")).toEqual(["keyless 1 1", "keyless 3 2", "new 1 2", "new 3 2"]);
    expect(await consume()).toMatchObject({ code: 0, stderr: expect.not.stringContaining("stale") });
    expect(await contentsOf(server.sql, "shop")).toEqual({
      keyless: lines([
        { id: 1, v: 1 },
        { id: 3, v: 2 },
      ]),
      new: lines([
        { id: 1, v: 2 },
        { id: 3, v: 2 },
      ]),
    });
  });
});
