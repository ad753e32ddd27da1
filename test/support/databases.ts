import { afterAll, beforeAll, inject } from "vitest";
import { startMariadb, startMysql } from "./mysql.ts";
import { lines } from "./workload.ts";

/** Every table's rows as sorted lines, in a form that loses nothing of any type. */
export async function contentsOf(sql, database) {
  const [columns] = await sql.query(
    `SELECT table_name AS owner, column_name AS name, data_type AS type FROM information_schema.columns JOIN information_schema.tables
     USING (table_schema, table_name) WHERE table_schema = ? AND table_type = 'BASE TABLE' ORDER BY table_name, ordinal_position`,
    [database],
  );
  const exact = ({ name, type }) => {
    const column = sql.escapeId(name, true);
    return `${/blob|binary|bit|point/.test(type) ? `HEX(${column})` : type === "float" ? `${column} + 0e0` : column} AS ${column}`;
  };
  const contents = {};
  for (const [table, own] of Map.groupBy(columns, ({ owner }) => owner)) {
    const [rows] = await sql.query(
      `SELECT ${own.map(exact)} FROM ${sql.escapeId(database, true)}.${sql.escapeId(table, true)}`,
    );
    contents[table] = lines(rows);
  }
  return contents;
}

/** Starts a server for the tests of one file. `server.sql` is a connection to it. */
export function mysqlForTests(extraArgs = []) {
  const server = {};
  beforeAll(async () => {
    Object.assign(server, await (inject("mariadb") ? startMariadb : startMysql)(extraArgs));
    server.sql = await server.connect();
  });
  afterAll(async () => {
    server.sql?.destroy();
    await server.stop?.();
  });
  return server;
}
