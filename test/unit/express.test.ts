/** The kernel makes the lines of CSV, Parquet and Iceberg for whole transactions. Row by row, a sink must get the very same. */
import { afterEach, expect, test, vi } from "vitest";
import { RowFiles } from "../../lib/sinks/files/row-files.ts";
import { ChangeParts } from "../../lib/sinks/iceberg/encode/change-parts.ts";
import { changes, createTable, FORMS, tableName } from "../bench/inputs.ts";
import { deliver, history } from "../support/either-way.ts";
import { seeds } from "../support/random.ts";
import { canalDdl, canalRow, START_MS } from "../support/records.ts";
import { CSV, csvRows } from "../support/run.ts";

const templates = vi.hoisted(() => ({ areUsed: true }));
vi.mock("../../lib/codecs/csv/template.ts", async (original) => {
  const real = await original();
  return { ...real, csvTemplates: (...options) => (templates.areUsed ? real.csvTemplates(...options) : undefined) };
});

vi.mock("../../lib/codecs/lines.ts", async (original) => {
  const real = await original();
  return { ...real, packedTemplate: (...all) => (templates.areUsed ? real.packedTemplate(...all) : undefined) };
});

const ALL = ["*.*"];
const SETTINGS = [
  {},
  { "max-round-bytes": 9000, sink: { terminator: "\n", csv: { delimiter: "|é", null: "" } } },
  { sink: { "column-selectors": [{ matcher: ["*.a", "*.b"], columns: ["*", "!note", "!v"] }] } },
  {
    filter: { rules: [...ALL, "!*.b"], "event-filters": [{ matcher: ["*.k"], "ignore-event": ["delete"] }] },
    sink: { "column-masks": [{ matcher: ["more.*"], columns: ["secret"], method: "redact" }] },
  },
  { sink: { dispatchers: [{ matcher: ALL, "target-schema": "all", "target-table": "{table}", merge: true }] } },
  { "safe-mode": true, sink: { dispatchers: [{ matcher: ["shop.*"], "target-schema": 'co"py' }] } },
  { "on-bad-record": "stop" },
];
const OPTIONS = [CSV, "protocol=csv&include-commit-ts=true&include-seq=true&file-size=1024"];
const PACKED = ["protocol=parquet&file-size=1024", "protocol=parquet&layout=hive", "protocol=iceberg"];

/** Gives the result, and the share of its rows that never became events. */
async function eitherWay(records, options = CSV, settings = {}, job = {}) {
  const [writer, method] = options.includes("iceberg") ? [ChangeParts, "write"] : [RowFiles, "row"];
  const row = vi.spyOn(writer.prototype, method).mockClear();
  templates.areUsed = false;
  const expected = await deliver(records, options, settings, job);
  const events = row.mock.calls.length;
  templates.areUsed = true;
  const { files, ...result } = await deliver(records, options, settings, job);
  const lacksMarks = (all) => Object.entries(all).filter(([path]) => !path.includes("stale"));
  expect({ ...result, files: lacksMarks(files) }).toEqual({ ...expected, files: lacksMarks(expected.files) });
  return { ...result, files, share: 2 - row.mock.calls.length / events };
}

afterEach(() => vi.restoreAllMocks());

test.each(SETTINGS.map((settings, at) => [at, settings]))(
  "random histories give the same files, counts, marks and quarantine with settings %i",
  async (at, settings) => {
    const shares = [];
    for (const seed of seeds(4 * Number(process.env.TAILRACE_SEEDS ?? 1), 100 * at))
      shares.push(
        (await eitherWay(history(seed), OPTIONS[(seed >> 1) % 2], settings, { shards: 1 + (seed % 3) })).share,
      );
    expect(shares.some((share) => share > 0)).toBe(true);
  },
);

test.each(PACKED)("random histories give the same with %s", async (options) => {
  const shares = [];
  for (const seed of seeds(SETTINGS.length * Number(process.env.TAILRACE_SEEDS ?? 1), 1000))
    shares.push((await eitherWay(history(seed), options, SETTINGS[seed % SETTINGS.length])).share);
  expect(Math.max(...shares)).toBeGreaterThan(0.1);
});

test("Parquet's row groups end at the same rows", async () => {
  const records = Array.from(changes({ rows: 70_000 }), FORMS["canal-json"]);
  expect((await eitherWay(records, "protocol=parquet", {}, { batchSize: 10_000 })).share).toBe(1);
});

test.each(["canal-json", "debezium-schemaless", "maxwell", "dms"])("usual %s rows all go express", async (form) => {
  const tables = [0, 1, 2].map((number) => canalDdl(createTable(tableName(number)), { table: tableName(number) }));
  const records = [...tables, ...Array.from(changes({ rows: 4000, tables: 3 }), FORMS[form])];
  expect(await eitherWay(records)).toMatchObject({ counts: { delivered: 4000 }, share: 1 });
});

test("a gzip file has the same bytes too", async () => {
  const records = Array.from(changes({ rows: 25_000 }), FORMS["canal-json"]);
  const { share } = await eitherWay(records, "protocol=csv&compression=gzip", {}, { batchSize: 10_000 });
  expect(share).toBeGreaterThan(0.7);
});

test.each([CSV, ...PACKED])("each kind of value is written alike with %s", async (options) => {
  const values = {
    double: ["0", "123456.5", "1234567", "0.0001", "0.00001", "-0.00025", "1e3"],
    "varchar(99)": ["", '"', 'a"', `${"x".repeat(15)}"`, `${"x".repeat(16)}""é`, "\\N", "a\nb", null],
    "varbinary(9)": ["ÿ", null],
    "decimal(9,2)": ["1.50", "1.5", "-0.00"],
    "datetime(2)": ["2026-01-01 00:00:00.10", "2026-01-01T00:00:00.10Z", "0000-00-00 00:00:00.00"],
  };
  const records = Object.entries(values).flatMap(([type, list], table) =>
    list.map((v, id) => canalRow({ table: `t${table}`, after: { id, v }, types: { id: "int", v: type } })),
  );
  const untyped = ["1.50", "true", '"s"', '{"a":"b"}', "[1]"].map(
    (json, id) => `{"database":"d","table":"m","type":"insert","data":{"id":${id},"v":${json}}}`,
  );
  const { counts, share } = await eitherWay([...records, ...untyped], options);
  expect(counts.delivered).toBe(28);
  expect(share).toBeGreaterThan(0.6);
});

test("an object or an array that is sent for a text column is escaped like any text", async () => {
  const documents = ['{"a":"b,c"}', '["x"]', "[1,2]", `["${"x".repeat(2 << 20)}"]`];
  const rows = documents.map((v, id) => `{"database":"shop","table":"t","type":"insert","data":{"id":${id},"v":${v}}}`);
  const records = [canalDdl("CREATE TABLE t (id int PRIMARY KEY, v longtext)"), ...rows];
  expect(csvRows((await eitherWay(records)).files).map(({ v }) => v)).toEqual(documents);
  const { files } = await deliver(records, "protocol=canal-json", {}, {});
  const [, lines] = Object.entries(files).find(([path]) => /CDC\d+\.json$/.test(path));
  expect(lines.split("\r\n", 4).map((line) => JSON.parse(line).data[0].v)).toEqual(documents);
});

test("transactions and rows that are too large for the kernel take their turn among the others", async () => {
  const row = (id, ms, v = "x") =>
    canalRow({ after: { id, v }, ms: START_MS + ms, types: { id: "int", v: "longtext" } });
  const huge = Array.from({ length: 66_000 }, (_, at) => row(10 + at, 2));
  const long = [3, 5].map((megabytes) => row(megabytes, megabytes, '"'.repeat(megabytes << 20)));
  const { counts } = await eitherWay([row(1, 1), ...huge, ...long, row(6, 6)], CSV, {}, { batchSize: 10_000 });
  expect(counts.delivered).toBe(66_004);
});

test("changefeeds that take turns at the kernel get their own rows", async () => {
  const inserts = (table) =>
    Array.from({ length: 3000 }, (_, id) =>
      canalRow({ table, after: { id, v: table.repeat(3000) }, ms: START_MS + id }),
    );
  const results = await Promise.all(["a", "b"].map((table) => deliver(inserts(table), CSV, {}, { batchSize: 10_000 })));
  const seen = results.map(({ files }) => csvRows(files).map(({ table, id, v }) => `${table} ${id} ${v[0]}`));
  expect(seen).toEqual(["a", "b"].map((table) => Array.from({ length: 3000 }, (_, id) => `${table} ${id} ${table}`)));
});
