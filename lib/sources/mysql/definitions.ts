/** The databases and tables that a server has now, as far as the user may see them. */
import { isNeverRead } from "../../schema/system.ts";
import { qualifiedName, quoteName, type TableName } from "../../schema/table.ts";
import { isNoSuchTable, type Session } from "../../stores/mysql/session.ts";

export interface ListedTable extends TableName {
  /** The server's estimates. */
  readonly rows: number;
  readonly rowBytes: number;
}

export interface ListedDatabase {
  readonly name: string;
  readonly collation: string;
  readonly sql: string;
}

export async function listDatabases(session: Session): Promise<ListedDatabase[]> {
  const rows = await session.query<{ name: string; charset: string; collation: string }>(
    `SELECT schema_name AS name, default_character_set_name AS \`charset\`, default_collation_name AS \`collation\`
     FROM information_schema.schemata`,
  );
  return rows
    .filter(({ name }) => !isNeverRead(name))
    .map(({ name, charset, collation }) => ({
      name,
      collation,
      sql: `CREATE DATABASE ${quoteName(name)} CHARACTER SET ${charset} COLLATE ${collation}`,
    }));
}

export async function listTables(session: Session): Promise<TableName[]> {
  const rows = await session.query<TableName>(
    `SELECT table_schema AS \`database\`, table_name AS name FROM information_schema.tables
     WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')`,
  );
  return rows.filter(({ database }) => !isNeverRead(database));
}

/** A restart empties these, and the server logs that only when it next opens them. */
export function listMemoryTables(session: Session): Promise<TableName[]> {
  return session.query<TableName>(
    "SELECT table_schema AS `database`, table_name AS name FROM information_schema.tables WHERE engine = 'MEMORY'",
  );
}

/** SELECT on any one column is enough for this. */
export async function openTable(session: Session, table: TableName): Promise<void> {
  try {
    await session.query(`SELECT 1 FROM ${qualifiedName(table)} LIMIT 0`);
  } catch (error) {
    if (!isNoSuchTable(error)) throw error;
  }
}

/** `undefined` if it has gone meanwhile. */
export async function showTable(
  session: Session,
  table: TableName,
): Promise<(ListedTable & { sql: string }) | undefined> {
  const { database, name } = table;
  try {
    const [shown] = await session.query(`SHOW CREATE TABLE ${qualifiedName(table)}`);
    const [size] = await session.query(
      `SELECT table_rows AS \`rows\`, avg_row_length AS bytes FROM information_schema.tables
       WHERE table_schema = ? AND table_name = ?`,
      [database, name],
    );
    const sql = shown?.["Create Table"];
    return sql === undefined
      ? undefined
      : { database, name, sql, rows: Number(size?.rows ?? 0), rowBytes: Number(size?.bytes ?? 0) };
  } catch (error) {
    if (isNoSuchTable(error)) return undefined;
    throw error;
  }
}
