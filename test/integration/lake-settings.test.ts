/** Selectors and masks that change under a lake, the marks that it then bears, and names that DuckDB cannot tell apart. */
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { canalRow, START_MS } from "../support/records.ts";
import { filesIn, hiding, query, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { VIEW_HISTORIES } from "../support/view-histories.ts";

const STATE = ["--state", "state"];
const row = { id: "1", ssn: "hush", v: "a" };
const inserts = ["t", "u"].map((table) => canalRow({ table, after: row, ms: START_MS }));
const hashing = (column) => `[[sink.column-masks]]\nmatcher = ["shop.t"]\ncolumns = ["${column}"]\nmethod = "hash"`;
const warnings = async (lake, table) => (await tailrace(["query", `FROM shop_${table}_latest`, "--lake", lake])).stderr;

describe.each(["protocol=parquet", "protocol=csv&layout=hive"])("%s", (options) => {
  test("a newly hidden column leaves the view without waiting for a change", async () => {
    const settings = { options, folder: scratch(), args: STATE };
    await run(inserts, settings);
    const { lake, counts } = await run(inserts, { ...settings, config: hiding(["*", "!ssn"]) });
    expect(counts.stale).toEqual([]);
    for (const args of [[], ["--config", join(settings.folder, "changefeed.toml")]])
      expect(await query(lake, "FROM shop_t_latest", args)).toEqual([{ id: "1", v: "a" }]);
  });

  test("a hash mask that is added to a key marks its table in the lake, until that is accepted", async () => {
    const settings = { options, folder: scratch(), args: STATE, env: { TAILRACE_MASK_KEY: "first secret" } };
    await run(inserts, settings);
    const masked = { ...settings, config: hashing("id") };
    const { lake, counts } = await run(inserts, masked);
    expect(counts.stale).toMatchObject([{ table: "shop.t", reason: expect.stringMatching(/`id`.*twice/) }]);
    expect(await warnings(lake, "t")).toMatch(/shop\.t is stale.*`id`.*Load the table again/);
    expect(await warnings(lake, "u")).toBe("");
    await tailrace(["accept", "shop.t", ...STATE], { cwd: settings.folder });
    expect((await run(inserts, masked)).counts.stale).toEqual([]);
    expect(await warnings(lake, "t")).toBe("");
  });

  test("a query's spelling chooses between tables that differ only in case", async () => {
    const { lake } = await run(
      ["T", "t"].map((table) => canalRow({ database: "d", table, after: { id: 1, v: table } })),
      { options },
    );
    const names = ["d.t_latest", 'd."T_latest"', "d_t_latest", "d_T_latest AS x", "d.T"];
    const sql = `SELECT 'é', ${names.map((name, at) => `(SELECT v FROM ${name}) AS v${at}`)}`;
    expect(await query(lake, sql)).toMatchObject([{ v0: "t", v1: "T", v2: "t", v3: "T", v4: "T" }]);
    await expect(query(lake, "FROM D.t")).rejects.toThrow(/more than one table/);
  });
});

test("a mask's secret is noticed to change, and is stored nowhere", async () => {
  const folder = scratch();
  const under = (secret) =>
    run(inserts, { folder, args: STATE, config: hashing("id"), env: { TAILRACE_MASK_KEY: secret } });
  await under("first secret");
  expect((await under("first secret")).counts.stale).toEqual([]);
  expect((await under("second secret")).counts.stale).toMatchObject([{ table: "shop.t" }]);
  expect(Object.values(filesIn(folder)).join()).not.toMatch(/(first|second) secret/);
});

test.each(["csv", "parquet"])("DuckDB's views of %s keep keys apart, and follow changes of type", async (protocol) => {
  const { lake } = await run(
    VIEW_HISTORIES.flatMap(({ records }) => records),
    { options: `protocol=${protocol}&layout=hive` },
  );
  for (const { table, rows } of VIEW_HISTORIES) {
    const found = await query(lake, `SELECT COLUMNS(*)::varchar FROM shop_${table}_latest ORDER BY ALL`);
    expect(found.map(Object.values), table).toEqual(
      rows.map((row) => row.map((text) => text?.replace(/(\.\d+?)0+$/, "$1") ?? null)),
    );
  }
});
