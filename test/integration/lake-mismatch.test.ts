/** A state and a lake that no longer belong together are refused, with the cause and the cure. */
import { cpSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { canalRow, START_MS, tsoAt } from "../support/records.ts";
import { query, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const rows = (from, to) =>
  Array.from({ length: to - from + 1 }, (_, at) =>
    canalRow({ after: { id: from + at }, pkNames: [], ms: START_MS + (from + at) * 1000 }),
  );
const STATE = ["--state", "state"];
const count = async (lake) => Number((await query(lake, "SELECT count(*) AS n FROM shop_t_latest"))[0].n);
const refused = (text) => ({ code: 1, stderr: expect.stringMatching(text) });
const resume = (cwd, ...args) => tailrace(["resume", ...STATE, ...args], { cwd });

describe.each(["protocol=csv", "protocol=parquet&layout=hive"])("%s", (options) => {
  test("a fresh state writes no row a second time", async () => {
    const { folder, files } = await run(rows(1, 10), { options });
    expect(await run(rows(2, 20), { options, folder })).toMatchObject({ ...refused(/already holds.*--state/s), files });
  });

  test("a fresh state goes on after the checkpoint when it is told to", async () => {
    const { folder, lake } = await run(rows(1, 10), { options });
    await run(rows(2, 20), { options, folder, args: STATE });
    await resume(folder, "--from", String(tsoAt(START_MS + 11_000)));
    expect((await run(rows(2, 20), { options, folder, args: STATE })).code).toBe(0);
    expect(await count(lake)).toBe(20);
  });

  test("a deleted lake stops the run, and a replay writes it again", async () => {
    const settings = { options, folder: scratch(), args: STATE };
    const { lake } = await run(rows(1, 10), settings);
    rmSync(lake, { recursive: true });
    const stopped = await run(rows(1, 20), settings);
    expect([stopped, Object.keys(stopped.files)]).toMatchObject([refused(/deleted or moved.*--from 1/s), []]);
    await resume(settings.folder, "--from", "1");
    await run(rows(1, 20), settings);
    expect(await count(lake)).toBe(20);
  });

  test.each([
    ["lake", /lacks changes/],
    ["state", /newer copy/],
  ])("an older copy of the %s stops the run", async (name, cause) => {
    const settings = { options, folder: scratch(), args: STATE };
    const [path, copy] = [name, "copy"].map((part) => join(settings.folder, part));
    await run(rows(1, 10), settings);
    cpSync(path, copy, { recursive: true });
    await run(rows(1, 20), settings);
    rmSync(path, { recursive: true });
    renameSync(copy, path);
    expect(await run(rows(1, 30), settings)).toMatchObject(refused(cause));
  });

  test("a row whose table's name fits no path is quarantined, and the others are delivered", async () => {
    const long = canalRow({ table: "t".repeat(300), after: { id: 1 }, ms: START_MS });
    const { code, counts, lake, stderr } = await run([long, ...rows(1, 2)], { options });
    expect([code, counts.quarantined, await count(lake)], stderr).toEqual([3, 1, 2]);
  });

  test("a write that fails names its file", async () => {
    const folder = scratch();
    mkdirSync(join(folder, "lake"));
    writeFileSync(join(folder, "lake/shop"), "");
    expect(await run(rows(1, 2), { options, folder })).toMatchObject(refused(`Could not write ${folder}/lake/shop/t/`));
  });
});

test("the same input without a state writes the same lake again", async () => {
  const options = "protocol=csv&date-separator=none&max-round-bytes=1500";
  const { folder, files } = await run(rows(1, 10), { options });
  expect(await run(rows(1, 10), { options, folder })).toMatchObject({ code: 0, files });
});

test.each([
  ["csv", "binary-encoding-method=hex"],
  ["csv", "null=NULL"],
  ["csv", "date-separator=month"],
  ["canal-json", "enable-tidb-extension=true"],
  ["debezium", "decimal-handling=string"],
])("a lake of %s refuses a change to %s until it is put back", async (protocol, option) => {
  const settings = { options: `protocol=${protocol}`, folder: scratch(), args: STATE };
  const { files, lake } = await run(rows(1, 2), settings);
  expect(await run(rows(1, 4), { ...settings, options: `protocol=${protocol}&${option}` })).toMatchObject({
    ...refused(`written with ${option.split("=")[0]} = `),
    files,
  });
  await resume(settings.folder);
  await run(rows(1, 4), settings);
  expect(await count(lake)).toBe(4);
});
