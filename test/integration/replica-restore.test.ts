import { globSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { canalDdl, canalRow, START_MS } from "../support/records.ts";
import { run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const server = mysqlForTests();
beforeEach(() => server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace"));

const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);
const ids = async () => (await server.sql.query("SELECT id FROM shop.t ORDER BY id"))[0].map(({ id }) => id);

/** The table has no key, so a row that is applied twice shows. Every other transaction is filtered out. */
function changefeed() {
  const folder = scratch();
  const row = (table, id, ms) => canalRow({ table, after: { id }, ms: START_MS + ms, pkNames: null });
  const config = `[filter]\nrules = ["shop.t"]\n[consistent]\nstorage = "file://${folder}/redo"`;
  const records = (count) => [
    canalDdl("CREATE TABLE t (id INT)", { ms: START_MS }),
    ...upTo(count).flatMap((id) => [row("t", id, 2 * id), row("other", id, 2 * id + 1)]),
  ];
  return {
    folder,
    runTo: (count) => run(records(count), { folder, sink: server.uri, config, args: ["--state", "state"] }),
  };
}

/** Gives the function that restores it. */
async function backUp() {
  const saved = [];
  for (const table of ["shop.t", "tailrace.progress"]) {
    const [rows] = await server.sql.query({ sql: `SELECT * FROM ${table}`, rowsAsArray: true });
    saved.push(server.sql.format(`DELETE FROM ${table}; INSERT INTO ${table} VALUES ?`, [rows]));
  }
  return () => server.sql.query(saved.join(";"));
}

/** Backed up at 10 rows, and restored at 30. */
async function restored() {
  const feed = changefeed();
  await feed.runTo(10);
  const restore = await backUp();
  await feed.runTo(20);
  expect((await feed.runTo(30)).stderr).not.toContain("published again");
  await restore();
  return feed;
}

describe("a replica that is restored from an older backup", () => {
  test.each([
    ["new rows", 40],
    ["none", 30],
  ])("gets what it lost once, with %s", async (_, count) => {
    const { code, stderr } = await (await restored()).runTo(count);
    expect([code, stderr, await ids()]).toEqual([0, expect.stringContaining("published again"), upTo(count)]);
  });

  test("is refused once those rounds are swept, until the redo log has brought it up", async () => {
    const { folder, runTo } = await restored();
    const indexes = globSync("state/**/rounds%23*", { cwd: folder });
    expect(indexes).toHaveLength(1);
    rmSync(join(folder, indexes[0]), { recursive: true });
    expect(await runTo(40)).toMatchObject({ code: 1, stderr: expect.stringMatching(/older backup.*redo apply/) });
    expect(await ids()).toEqual(upTo(10));

    await tailrace(["redo", "apply", "--storage", `file://${folder}/redo`, "--sink-uri", server.uri]);
    expect([(await runTo(40)).code, await ids()]).toEqual([0, upTo(40)]);
  });

  test("is warned that the redo log is not applied from before a fresh start", async () => {
    const { folder, runTo } = changefeed();
    await runTo(10);
    const restore = await backUp();
    await runTo(20);
    await tailrace(["resume", "--from", new Date(START_MS + 42).toISOString(), "--state", join(folder, "state")]);
    await runTo(30);
    const apply = () => tailrace(["redo", "apply", "--storage", `file://${folder}/redo`, "--sink-uri", server.uri]);
    expect((await apply()).stderr).not.toContain("started afresh");
    await restore();
    expect(await apply()).toMatchObject({ code: 0, stderr: expect.stringContaining("started afresh") });
  });

  test("is refused if the backup has no progress", async () => {
    const { runTo } = changefeed();
    await runTo(10);
    await runTo(20);
    await server.sql.query("DROP DATABASE tailrace; DELETE FROM shop.t WHERE id > 5");
    expect(await runTo(20)).toMatchObject({ code: 1, stderr: expect.stringContaining("no record of this changefeed") });
    expect(await ids()).toEqual(upTo(5));
  });
});
