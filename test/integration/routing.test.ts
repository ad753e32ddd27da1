import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { tsoAt } from "../../lib/model/position.ts";
import { pause, resume } from "../../lib/ops/control.ts";
import { accept } from "../../lib/ops/stale.ts";
import { changefeedFromOptions } from "../../lib/setup/changefeed.ts";
import { mysqlForTests } from "../support/databases.ts";
import { START_MS } from "../support/records.ts";
import { deliver, dropDatabases, linesOf, recordsFor, route, runSteps, sinksFor } from "../support/routes.ts";
import { run, schemaFiles } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { synthesize } from "../support/synth.ts";

const server = mysqlForTests();
beforeEach(() => dropDatabases(server));
const list = async (sql) => (await server.sql.query({ sql, rowsAsArray: true }))[0].map(String).sort();
const WHOLE = { stopped: undefined, stale: [] };
const tablesIn = (database) => list(`SHOW TABLES FROM ${database}`);

describe("routing", () => {
  const config = route("shop.old_*", "attic", "{schema}_{table}") + route("shop.*", "dw", "x_{table}");
  const history = [
    ["shop", "CREATE DATABASE shop"],
    ["shop", "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))"],
    ["shop.t", { id: 1, v: "a" }],
    ["shop", "ALTER TABLE shop.t ADD n INT DEFAULT 7"],
    ["shop", "CREATE TABLE u LIKE t"],
    ["shop.u", { id: 2, v: "b", n: 8 }],
    ["shop", "RENAME TABLE t TO old_t, u TO t"],
    ["shop.old_t", { id: 3, v: "c", n: null }],
    ["other", "CREATE TABLE t (id INT PRIMARY KEY)"],
    ["other.t", { id: 4 }],
  ];

  test.each(["replica", "hive lake", "TiCDC's layout", "Iceberg"])(
    "in a %s, tables have their targets' names, and a rename across rules takes the rows along",
    async (kind) => {
      const { sink, rowsOf } = sinksFor(server, scratch())[kind];
      expect(await runSteps(history, { config, sink })).toMatchObject(WHOLE);
      const tables = await Promise.all(["attic.shop_old_t", "dw.x_t", "other.t"].map(rowsOf));
      expect(tables.map(linesOf)).toEqual([["id=1 v=a n=7", "id=3 v=c"], ["id=2 v=b n=8"], ["id=4"]]);
    },
  );

  test("no path and no schema file holds a source's name", async () => {
    const { files } = await runSteps(history, { config });
    expect(new Set(Object.keys(files).map((key) => key.split("/")[0]))).toEqual(
      new Set(["attic", "dw", "metadata", "other"]),
    );
    expect(schemaFiles(files).map(({ Query }) => Query)).toEqual(
      expect.arrayContaining([
        "ALTER TABLE `dw`.`x_t` ADD n INT DEFAULT 7",
        "CREATE TABLE `dw`.`x_u` LIKE `dw`.`x_t`",
        "RENAME TABLE `dw`.`x_t` TO `attic`.`shop_old_t`",
        "CREATE TABLE t (id INT PRIMARY KEY)",
      ]),
    );
  });

  test("messages bear the target, while topics, selectors and filters go by the source", async () => {
    const { messages, stdout } = await run(recordsFor(history.slice(0, 3)), {
      sink: "stdout://?protocol=canal-json",
      config:
        `${config}[[sink.dispatchers]]\nmatcher = ["shop.t"]\ntopic = "{schema}.{table}"\n` +
        '[[sink.column-selectors]]\nmatcher = ["shop.t"]\ncolumns = ["id"]\n[filter]\nrules = ["shop.*"]',
    });
    expect(JSON.stringify(messages.at(-1))).toMatch(/"topic":"shop.t".*"database":"dw","table":"x_t"/);
    expect(stdout).not.toContain('"v"');
  });

  test("a replica's foreign keys, views and character sets follow their tables", async () => {
    const steps = [
      ["shop", "CREATE DATABASE shop CHARSET utf8mb4 COLLATE utf8mb4_bin"],
      ["shop", "CREATE TABLE p (id VARCHAR(5) PRIMARY KEY)"],
      [
        "shop",
        "CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(5), FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)",
      ],
      [
        "shop",
        "CREATE VIEW v AS WITH w AS (SELECT id FROM p) SELECT shop.c.id, w.id AS p FROM c, w JOIN p q USING (id)",
      ],
      ...["a", "A", "b"].map((id) => ["shop.p", { id }]),
      ...["a", "A", "b"].map((p, id) => ["shop.c", { id, p }]),
      ["shop.p", null, { id: "a" }],
      ["shop", "ALTER TABLE c DROP FOREIGN KEY c_ibfk_1"],
      ["shop.p", null, { id: "b" }],
    ];
    expect(await runSteps(steps, { config, sink: server.uri })).toMatchObject(WHOLE);
    expect(await list("SELECT * FROM dw.x_v")).toEqual(["1,A", "2,A"]);
  });

  test("dropping a database takes its own tables, and no others that share their target's", async () => {
    const steps = ["a", "b", "c"].flatMap((database) => [
      [database, `CREATE DATABASE ${database}`],
      [database, "CREATE TABLE t (id INT PRIMARY KEY)"],
    ]);
    const config = route("c.*", "{schema}_copy") + route("*.*", "dw", "{schema}_{table}");
    steps.push(["a", "DROP DATABASE a"], ["c", "DROP DATABASE c"]);
    expect(await runSteps(steps, { config, sink: server.uri })).toMatchObject(WHOLE);
    expect([await tablesIn("dw"), await list("SHOW DATABASES LIKE 'c%'")]).toEqual([["b_t"], []]);
  });

  test.each([
    ["two tables of one rule", route("*.t", "dw"), "`a`.`t` and `b`.`t` would both go to `dw`.`t`"],
    ["a table that keeps its name", route("a.t", "b"), "`a`.`t` and `b`.`t` would both go to `b`.`t`"],
  ])("%s cannot share a target", async (_, config, message) => {
    const { stopped } = await runSteps(
      ["a.t", "b.t"].map((table) => [table, { id: 1 }]),
      { config },
    );
    expect(stopped).toContain(message);
  });

  test("a table that is gone leaves its target to another", async () => {
    const steps = ["a", "b"].flatMap((database) => [
      [database, "DROP TABLE IF EXISTS a.t"],
      [database, "CREATE TABLE t (id INT PRIMARY KEY)"],
      [`${database}.t`, { id: database === "a" ? 1 : 2 }],
    ]);
    steps.push(["a", "DROP TABLE IF EXISTS a.t"]);
    expect(await runSteps(steps, { config: route("*.t", "dw"), sink: server.uri })).toMatchObject(WHOLE);
    expect(await list("SELECT * FROM dw.t")).toEqual(["2"]);
  });

  const VIEW = [
    ["a", "CREATE TABLE base (id INT PRIMARY KEY)"],
    ["a", "CREATE VIEW t AS SELECT * FROM base"],
  ];
  const TABLE = [
    ["b", "CREATE TABLE t (id INT PRIMARY KEY)"],
    ["b.t", { id: 1 }],
  ];
  const toOneDatabase = (steps) => runSteps(steps, { config: route("*.*", "dw"), sink: server.uri });

  test.each([
    ["made", VIEW],
    ["renamed", [VIEW[0], ["a", "CREATE VIEW v AS SELECT * FROM base"], ["a", "RENAME TABLE v TO t"]]],
  ])("a table cannot take the target of a view that was %s", async (_, steps) => {
    expect((await toOneDatabase([...steps, ...TABLE])).stopped).toContain("`a`.`t` and `b`.`t` would both go to");
  });

  test.each(["DROP VIEW t", "RENAME TABLE t TO v", "DROP DATABASE a"])("%s frees a view's target", async (sql) => {
    expect(await toOneDatabase([...VIEW, ["a", sql], ...TABLE])).toMatchObject(WHOLE);
    expect(await list("SHOW FULL TABLES FROM dw LIKE 't'")).toEqual(["t,BASE TABLE"]);
    expect(await list("SELECT * FROM dw.t")).toEqual(["1"]);
  });

  test("a view is replaced and dropped by its own statements alone", async () => {
    const steps = [
      ["a", "CREATE VIEW v AS SELECT 1 AS n"],
      ["a", "CREATE OR REPLACE VIEW v AS SELECT 2 AS n"],
      ["b", "CREATE OR REPLACE VIEW v AS SELECT 3 AS n"],
      ["b", "RENAME TABLE v TO w"],
      ["b", "DROP VIEW IF EXISTS v"],
      ["a", "CREATE VIEW u AS SELECT 4 AS n"],
      ...TABLE,
      ["a", "RENAME TABLE u TO t"],
    ];
    expect(await toOneDatabase(steps)).toMatchObject(WHOLE);
    expect([await tablesIn("dw"), await list("SELECT * FROM dw.v")]).toEqual([["t", "v"], ["2"]]);
  });

  test.each([
    ["added", "", route("a.*", "x"), "`a`.`t`, and the rules now send it to `x`.`t`"],
    ["changed", route("a.*", "x"), route("a.*", "y"), "`x`.`t`, and the rules now send it to `y`.`t`"],
    ["removed", route("a.*", "x"), "", "`x`.`t`, and the rules now send it to `a`.`t`"],
    ["made to merge", route("a.*", "x"), route("a.*", "x", "", "merge = true"), "to the merged table `x`.`t`"],
  ])("a rule that is %s stops the changefeed, which goes on once it is put back", async (_, first, second, message) => {
    const folder = scratch();
    const steps = [1, 2].map((id) => ["a.t", { id }]);
    await runSteps(steps.slice(0, 1), { config: first, folder });
    const { stopped: reason, storage } = await runSteps(steps, { config: second, folder });
    expect(reason).toContain(message);
    await resume(storage, "default");
    const { stopped, files } = await runSteps(steps, { config: first + route("new.*", "z"), folder });
    expect([stopped, Object.keys(files).filter((key) => key.endsWith(".csv")).length]).toEqual([undefined, 2]);
  });

  const filled = (table, id = 1) => [
    ["a", `CREATE TABLE ${table} (id INT PRIMARY KEY)`],
    [table, { id }],
  ];
  const without = (table) => `${route("*.*", "dw")}[filter]\nrules = ["*.*", "!${table}"]\n`;

  test.each([
    ["filtered out", route("*.*", "dw"), "a.t", []],
    ["filtered out before there were routes", "", "dw.t", []],
    ["renamed out of the filter", without("a.t"), "a.u", [["a", "RENAME TABLE u TO t"]]],
  ])("a table that was %s keeps its target from others", async (_, first, table, more) => {
    const [folder, steps] = [scratch(), [...filled(table), ...more]];
    await runSteps(steps, { config: first, folder });
    const config = without(table.replace(".u", ".t"));
    const { stopped } = await runSteps([...steps, ...filled("b.t")], { config, folder });
    expect(stopped).toContain("`b`.`t` would go to `dw`.`t`, which holds the rows of");
  });

  test.each([
    ["routed", route("a.*", "dw"), "dw"],
    ["not routed", "", "a"],
  ])("a table that is %s can be renamed out of the filter again and again", async (_, routes, database) => {
    const rotation = [
      ["a", "RENAME TABLE t TO old"],
      ["a", "DROP TABLE old"],
    ];
    const steps = [...filled("a.t"), ...rotation, ...filled("a.t", 2), ...rotation, ...filled("a.t", 3)];
    const config = `${routes}[filter]\nrules = ["a.t"]`;
    expect(await runSteps(steps, { config, sink: server.uri })).toMatchObject(WHOLE);
    expect([await list(`SELECT * FROM ${database}.t`), await list(`SELECT * FROM ${database}.old`)]).toEqual([
      ["3"],
      ["2"],
    ]);
  });

  test("a rule cannot split a table that came while there were no rules", async () => {
    const [folder, steps] = [scratch(), [...filled("a.t"), ["a", "DROP TABLE t"]]];
    await runSteps(steps, { config: route("a.t", "dw", "", "merge = true"), folder });
    await runSteps([...steps, ...filled("a.u")], { config: "", folder });
    const later = [...steps, ...filled("a.u"), ["a.u", { id: 2 }]];
    expect((await runSteps(later, { config: route("a.u", "dw"), folder })).stopped).toContain("would split it");
  });

  test("a database that holds an emptied merged table still loses its other tables when it is dropped", async () => {
    const steps = [...filled("a.t1"), ...filled("a.u"), ["a", "DROP TABLE t1"], ["a", "DROP DATABASE a"]];
    const config = route("a.t*", "", "t", "merge = true");
    expect(await runSteps([...steps, ...filled("a.u", 2)], { config, sink: server.uri })).toMatchObject(WHOLE);
    expect(await list("SELECT * FROM a.u")).toEqual(["2"]);
  });

  test.each([
    ["FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE", "p (id INT)", "`a`.`p` and `b`.`p` would both go to"],
    ["CONSTRAINT k CHECK (id > 0)", "u (id INT, CONSTRAINT k CHECK (id > 1))", "both have a check `k`"],
  ])("a replica stops where %s would meet another database's table", async (constraint, other, message) => {
    const steps = [
      ["a", `CREATE TABLE t (id INT PRIMARY KEY, ${constraint})`],
      ["b", `CREATE TABLE ${other}`],
    ];
    expect((await runSteps(steps, { config: without("a.p"), sink: server.uri })).stopped).toContain(message);
  });

  test("a column keeps a name that looks like a constraint's", async () => {
    const steps = [...filled("shop.t"), ["shop", "ALTER TABLE t ADD t_chk_1 INT DEFAULT 2"]];
    expect(await runSteps(steps, { config, sink: server.uri })).toMatchObject(WHOLE);
    expect(await list("SELECT t_chk_1 FROM dw.x_t")).toEqual(["2"]);
  });

  test("a stale mark lies beside the target, and is accepted by either name", async () => {
    const folder = scratch();
    const steps = [...history.slice(0, 3), ["shop", "ALTER TABLE t ADD made DATETIME DEFAULT NOW()"]];
    const { stale, files, storage } = await runSteps(steps, { config, folder });
    expect([...stale, files["dw/x_t/meta/stale.json"]]).toEqual(["shop.t", expect.stringMatching("made")]);
    await accept(storage, "default", ["dw.x_t"]);
    expect((await runSteps(steps, { config, folder })).stale).toEqual([]);
  });

  test.each([
    ["", "`a`.`t` and `b`.`t` would both go to `dw`.`t`"],
    ["merge = true", "`v` is int in a.t and json in b.t"],
  ])("with a dump, synth refuses what cannot work (%s)", (more, message) => {
    const schema = join(scratch(), "schema.sql");
    writeFileSync(schema, "USE a; CREATE TABLE t (v INT); USE b; CREATE TABLE t (v JSON);");
    const rule = route("*.t", "dw", "", more).replace("[[sink", "[[changefeeds.f.sink");
    const changefeed = `[changefeeds.f]\nsink-uri = "s3://mine/lake?protocol=csv"\n${rule}`;
    expect(() => synthesize(`[source]\nschema = "${schema}"\n${changefeed}`)).toThrow(message);
  });

  test.each([
    [{ "target-table": "{db}" }, "the only placeholders"],
    [{ "target-shema": "x" }, "target-schema"],
    [{ "target-schema": "mysql" }, "MySQL's or Tailrace's own"],
    [{ merge: true }, "needs target-schema or target-table"],
  ])("%j is refused", (entry, message) => {
    const settings = { sink: { dispatchers: [{ matcher: ["*.*"], ...entry }] } };
    expect(() => changefeedFromOptions("f", "file:///lake?protocol=csv", settings)).toThrow(message);
  });
});

describe("merging", () => {
  const config = route("s*.t*", "dw", "t", "merge = true");
  const create = (database, columns = "id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(9) UNIQUE, n INT") => [
    database,
    `CREATE TABLE t (${columns})`,
  ];
  const filled = (...databases) =>
    databases.flatMap((database) => [create(database), [`${database}.t`, { id: 1, v: "a", n: 5 }]]);
  const KINDS = ["replica", "hive lake", "hive lake in CSV", "TiCDC's layout", "Iceberg"];

  async function merged(kind, steps, settings = {}) {
    const { sink, rowsOf } = sinksFor(server, scratch())[kind];
    const { stopped, stale } = await runSteps(steps, { config, sink, ...settings });
    expect(stopped).toBeUndefined();
    return [...linesOf(await rowsOf("dw.t")), ...stale.map((table) => `stale: ${table}`)];
  }

  test.each(KINDS)("in a %s, each shard's ALTER touches its own rows alone", async (kind) => {
    const steps = [
      ...filled("s1", "s2", "s3"),
      ["s1", "ALTER TABLE t ADD c VARCHAR(5) NOT NULL DEFAULT 'it''s', MODIFY n DECIMAL(14,2)"],
      ["s2", "ALTER TABLE t ADD c VARCHAR(7) DEFAULT 'two', RENAME COLUMN v TO w"],
      ["s3.t", { id: 2, v: "b", n: 6 }],
      ["s3", "ALTER TABLE t DROP n"],
      ["s2.t", { id: 2, w: "b", n: 7, c: "1234567" }],
      ["s2", "ALTER TABLE t RENAME COLUMN w TO x, RENAME COLUMN c TO w"],
      ["s3", "ALTER TABLE t ADD n INT"],
    ];
    expect(await merged(kind, steps)).toEqual([
      "_shard=s1.t id=1 v=a n=5.00 c=it's",
      "_shard=s2.t id=1 n=5.00 w=two x=a",
      "_shard=s2.t id=2 n=7.00 w=1234567 x=b",
      "_shard=s3.t id=1 v=a",
      "_shard=s3.t id=2 v=b",
    ]);
  });

  test.each(KINDS)("in a %s, so do TRUNCATE, DROP and RENAME", async (kind) => {
    const steps = [
      ...filled("s1", "s2", "s3", "s4", "s5", "s6"),
      ["s1", "TRUNCATE t"],
      ["s1.t", { id: 2, v: "a", n: 1 }],
      ["s2", "DROP TABLE t"],
      ["s3", "DROP DATABASE s3"],
      ["s4", "RENAME TABLE t TO t2"],
      ...filled("s4"),
      ["s4.t2", { id: 1, v: "new", n: 5 }, { id: 1, v: "a", n: 5 }],
      ["s4", "ALTER TABLE t2 ADD c INT DEFAULT 3"],
      ["s5", "RENAME TABLE t TO kept"],
    ];
    expect(await merged(kind, steps)).toEqual([
      "_shard=s1.t id=2 v=a n=1",
      "_shard=s4.t id=1 v=a n=5",
      "_shard=s4.t2 id=1 v=new n=5 c=3",
      "_shard=s6.t id=1 v=a n=5",
      "stale: s5.kept",
    ]);
  });

  describe.each([
    ["with a key", "id INT PRIMARY KEY"],
    ["without a key", "id INT"],
  ])("shards %s", (_, columns) => {
    test.each(KINDS)("in a %s, a load replaces the rows of its own shard", async (kind) => {
      const steps = [
        ...["s1", "s2"].flatMap((shard) => [create(shard, columns), ...[1, 2].map((id) => [`${shard}.t`, { id }])]),
        ["s2.t", { id: 9 }, { id: 2 }],
      ];
      const load = [
        ["s1.t", { id: 2 }, null, "first"],
        ["s1.t", { id: 3 }, null, "last"],
      ];
      const { sink, rowsOf } = sinksFor(server, scratch())[kind];
      const records = [...recordsFor(steps), ...load.flatMap((step) => recordsFor([step], steps.length))];
      expect(await deliver(records, { config, sink })).toMatchObject(WHOLE);
      expect(linesOf(await rowsOf("dw.t"))).toEqual(
        ["s1.t id=2", "s1.t id=3", "s2.t id=1", "s2.t id=9"].map((row) => `_shard=${row}`),
      );
    });
  });

  test.each(KINDS)("in a %s, a load spares the shard that takes its name in the same round", async (kind) => {
    const steps = [
      ...filled("s1", "s2"),
      ["s1.t", { id: 2, v: "b", n: 6 }, null, "first"],
      ["s1.t", { id: 3, v: "c", n: 7 }, null, "last"],
      ["s1", "DROP TABLE t"],
      ["s1", "RENAME TABLE s2.t TO t"],
    ];
    expect(await merged(kind, steps)).toEqual(["_shard=s1.t id=1 v=a n=5"]);
  });

  /** Two shards' types, a value of each, and where they are spelt otherwise there, the values in the merged table. */
  const JOINS = [
    ["INT UNSIGNED", "INT", 4294967295, -2147483648],
    ["SMALLINT", "DECIMAL(4,3)", -32768, "9.999", "-32768.000"],
    ["FLOAT", "DOUBLE", 3.14, 0.1, "3.140000104904175"],
    ["ENUM('a','b')", "ENUM('c','a')", "b", "c"],
    ["ENUM('a','b')", "ENUM('A','c')", "a", "A"],
    ["SET('a','b')", "SET('b','a')", "a,b", "b,a"],
    ["SET('e')", "SET('é')", "e", "é"],
    ["TINYTEXT", "VARCHAR(300)", "a", "é".repeat(300)],
    ["CHAR(2) CHARSET latin1", "VARCHAR(1)", "éé", "😀"],
    ["JSON", "ENUM('long label')", '{"a": 1}', "long label"],
  ];

  test.each(["replica", "hive lake", "Iceberg"])("in a %s, a joined type holds both shards' values", async (kind) => {
    const steps = [0, 1].flatMap((shard) => [
      create(`s${shard}`, `id INT PRIMARY KEY, ${JOINS.map((join, at) => `c${at} ${join[shard]}`)}`),
      [`s${shard}.t`, { id: 1, ...Object.fromEntries(JOINS.map((join, at) => [`c${at}`, join[2 + shard]])) }],
    ]);
    steps.push(steps[1].with(1, { ...steps[1][1], id: 2 }));
    const line = (shard, id) =>
      `_shard=s${shard}.t id=${id} ${JOINS.map((join, at) => `c${at}=${join[4 + shard] ?? join[2 + shard]}`).join(" ")}`;
    expect(await merged(kind, steps)).toEqual([line(0, 1), line(0, 2), line(1, 1)]);
  });

  test.each(["replica", "hive lake", "Iceberg"])(
    "in a %s, keys that one shard's collation tells apart stay apart",
    async (kind) => {
      const steps = [
        create("s1", "id VARCHAR(3) COLLATE utf8mb4_0900_ai_ci PRIMARY KEY"),
        ["s1.t", { id: "a" }],
        create("s2", "id VARCHAR(3) COLLATE utf8mb4_0900_as_cs PRIMARY KEY"),
        ...["a", "A", "a "].map((id) => ["s2.t", { id }]),
      ];
      expect(await merged(kind, steps)).toHaveLength(4);
    },
  );

  test.each(["replica", "hive lake", "Iceberg"])("in a %s, an only shard can change its key", async (kind) => {
    const steps = [
      ...filled("s1"),
      create("s2", "id INT"),
      ["s1", "ALTER TABLE t RENAME COLUMN id TO k"],
      ["s1.t", { k: 1, v: "b", n: 5 }, { k: 1, v: "a", n: 5 }],
    ];
    expect(await merged(kind, steps)).toEqual(["_shard=s1.t v=b n=5 k=1", "stale: s1.t"]);
  });

  test("older rows get the year 0 of a new column, and not 2000", async () => {
    const steps = [...filled("s1"), ["s1", "ALTER TABLE t ADD y YEAR NOT NULL"]];
    expect(await merged("replica", steps)).toEqual(["_shard=s1.t id=1 v=a n=5 y=0"]);
  });

  describe("a lake keeps some types as text, so a shard whose rows would get more digits", () => {
    const steps = [
      ...["s1", "s2"].flatMap((shard) => [create(shard, "a DECIMAL(40,0)"), [`${shard}.t`, { a: "1" }]]),
      create("s3", "a DECIMAL(42,2)"),
      ["s1.t", null, { a: "1" }],
    ];
    test.each(["hive lake", "Iceberg"])("is marked at its next change in a %s", async (kind) => {
      expect((await merged(kind, steps)).filter((line) => line.startsWith("stale"))).toEqual(["stale: s1.t"]);
    });
    test("is right in a replica", async () => {
      expect(await merged("replica", steps)).toEqual(["_shard=s2.t a=1.00"]);
    });
  });

  test.each(["MODIFY n TEXT", "CHANGE n m TEXT"])(
    "%s marks a shard that was given another's digits",
    async (change) => {
      const steps = [
        ...filled("s1"),
        ["s1", "CREATE TABLE t2 (id INT PRIMARY KEY, n DECIMAL(6,2))"],
        ["s1", "DROP TABLE t2"],
        ["s1", `ALTER TABLE t ${change}`],
      ];
      expect(await merged("replica", steps)).toContain("stale: s1.t");
    },
  );

  test.each([
    ["t TO kept", "p"],
    ["t TO tmp, tmp TO kept", "p"],
    ["t TO tmp, p TO parent, tmp TO kept", "parent"],
    ["t TO kept, p TO parent", "parent"],
  ])(
    "after RENAME TABLE %s, a former shard and its children have their foreign keys in a replica",
    async (pairs, parent) => {
      const table = (name, parent) => [
        [
          "s1",
          `CREATE TABLE ${name} (id INT PRIMARY KEY${parent ? `, FOREIGN KEY (id) REFERENCES ${parent} (id) ON DELETE CASCADE` : ""})`,
        ],
      ];
      const steps = [
        ...[table("p"), table("t", "p"), table("c", "t")].flat(),
        ["s1", `RENAME TABLE ${pairs}`],
        ...[parent, "kept", "c"].flatMap((name) => [1, 2].map((id) => [`s1.${name}`, { id }])),
        [`s1.${parent}`, null, { id: 1 }],
      ];
      expect(await runSteps(steps, { config, sink: server.uri })).toMatchObject(WHOLE);
      expect(await list("SELECT * FROM s1.kept UNION ALL SELECT * FROM s1.c")).toEqual(["2", "2"]);
    },
  );

  test("a shard that comes back into the filter is marked, since its columns may have gone meanwhile", async () => {
    const [folder, steps] = [
      scratch(),
      [...filled("s1", "s2"), ["s1", "ALTER TABLE t DROP n"], ["s1.t", { id: 2, v: "b" }]],
    ];
    await runSteps(steps.slice(0, 4), { config, folder });
    await runSteps(steps.slice(0, 5), { config: `${config}[filter]\nrules = ["s1.*"]`, folder });
    expect((await runSteps(steps, { config, folder })).stale).toEqual(["s2.t"]);
  });

  test("a table that passes through a shard's name is marked, though an empty one then takes that name", async () => {
    const tables = ["p", "t3"].map((name) => ["s1", `CREATE TABLE ${name} (id INT PRIMARY KEY)`]);
    const steps = [...tables, ["s1.p", { id: 5 }], ["s1", "RENAME TABLE p TO t1, t1 TO t2, t3 TO t1"]];
    expect(await merged("Iceberg", steps)).toEqual(["stale: s1.t2"]);
  });

  describe("after a time outside the filter", () => {
    const row = (table) => [table, { id: 2, v: "b", n: 1 }];
    /** s2.t has a row, and is left out for `meanwhile`. `later` comes under the rules `after`. */
    async function back(meanwhile, later, before = config, after = before) {
      const folder = scratch();
      const { sink, rowsOf } = sinksFor(server, folder).Iceberg;
      const first = filled("s1", "s2");
      await runSteps(first, { config: before, folder, sink });
      await runSteps([...first, meanwhile], { config: `${before}[filter]\nrules = ["*.*", "!s2.t*"]`, folder, sink });
      return { rowsOf, ...(await runSteps([...first, meanwhile, ...later], { config: after, folder, sink })) };
    }

    test.each([
      ["DROP TABLE t", [row("s1.t")]],
      ["DROP TABLE t", [create("s2"), row("s2.t")]],
      ["DROP TABLE t", [["s1", "RENAME TABLE s1.t TO s2.t"]]],
      ["RENAME TABLE t TO t2", [row("s2.t2")]],
      ["DROP DATABASE s2", [create("s2"), row("s2.t")]],
    ])("a shard whose rows have outlived %s is marked (%#)", async (sql, later) => {
      expect(await back(["s2", sql], later)).toMatchObject({ stopped: undefined, stale: ["s2.t"] });
    });

    test("such rows go with their database, and so does the mark", async () => {
      const { rowsOf, stale } = await back(["s2", "DROP TABLE t"], [["s2", "DROP DATABASE s2"]]);
      expect([linesOf(await rowsOf("dw.t")), stale]).toEqual([["_shard=s1.t id=1 v=a n=5"], []]);
    });

    test("a mark needs no new record", async () => {
      for (const rules of [config, ""]) expect((await back(row("s2.t"), [], rules)).stale).toEqual(["s2.t"]);
    });

    test("a first rule cannot send rows to a table that the sink kept past its DROP", async () => {
      const later = [["s1", "CREATE TABLE u (id INT PRIMARY KEY, v TEXT, n INT)"], row("s1.u")];
      const rules = `${route("s1.u", "s2", "t")}[filter]\nrules = ["s1.*"]`;
      const { stopped } = await back(["s2", "DROP TABLE t"], later, "", rules);
      expect(stopped).toContain("from before the filter left that out");
    });

    test("a shard cannot come back with another target", async () => {
      const { stopped } = await back(row("s1.t"), [row("s2.t")], config, route("s2.t", "dw", "u") + config);
      expect(stopped).toContain("s2`.`t` has been delivered to the merged table");
    });

    test.each([
      ["has no rule", "", row("s2.t")],
      ["is routed", route("s2.t", "dw", "u"), row("s2.t")],
      ["has been dropped", "", ["s2", "DROP TABLE t"]],
    ])("a table that %s is marked too", async (_, rules, meanwhile) => {
      expect(await back(meanwhile, [row("s1.t")], rules)).toMatchObject({ stopped: undefined, stale: ["s2.t"] });
    });
  });

  /** Delivers `first`, and then `later` too, afresh from the step `from`. */
  async function replayed(first, from, later) {
    const settings = { config, sink: server.uri, folder: scratch() };
    const { storage } = await runSteps(first, settings);
    await pause(storage, "default");
    await resume(storage, "default", { fromTs: tsoAt(START_MS + from * 1000, 0) });
    const { stopped, stale } = await runSteps([...first, ...later], settings);
    return [stopped, stale, await list("SELECT _shard FROM dw.t")];
  }

  test("after a replay, DROP DATABASE removes a shard that has had no change since", async () => {
    const later = [["s2", "DROP DATABASE s2"]];
    expect(await replayed(filled("s1", "s2"), 4, later)).toEqual([undefined, [], ["s1.t"]]);
  });

  test("a replay that moves a shard's values a second time marks it", async () => {
    const first = [...filled("s1", "s2"), ["s1", "ALTER TABLE t RENAME COLUMN n TO m"]];
    expect(await replayed(first, 4, [])).toEqual([undefined, ["s1.t"], ["s1.t", "s2.t"]]);
  });

  test("a column goes with its last shard, and a unique key holds while every shard has it", async () => {
    const definition = async () => (await list("SHOW CREATE TABLE dw.t"))[0];
    const folder = scratch();
    const steps = [...filled("s1", "s2"), ["s1", "ALTER TABLE t DROP n"]];
    const settings = { config, sink: server.uri, folder };
    await runSteps(steps, settings);
    expect(await definition()).toMatch(/`n` int.*PRIMARY KEY \(`_shard`,`id`\).*UNIQUE KEY `v` \(`_shard`,`v`\)/s);
    await runSteps([...steps, ["s2", "ALTER TABLE t DROP n, DROP INDEX v"], ["s2.t", { id: 2, v: "a" }]], settings);
    expect(await definition()).not.toMatch(/`n`|UNIQUE|AUTO_INCREMENT/);
    expect(await list("SELECT * FROM dw.t")).toEqual(["s1.t,1,a", "s2.t,1,a", "s2.t,2,a"]);
  });

  test("shards that only a dump has told of make one table, with no DDL in the stream", async () => {
    const schema =
      "USE s1; CREATE TABLE t (id INT PRIMARY KEY); USE s2; CREATE TABLE t (v TEXT, id BIGINT PRIMARY KEY);";
    const steps = [
      ["s1.t", { id: 1 }],
      ["s2.t", { v: "a", id: 2 ** 40 }],
    ];
    expect(await merged("replica", steps, { schema })).toEqual(["_shard=s1.t id=1", `_shard=s2.t id=${2 ** 40} v=a`]);
  });

  test("what a replica would have done by itself marks a shard: a cascade, a computed default, swapped names", async () => {
    const steps = [
      ...filled("s1", "s2", "s3"),
      ["s1", "CREATE TABLE child (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)"],
      ["s1.child", { id: 1, t: 1 }],
      ["s1.t", null, { id: 1, v: "a", n: 5 }],
      ["s2", "ALTER TABLE t ADD c INT DEFAULT (n + 1)"],
      ["s3", "ALTER TABLE t ADD a INT DEFAULT 1, ADD b INT"],
      ["s3", "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a"],
    ];
    expect((await merged("replica", steps)).slice(2)).toEqual(["stale: s1.child", "stale: s2.t", "stale: s3.t"]);
  });

  test.each([
    ["types", ["s2", "ALTER TABLE t MODIFY n JSON"], "`n` is int in s1.t and json in s2.t"],
    ["keys", ["s2", "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, n)"], /s1.t has the key.*s2.t has the key/],
    ["a shard's own _shard", ["s2", "ALTER TABLE t ADD _shard INT"], "`s2`.`t` cannot be merged"],
  ])("%s that cannot be joined stop the changefeed", async (_, step, message) => {
    const { stopped } = await runSteps([...filled("s1", "s2"), step], { config });
    expect(stopped).toMatch(message);
  });

  test("a queue is told of a shard's rows in SQL", async () => {
    const steps = [...filled("s1", "s2"), ["s1", "ALTER TABLE t ADD c INT DEFAULT 3"], ["s2", "TRUNCATE t"]];
    const { stdout } = await run(recordsFor(steps), { config, sink: "stdout://?protocol=canal-json" });
    expect([...stdout.matchAll(/"sql":"([^"]+)"/g)].map(([, sql]) => sql).slice(1)).toEqual([
      "ALTER TABLE `dw`.`t` ADD COLUMN `c` int NULL",
      "UPDATE `dw`.`t` SET `c` = '3' WHERE `_shard` = 's1.t'",
      "DELETE FROM `dw`.`t` WHERE `_shard` = 's2.t'",
    ]);
  });
});
