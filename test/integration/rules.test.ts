import { createHmac } from "node:crypto";
import { describe, expect, test } from "vitest";
import { canalDdl, canalRow } from "../support/records.ts";
import { brief, csvRows, hiding, run, schemaFiles } from "../support/run.ts";

const CREATE =
  "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(40), ssn VARCHAR(40) DEFAULT 'hush', KEY (ssn), CHECK (ssn <> ''))";
const row = (id, v = "a", ssn = "hush") => ({ id, v, ssn });
const config = hiding(["*", "!ssn"], "shop.t");
const everything = ({ files, stdout, stderr }) => [...Object.entries(files).flat(), stdout, stderr].join("\n");
const SINKS = [
  { options: "protocol=csv&output-field-header=true&output-old-value=true" },
  { options: "protocol=canal-json&content-compatible=true" },
  { options: "protocol=debezium" },
  { options: "protocol=csv&layout=hive" },
  { options: "protocol=parquet&compression=none" },
  { sink: "stdout://?protocol=debezium" },
  { sink: "stdout://?protocol=canal-json" },
];

describe("column selectors", () => {
  const history = [
    canalDdl(CREATE),
    canalRow({ after: row(1) }),
    canalRow({ before: row(1), after: row(1, "b", "hush2") }),
    canalDdl(
      "ALTER TABLE t MODIFY ssn VARCHAR(50) DEFAULT 'hush3', ADD w INT AFTER ssn, ADD last4 CHAR(4) AS (RIGHT(ssn, 4)) /* of ssn */",
    ),
    canalDdl("CREATE INDEX by_ssn ON t (v, ssn)"),
    canalDdl("CREATE VIEW few AS SELECT ssn FROM t", { table: "few" }),
    canalDdl("CREATE TABLE other (id INT PRIMARY KEY, x VARCHAR(50), FOREIGN KEY (x) REFERENCES t (ssn))", {
      table: "other",
    }),
    canalRow({ before: { ...row(1, "b"), w: null }, types: { id: "int", v: "varchar", ssn: "varchar", w: "int" } }),
    canalDdl("ALTER TABLE t DROP INDEX by_ssn, DROP COLUMN last4, DROP COLUMN ssn"),
  ];

  test.each(SINKS)("leave no trace of a hidden column in %j", async (sink) => {
    const result = await run(history, { ...sink, config });
    expect(result.counts).toMatchObject({ delivered: 3, quarantined: 0 });
    expect(everything({ ...result, stderr: "" })).not.toMatch(/ssn|hush/);
    expect(result.stderr).not.toContain("hush");
  });

  test.each(SINKS)("leave no clear value of a masked column in %j", async (sink) => {
    const masks = '[[sink.column-masks]]\nmatcher = ["shop.t"]\ncolumns = ["ssn"]\nmethod = "hash"';
    const result = await run(history, { ...sink, config: masks, env: { TAILRACE_MASK_KEY: "key" } });
    expect(everything(result)).toContain(createHmac("sha256", "key").update("hush2").digest("hex"));
    expect(everything(result)).not.toContain("hush");
  });

  test.each(SINKS)("leave out a table's query that names a hidden column, and mark it, in %j", async (sink) => {
    const copy = canalDdl("CREATE TABLE c AS SELECT id FROM t WHERE ssn = 'hush'", { table: "c" });
    const result = await run([canalDdl(CREATE), canalRow({ after: row(1) }), copy], { ...sink, config });
    expect(everything({ ...result, stderr: "" })).not.toMatch(/ssn|hush/);
    expect(result.counts.stale.map(({ table }) => table)).toEqual(["shop.c"]);
  });

  test("keep the rest of each DDL", async () => {
    const { files } = await run(history, { config });
    expect(schemaFiles(files).map(({ Query }) => Query.replace(/\s+/g, " "))).toEqual([
      "CREATE TABLE other ( id INT PRIMARY KEY, x VARCHAR(50) )",
      "CREATE TABLE t ( id INT PRIMARY KEY, v VARCHAR(40) )",
      "ALTER TABLE t ADD COLUMN `w` int NULL AFTER `v`, ADD COLUMN `last4` char(4) NULL AFTER `w`",
      "ALTER TABLE t DROP COLUMN last4",
    ]);
  });

  test("drop an update that changes only what is hidden", async () => {
    expect((await run([canalRow({ before: row(1), after: row(1, "a", "other") })], { config })).counts).toMatchObject({
      filtered: 1,
      delivered: 0,
    });
  });

  test.each([
    ["hides the key", [canalRow({ after: row(1) })], hiding(["*", "!id"]), "leaves no usable key"],
    [
      "loses its key to a DDL",
      [canalDdl(CREATE), canalDdl("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (ssn)")],
      config,
      "leaves no usable key",
    ],
    [
      "is escaped by renaming the column",
      [canalDdl(CREATE), canalDdl("ALTER TABLE t RENAME COLUMN ssn TO number")],
      config,
      "into view",
    ],
    [
      "is escaped by renaming the table",
      [canalDdl(CREATE), canalDdl("RENAME TABLE t TO u", { table: "u" })],
      config,
      "into view",
    ],
    ["covers a DDL that cannot be parsed", [canalDdl("ALTER TABLE t FROBNICATE ssn")], config, "cannot be parsed"],
    [
      "redacts a key",
      [canalRow({ after: row(1) })],
      '[[sink.column-masks]]\nmatcher = ["*.*"]\ncolumns = ["id"]\nmethod = "redact"',
      "part of a primary or unique key",
    ],
  ])("stop the changefeed, with no row written, when one %s", async (_, records, rules, reason) => {
    const { code, stderr, files } = await run(records, { config: rules });
    expect({ code, rows: csvRows(files) }).toEqual({ code: 1, rows: [] });
    expect(stderr).toContain(reason);
  });

  test("warn of a rule that matches no column", async () => {
    const { code, stderr } = await run([canalRow({ after: row(1) })], { config: hiding(["*", "!snn"]) });
    expect(code).toBe(0);
    expect(stderr).toMatch(/"!snn" matches no column.*Did you mean "ssn"/);
  });

  test("lose nothing by a refusal: mend the selector and run again", async () => {
    const records = [canalRow({ after: row(1) })];
    const { folder, code } = await run(records, { config: hiding(["v"]), args: ["--state", "state"] });
    const mended = await run(records, { folder, config, args: ["--state", "state"] });
    expect([code, mended.code, brief(mended.files)]).toEqual([1, 0, ["I 1 a"]]);
  });
});

test("a DDL that cannot be parsed is passed on with a warning", async () => {
  const { code, stderr, files } = await run([canalDdl("ALTER TABLE t FROBNICATE")]);
  expect([code, schemaFiles(files)[0].Query]).toEqual([0, "ALTER TABLE t FROBNICATE"]);
  expect(stderr).toContain("cannot be parsed");
});

test("a statement over several tables becomes one for each", async () => {
  const { files } = await run([canalDdl("RENAME TABLE a TO old, b TO other.a"), canalDdl("DROP TABLE old, c")]);
  expect(
    schemaFiles(files)
      .sort((a, b) => Number(BigInt(a.TableVersion) - BigInt(b.TableVersion)))
      .map(({ Query, Type }) => [Type, Query]),
  ).toEqual([
    [14, "RENAME TABLE `shop`.`a` TO `shop`.`old`"],
    [14, "RENAME TABLE `shop`.`b` TO `other`.`a`"],
    [4, "DROP TABLE IF EXISTS `shop`.`old`"],
    [4, "DROP TABLE IF EXISTS `shop`.`c`"],
  ]);
});

test("a changefeed file of TiCDC's works unchanged, with its filters", async () => {
  const ticdc = `
    case-sensitive = false
    memory-quota = 1073741824
    [filter]
    rules = ["shop.*", "!shop.tmp_*"]
    [[filter.event-filters]]
    matcher = ["shop.t"]
    ignore-event = ["delete", "truncate table"]
    ignore-sql = ["^alter .* add "]
    ignore-insert-value-expr = "id >= 100 and v like 'x%'"
    [mounter]
    worker-num = 16
    [sink]
    protocol = "csv"
    date-separator = "none"
    [sink.csv]
    output-field-header = true`;
  const records = [
    canalDdl(CREATE),
    canalRow({ after: row(100, "xy") }),
    canalRow({ before: row(1), after: row(2) }),
    canalRow({ before: row(2) }),
    canalRow({ table: "tmp_1", after: row(1) }),
    canalRow({ database: "mysql", after: row(1) }),
    canalDdl("TRUNCATE t"),
    canalDdl("ALTER TABLE t ADD w INT"),
  ];
  const { counts, files, stderr } = await run(records, {
    options: "",
    config: `\ufeff${ticdc.replaceAll("\n", "\r\n")}`,
  });
  expect(counts).toMatchObject({ rows: 5, delivered: 1, filtered: 4 });
  // Ignoring deletes does not take away half of a split update.
  expect(brief(files)).toEqual(["D 1 a hush", "I 2 a hush"]);
  expect(schemaFiles(files).map(({ Query }) => Query)).toEqual([CREATE]);
  expect(stderr).toMatch(/Ignored.*memory-quota, mounter.worker-num/);
});
