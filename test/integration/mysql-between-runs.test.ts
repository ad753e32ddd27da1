/** `run mysql://` on a server that is reset or restarted between runs, and on transactions that are not plain. */
import { describe, expect, inject, test, vi } from "vitest";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { sourceSite } from "../support/source-site.ts";

const isMariadb = inject("mariadb");
const MARIADB = ["--log-bin=binlog", "--binlog-format=ROW"];
const RESET = isMariadb ? "RESET MASTER" : "RESET BINARY LOGS AND GTIDS";
const TABLE = "CREATE TABLE t (id INT PRIMARY KEY)";
const inserts = (...ids) => ids.map((id) => `INSERT INTO t VALUES (${id})`).join(";");

async function expectRefusedUntilAccepted(site) {
  await expect(site.run("iceberg")).rejects.toThrow("reset or cut short");
  await tailrace(["reload", "--new-source", "--state", site.state("iceberg")]);
  await site.expectEqual("iceberg");
}

/** Makes `t`, and an account that may read only that. */
async function readAsOwnUser(site) {
  const user = site.database;
  await site.sql(`${TABLE}; CREATE USER ${user}; GRANT SELECT ON t TO ${user};
    GRANT REPLICATION SLAVE, REPLICATION CLIENT, LOCK TABLES ON *.* TO ${user}`);
  site.uri = site.uri.replace(/\/\/[^@]*@/, `//${user}@`);
  return user;
}

describe("without GTIDs", () => {
  const source = mysqlForTests(isMariadb ? MARIADB : []);

  test("refuses a binlog that was reset after a run that read nothing from it", async () => {
    const site = await sourceSite(source);
    await site.sql(`${TABLE}; ${inserts(1)}; ${RESET}`);
    await site.expectEqual("iceberg");
    // A file's time is in whole seconds.
    await site.sql(`${inserts(2)}; DO SLEEP(1); ${RESET}; ${inserts(3)}`);
    await expectRefusedUntilAccepted(site);
  });

  test("empties a MEMORY table that nobody has opened since a restart", async () => {
    const site = await sourceSite(source);
    await site.sql(`${TABLE} ENGINE=MEMORY; ${inserts(1)}`);
    await site.expectEqual("iceberg");
    await source.sql.end();
    await source.restart();
    source.sql = await source.connect();
    await site.run("iceberg");
    expect(await site.rowsInLake("t", "iceberg")).toEqual([]);
  });

  test.for([
    ["SELECT (id)", 0],
    ["INSERT", 1],
  ])("goes on with only %s on a MEMORY table that the binlog has described", async ([right, warned]) => {
    const site = await sourceSite(source);
    const user = await readAsOwnUser(site);
    await site.run("iceberg");
    await site.sql(`CREATE TABLE m (id INT PRIMARY KEY, v INT) ENGINE=MEMORY; INSERT INTO m VALUES (1, 2);
      GRANT ${right} ON m TO ${user}`);
    const { warnings } = await site.expectEqual("iceberg");
    expect(warnings.filter((text) => text.includes("MEMORY"))).toHaveLength(warned);
  });

  test.for([
    ["with another accent", "SAVEPOINT `é`", "SAVEPOINT e", "`é`"],
    ["without its accent", "SAVEPOINT e", "SAVEPOINT `é`", "e"],
    ["in other quotes", "SAVEPOINT s", "SET sql_mode = ANSI_QUOTES; SAVEPOINT s; SET sql_mode = DEFAULT", "s"],
    ["without quotes", "SAVEPOINT s", "SET sql_quote_show_create = 0; SAVEPOINT s; SET sql_quote_show_create = 1", "s"],
  ])("rolls back to a savepoint that was set again %s", async ([, first, second, name]) => {
    const site = await sourceSite(source);
    await site.sql(`${TABLE}; ${inserts(0)}; CREATE TABLE plain (id INT) ENGINE=MyISAM`);
    await site.run("iceberg");
    // What cannot be rolled back makes MariaDB log the rows that are.
    await site.sql(`BEGIN; ${inserts(1)}; ${first}; ${inserts(2)}; ${second}; ${inserts(3)};
      INSERT INTO plain VALUES (1); ROLLBACK TO ${name}; COMMIT`);
    await site.expectEqual("iceberg");
  });
});

describe("with GTIDs", () => {
  const source = mysqlForTests(isMariadb ? MARIADB : ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]);

  test("refuses a binlog that was reset to a later file, and has given out the same GTIDs again", async () => {
    const site = await sourceSite(source);
    await site.sql(`${TABLE}; ${inserts(1)}`);
    await site.expectEqual("iceberg");
    await site.sql(`${RESET} TO 50; ${inserts(2, 3, 4, 5, 6, 7)}`);
    await expectRefusedUntilAccepted(site);
  });

  test("goes on without a load when only what it has read is purged after a restart", async () => {
    const site = await sourceSite(source);
    await readAsOwnUser(site);
    await site.sql(inserts(1));
    await site.expectEqual("iceberg");
    await source.sql.end();
    await source.restart();
    source.sql = await source.connect();
    await site.sql(`USE ${site.database}; ${inserts(2)}`);
    await vi.waitFor(
      async () => {
        await site.sql(`PURGE BINARY LOGS TO '${(await site.sql("SHOW BINARY LOGS")).at(-1).Log_name}'`);
        expect(await site.sql("SHOW BINARY LOGS")).toHaveLength(1);
      },
      { timeout: 60_000, interval: 200 },
    );
    expect(await site.expectEqual("iceberg")).toMatchObject({ rows: 2, warnings: [] });
  });

  test("follows the cascade of an XA transaction that was prepared before the filter let the child in", async () => {
    const site = await sourceSite(source);
    site.configure({ tables: ["t"] });
    await site.sql(`${TABLE}; CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
      CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
      INSERT INTO child VALUES (1), (2)`);
    await site.run("iceberg");
    const other = await source.connect({ database: site.database });
    await other.query("XA START 'x'; DELETE FROM parent WHERE id = 1; XA END 'x'; XA PREPARE 'x'");
    await site.run("iceberg");
    site.configure();
    await site.expectEqual("iceberg");
    await other.query("XA COMMIT 'x'");
    await other.end();
    await site.expectEqual("iceberg");
  });
});
