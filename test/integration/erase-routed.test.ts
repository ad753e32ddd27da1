/** `erase` where tables have other names in the sink, or are shards of one. */
import { expect, test } from "vitest";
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
  // A merged Iceberg table does not show that one shard has dropped a column.
  if (!protocol.startsWith("iceberg")) await site.sweep();
  const before = await site.rows("SELECT id, name FROM dw_all_latest ORDER BY ALL");
  const where = ["--where", `name = '${ADA}'`, "--yes"];
  const { code } = await tailrace(["erase", "shop.t1", ...where, "--state", site.path("state")]);
  expect([code, await site.rows("SELECT id, name FROM dw_all_latest ORDER BY ALL")]).toEqual([1, before]);
});
