/** Reads the tables of a source database as a changefeed would have delivered them. */
import type { Connection } from "mysql2";
import { familyOf } from "../../model/column-type.ts";
import { doubleText, floatText } from "../../model/float.ts";
import { packRow } from "../../model/row.ts";
import type { Rules } from "../../rules/rules.ts";
import { loadSchemaDump } from "../../schema/dump.ts";
import { DdlType, type RowEvent, tableVersion } from "../../schema/events.ts";
import { type Column, columnFinder, qualifiedName, quoteName, type Table, type TableName } from "../../schema/table.ts";
import type { Step } from "../../sinks/mysql/replica.ts";
import type { Session } from "../../sinks/mysql/session.ts";

const ROWS_PER_GROUP = 2000;

export async function sourceTables(session: Session): Promise<TableName[]> {
  return session.query<TableName>(
    "SELECT table_schema AS `database`, table_name AS name FROM information_schema.tables WHERE table_type = 'BASE TABLE' ORDER BY 1, 2",
  );
}

/** Each table as a CREATE and then its rows, streamed from one consistent snapshot. */
export async function* sourceSteps(
  session: Session,
  names: readonly TableName[],
  rules: Rules,
): AsyncGenerator<Step[]> {
  await session.query(
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
  );
  for (const subject of names) {
    const [shown] = await session.query(`SHOW CREATE TABLE ${qualifiedName(subject)}`);
    const [whole] = (await loadSchemaDump(`USE ${quoteName(subject.database)}; ${shown?.["Create Table"]}`)).tables();
    if (!whole)
      throw new Error(`The definition of ${qualifiedName(subject)} cannot be parsed. Leave it out with filter.rules.`);
    const { table: after, masks } = rules.select(whole);
    const table = tableVersion(after, 0n);
    const columns = table.columns.map(({ name }) => columnFinder((whole as Table).columns)(name) as Column);
    const readers = columns.map((column) => {
      const [read, mask] = [canonical(column), masks.get(column.name)];
      return (bytes: Buffer) => mask?.(read(bytes)) ?? read(bytes);
    });
    yield [{ ddl: { type: DdlType.createTable, subject, sql: "", after, commitTs: 0n }, marks: new Map() }];

    const transaction = { commitTs: 0n, net: false, snapshot: true, late: false };
    const sql = `SELECT ${columns.map(selected)} FROM ${qualifiedName(subject)}`;
    const { connection } = session.connection as unknown as { connection: Connection };
    let rows: RowEvent[] = [];
    for await (const values of connection.query({ sql, rowsAsArray: true, typeCast: false }).stream() as AsyncIterable<
      (Buffer | null)[]
    >) {
      const row = packRow(values.map((bytes, at) => bytes && readers[at]?.(bytes)));
      if (
        rows.push({ kind: "insert", table, transaction, before: undefined, after: row, partial: false, split: false }) <
        ROWS_PER_GROUP
      )
        continue;
      yield [{ transaction, rows, marks: undefined }];
      rows = [];
    }
    yield [{ transaction, rows, marks: undefined }];
  }
}

/** MySQL prints only six digits of a FLOAT, a BIT as bytes, and ZEROFILL with its zeros. */
function selected({ name, type }: Column): string {
  if (familyOf(type) === "float") return `CAST(${quoteName(name)} AS DOUBLE)`;
  return type.zerofill || type.name === "bit" || type.name === "year" ? `${quoteName(name)} + 0` : quoteName(name);
}

function canonical({ type }: Column): (bytes: Buffer) => string {
  if (familyOf(type) === "float")
    return (bytes) => (type.name === "float" ? floatText : doubleText)(Number(bytes.toString()));
  return (bytes) => bytes.toString(familyOf(type) === "binary" ? "latin1" : "utf8");
}
