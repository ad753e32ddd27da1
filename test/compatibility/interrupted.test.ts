/** Release 0.1 left each of these with a round committed and not flushed, and with input yet to read. See make.ts. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startAws } from "../support/aws.ts";
import { tailrace } from "../support/cli.ts";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { csvRows, exactJson, query, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { lines } from "../support/workload.ts";
import { BUCKET, loadArchive, packPrefix, unpackFolder, unpackPrefix } from "./archive.ts";

const server = mysqlForTests();
let aws;
beforeAll(async () => {
  aws = await startAws(["s3"]);
  await aws.createBucket(BUCKET);
});
afterAll(() => aws?.stop());

async function restored(name) {
  const [archive, cwd] = [loadArchive(name), scratch()];
  const { records, sink = server.uri, config, state, objects, replica = "" } = archive;
  unpackFolder(state, join(cwd, "state"));
  writeFileSync(join(cwd, "config.toml"), config);
  await unpackPrefix(objects, name);
  await server.sql.query(`DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace; ${replica}`);
  const command = (...args) => tailrace([...args, "--state", "state"], { cwd });

  async function finish(...args) {
    const flags = ["--config", "config.toml", "--state", "state", "--shards", "2", "--json", ...args];
    const input = `${records.join("\n")}\n`;
    const { code, stdout, stderr } = await tailrace(["run", "-", "--sink-uri", sink, ...flags], { cwd, input });
    expect(stdout, stderr).not.toBe("");
    const countsAt = stdout.lastIndexOf("\n", stdout.length - 2) + 1;
    const { stale = [], ...counts } = JSON.parse(stdout.slice(countsAt));
    expect(counts.rows).toBe(
      counts.delivered + counts.filtered + counts.duplicates + counts.quarantined - counts.unreadable,
    );
    return { code, stderr, stale, printed: stdout.slice(0, countsAt), ...counts };
  }
  async function finishCleanly() {
    const result = await finish();
    // A load that the release began cannot be told to be whole.
    const stale = name.endsWith("in-snapshot") ? [{ table: "shop.loaded" }] : [];
    const clean = { code: 0, stale, records: records.length, duplicates: 1, quarantined: 0 };
    expect(result, result.stderr).toMatchObject(clean);
    return result;
  }
  return { ...archive, cwd, command, finish, finishCleanly };
}

async function latestIn(sink, source) {
  const tables = {};
  for (const name of Object.keys(source)) tables[name] = lines(await query(sink, `SELECT * FROM shop_${name}_latest`));
  return tables;
}

test.each(["csv-lake", "hive-lake", "hive-lake-in-snapshot"])("%s is finished, and equals the source", async (name) => {
  const { sink, source, objects, finishCleanly } = await restored(name);
  await finishCleanly();
  expect(await latestIn(sink, source)).toEqual(source);
  const published = Object.entries(objects).filter(([key]) => /\.(csv|parquet)$|schema_/.test(key));
  expect(await packPrefix(name)).toMatchObject(Object.fromEntries(published));
});

test("consume goes on from the release's progress in the replica", async () => {
  const { sink, source, finishCleanly } = await restored("csv-lake");
  await finishCleanly();
  const { code, stderr } = await tailrace(["consume", "--upstream-uri", sink, "--downstream-uri", server.uri]);
  expect([code, await contentsOf(server.sql, "shop")], stderr).toEqual([0, source]);
});

describe.each(["replica", "replica-in-snapshot"])("%s", (name) => {
  test("is finished from the state", async () => {
    const { source, finishCleanly } = await restored(name);
    await finishCleanly();
    expect(await contentsOf(server.sql, "shop")).toEqual(source);
  });

  test("is recovered from the redo log, and then gone on from", async () => {
    const { source, finishCleanly } = await restored(name);
    const before = await contentsOf(server.sql, "shop");
    const redo = await tailrace(["redo", "apply", "--storage", `s3://${BUCKET}/${name}`, "--sink-uri", server.uri]);
    expect(redo.code, redo.stderr).toBe(0);
    expect(await contentsOf(server.sql, "shop")).not.toEqual(before);
    await finishCleanly();
    expect(await contentsOf(server.sql, "shop")).toEqual(source);
  });

  test("is made anew from a redo log of both releases", async () => {
    const { source, finishCleanly } = await restored(name);
    await finishCleanly();
    await server.sql.query("DROP DATABASE shop; DROP DATABASE tailrace; CREATE DATABASE shop");
    const redo = await tailrace(["redo", "apply", "--storage", `s3://${BUCKET}/${name}`, "--sink-uri", server.uri]);
    expect([redo.code, await contentsOf(server.sql, "shop")], redo.stderr).toEqual([0, source]);
  });
});

test("a queue gets the release's round byte for byte, and then the rest of the rows", async () => {
  const { records, sink, config, sent, unsent, finishCleanly } = await restored("queue");
  const { printed } = await finishCleanly();
  expect(printed.slice(0, unsent.length)).toBe(unsent);

  const rowsIn = (messages) =>
    messages.flatMap(({ topic, partition, key, value: { payload } }) =>
      payload.before || payload.after ? [[topic, partition, key.payload, payload.before, payload.after]] : [],
    );
  const { messages: uninterrupted } = await run(records, { sink, config });
  expect(rowsIn(`${sent}${printed}`.trimEnd().split("\n").map(exactJson))).toEqual(rowsIn(uninterrupted));
});

test("a quarantine is listed, added to and redriven", async () => {
  const { cwd, command, finish } = await restored("quarantine");
  const listed = async () => (await command("quarantine", "list", "--json")).stdout.split("\n").filter(Boolean);
  expect(await listed()).toHaveLength(2);
  expect(await finish()).toMatchObject({ code: 3, delivered: 48, quarantined: 3 });

  await command("quarantine", "redrive");
  writeFileSync(join(cwd, "schema.sql"), "USE shop; CREATE TABLE e (id INT PRIMARY KEY, v ENUM('x', 'y'));");
  expect(await finish("--schema", "schema.sql")).toMatchObject({ delivered: 50, quarantined: 1 });
  expect(await listed()).toHaveLength(1);

  const objects = Object.entries(await packPrefix("quarantine"));
  const rows = csvRows(Object.fromEntries(objects.map(([key, body]) => [key, Buffer.from(body, "base64").toString()])));
  expect(rows.map(({ id, v }) => `${id} ${v}`).sort()).toEqual(
    Array.from({ length: 50 }, (_, id) => `${id} ${[2, 41].includes(id) ? "y" : 2}`).sort(),
  );
});
