/** `run mysql://` against a real server: following the binlog, and mending. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { localStorage } from "../../lib/cli/local-state.ts";
import { sweep } from "../../lib/ops/sweep.ts";
import { tailrace } from "../support/cli.ts";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { route } from "../support/routes.ts";
import { numbers, sourceSite } from "../support/source-site.ts";

const isMariadb = inject("mariadb");
const source = mysqlForTests(
  isMariadb ? ["--log-bin=binlog", "--binlog-format=ROW"] : ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"],
);
const replica = mysqlForTests();
const TABLE = "(id INT PRIMARY KEY, v VARCHAR(40))";
const patiently = { timeout: 200_000, interval: 200 };

test("loads what is there, and then follows rows and DDL from run to run", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE old ${TABLE}; INSERT INTO old VALUES (1, 'a'), (2, 'é'); CREATE TABLE quiet ${TABLE};
    CREATE TABLE bag (v INT); INSERT INTO bag VALUES (1), (1), (NULL); CREATE VIEW seen AS SELECT * FROM old`);
  for (const sink of ["replica", "lake"]) await site.expectEqual(sink);

  await site.sql(`UPDATE old SET id = 3 WHERE id = 1; ALTER TABLE old ADD w INT NOT NULL DEFAULT 7, ALGORITHM = COPY; FLUSH LOGS;
    INSERT INTO old VALUES (4, 'd', 8); DELETE FROM bag WHERE v = 1 LIMIT 1; CREATE TABLE copy SELECT * FROM old;
    TRUNCATE quiet; RENAME TABLE quiet TO loud; INSERT INTO loud VALUES (1, 'x'); DROP VIEW seen;
    SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; ALTER TABLE "loud" ADD "a""b" VARCHAR(9) DEFAULT 'c\\'; SET sql_mode = DEFAULT;
    CREATE USER nobody IDENTIFIED BY 'its-password'; DROP USER nobody`);
  // Seven rows were changed, and none was loaded again.
  for (const sink of ["replica", "lake"]) expect((await site.expectEqual(sink)).rows).toBe(5 + 7);
  const log = join(site.state("lake"), "objects/log/mysql");
  for (const name of readdirSync(log)) expect(readFileSync(join(log, name), "latin1")).not.toContain("nobody");
});

test("lanes share a first load and the changes after it", async () => {
  const site = await sourceSite(source);
  site.configure({ source: "load-chunk-rows = 100" });
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t SELECT n, n FROM ${numbers(1000)};
    CREATE TABLE bag (v INT); INSERT INTO bag VALUES (1), (1), (NULL)`);
  const changes = `UPDATE t SET id = id + 5000 WHERE id % 7 = 0; DELETE FROM t WHERE id % 5 = 0; ALTER TABLE t ADD w INT;
    UPDATE t SET w = id WHERE id % 3 = 0; DELETE FROM bag WHERE v = 1 LIMIT 1; UPDATE t SET v = 'last' WHERE id % 2 = 0`;
  for (const sql of ["DO 0", changes]) {
    await site.sql(sql);
    for (const sink of ["lake", "iceberg"]) {
      const { tasks, warnings } = await site.expectEqual(sink, source, { lanes: 3 });
      const shared = tasks.reduce((sum, { listing }) => sum + (listing?.ids.length ?? 0), 0);
      expect([shared > 300, warnings]).toEqual([true, []]);
    }
  }
});

test("delivers an XA transaction when it commits, also in a later run, and never what was rolled back", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; CREATE TABLE plain (v INT) ENGINE=MyISAM`);
  await site.expectEqual("replica");
  const [kept, undone] = await Promise.all([1, 2].map(() => source.connect({ database: site.database })));
  await kept.query("XA START 'k'; INSERT INTO t VALUES (1, 'kept'); XA END 'k'; XA PREPARE 'k'");
  await undone.query("XA START 'u'; INSERT INTO t VALUES (2, 'undone'); XA END 'u'; XA PREPARE 'u'");
  await site.sql("XA START 'o'; INSERT INTO t VALUES (3, 'one phase'); XA END 'o'; XA COMMIT 'o' ONE PHASE");
  expect((await site.expectEqual("replica")).rows).toBe(1);

  await kept.query("XA COMMIT 'k'");
  await undone.query("XA ROLLBACK 'u'");
  await Promise.all([kept.end(), undone.end()]);
  // The temporary table makes the server log the rows that it rolls back.
  await site.sql(`BEGIN; INSERT INTO t VALUES (4, 'before'); SAVEPOINT s; INSERT INTO t VALUES (5, 'after');
    CREATE TEMPORARY TABLE scratch (v INT); ROLLBACK TO s; INSERT INTO t VALUES (6, 'last'); COMMIT; DROP TABLE scratch`);
  expect((await site.expectEqual("replica")).rows).toBe(4);
});

test.for([
  ["a cascade", "DELETE FROM parent WHERE id = 1"],
  ["a delete with foreign keys off", "SET foreign_key_checks = 0; DELETE FROM parent; SET foreign_key_checks = 1"],
  [
    "a write that is logged as a statement",
    "SET binlog_format = STATEMENT; UPDATE child SET v = 'x'; SET binlog_format = ROW",
  ],
  [
    "an ALTER in another time zone",
    "SET time_zone = '+09:00'; ALTER TABLE child ADD at TIMESTAMP NULL DEFAULT '2020-01-01'; SET time_zone = DEFAULT",
  ],
  [
    "a statement on a temporary table with a real one's name",
    "SET binlog_format = STATEMENT; CREATE TEMPORARY TABLE child (v INT); TRUNCATE child; DROP TABLE child; SET binlog_format = ROW",
  ],
  [
    "an ALTER that rounds times in its own way",
    `ALTER TABLE child ADD at DATETIME(2); UPDATE child SET at = '2020-01-01 00:00:00.99';
     SET sql_mode = 'TIME_${isMariadb ? "ROUND" : "TRUNCATE"}_FRACTIONAL'; ALTER TABLE child MODIFY at DATETIME; SET sql_mode = DEFAULT`,
  ],
  ["a minimal row image", "SET binlog_row_image = MINIMAL; UPDATE child SET v = 'x'; SET binlog_row_image = FULL"],
  [
    "an ALTER that is not logged",
    "SET sql_log_bin = 0; ALTER TABLE child ADD w INT; SET sql_log_bin = 1; UPDATE child SET w = id",
  ],
])("mends a lake and a replica after %s", async ([, sql]) => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE parent ${TABLE}; INSERT INTO parent VALUES (1, 'a'), (2, 'b');
    CREATE TABLE child (id INT PRIMARY KEY, v VARCHAR(9), FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO child SELECT * FROM parent`);
  await Promise.all([site.run("replica"), site.run("lake")]);
  await site.sql(sql);
  await site.expectEqual("replica");
  if (!sql.includes("TIMESTAMP")) await site.expectEqual("lake");
});

test.skipIf(isMariadb)(
  "ends equal after ALTERs that give older rows other values than their text suggests",
  async () => {
    const site = await sourceSite(source, replica);
    const inMode = (mode, sql) => `SET sql_mode = '${mode}'; ${sql}; SET sql_mode = DEFAULT`;
    const cases = [
      ["v DECIMAL(5,1), g VARCHAR(20) AS (CONCAT(v)) STORED", "ALTER TABLE ? MODIFY v DECIMAL(8,3)"],
      [
        "v CHAR(4) CHARSET latin1, g INT AS (LENGTH(CONCAT(v, 'é'))) STORED",
        "ALTER TABLE ? MODIFY v CHAR(4) CHARSET utf16",
      ],
      ["v ENUM('x'), g INT AS (v + 0) STORED", "ALTER TABLE ? MODIFY v ENUM('w', 'x')"],
      ["v INT", "ALTER TABLE ? ADD w ENUM('2', '1') DEFAULT 1"],
      ["v CHAR(4)", inMode("PAD_CHAR_TO_FULL_LENGTH", "ALTER TABLE ? MODIFY v VARCHAR(9)")],
      ["v INT", inMode("", "ALTER TABLE ? ADD note TEXT DEFAULT ''")],
      ["v INT", "ALTER TABLE ? ADD w INT /*M! DEFAULT 5 */ /*T! DEFAULT 6 */"],
      ["v INT", "SET NAMES latin1; ALTER TABLE ? ADD w CHAR(4) DEFAULT _utf8mb4'é'; SET NAMES utf8mb4"],
      ["v ENUM('é')", "ALTER TABLE ? CONVERT TO CHARACTER SET latin1"],
    ];
    for (const [at, [columns]] of cases.entries())
      await site.sql(`CREATE TABLE t${at} (id INT PRIMARY KEY, ${columns}); INSERT INTO t${at} (id, v) VALUES (1, 1)`);
    await Promise.all([site.run("replica"), site.run("lake")]);
    for (const [at, [, sql]] of cases.entries()) await site.sql(sql.replace("?", `t${at}`));
    await site.expectEqual("lake");
    await site.expectEqual("replica");
  },
);

test.skipIf(isMariadb)("ends equal where labels are lost to a character set or merged by a collation", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE added (id INT PRIMARY KEY); INSERT INTO added VALUES (1);
    CREATE TABLE merged (id INT PRIMARY KEY, v ENUM('a', 'A') COLLATE utf8mb4_bin); INSERT INTO merged VALUES (1, 'A')`);
  await site.run("lake");
  await site.sql(`SET sql_mode = ''; ALTER TABLE added ADD v ENUM('ж', 'b') CHARSET latin1 NOT NULL;
    CREATE TABLE made (id INT PRIMARY KEY, v SET('ж', 'b')) CHARSET latin1; INSERT INTO made VALUES (1, 3);
    ALTER TABLE merged MODIFY v ENUM('x', 'a', 'A') COLLATE utf8mb4_general_ci; SET sql_mode = DEFAULT`);
  await site.expectEqual("lake");
});

test.for([
  ["SELECT", "CREATE TABLE t SELECT * FROM model"],
  ["LIKE a temporary table", "CREATE TABLE t LIKE model; INSERT INTO t SELECT * FROM model"],
])("keeps the emoji in a label of a table that is made by CREATE … %s", async ([, sql]) => {
  const site = await sourceSite(source, replica);
  const sinks = ["iceberg", "replica"];
  await site.sql(`CREATE TABLE other ${TABLE}; INSERT INTO other VALUES (1, 'a')`);
  for (const sink of sinks) await site.run(sink);
  await site.sql(`CREATE TEMPORARY TABLE model (e ENUM('x', '😀', 'so 🙁'), s SET('😀', 'y'));
    INSERT INTO model VALUES ('😀', '😀,y'); ${sql}; DROP TEMPORARY TABLE model`);
  for (const sink of sinks) await site.expectEqual(sink);
  await site.sql("INSERT INTO t VALUES ('so 🙁', '')");
  for (const sink of sinks) await site.expectEqual(sink);
});

test.for([
  ["without backslash escapes", "SET sql_mode = NO_BACKSLASH_ESCAPES; CREATE TABLE t SELECT * FROM model"],
  ["for a latin1 client", `SET NAMES latin1; CREATE TABLE t ${isMariadb ? "ENGINE=MyISAM" : ""} SELECT * FROM model`],
  ["in ANSI mode", "SET sql_mode = ANSI; CREATE TABLE t CHARSET latin1 SELECT * FROM model"],
  [
    "like a temporary table",
    "CREATE TEMPORARY TABLE scratch LIKE model; CREATE TABLE t LIKE scratch; DROP TABLE scratch; INSERT INTO t SELECT * FROM model",
  ],
])("ends equal where the server logs a definition of its own %s", async ([, sql]) => {
  const site = await sourceSite(source, replica);
  const sinks = ["iceberg", "replica"];
  await site.sql(String.raw`CREATE TABLE model (e ENUM('a\\b', 'é'), v TEXT) CHARSET latin1;
    INSERT INTO model VALUES (1, 'Ã©'), (2, 'a')`);
  for (const sink of sinks) await site.run(sink);
  await site.sql(`${sql}; SET sql_mode = DEFAULT, NAMES utf8mb4`);
  for (const sink of sinks) await site.expectEqual(sink);
});

test("loads nothing again for labels that their character set and collation keep", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(
    `CREATE TABLE t (id INT PRIMARY KEY, v ENUM('a', 'A') COLLATE utf8mb4_bin); INSERT INTO t VALUES (1, 'A')`,
  );
  await site.run("lake");
  await site.sql(`ALTER TABLE t MODIFY v ENUM('a', 'A', 'b') COLLATE utf8mb4_bin, ADD w ENUM('é', '€') CHARSET latin1,
    ADD x ENUM('男') CHARSET gbk, ADD y SET('ж') CHARSET utf8mb3`);
  expect((await site.expectEqual("lake")).rows).toBe(1);
});

test.skipIf(isMariadb)(
  "of rows without a key whose JSON is equal, changes the one that is spelt the same",
  async () => {
    const site = await sourceSite(source, replica);
    await site.sql(`CREATE TABLE t (n INT, j JSON);
    INSERT INTO t VALUES (1, '1'), (1, '1.0'), (2, '["é", 1.0]'), (2, '["é", 1]'), (3, NULL)`);
    await site.run("replica");
    await site.sql(`DELETE FROM t WHERE JSON_TYPE(j) = 'DOUBLE' OR j IS NULL;
    UPDATE t SET n = 4 WHERE JSON_TYPE(j->'$[1]') = 'INTEGER'`);
    await site.expectEqual("replica");
  },
);

test("loads nothing again for ALTERs that cannot change a generated column", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(4), d DECIMAL(5,1), g INT AS (LENGTH(v)) STORED);
    INSERT INTO t (id, v, d) VALUES (1, 'a', 1)`);
  await site.run("lake");
  await site.sql("ALTER TABLE t MODIFY v VARCHAR(400), MODIFY d DECIMAL(9,3)");
  expect((await site.expectEqual("lake")).rows).toBe(1);
});

test.skipIf(isMariadb)("keeps following a cascade when a check of the same name is dropped", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE parent ${TABLE}; INSERT INTO parent VALUES (1, 'a'), (2, 'b');
    CREATE TABLE child (id INT PRIMARY KEY, p INT, CONSTRAINT x CHECK (id > 0),
      CONSTRAINT x FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO child VALUES (1, 1), (2, 2)`);
  await site.run("lake");
  await site.sql("ALTER TABLE child DROP CHECK x; DELETE FROM parent WHERE id = 1");
  await site.expectEqual("lake");
});

test.for([
  ["after rows that wait for the kernel", "INSERT INTO child VALUES (1), (2); DELETE FROM parent WHERE id = 1"],
  [
    "in the transaction that gives the child its first rows",
    "BEGIN; INSERT INTO child VALUES (1), (2); DELETE FROM parent WHERE id = 1; COMMIT",
  ],
])("loads nothing again for a cascade that a replica repeats, %s", async ([, sql]) => {
  const site = await sourceSite(source, replica);
  await site.run("replica");
  await site.sql(`CREATE TABLE parent ${TABLE}; INSERT INTO parent VALUES (1, 'a'), (2, 'b');
    CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE); ${sql}`);
  expect((await site.expectEqual("replica")).rows).toBe(5);
});

test("after a purge, loads every table again, with the DDL that was missed", async () => {
  const site = await sourceSite(source, replica);
  for (const name of ["same", "altered", "dropped"])
    await site.sql(`CREATE TABLE ${name} ${TABLE}; INSERT INTO ${name} VALUES (1, 'a'), (2, 'b')`);
  await Promise.all([site.run("replica"), site.run("lake")]);
  await site.sql(`DELETE FROM same WHERE id = 1; ALTER TABLE altered DROP v, ADD n INT DEFAULT 3; DROP TABLE dropped;
    CREATE TABLE made ${TABLE}; INSERT INTO made VALUES (9, 'z'); FLUSH LOGS`);
  await vi.waitFor(async () => {
    await site.sql(`PURGE BINARY LOGS TO '${(await site.sql("SHOW BINARY LOGS")).at(-1).Log_name}'`);
    expect(await site.sql("SHOW BINARY LOGS")).toHaveLength(1);
  }, patiently);
  for (const { warnings } of await Promise.all([site.expectEqual("replica"), site.expectEqual("lake")]))
    expect(warnings.join()).toContain("purged");
});

test("loads a table that the filter lets in, or that is renamed into it, and follows a parent that it leaves out", async () => {
  const site = await sourceSite(source, replica);
  site.configure({ tables: ["child", "arrived"] });
  await site.sql(`CREATE TABLE parent ${TABLE}; INSERT INTO parent VALUES (1, 'a'), (2, 'b');
    CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO child VALUES (1), (2)`);
  await site.run("lake");
  await site.sql(`DELETE FROM parent WHERE id = 1; CREATE TABLE outside ${TABLE}; INSERT INTO outside VALUES (5, 'e');
    RENAME TABLE outside TO arrived`);
  expect((await site.run("lake")).stale).toEqual([]);
  expect([await site.rowsInLake("child"), await site.rowsInLake("arrived")].map(({ length }) => length)).toEqual([
    1, 1,
  ]);
  site.configure();
  await site.expectEqual("lake");
});

test("loads a table that comes back into the filter, though nothing was logged while it was out", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  await site.run("lake");
  site.configure({ tables: ["other"] });
  await site.sql("SET binlog_format = STATEMENT; UPDATE t SET v = 'b'; SET binlog_format = ROW");
  await site.run("lake");
  site.configure();
  await site.expectEqual("lake");
});

test("loads the tables of a source that comes back, since capture has not logged for this changefeed meanwhile", async () => {
  const site = await sourceSite(source);
  site.configure({ more: route("*.*", "", "{source}_{table}") });
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  await site.run("lake");
  await site.run("lake", { sourceName: "other" });
  await site.sql("SET sql_log_bin = 0; UPDATE t SET v = 'b'; SET sql_log_bin = 1");
  expect((await site.run("lake")).stale).toMatchObject([{ source: "other", causes: ["unread"] }]);
  expect(await site.rowsInLake("default_t")).toEqual((await contentsOf(source.sql, site.database)).t);
});

test("follows every cascade from a parent that the account cannot see", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE parent ${TABLE}; INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c');
    CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO child VALUES (1), (2), (3);
    CREATE USER few; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO few; GRANT SELECT ON child TO few`);
  site.uri = source.uri.replace("root", "few");
  for (const id of [0, 1, 2]) {
    await site.sql(`DELETE FROM parent WHERE id = ${id}`);
    expect((await site.run("lake")).stale).toEqual([]);
  }
  expect(await site.rowsInLake("child")).toEqual((await contentsOf(source.sql, site.database)).child);
});

test("a changefeed that is added after the log was swept is loaded, and follows a cascade through tables that it leaves out", async () => {
  const site = await sourceSite(source, replica);
  const child = (name, parent) => `CREATE TABLE ${name} (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES ${parent} (id)
    ON DELETE CASCADE); INSERT INTO ${name} VALUES (1), (2)`;
  await site.sql(`CREATE TABLE top ${TABLE}; INSERT INTO top VALUES (1, 'a'), (2, 'b');
    ${child("middle", "top")}; ${child("low", "middle")}`);
  site.configure({ tables: ["top"] });
  await site.run("lake");
  await site.sql("UPDATE top SET v = 'c'");
  await site.run("lake");
  const storage = localStorage(site.state("lake"));
  const runtime = { ...storage.runtime, nowMs: () => Date.now() + 86_400_000 };
  expect(await sweep({ ...storage, runtime }, { changefeeds: [], logRetentionMs: 0 })).toBeGreaterThan(0);

  site.configure({ tables: ["low"] });
  site.sinks.lake = site.sinks.lake.replace("?", "-late?");
  expect((await site.run("lake", { id: "late" })).delivered).toBe(2);
  await site.sql("DELETE FROM top WHERE id = 1");
  expect((await site.run("lake", { id: "late" })).stale).toEqual([]);
  expect(await site.rowsInLake("low")).toEqual((await contentsOf(source.sql, site.database)).low);
});

test("a state that is given another lake, or another kind of sink, loads every table into it", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a'), (2, 'b')`);
  const state = site.state("lake");
  site.state = () => state;
  await site.run("lake");
  site.sinks.lake = site.sinks.lake.replace("?", "-new?");
  await site.expectEqual("lake");
  await site.expectEqual("iceberg");
  await site.sql("INSERT INTO t VALUES (3, 'c')");
  await site.expectEqual("replica");
});

test("a replica on the source's own server is refused, unless its tables are out of the filter's reach", async () => {
  const site = await sourceSite(source, source);
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  await expect(site.run("replica")).rejects.toThrow("the source's own server");
  site.configure({ more: `[[sink.dispatchers]]\nmatcher = ["*.*"]\ntarget-schema = "{schema}_copy"` });
  await site.run("replica");
  expect(await contentsOf(source.sql, `${site.database}_copy`)).toEqual(await contentsOf(source.sql, site.database));
});

test.skipIf(isMariadb)("a run ends with the reason if the server has no connection left for a load", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; CREATE USER third; GRANT ALL ON *.* TO third`);
  site.uri = source.uri.replace("root", "third");
  await site.sql("SET GLOBAL max_user_connections = 2");
  onTestFinished(() => site.sql("SET GLOBAL max_user_connections = 0"));
  // Capture's first pauses are long enough for the server to let go of the connections before.
  const sleep = (ms) => setTimeout(Math.min(ms, 300));
  await expect(site.run("lake", { runtime: { sleep } })).rejects.toThrow(/connections/i);
});

test("with auto-reload off, a stale table waits for `reload`", async () => {
  const site = await sourceSite(source, replica);
  site.configure({ source: "auto-reload = false" });
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a'), (2, 'b')`);
  await site.expectEqual("lake");
  await site.sql("SET binlog_format = STATEMENT; DELETE FROM t WHERE id = 1; SET binlog_format = ROW");
  expect((await site.run("lake")).stale).toMatchObject([{ table: `${site.database}.t`, causes: ["gap"] }]);

  const reload = (matcher) => tailrace(["reload", matcher, "--state", site.state("lake")]);
  expect(await reload("no.such")).toMatchObject({ code: 2, stderr: expect.stringContaining("No table") });
  expect(await reload(`${site.database}.*`)).toMatchObject({ code: 0 });
  await site.expectEqual("lake");
});

test.for([
  ["a transaction", "%"],
  ["an XA transaction", "XA START 'big'; %; XA END 'big'; XA COMMIT 'big' ONE PHASE"],
])("%s of many segments goes out whole and once, though capture is killed inside it", async ([, frame]) => {
  const site = await sourceSite(source, replica);
  await site.sql("CREATE TABLE t (n INT, filler TEXT)");
  await site.run("replica");
  await site.sql(frame.replace("%", `INSERT INTO t SELECT n, REPEAT('x', 20000) FROM ${numbers(2000)}`));
  const segments = () => readdirSync(join(site.state("replica"), "objects/log/mysql")).length;
  const [before, { child, done }] = [segments(), site.start("replica")];
  await vi.waitFor(() => expect(segments()).toBeGreaterThan(before + 2), { ...patiently, interval: 2 });
  child.kill("SIGKILL");
  await done;
  const count = async () =>
    (await replica.sql.query(`SELECT COUNT(*) AS n, SUM(n) AS sum FROM ${site.database}.t`))[0][0];
  expect(["0", "2000"]).toContain((await count()).n);
  await site.run("replica");
  expect(await count()).toEqual({ n: "2000", sum: "2001000" });
});

test("--follow delivers as it goes, rides out a lost connection, and ends cleanly when interrupted", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  const { child, done } = site.start("replica", "--follow");
  const caughtUp = () =>
    vi.waitFor(
      async () =>
        expect(await contentsOf(replica.sql, site.database)).toEqual(await contentsOf(source.sql, site.database)),
      patiently,
    );
  await caughtUp();
  for (const { Id, Command } of await site.sql("SHOW PROCESSLIST"))
    if (/Dump/.test(Command)) await site.sql(`KILL ${Id}`).catch(() => {});
  await site.sql("INSERT INTO t VALUES (2, 'b'); CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t");
  await caughtUp();
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 0, stderr: expect.stringContaining("will try again") });
});

test.skipIf(isMariadb)("refuses another server until told to load from it", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  await site.run("lake");
  await replica.sql.query(
    `CREATE DATABASE ${site.database}; USE ${site.database}; CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (2, 'b')`,
  );
  site.uri = replica.uri;
  expect(await site.start("lake").done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("reload --new-source"),
  });
  expect(await site.rowsInLake("t")).toEqual((await contentsOf(source.sql, site.database)).t);
  await tailrace(["reload", "--new-source", "--state", site.state("lake")]);
  await site.expectEqual("lake", replica);
});

test("an Iceberg lake under a new prefix stops at once, and a replay fills it", async () => {
  const site = await sourceSite(source, replica);
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  site.sinks.lake = `file://${site.folder}/old?protocol=iceberg`;
  await site.run("lake");
  await site.run("lake");
  site.sinks.lake = `file://${site.folder}/new?protocol=iceberg`;
  expect(await site.start("lake").done).toMatchObject({ code: 1, stderr: expect.stringContaining("resume --from 1") });
  await tailrace(["resume", "--from", "1", "--state", site.state("lake")]);
  await site.expectEqual("lake");
});

test("a replay into a replica that has had it marks what it would add or move twice, and loads mend that", async () => {
  const site = await sourceSite(source, replica);
  const keyed = ["t", "left", "right"].map((name) => `CREATE TABLE ${name}_ ${TABLE}`).join("; ");
  await site.sql(`${keyed}; CREATE TABLE bag (v INT); INSERT INTO left_ VALUES (1, 'l')`);
  await site.expectEqual("replica");
  // A replay begins with the whole of its first second.
  await setTimeout(1100);
  const from = new Date().toISOString();
  await site.sql(`INSERT INTO t_ VALUES (1, 'a'); INSERT INTO bag VALUES (1);
    RENAME TABLE left_ TO aside, right_ TO left_, aside TO right_`);
  await site.expectEqual("replica");

  site.configure({ source: "auto-reload = false" });
  await tailrace(["resume", "--from", from, "--state", site.state("replica")]);
  const { code, stdout, stderr } = await site.start("replica").done;
  expect(code, stderr).toBe(0);
  const marks = JSON.parse(stdout.trim().split("\n").at(-1)).stale.map(({ table, causes }) => `${table} ${causes}`);
  expect(marks.sort()).toEqual(["bag gap", "left_ ddl", "right_ ddl"].map((mark) => `${site.database}.${mark}`));
  const [held, wanted] = await Promise.all([replica, source].map(({ sql }) => contentsOf(sql, site.database)));
  expect(Object.keys(wanted).filter((table) => String(held[table]) !== String(wanted[table]))).toEqual([
    "bag",
    "left_",
    "right_",
  ]);

  site.configure();
  await site.expectEqual("replica");
});

test("refuses a binlog that has been reset, also once it has grown as long again", async () => {
  const site = await sourceSite(source, replica);
  const reset = () => site.sql("RESET MASTER").catch(() => site.sql("RESET BINARY LOGS AND GTIDS"));
  await reset();
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'a')`);
  await site.run("lake");
  // A file's time is in whole seconds.
  await site.sql("DROP TABLE t; DO SLEEP(1)");
  await reset();
  await expect(site.run("lake")).rejects.toThrow("reset or cut short");
  await site.sql(`CREATE TABLE t ${TABLE}; INSERT INTO t VALUES (1, 'b'); INSERT INTO t VALUES (2, 'c')`);
  await expect(site.run("lake")).rejects.toThrow("reset or cut short");
  await tailrace(["reload", "--new-source", "--state", site.state("lake")]);
  await site.expectEqual("lake");
});
