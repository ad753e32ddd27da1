import { expect, test } from "vitest";
import { canalDdl, canalRow, START_MS } from "../support/records.ts";
import { brief, query, run } from "../support/run.ts";

const TYPES = { id: "int", n: "int", u: "int unsigned", b: "bigint", d: "decimal(5,2)" };
const PLAIN = { n: "1", u: "1", b: "1", d: "1.00" };
const WITHIN = [
  { n: "2147483647" },
  { n: "-2147483648" },
  { u: "4294967295" },
  { b: "9223372036854775807" },
  { b: "-9223372036854775808" },
  { d: "999.99" },
  { d: "-999.99" },
  { n: null, d: null },
];
const BEYOND = [
  { n: "2147483648" },
  { n: "-2147483649" },
  { n: "10000000000" },
  { u: "9223372036854775808" },
  { b: "9223372036854775808" },
  { d: "1000.00" },
  { d: "-1000.00" },
];
const TYPED = ["protocol=iceberg", "protocol=iceberg&history=true", "protocol=parquet", "protocol=parquet&layout=hive"];
const LATEST = "SELECT COLUMNS(*)::VARCHAR FROM shop_t_latest ORDER BY ALL";

const rowsOf = (values) => values.map((some, at) => ({ id: String(10 + at), ...PLAIN, ...some }));
const created = (key) =>
  canalDdl(`CREATE TABLE t (id INT ${key}, n INT, u INT UNSIGNED, b BIGINT, d DECIMAL(5,2))`, { ms: START_MS });
const inserts = (rows) => rows.map((after, at) => canalRow({ after, types: TYPES, ms: START_MS + 1 + at }));

test.each(TYPED)("a number beyond its column's type is quarantined, and never shown as NULL: %s", async (options) => {
  const records = [created("PRIMARY KEY"), ...inserts(rowsOf([...WITHIN, ...BEYOND]))];
  const { code, counts, lake, stderr } = await run(records, { options });
  expect(code).toBe(3);
  expect(counts).toMatchObject({ quarantined: BEYOND.length, stale: [{ table: "shop.t", causes: ["quarantine"] }] });
  expect(stderr).toContain("`n` in `shop`.`t` is beyond the range of its type");
  expect(await query(lake, LATEST)).toEqual(rowsOf(WITHIN));
});

test("no half of such an update is written to a table without a key", async () => {
  const [before] = rowsOf([{}]);
  const change = (images, ms) => canalRow({ ...images, types: TYPES, pkNames: null, ms: START_MS + ms });
  const records = [
    created(""),
    change({ after: before }, 1),
    change({ before, after: { ...before, d: "1000.00" } }, 2),
  ];
  const { code, lake } = await run(records, { options: "protocol=iceberg" });
  expect(code).toBe(3);
  expect(await query(lake, LATEST)).toEqual([before]);
});

test("text holds such a number as it is", async () => {
  const { code, files } = await run([created("PRIMARY KEY"), ...inserts(rowsOf([{ n: "2147483648", d: "1000.00" }]))]);
  expect(code).toBe(0);
  expect(brief(files)).toEqual(["I 10 2147483648 1 1 1000.00"]);
});
