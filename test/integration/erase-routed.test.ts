/** `erase` where tables have other names in the sink, or are shards of one. */
import { describe, expect, test } from "vitest";
import { resume } from "../../lib/ops/control.ts";
import { tailrace } from "../support/cli.ts";
import { erasureSite } from "../support/erasure.ts";
import { ADA, CREATE, person } from "../support/people.ts";
import { canalDdl, canalRow, START_MS } from "../support/records.ts";

const routing = (more) => `[[sink.dispatchers]]\nmatcher = ["shop.t*"]\ntarget-schema = "dw"\n${more}`;
const MERGING = routing('target-table = "all"\nmerge = true');
const recordsOf = (entries) =>
  entries.map((entry, at) => {
    const ms = START_MS + at * 1000;
    return typeof entry === "string" ? canalDdl(entry, { ms }) : canalRow({ table: entry[0], after: entry[1], ms });
  });
const SHARDS = ["t1", "t2"].map((name) => CREATE.replace(" t ", ` ${name} `));

test.each(["csv&layout=hive", "iceberg"])("a routed table is erased from its target: %s", async (protocol) => {
  const site = erasureSite(`protocol=${protocol}`, { config: routing('target-table = "x_{table}"') });
  await site.run(recordsOf([CREATE, ["t", person(1, ADA)], ["t", person(2, "bob")]]));
  await site.erase("id = 1");
  expect([await site.holding(ADA), await site.rows("SELECT id FROM dw_x_t_latest")]).toEqual([[], ["2"]]);
});

test.each([
  ["csv&layout=hive", false],
  ["parquet&layout=hive", true],
  ["iceberg&history=true", false],
])(
  "a shard's row goes through its renames, and other shards' rows of that key stay: %s, swept %s",
  async (protocol, isSwept) => {
    const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
    const renames = ["ALTER TABLE t1 RENAME COLUMN name TO nick", "RENAME TABLE t1 TO t3"];
    await site.run(recordsOf([...SHARDS, ["t1", person(1, ADA)], ["t2", person(1, "bob")], ...renames]));
    if (isSwept) await site.sweep();
    await site.erase(`nick = '${ADA}'`, "t3");
    expect([await site.holding(ADA), await site.rows("SELECT _shard, name FROM dw_all_latest")]).toEqual([
      [],
      ["shop.t2 bob"],
    ]);
  },
);

test("the name of a merged table stands for all its shards", async () => {
  const site = erasureSite("protocol=csv&layout=hive", { config: MERGING });
  await site.run(recordsOf([...SHARDS, ["t1", person(1, ADA)], ["t2", person(1, "bob")], ["t2", person(2, ADA)]]));
  const { code } = await tailrace([
    "erase",
    "dw.all",
    "--where",
    `name = '${ADA}'`,
    "--yes",
    "--state",
    site.path("state"),
  ]);
  expect([code, await site.holding(ADA), await site.rows("SELECT name FROM dw_all_latest")]).toEqual([0, [], ["bob"]]);
});

test.each([
  ["csv&layout=hive", MERGING],
  ["parquet&layout=hive", MERGING],
  ["iceberg&history=true", MERGING],
  ["csv&layout=hive", routing('target-table = "all"').replace("t*", "t1")],
  ["canal-json&layout=hive", routing('target-table = "all"').replace("t*", "t1")],
])("a current row stays that matches only in a column that was dropped and added: %s %#", async (protocol, config) => {
  const site = erasureSite(`protocol=${protocol}`, { config });
  const changes = ["ALTER TABLE t1 DROP name", "ALTER TABLE t1 ADD name TEXT"];
  await site.run(recordsOf([...SHARDS, ["t1", person(1, ADA)], ["t2", person(1, "bob")], ...changes]));
  await site.sweep();
  const before = await site.rows("SELECT id, name FROM dw_all_latest ORDER BY ALL");
  const where = ["--where", `name = '${ADA}'`, "--yes"];
  const { code } = await tailrace(["erase", "shop.t1", ...where, "--state", site.path("state")]);
  expect([code, await site.rows("SELECT id, name FROM dw_all_latest ORDER BY ALL")]).toEqual([1, before]);
});

const eraseFrom = async (site, table, where) =>
  (await tailrace(["erase", table, "--where", where, "--yes", "--state", site.path("state")])).code;
const rowIn = (table, before, after) => ({ table, before, after });
const played = (entries, first = 0) =>
  entries.map((entry, at) => {
    const ms = START_MS + (first + at) * 1000;
    if (typeof entry === "string") return canalDdl(entry, { ms });
    return canalRow({ ...(Array.isArray(entry) ? rowIn(entry[0], undefined, entry[1]) : entry), ms });
  });

const REPLACED = ["ALTER TABLE t1 DROP name", "ALTER TABLE t1 ADD name TEXT"];
const UPDATED = rowIn("t1", { id: 1, email: "e", name: null }, { id: 1, email: "e", name: "eva" });
describe.each(["iceberg", "iceberg&history=true"])("in a merged table: %s", (protocol) => {
  test.each([
    ["dropped and added", REPLACED, true],
    ["dropped, added and written", [...REPLACED, UPDATED], true],
    ["renamed and added", ["ALTER TABLE t1 RENAME COLUMN name TO nick", REPLACED[1]], true],
    ["renamed and added", ["ALTER TABLE t1 RENAME COLUMN name TO nick", REPLACED[1]], false],
  ])("a current row stays that matches only in a column that its shard has %s %#", async (_, changes, isSwept) => {
    const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
    await site.run(played([...SHARDS, ["t1", person(1, ADA, "e")], ["t2", person(1, "bob")], ...changes]));
    if (isSwept) await site.sweep();
    await eraseFrom(site, "shop.t1", `name = '${ADA}'`);
    expect(await site.rows("SELECT _shard, id FROM dw_all_latest ORDER BY ALL")).toEqual(["shop.t1 1", "shop.t2 1"]);
  });

  test.each(["TRUNCATE t1", "DROP TABLE t1", "RENAME TABLE t1 TO aside"])(
    "rows that went with %s go without the log",
    async (sql) => {
      const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
      await site.run(played([...SHARDS, ["t1", person(1, ADA)], ["t2", person(1, "bob")]]));
      await site.run(played([sql], 100));
      await site.sweep();
      const code = await eraseFrom(site, "shop.t1", `name = '${ADA}'`);
      const left = await site.rows("SELECT name FROM dw_all_latest ORDER BY name");
      expect([code, await site.holding(ADA), left]).toEqual([0, [], ["bob"]]);
    },
  );

  test("rows that match now, or have been deleted, go without the log", async () => {
    const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
    const rows = [person(1, ADA), person(2, ADA), person(3, "bob")].map((row) => ["t1", row]);
    await site.run(played([...SHARDS, ...rows, rowIn("t1", person(2, ADA))]));
    await site.sweep();
    const code = await eraseFrom(site, "shop.t1", `name = '${ADA}'`);
    expect([code, await site.holding(ADA), await site.rows("SELECT id FROM dw_all_latest")]).toEqual([0, [], ["3"]]);
  });
});

describe.each(["csv&layout=hive", "iceberg"])("after a replay that has not met a table: %s", (protocol) => {
  async function replay(site, { flushedTs }, row) {
    await resume(site.storage, "default", { fromTs: BigInt(flushedTs) + 1n });
    await site.run(played([row], 100));
  }

  test("a merged table's name still stands for it", async () => {
    const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
    const rows = [
      ["t1", person(1, ADA)],
      ["t1", person(2, "cyd")],
      ["t2", person(1, "bob")],
    ];
    const state = await site.run(played([...SHARDS, ...rows]));
    await site.sweep();
    await replay(site, state, ["t2", person(2, "dan")]);
    const code = await eraseFrom(site, "dw.all", `name = '${ADA}'`);
    const left = await site.rows("SELECT name FROM dw_all_latest ORDER BY name");
    expect([code, await site.holding(ADA), left]).toEqual([0, [], ["bob", "cyd", "dan"]]);
  });

  test("a merged table's name stands for it before the replay's first round, too", async () => {
    const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
    const { flushedTs } = await site.run(played([...SHARDS, ["t1", person(1, ADA)], ["t2", person(1, "bob")]]));
    await resume(site.storage, "default", { fromTs: BigInt(flushedTs) + 1n });
    await eraseFrom(site, "dw.all", `name = '${ADA}'`);
    await site.run(played([["t2", person(2, "dan")]], 100));
    const left = await site.rows("SELECT name FROM dw_all_latest ORDER BY name");
    expect([await site.holding(ADA), left]).toEqual([[], ["bob", "dan"]]);
  });

  test("rows that went to it with a rename are not taken for those of the old name", async () => {
    const site = erasureSite(`protocol=${protocol}`);
    const state = await site.run(played([...SHARDS, ["t1", person(1, ADA)], "RENAME TABLE t1 TO t3", SHARDS[0]]));
    await replay(site, state, ["t1", person(1, "bob")]);
    await eraseFrom(site, "shop.t1", `name = '${ADA}'`);
    const isLogged = (await site.holding(ADA)).some((file) => file.startsWith("state/objects/log/"));
    expect([isLogged, await site.rows("SELECT name FROM shop_t1_latest")]).toEqual([true, ["bob"]]);
  });
});

describe.each([
  ["csv&layout=hive", false],
  ["iceberg", true],
  ["iceberg&history=true", false],
  ["iceberg&history=true", true],
])("a shard's renames are followed: %s, swept %s", (protocol, isSwept) => {
  const [renamed, remade] = ["RENAME TABLE t1 TO t3", [SHARDS[0], ["t1", person(1, "eva")]]];
  const [deleted, nick] = [rowIn("t1", person(1, ADA)), (table) => `ALTER TABLE ${table} RENAME COLUMN name TO nick`];
  async function siteAfter(changes) {
    const site = erasureSite(`protocol=${protocol}`, { config: MERGING });
    await site.run(played([...SHARDS, ["t2", person(1, "bob")], nick("t2"), ["t1", person(1, ADA)]]));
    await site.run(played(changes, 100));
    if (isSwept) await site.sweep();
    return site;
  }

  test.each([
    ["its name", [renamed], "t3", "id = 1", []],
    ["its name, which another has taken", [renamed, ...remade], "t3", "id = 1", ["shop.t1 1"]],
    ["a column's name", [deleted, nick("t1")], "t1", `nick = '${ADA}'`, []],
    ["a column's name, and asked by the old one", [deleted, nick("t1")], "t1", `name = '${ADA}'`, []],
    ["both", [deleted, nick("t1"), renamed], "t3", `nick = '${ADA}'`, []],
  ])("%s", async (_, changes, table, where, kept) => {
    const site = await siteAfter(changes);
    const code = await eraseFrom(site, `shop.${table}`, where);
    const left = await site.rows("SELECT _shard, id FROM dw_all_latest ORDER BY ALL");
    expect([code, await site.holding(ADA), left]).toEqual([0, [], [...kept, "shop.t2 1"]]);
  });

  test("rows that were renamed aside and dropped go under the old name", async () => {
    const site = await siteAfter([renamed, ...remade, "DROP TABLE t3"]);
    const code = await eraseFrom(site, "shop.t1", `name = '${ADA}'`);
    const left = await site.rows("SELECT _shard, id FROM dw_all_latest ORDER BY ALL");
    expect([code, await site.holding(ADA), left]).toEqual([0, [], ["shop.t1 1", "shop.t2 1"]]);
  });
});
