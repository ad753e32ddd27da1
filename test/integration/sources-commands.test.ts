/** Quarantine, stale marks and epochs, by the command line, in a state folder that several sources share. */
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { loadState } from "../../lib/delivery/state.ts";
import { accept, staleTablesOf } from "../../lib/ops/stale.ts";
import { tailrace } from "../support/cli.ts";
import { erasureSite } from "../support/erasure.ts";
import { canalRow, debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const MERGED = '[[sink.dispatchers]]\nmatcher = ["shop.*"]\ntarget-schema = "dw"\nmerge = true\n';
const ROWS = "SELECT _shard, id FROM dw_t_latest ORDER BY ALL";
const row = (id, ms = START_MS) => canalRow({ after: { id, v: "a" }, ms });

function siteWith(config) {
  const site = erasureSite("protocol=csv&layout=hive", { config });
  const state = async () => (await loadState(site.storage, "default")).body;
  return {
    ...site,
    state,
    command: (...args) => tailrace([...args, "--state", site.path("state")]),
    stale: async () => (await staleTablesOf(site.storage, await state())).map(({ table }) => table),
  };
}

test("each source's records are listed, redriven with its own settings, and discarded apart", async () => {
  const sources = (format) => `[sources.east]\nformat = "${format}"\n[sources.west]\nformat = "maxwell"\n${MERGED}`;
  const site = siteWith(sources("dms"));
  for (const [sourceName, id] of [
    ["east", 1],
    ["west", 2],
  ])
    await site.run([row(id)], { sourceName });
  const listed = await site.command("quarantine", "list", "--json", "--source-name", "west");
  expect(JSON.parse(listed.stdout)).toMatchObject({ source: "west", reason: expect.stringContaining("maxwell") });
  expect(await site.command("quarantine", "redrive", "--from", "canal-json")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("with --source-name: east, west."),
  });

  writeFileSync(site.path("mended.toml"), sources("canal-json"));
  expect((await site.command("quarantine", "redrive", "--config", site.path("mended.toml"))).stderr).toContain(
    "2 records redriven",
  );
  for (const sourceName of ["east", "west"]) await site.run([], { sourceName });
  expect([await site.rows(ROWS), (await site.state()).counts.quarantined]).toEqual([["east:shop.t 1"], 1]);

  await site.run([row("x", START_MS + 1)], { sourceName: "east" });
  const discarded = await site.command("quarantine", "discard", "--source-name", "west");
  expect(discarded.stdout).toMatch(/^default: source west, [^\n]*\n[^\n]*\n$/);
  for (const sourceName of ["east", "west"]) await site.run([], { sourceName });
  expect((await site.state()).counts).toMatchObject({ delivered: 1, quarantined: 1, filtered: 1 });
});

test("a later connector's record goes back among that connector's positions", async () => {
  const site = siteWith("[source]");
  const create = (table, name) =>
    debeziumDdl(`CREATE TABLE ${table} (id INT PRIMARY KEY, v TINYINT)`, { table, name, pos: 10 });
  const widen = debeziumDdl("ALTER TABLE u MODIFY v TEXT", { table: "u", name: "b", pos: 30 });
  await site.run([
    create("t", "a"),
    debeziumRow({ name: "a", after: { id: 1, v: 1 }, pos: 9000 }),
    create("u", "b"),
    debeziumRow({ name: "b", table: "u", after: { id: 1, v: "text" }, pos: 20 }),
    widen,
  ]);
  expect((await site.command("quarantine", "list")).stdout).toContain("source default@b, ");
  await site.command("quarantine", "redrive");
  await site.run([]);
  expect(await site.rows("SELECT id, v FROM shop_u_latest")).toEqual(["1 text"]);
  expect((await site.state()).counts).toMatchObject({ delivered: 2, quarantined: 0 });
});

test("marks of all sources are listed, accepted in one or in all, and kept by a replay", async () => {
  const site = siteWith(`[source]\n[sources.east]\n[sources.west]\n${MERGED}`);
  for (const sourceName of ["default", "east", "west"]) await site.run([row(1), row("x")], { sourceName });
  expect(await site.stale()).toEqual(["east:shop.t", "shop.t", "west:shop.t"]);
  expect(await site.command("accept", "est:shop.t")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no source est"),
  });
  expect((await site.command("accept", "east:shop.*")).stderr).toContain("accepted east:shop.t\n");

  await site.command("resume", "--from", new Date(Date.now() + 60_000).toISOString());
  await site.run([], { sourceName: "east" });
  expect(await staleTablesOf(site.storage, await site.state())).toMatchObject([
    { table: "shop.t" },
    { table: "west:shop.t", source: "west", causes: ["quarantine"] },
  ]);
  expect(await accept(site.storage, "default", ["shop.t"])).toEqual(["shop.t", "west:shop.t"]);
  await site.run([], { sourceName: "east" });
  expect((await site.state()).staleTables).toBe(0);
});

test.each([
  ["is quiet", '[[sink.dispatchers]]\nmatcher = ["*.*"]\ntarget-schema = "{source}_{schema}"\n', "[sources.west]\n"],
  ["is no longer read", MERGED, ""],
])("a stale table of a source that %s is stale again after a time outside the filter", async (_, routes, west) => {
  const site = siteWith(`[sources.east]\n[sources.west]\n${routes}`);
  await site.run([row(1), row("x")], { sourceName: "west" });
  const runEast = async (id, filter) => {
    site.reconfigure(`[sources.east]\n${west}${routes}${filter}`);
    await site.run([canalRow({ table: "other", after: { id, v: "a" } })], { sourceName: "east" });
    return site.stale();
  };
  expect(await runEast(1, '[filter]\nrules = ["shop.other"]')).toEqual([]);
  expect(await runEast(2, "")).toEqual(["west:shop.t"]);
});

test("two sources can rename their last shards out of the filter, to one name", async () => {
  const routes = MERGED.replace("shop.*", "shop.t");
  const site = siteWith(`[sources.east]\n[sources.west]\n${routes}[filter]\nrules = ["shop.t"]`);
  const create = (pos) => debeziumDdl("CREATE TABLE t (id INT PRIMARY KEY)", { pos });
  const retire = [debeziumDdl("RENAME TABLE t TO old", { pos: 20 }), debeziumDdl("DROP TABLE old", { pos: 30 })];
  for (const sourceName of ["east", "west"]) await site.run([create(10), ...retire], { sourceName });
  await site.run([create(40), debeziumRow({ after: { id: 1 }, pos: 50 })], { sourceName: "east" });
  expect([await site.rows(ROWS), await site.stale()]).toEqual([["east:shop.t 1"], []]);
});

test("a new epoch is one source's, and leaves another's quarantine fit to be redriven", async () => {
  const site = siteWith(`[sources.east]\n[sources.west]\nformat = "maxwell"\n${MERGED}`);
  await site.run([row(1)], { sourceName: "east" });
  await site.run([row(2)], { sourceName: "west" });
  expect((await site.command("resume", "--new-epoch")).stderr).toContain("with --source-name");
  expect((await site.command("resume", "--new-epoch", "--source-name", "east")).code).toBe(0);
  await site.run([], { sourceName: "east" });
  expect((await site.command("quarantine", "redrive")).stderr).toContain("1 record redriven");
  await site.run([], { sourceName: "west" });
  expect([await site.rows(ROWS), await site.stale()]).toEqual([["east:shop.t 1", "west:shop.t 2"], ["east:shop.t"]]);
});
