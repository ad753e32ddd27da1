/** The replica is written by hand here, progress included, so that each test says exactly how far it has come. */
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, test } from "vitest";
import { parseMysqlAddress } from "../../lib/config/mysql.ts";
import { READING_SETTINGS, TableReader } from "../../lib/ops/verify/table-reader.ts";
import { connect } from "../../lib/stores/mysql/session.ts";
import { startTailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";

const [source, replica] = [mysqlForTests(), mysqlForTests()];
const onBoth = (sql) => Promise.all([source, replica].map((server) => server.sql.query(sql)));
const KEYED =
  "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a')";

beforeEach(async () => {
  await onBoth("DROP DATABASE IF EXISTS tailrace; DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop");
  await replica.sql.query(`CREATE DATABASE tailrace;
    CREATE TABLE tailrace.progress (feed VARCHAR(99), name VARCHAR(99), position TEXT, PRIMARY KEY (feed, name))`);
});

const mark = (name, position) => replica.sql.query("REPLACE tailrace.progress VALUES ('a/b', ?, ?)", [name, position]);

/** Says that the replica has all that the source has committed so far, and nothing later. */
async function caughtUp() {
  const [[{ ms }]] = await source.sql.query("SELECT ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000) AS ms");
  await mark("commit-ts", String(BigInt(ms) << 18n));
  await sleep(2);
}

const start = (wait, from = source.uri, ...more) =>
  startTailrace(["verify", "--replica", replica.uri, "--source", from, "--wait", wait, ...more]).done;
const verify = async (...args) => start("0", ...args).then(({ code, stdout, stderr }) => [code, stdout || stderr]);

test("a row that the replica has yet to get is undecided, and one beside it that it got wrong differs", async () => {
  await onBoth(`${KEYED}; CREATE TABLE bag (n INT); INSERT INTO bag VALUES (1), (1), (2)`);
  await caughtUp();
  await source.sql.query(`UPDATE t SET v = 'b' WHERE id <= 2; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (5, 'a');
    INSERT INTO bag VALUES (1)`);
  expect(await verify()).toEqual([
    1,
    `shop.bag: could not tell for 1 of 4 rows: the replica lags
  n=1: missing from the replica
shop.t: could not tell for 4 of 4 rows: the replica lags
  id=1: differs in v
  id=2: differs in v
  id=3: not in the source
  id=5: missing from the replica
`,
  ]);

  // Row 2 has a change on its way, but never had this value.
  await replica.sql.query("UPDATE t SET v = 'x' WHERE id IN (2, 4); INSERT INTO bag VALUES (2)");
  expect(await verify()).toEqual([
    1,
    `shop.bag: 1 of 4 rows differ, and could not tell for 1 more: the replica lags
  n=2: not in the source
shop.t: 2 of 4 rows differ, and could not tell for 3 more: the replica lags
  id=2: differs in v
  id=4: differs in v
`,
  ]);
});

test("a change that the replica has passed without taking differs, and so does one that was never logged", async () => {
  await onBoth(KEYED);
  await source.sql.query("UPDATE t SET v = 'b' WHERE id = 1; FLUSH BINARY LOGS");
  await caughtUp();
  await source.sql.query("SET sql_log_bin = 0; DELETE FROM t WHERE id = 2; SET sql_log_bin = 1");
  expect(await verify()).toEqual([1, "shop.t: 2 of 3 rows differ\n  id=1: differs in v\n  id=2: not in the source\n"]);
});

test("a statement that only has the table's name in it is not waited for", async () => {
  await onBoth(KEYED);
  await replica.sql.query("UPDATE t SET v = 'x' WHERE id = 1");
  await caughtUp();
  await source.sql.query(`CREATE DATABASE other; CREATE TABLE other.t LIKE t; ALTER TABLE other.t ADD shop INT;
    CREATE VIEW other.w AS SELECT * FROM shop.t; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @n = 1;
    USE other; TRUNCATE t; DROP TABLE t; DROP DATABASE other; USE shop`);
  expect(await verify()).toEqual([1, "shop.t: 1 of 4 rows differ\n  id=1: differs in v\n"]);
});

test.for([
  "USE mysql; TRUNCATE shop.t",
  "SET sql_mode = 'ANSI_QUOTES'; TRUNCATE \"t\"; SET sql_mode = DEFAULT",
  "SET binlog_format = STATEMENT; DELETE FROM t; SET binlog_format = ROW",
  "CREATE TABLE u LIKE t; RENAME TABLE t TO w, u TO t; DROP TABLE w",
])("waits for %s", async (sql) => {
  await onBoth(KEYED);
  await caughtUp();
  await source.sql.query(sql);
  expect(await verify()).toEqual([1, expect.stringMatching(/^shop.t: could not tell.*yet to get a statement/)]);
});

test("DDL, a cascade and a load that the replica has yet to finish are waited for", async () => {
  await onBoth(`${KEYED}; CREATE TABLE altered (n INT); CREATE TABLE emptied SELECT 1 AS n; CREATE TABLE dropped (n INT);
    CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1);
    CREATE TABLE loaded (n INT)`);
  await source.sql.query("INSERT INTO loaded VALUES (1)");
  await mark("load 4:shop.loaded", "{}");
  await caughtUp();
  const later = `ALTER TABLE altered ADD m INT; TRUNCATE emptied; DROP TABLE dropped; CREATE TABLE made SELECT 1 AS n;
    DELETE FROM t WHERE id = 1`;
  await source.sql.query(later);

  const [, found] = await verify(source.uri, "--json");
  const tables = found.trim().split("\n").map(JSON.parse);
  expect(tables.map(({ problem, differing, undecided }) => [problem, differing, !!undecided])).toEqual(
    Array(7).fill([undefined, 0, true]),
  );

  const waiting = start("4m");
  await sleep(2000);
  await replica.sql.query(
    `${later}; INSERT INTO loaded VALUES (1); DELETE FROM tailrace.progress WHERE name LIKE 'load %'`,
  );
  await caughtUp();
  expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringContaining("shop.made: equal, 1 row") });
});

test("without the right to read the binlog, a table that has changed since is undecided", async () => {
  await onBoth(KEYED);
  await source.sql.query("CREATE USER IF NOT EXISTS reader; GRANT SELECT ON shop.* TO reader");
  await caughtUp();
  await source.sql.query("DELETE FROM t WHERE id = 1");
  const reader = source.uri.replace("root", "reader");
  expect(await start("0", reader)).toMatchObject({
    stdout: expect.stringContaining("shop.t: could not tell for 1 of 3 rows"),
    stderr: expect.stringContaining("GRANT REPLICATION SLAVE"),
  });
  await sleep(1000);
  await caughtUp();
  expect(await verify(reader)).toEqual([1, "shop.t: 1 of 3 rows differ\n  id=1: not in the source\n"]);
});

test("a table is read in ranges that miss no row, whatever its key, and no faster than --rate", async () => {
  const values = {
    "ENUM('z','b','m')": "1 + n % 3",
    "VARCHAR(9) COLLATE utf8mb4_unicode_ci": "CONCAT(ELT(1 + n % 4, 'ß', 'A', 'b', 'á'), n % 7)",
    "VARCHAR(9) CHARACTER SET latin1": "CONCAT(ELT(1 + n % 3, 'ü', 'Z', '€'), n % 5)",
    "VARBINARY(2)": "CHAR(250 + n % 6, 0)",
    "BIGINT UNSIGNED": "18446744073709551615 - n % 9",
    "DATETIME(6)": "'2024-01-01' + INTERVAL n % 9 MICROSECOND",
    FLOAT: "n % 9 / 7",
    "BIT(9)": "n % 9 * 60",
  };
  await source.sql.query(
    `CREATE TABLE numbers (n INT NOT NULL, KEY (n)); INSERT INTO numbers VALUES ${[...Array(150).keys()].map((n) => `(${n})`)}`,
  );
  for (const [at, [type, value]] of Object.entries(values).entries())
    await source.sql.query(
      `CREATE TABLE k${at} (k ${type}, n INT, PRIMARY KEY (k, n)); INSERT INTO k${at} SELECT ${value}, n FROM numbers`,
    );
  await source.sql.query("UPDATE numbers SET n = n % 4");

  const counts = [];
  const session = await connect(parseMysqlAddress(source.uri), undefined, { settings: READING_SETTINGS });
  const rests = [];
  const clock = { nowMs: () => 0, sleep: async (ms) => rests.push(ms) };
  const server = new TableReader(session, clock, 10);
  for (const name of (await server.tables()).filter(({ database }) => database === "shop")) {
    const table = await server.describe(name);
    let count = 0;
    await server.read(table, table.columns, undefined, () => void count++);
    counts.push(count);
  }
  session.close();
  expect(counts).toEqual(Array(9).fill(150));
  // Ten rows and a second's rest each, except where an index holds one value many times.
  expect(rests).toEqual([...Array(8 * 15).fill(1000), 3800, 3800, 3700, 3700]);
});
