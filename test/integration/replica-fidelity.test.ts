/** The replica takes whatever the source took. Each history is played on the server itself first, to see what is right. */
import { beforeEach, describe, expect, inject, test } from "vitest";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { debeziumDdl, debeziumRow } from "../support/records.ts";
import { run } from "../support/run.ts";

const server = mysqlForTests();
const empty = () =>
  server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS other; DROP DATABASE IF EXISTS tailrace");
beforeEach(empty);

async function everything() {
  const [columns] =
    await server.sql.query(`SELECT table_schema, table_name, column_name, column_type, column_default, column_comment, generation_expression
    FROM information_schema.columns WHERE table_schema IN ('shop', 'other') ORDER BY 1, 2, 3`);
  return { columns, shop: await contentsOf(server.sql, "shop"), other: await contentsOf(server.sql, "other") };
}

/** A step is a DDL, or `[what the source runs, ...what Debezium sends of it]`, where a string is a DDL again. */
async function expectReplicated(steps, { mode = "DEFAULT", query = "" } = {}) {
  const all = ["CREATE DATABASE other", ...steps].map((step) => [step].flat());
  const source = await server.connect();
  await source.query(`CREATE DATABASE shop; USE shop; SET sql_mode = ${mode}`);
  for (const [sql] of all) await source.query(sql);
  await source.end();
  const expected = await everything();
  await empty();

  const sent = all.flatMap((step) => (step.length > 1 ? step.slice(1) : step));
  const records = sent.map((one, at) =>
    typeof one === "string" ? debeziumDdl(one, { pos: at + 4 }) : debeziumRow({ ...one, pos: at + 4 }),
  );
  const { code, stderr } = await run([debeziumDdl("CREATE DATABASE shop", { table: null, pos: 1 }), ...records], {
    sink: `${server.uri}?${query}`,
    args: ["--threshold-ts", "0"],
  });
  expect(code, stderr).toBe(0);
  expect(await everything()).toEqual(expected);
}

const insert = (id, v) => [`INSERT INTO t (id, v) VALUES (${id}, '${v}')`, { after: { id, v } }];
const TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))";

describe("DDL that needs the source's sql_mode", () => {
  test.each([
    ["''", [TABLE, insert(1, "too long"), "ALTER TABLE t MODIFY v VARCHAR(3)"]],
    ["''", [TABLE, insert(1, "12 apples"), "ALTER TABLE t MODIFY v TINYINT"]],
    ["''", ["CREATE TABLE t (id INT, v VARCHAR(70000), w VARCHAR(2000), KEY (w))"]],
    ["''", ["CREATE TABLE t (id INT, v TEXT NOT NULL DEFAULT '', at TIMESTAMP NOT NULL DEFAULT 0)"]],
    ["'ALLOW_INVALID_DATES'", ["CREATE TABLE t (id INT, day DATE DEFAULT '2024-02-30')"]],
    [
      "'ANSI_QUOTES'",
      [
        'CREATE TABLE "t" ("id" INT PRIMARY KEY, "v" VARCHAR(20))',
        insert(1, "a"),
        'ALTER TABLE "t" ADD "w x" INT DEFAULT 3',
      ],
    ],
    ["'NO_BACKSLASH_ESCAPES'", [TABLE, insert(1, "a"), "ALTER TABLE t ADD w VARCHAR(9) DEFAULT 'c:\\'"]],
    ["'PIPES_AS_CONCAT'", [TABLE, insert(1, "a"), "ALTER TABLE t ADD w VARCHAR(50) AS (v || '-' || (id + 1)) STORED"]],
    ["DEFAULT", [TABLE, insert(1, "a"), "ALTER TABLE t ADD w INT AS (id = 1 || v IS NULL) STORED"]],
    ["DEFAULT", [TABLE, insert(0, "a"), "ALTER TABLE t MODIFY id INT AUTO_INCREMENT"]],
  ])("%s: %j", (mode, steps) => expectReplicated(steps, { mode }));

  test("source-sql-mode says what the text cannot", () =>
    expectReplicated(
      [TABLE, insert(1, "a"), "ALTER TABLE t ADD w VARCHAR(9) DEFAULT 'a\\tb', ADD r REAL DEFAULT 0.1"],
      {
        mode: "'NO_BACKSLASH_ESCAPES,REAL_AS_FLOAT'",
        query: "source-sql-mode=STRICT_TRANS_TABLES,NO_BACKSLASH_ESCAPES,REAL_AS_FLOAT",
      },
    ));

  test("and so does a generated value that the source cut", () =>
    expectReplicated(
      [
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), w VARCHAR(2) AS (v) STORED, x TINYINT AS (v + 0) VIRTUAL, KEY (x))",
        ["INSERT INTO t (id, v) VALUES (1, 'long')", { after: { id: 1, v: "long", w: "lo", x: 0 } }],
        [
          "UPDATE t SET v = '999'",
          { before: { id: 1, v: "long", w: "lo", x: 0 }, after: { id: 1, v: "999", w: "99", x: 127 } },
        ],
      ],
      { mode: "''" },
    ));
});

test("a replica's own narrower column still refuses a value, beside a generated one", async () => {
  await server.sql.query(
    "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v VARCHAR(2), w INT AS (id) VIRTUAL)",
  );
  const records = [debeziumRow({ after: { id: 1, v: "long" }, pos: 4 })];
  const { code, stderr } = await run(records, { sink: server.uri, schema: `USE shop; ${TABLE}` });
  expect([code, stderr]).toEqual([1, expect.stringContaining("Data too long")]);
});

test("CREATE TABLE … SELECT, as MySQL 8 logs it", () =>
  expectReplicated([
    [
      "CREATE TABLE t (id INT NOT NULL) SELECT 1 AS id",
      "CREATE TABLE `t` (\n  `id` int NOT NULL\n) START TRANSACTION",
      { after: { id: 1 } },
    ],
  ]));

test.each([
  [[TABLE, "CREATE TABLE other.x LIKE t"]],
  [[TABLE, "CREATE TABLE other.x (LIKE t)", "CREATE TABLE y LIKE other.x"]],
  [[TABLE, insert(1, "a"), "ALTER TABLE t RENAME TO other.x", "ALTER TABLE other.x ADD w INT, RENAME TO y"]],
  [[TABLE, insert(1, "a"), "RENAME TABLE t TO other.x", "RENAME TABLE other.x TO y"]],
])("names in another database: %j", (steps) => expectReplicated(steps));

test.each(["PRIMARY KEY", ""])("zeros and odd labels, with id %s", (key) => {
  const sent = { id: 1, y: 1900, at: "1970-01-01T00:00:00Z", e: "a\\\\b", s: "a\\\\b,it's" };
  return expectReplicated(
    [
      `CREATE TABLE t (id INT ${key}, y YEAR, at TIMESTAMP NOT NULL DEFAULT 0, e ENUM('x', 'a\\\\b'), s SET('a\\\\b', 'it''s'))`,
      ["INSERT INTO t VALUES (1, 0, 0, 2, 3)", { after: sent }],
      ["UPDATE t SET id = 2", { before: sent, after: { ...sent, id: 2 } }],
    ],
    { mode: "''" },
  );
});

test.skipIf(inject("mariadb")).each(["PRIMARY KEY", ""])("geometry with an SRID, with id %s", (key) => {
  const sent = { id: 1, p: { x: 2, y: 1, wkb: "AQEAAAAAAAAAAAAAQAAAAAAAAPA/", srid: 4326 } };
  return expectReplicated([
    `CREATE TABLE t (id INT ${key}, p POINT NOT NULL SRID 4326, SPATIAL KEY (p))`,
    ["INSERT INTO t VALUES (1, ST_GeomFromText('POINT(1 2)', 4326))", { after: sent }],
    ["UPDATE t SET id = 2", { before: sent, after: { ...sent, id: 2 } }],
  ]);
});

test("an incremental snapshot of a table that the filter has just let in creates it", async () => {
  const before = [debeziumDdl("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20) NOT NULL)", { pos: 4 })];
  const loaded = [1, 2].map((id) => debeziumRow({ after: { id, v: "a" }, pos: 10, snapshot: "incremental" }));
  const changed = debeziumRow({ before: { id: 3, v: "a" }, after: { id: 3, v: "b" }, pos: 20 });
  const settings = { sink: server.uri, args: ["--state", "state"] };
  const { folder } = await run(before, { ...settings, config: '[filter]\nrules = ["shop.u"]' });
  await run([...before, ...loaded], { ...settings, folder });
  const { code, stderr } = await run([...before, ...loaded, changed], { ...settings, folder });
  expect(code, stderr).toBe(0);
  const [[rows, keys]] = await server.sql.query("SELECT CONCAT(id, v) AS text FROM shop.t; SHOW KEYS FROM shop.t");
  expect([rows.map(({ text }) => text), keys.length]).toEqual([["1a", "2a", "3b"], 1]);
});
