/** The real Debezium's records of test/producers/online-changes.ts, and the late statements that must stop a run. */
import { expect, test } from "vitest";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { captured } from "../support/fixtures.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { hiding, query, run, schemaFiles } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { lines } from "../support/workload.ts";

const replica = mysqlForTests(["--skip-log-bin"]);
const records = captured("debezium-online-changes");
const NO_CARDS = hiding(["*", "!card"], "shop.customers") + hiding(["*", "!card"], "shop.notes");
const CUSTOMERS = [
  { id: 1, title: "Ann", tier: 4 },
  { id: 2, title: "Bo", tier: 3 },
  { id: 3, title: "Cy", tier: 1 },
];
const NOTES = [
  { id: 1, body: "one", stars: 5 },
  { id: 2, body: "two", stars: 5 },
  { id: 3, body: "last", stars: 1 },
];
const PAID = { id: 30, customer: 9, paid: 1 };
const ORDERS = [{ id: 10, customer: 1, paid: null }, { id: 20, customer: 2, paid: null }, PAID];

test("a replica gets the real tables, altered, and no others", async () => {
  const { code, counts, stderr } = await run(records, { sink: replica.uri, config: NO_CARDS });
  expect({ code, stale: counts.stale }, stderr).toEqual({ code: 0, stale: [] });
  const shop = { customers: lines(CUSTOMERS), notes: lines(NOTES), orders: lines(ORDERS), spare: [] };
  expect(await contentsOf(replica.sql, "shop")).toEqual(shop);
  const other = { copy: lines([{ id: 1, customer: 1, paid: 1 }]), paid: lines([PAID]), parts: [] };
  expect(await contentsOf(replica.sql, "other")).toEqual(other);
  const [keys] = await replica.sql.query("SELECT 1 FROM information_schema.referential_constraints");
  expect(keys).toEqual([]);
});

test("a lake keeps its rows under a filter for the real tables alone, with a restart before each swap", async () => {
  const settings = {
    folder: scratch(),
    options: "protocol=parquet&layout=hive",
    config: `[filter]\nrules = ["shop.customers", "shop.notes"]\n${NO_CARDS}`,
  };
  const ends = ["`customers` TO", "`notes` to"].map((half) => records.findIndex((line) => line.includes(half)));
  let result;
  for (const end of [...ends, records.length]) {
    result = await run(records.slice(0, end), { ...settings, args: ["--state", `${settings.folder}/state`] });
    expect({ code: result.code, stale: result.counts.stale }, result.stderr).toEqual({ code: 0, stale: [] });
  }
  expect(lines(await query(result.lake, "SELECT * FROM shop_customers_latest"))).toEqual(lines(CUSTOMERS));
  expect(lines(await query(result.lake, "SELECT * FROM shop_notes_latest"))).toEqual(lines(NOTES));
});

test("files show one ALTER for each migration, and no trace of the tools' tables or of a hidden column", async () => {
  const { files } = await run(records, { config: NO_CARDS });
  expect(JSON.stringify(files)).not.toMatch(/card|hidden-|_(?:new|old|gho|ghc|del)\b|never/);
  const alters = (table) =>
    schemaFiles(files).flatMap(({ Table, Query }) => (Table === table && /^alter/i.test(Query) ? Query : []));
  expect(alters("notes")).toEqual(["alter table `shop`.`notes` ADD COLUMN stars INT DEFAULT 5"]);
  expect(alters("customers")).toHaveLength(2);
});

test.each([
  ["DROP TABLE t", "t", '[[filter.event-filters]]\nmatcher = ["*.*"]\nignore-event = ["truncate table"]'],
  ["RENAME TABLE t TO unseen", "unseen", '[filter]\nrules = ["shop.t"]'],
  ["SET STATEMENT lock_wait_timeout = 1 FOR CREATE OR REPLACE TABLE t (id INT)", "t", ""],
])("stops at a late %s", async (sql, table, config) => {
  const folder = scratch();
  const settings = { folder, config, args: ["--state", `${folder}/state`] };
  const rows = [100, 300].map((pos) => debeziumRow({ after: { id: pos }, pos, ms: START_MS + pos }));
  await run(rows, settings);
  const { code, stderr } = await run([...rows, debeziumDdl(sql, { table, pos: 200, ms: START_MS + 200 })], settings);
  expect(code).not.toBe(0);
  expect(stderr).toContain("arrived after newer rows");
});
