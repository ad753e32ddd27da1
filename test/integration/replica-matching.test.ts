/** Changes that say little of their old row, and tables that act on rows in ways of their own. */
import { describe, expect, test } from "vitest";
import { mysqlForTests } from "../support/databases.ts";
import { debeziumRow } from "../support/records.ts";
import { recordsFor, route, runSteps } from "../support/routes.ts";
import { run } from "../support/run.ts";

const server = mysqlForTests();
const STRICT = ["--threshold-ts", "0"];
const rowsOf = async (table) =>
  (await server.sql.query({ sql: `SELECT * FROM shop.${table} ORDER BY 1`, rowsAsArray: true }))[0];

const STAMP = "at DATETIME NOT NULL ON UPDATE CURRENT_TIMESTAMP";
const [THEN, THEN_MS] = ["2020-01-01 00:00:00", Date.UTC(2020, 0, 1)];

/** The replica has `schema` too, and then `prepare` is run on it. */
async function apply(schema, prepare, changes, args = []) {
  await server.sql.query(`DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace;
    CREATE DATABASE shop; USE shop; ${schema}; ${prepare}`);
  const records = changes.map(({ op, ...change }, at) =>
    JSON.stringify({ ...JSON.parse(debeziumRow({ ...change, pos: at + 4 })), ...(op && { op }) }),
  );
  return run(records, { sink: server.uri, schema: `USE shop; ${schema}`, args });
}

describe.each([[STRICT], [[]]])("with %j", (args) => {
  test.each([
    ["another of the replica's keys", "z INT NOT NULL, a INT NOT NULL, v INT, UNIQUE (z), UNIQUE (a)", "DO 0"],
    ["the source's key", "z INT PRIMARY KEY, a INT, v INT", "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (z, a)"],
  ])("a minimal old row is found by %s", async (_, columns, alter) => {
    const { code, stderr } = await apply(
      `CREATE TABLE t (${columns})`,
      `${alter}; INSERT INTO t VALUES (1, 10, 0), (2, 20, 0), (3, 30, 0)`,
      [{ before: { z: 1 } }, { before: { z: 2 }, after: { v: 5 } }, { before: { z: 3 }, after: { z: 4, a: 40, v: 6 } }],
      args,
    );
    expect(code, stderr).toBe(0);
    expect(await rowsOf("t")).toEqual([
      [2, 20, 5],
      [4, 40, 6],
    ]);
  });

  test("an update cascades though the old value is not known", async () => {
    const { code, stderr } = await apply(
      `CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE);
       CREATE TABLE kid (code INT, FOREIGN KEY (code) REFERENCES t (code) ON UPDATE CASCADE)`,
      "INSERT INTO t VALUES (1, 10), (2, 20); INSERT INTO kid VALUES (10), (20)",
      [
        { op: "u", after: { id: 1, code: 11 } },
        { before: { id: 2 }, after: { code: 21 } },
        { op: "u", after: { id: 3, code: 31 } },
      ],
      args,
    );
    expect(code, stderr).toBe(0);
    expect([(await rowsOf("t")).flat(), (await rowsOf("kid")).flat()]).toEqual([
      [1, 11, 2, 21, 3, 31],
      [11, 21],
    ]);
  });

  test.each([
    ["is part of the key", "id, at", { before: { id: 1, at: THEN_MS, v: 0 }, after: { id: 1, at: THEN_MS, v: 1 } }],
    ["an update leaves out", "id", { before: { id: 1 }, after: { v: 1 } }],
  ])("the replica's clock stays out of an ON UPDATE column that %s", async (_, key, change) => {
    const { code, stderr } = await apply(
      `CREATE TABLE t (id INT, ${STAMP}, v INT, PRIMARY KEY (${key}))`,
      `INSERT INTO t VALUES (1, '${THEN}', 0)`,
      [change],
      args,
    );
    expect([code, await rowsOf("t")], stderr).toEqual([0, [[1, THEN, 1]]]);
  });
});

test.each([
  ["ALTER TABLE t ADD v INT DEFAULT 3", ["s1.t", 1, THEN, 3]],
  ["RENAME TABLE t TO u", ["s1.u", 1, THEN]],
])("the replica's clock stays out of a merged table that was made by hand, at a shard's %s", async (sql, row) => {
  await server.sql.query(`DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace; CREATE DATABASE shop;
    CREATE TABLE shop.t (_shard VARCHAR(194) COLLATE utf8mb4_bin, id INT, ${STAMP}, PRIMARY KEY (_shard, id))`);
  const { stopped, stale } = await runSteps(
    [
      ["s1", `CREATE TABLE t (id INT PRIMARY KEY, ${STAMP})`],
      ["s1.t", { id: 1, at: THEN_MS }],
      ["s1", sql],
    ],
    { sink: server.uri, config: route("s1.*", "shop", "t", "merge = true") },
  );
  expect([stopped, stale, await rowsOf("t")]).toEqual([undefined, [], [row]]);
});

test("an old row that has no key's values stops the changefeed", async () => {
  const { code, stderr } = await apply(
    "CREATE TABLE t (a INT, v INT)",
    "ALTER TABLE t ADD PRIMARY KEY (a); INSERT INTO t VALUES (1, 1)",
    [{ before: { v: 1 } }],
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining("lacks the old values of the replica's key (`a`)")]);
});

test("a table that cannot roll back gets a warning if it has no key", async () => {
  const schema = "CREATE TABLE t (v INT) ENGINE=MyISAM; CREATE TABLE u (id INT PRIMARY KEY) ENGINE=MyISAM";
  const { code, stderr } = await apply(schema, "DO 0", [{ after: { v: 1 } }, { table: "u", after: { id: 1 } }], STRICT);
  const warned = stderr.match(/\S+(?= has no key, and MyISAM cannot roll back)/g);
  expect([code, warned, await rowsOf("t")]).toEqual([0, ["`shop`.`t`"], [[1]]]);
});

test("a table with triggers gets one warning", async () => {
  const { code, stderr } = await apply(
    "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE audit (id INT)",
    "CREATE TRIGGER noted AFTER INSERT ON t FOR EACH ROW INSERT INTO audit VALUES (NEW.id)",
    [{ after: { id: 1 } }, { table: "audit", after: { id: 1 } }, { before: { id: 2 }, after: { id: 3 } }],
    STRICT,
  );
  expect([code, stderr.match(/\S+ has triggers: \S+/g)]).toEqual([0, ["`shop`.`t` has triggers: `noted`."]]);
});

test("a table that loses its key gets the warning then, and once", async () => {
  await server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace");
  const steps = [
    ["shop", "CREATE TABLE t (id INT PRIMARY KEY) ENGINE=MyISAM"],
    ["shop.t", { id: 1 }],
    ["shop", "ALTER TABLE t DROP PRIMARY KEY"],
    ["shop.t", { id: 2 }],
    ["shop", "ALTER TABLE t ADD v INT"],
    ["shop.t", { id: 3, v: 3 }],
  ];
  const { code, stderr } = await run(recordsFor(steps), { sink: server.uri });
  expect([code, stderr.match(/\S+(?= has no key, and MyISAM)/g)]).toEqual([0, ["`shop`.`t`"]]);
});

test("partition bounds that depend on the time zone get a warning", async () => {
  await server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace");
  const create = (name, bound) => [
    "shop",
    `CREATE TABLE ${name} (at TIMESTAMP NOT NULL) PARTITION BY RANGE (UNIX_TIMESTAMP(at)) (PARTITION a VALUES LESS THAN (${bound}))`,
  ];
  const steps = [
    create("plain", 1000),
    create("zoned", `UNIX_TIMESTAMP('${THEN}')`),
    create("later", 1000),
    ["shop", `ALTER TABLE later ADD PARTITION (PARTITION b VALUES LESS THAN (unix_timestamp('${THEN}')))`],
  ];
  const { code, stderr } = await run(recordsFor(steps), { sink: server.uri });
  expect([code, stderr.match(/(?<=partition bounds of )\S+/g)]).toEqual([0, ["`shop`.`zoned`", "`shop`.`later`"]]);
});
