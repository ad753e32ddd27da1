/** MariaDB's own DDL. After every statement that the server takes, the catalog must agree with it. */
import { expect, test } from "vitest";
import { Catalog } from "../../lib/schema/catalog.ts";
import { follow } from "../../lib/schema/ddl/follow.ts";
import { parseScript } from "../../lib/schema/ddl/parse.ts";
import { mysqlForTests } from "../support/databases.ts";
import { seeded, seeds } from "../support/random.ts";

const server = mysqlForTests(["--skip-log-bin"]);

function randomDdl({ pick, chance }) {
  const [table, column, key] = [
    ["t", "u"],
    ["a", "b", "C", "d"],
    ["k", "l", "a"],
  ].map((names) => () => pick(names));
  const type = () => pick(["INT", "DECIMAL(9,2)", "VARCHAR(5)", "BIGINT UNIQUE"]);
  const wait = () => pick(["", "", " WAIT 1", " NOWAIT"]);
  const clause = () =>
    pick([
      `ADD ${pick(["", "COLUMN "])}IF NOT EXISTS ${column()} ${type()}${pick(["", " FIRST"])}`,
      `ADD COLUMN IF NOT EXISTS (${column()} INT, ${column()} DATE)`,
      `DROP ${pick(["", "COLUMN "])}IF EXISTS ${column()}`,
      `MODIFY ${pick(["", "COLUMN "])}IF EXISTS ${column()} ${type()}`,
      `CHANGE COLUMN IF EXISTS ${column()} ${column()} ${type()}`,
      `RENAME COLUMN IF EXISTS ${column()} TO ${column()}`,
      `ALTER COLUMN IF EXISTS ${column()} SET DEFAULT 1`,
      `ADD PRIMARY KEY IF NOT EXISTS (${column()})`,
      `ADD ${pick(["INDEX", "UNIQUE", "UNIQUE KEY"])} IF NOT EXISTS ${pick(["", key()])} (${column()})`,
      `DROP ${pick(["INDEX", "KEY", "CONSTRAINT", "FOREIGN KEY"])} IF EXISTS ${key()}`,
      `RENAME INDEX IF EXISTS ${key()} TO ${key()}`,
    ]);
  const alter = () =>
    `ALTER ${pick(["", "IGNORE ", "ONLINE IGNORE "])}TABLE ${pick(["", "IF EXISTS "])}${table()}${wait()} ${clause()}${chance(0.3) ? `, ${clause()}` : ""}`;
  const create = () => `CREATE ${pick(["OR REPLACE TABLE", "TABLE IF NOT EXISTS"])} ${table()} (a ${type()}, b INT)`;
  const other = () =>
    pick([
      create(),
      `CREATE OR REPLACE TABLE ${table()} LIKE ${table()}`,
      `CREATE ${pick(["OR REPLACE UNIQUE INDEX", "INDEX IF NOT EXISTS"])} ${key()} ON ${table()} (${column()})${wait()}`,
      `DROP INDEX IF EXISTS ${key()} ON ${table()}${wait()}`,
      `RENAME TABLE IF EXISTS ${table()}${wait()} TO ${table()}`,
      `ALTER TABLE IF EXISTS ${table()} RENAME TO ${table()}`,
      `${pick(["TRUNCATE", "TRUNCATE TABLE", "DROP TABLE IF EXISTS"])} ${table()}${wait()}`,
    ]);
  const wrapped = (sql) =>
    pick([sql, sql, `SET STATEMENT max_statement_time = (60) FOR ${sql}`, `/*M!100100 ${sql} */`]);
  return [create(), create(), ...Array.from({ length: 120 }, () => wrapped(chance(0.75) ? alter() : other()))];
}

async function inServer() {
  const [[columns, indexes]] = await server.sql.query(`
    SELECT CONCAT_WS(' ', table_name, ordinal_position, column_name, data_type) AS line
    FROM information_schema.columns WHERE table_schema = 'd';
    SELECT CONCAT_WS(' ', table_name, index_name, 1 - non_unique, column_name) AS line
    FROM information_schema.statistics WHERE table_schema = 'd'`);
  return [...columns, ...indexes].map(({ line }) => line).sort();
}

function inCatalog(catalog) {
  const lines = catalog
    .tables()
    .flatMap(({ name: table, columns, primaryKey, indexes }) => [
      ...columns.map(({ name, type }, at) => `${table} ${at + 1} ${name} ${type.name}`),
      ...[{ name: "PRIMARY", unique: true, columns: primaryKey }, ...indexes].flatMap(({ name, unique, columns }) =>
        columns.map((column) => `${table} ${name} ${Number(unique)} ${column}`),
      ),
    ]);
  return lines.sort();
}

test.each(seeds(Number(process.env.TAILRACE_SEEDS ?? 10)))("follows conditional DDL, seed %i", async (seed) => {
  const catalog = Catalog.empty();
  await server.sql.query("CREATE OR REPLACE DATABASE d; USE d");
  let taken = 0;
  for (const sql of randomDdl(seeded(seed))) {
    const before = await inServer();
    if (!(await server.sql.query(sql).catch(() => false))) continue;
    for await (const statement of parseScript(sql, "d")) {
      expect(statement.kind, sql).not.toBe("unparsed");
      follow(catalog, statement);
    }
    expect(inCatalog(catalog), `${sql} on ${before}`).toEqual(await inServer());
    taken++;
  }
  expect(taken).toBeGreaterThan(40);
});
