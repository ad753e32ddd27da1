/** `query` on Iceberg lakes, which DuckDB reads with no extension. */
import { expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { erasureSite } from "../support/erasure.ts";
import { CREATE, history, person } from "../support/people.ts";
import { canalRow, START_MS, tsoAt } from "../support/records.ts";
import { query } from "../support/run.ts";

const TYPES = {
  id: ["bigint unsigned", "18446744073709551615"],
  pos: ["int unsigned", "4294967295"],
  file: ["tinyint", "-128"],
  bits: ["bit(9)", "511"],
  wide: ["decimal(30,4)", "-12345678901234567890.1234"],
  narrow: ["decimal(6,2)", "-0.50"],
  f: ["float", "1.1"],
  d: ["double", "0.1"],
  zero: ["date", "0000-00-00"],
  day: ["date", "1000-01-01"],
  at: ["datetime(6)", "1969-12-31 23:59:59.999999"],
  ts: ["timestamp(3)", "2026-01-31 09:00:00.120"],
  span: ["time", "-838:59:59"],
  y: ["year", "2155"],
  "a'b\"": ["varbinary(9)", "\u00ff\u0000"],
  text: ["varchar(9)", "é,\n"],
};

test("values print as they do from a Parquet hive lake, and a plain folder is recognised", async () => {
  const part = (at) => Object.fromEntries(Object.entries(TYPES).map(([name, pair]) => [name, pair[at]]));
  const rows = [part(1), ...["1", "2"].map((id) => ({ ...part(1), id, text: null }))];
  const change = (images, at) => canalRow({ ...images, types: part(0), ms: START_MS + at });
  const [iceberg, hive] = await Promise.all(
    ["iceberg", "parquet&layout=hive"].map(async (protocol) => {
      const site = erasureSite(`protocol=${protocol}`);
      await site.run(rows.map((after, at) => change({ after }, at)));
      await site.run([change({ before: rows[1] }, 9)]);
      return query(site.path("lake"), "FROM shop.t_latest ORDER BY id");
    }),
  );
  expect(iceberg).toHaveLength(2);
  expect(iceberg).toEqual(hive);
});

test("each snapshot has the names, types and rows of its time, and so has the history", async () => {
  const site = erasureSite("protocol=iceberg&history=true");
  const [ann, bob] = [person(1, "ann"), person(2, "bob")];
  const records = history([
    CREATE,
    [
      [undefined, ann],
      [undefined, bob],
    ],
    [[ann, { ...ann, name: "anna" }]],
    "ALTER TABLE t RENAME COLUMN name TO nick, DROP email, MODIFY id BIGINT, ADD name VARCHAR(40)",
    "RENAME TABLE t TO u",
  ]);
  for (const part of [records.slice(0, 3), records.slice(3)]) await site.run(part);
  const at = (second, sql = "FROM shop_t ORDER BY id") =>
    site.rows(sql, { asOfTs: tsoAt(START_MS + second * 1000 + 1) });
  expect(await at(1)).toEqual(["1 ann ann@example.com", "2 bob bob@example.com"]);
  expect(await at(2, "SELECT name FROM shop_t_latest ORDER BY id")).toEqual(["anna", "bob"]);
  expect(await at(3, "SELECT id, nick, name FROM shop_t ORDER BY id")).toEqual(["1 anna ", "2 bob "]);
  expect(await at(1, "SELECT count(*) FROM shop_t__history")).toEqual(["2"]);
  expect(await query(site.uriOf("lake"), "SELECT count(*) AS n FROM shop.u")).toEqual([{ n: "2" }]);
  await expect(query(site.uriOf("lake"), "FROM shop.t")).rejects.toThrow("shop.t has been dropped or renamed");
  const early = ["--as-of", new Date(START_MS).toISOString()];
  await expect(query(site.uriOf("lake"), "FROM shop_u", early)).rejects.toThrow("keeps no state of shop.u as early");
});

test("a stale table draws a warning", async () => {
  const site = erasureSite("protocol=iceberg");
  await site.run(history([CREATE, [[undefined, person(1, "ann")]], "ALTER TABLE t DROP PARTITION p0"]));
  const { stderr } = await tailrace(["query", "FROM shop.t", "--lake", site.path("lake")]);
  expect(stderr).toMatch(/shop\.t is stale since/);
});

test("--as-of says that a table was stale then, or was not there", async () => {
  const site = erasureSite("protocol=iceberg");
  const rows = (name) => [[undefined, person(1, name)]];
  const records = history([
    CREATE,
    rows("ann"),
    "ALTER TABLE t DROP PARTITION p0",
    "DROP TABLE t",
    CREATE,
    rows("bob"),
  ]);
  const update = canalRow({ before: person(1, "ann"), after: person(1, "anna"), ms: START_MS + 2500 });
  for (const part of [records.slice(0, 3), [update], records.slice(3)]) await site.run(part);
  const at = (ms) =>
    tailrace(["query", "FROM shop.t", "--lake", site.path("lake"), "--as-of", new Date(START_MS + ms).toISOString()]);
  expect(await at(2600)).toMatchObject({ code: 0, stderr: expect.stringContaining("shop.t was stale at that time") });
  expect(await at(3100)).toMatchObject({ code: 1, stderr: expect.stringContaining("had been dropped or renamed") });
  const { stdout, stderr } = await at(9000);
  expect([/bob/.test(stdout), /shown as of/.test(stderr), /stale/.test(stderr)]).toEqual([true, true, false]);
});
