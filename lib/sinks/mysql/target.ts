/** How the rows of a table version go into the replica's table. The replica's own definition has the last word. */

import { Stop } from "../../base/errors.ts";
import { familyOf } from "../../model/column-type.ts";
import { columnSql, createTableSql } from "../../schema/create-table.ts";
import type { TableVersion } from "../../schema/events.ts";
import { type Column, columnFinder, qualifiedName, quoteName } from "../../schema/table.ts";
import type { Session } from "./session.ts";

export interface TargetColumn {
  readonly cell: number;
  /** Quoted. */
  readonly name: string;
  readonly literal: "number" | "float" | "binary" | "text";
  /** The replica's type, without sizes. */
  readonly dataType: string;
  /** An ENUM, whose invalid value MySQL takes only outside strict mode. */
  readonly mayBeInvalid: boolean;
}

export interface Target {
  /** Qualified and quoted. */
  readonly name: string;
  /** Without those that the replica generates. */
  readonly columns: readonly TargetColumn[];
  /** Empty for a table without a key. */
  readonly key: readonly TargetColumn[];
  /** Cells in any unique key. */
  readonly uniqueCells: readonly number[];
  /** Whether other tables' rows follow a delete here, and which cells they follow an update of. */
  readonly cascadesDeletes: boolean;
  readonly cascadingCells: readonly number[];
}

/** The replica lacks the table, or some of its columns. */
export class Undefined extends Stop {
  readonly version: TableVersion;

  constructor(version: TableVersion, lacks: string) {
    super("sink-refused", `The replica has ${lacks}.`, "Create it, or set create-tables=true, and resume.");
    this.version = version;
  }
}

type ReplicaColumn = { name: string; dataType: string; extra: string; nullable: string };
const NUMERIC = /int$|^(?:decimal|bit|year)$/;
const BINARY = /blob|binary|geom|point|linestring|polygon/;
const CASCADING = ["CASCADE", "SET NULL"];

export async function describeTarget(session: Session, version: TableVersion, create: boolean): Promise<Target> {
  const { table } = version;
  const name = qualifiedName(table);
  const ask = <Row>(sql: string) => session.query<Row>(sql, [table.database, table.name]);
  const readColumns = async () =>
    ask<ReplicaColumn>(`SELECT column_name AS name, data_type AS dataType, extra AS extra, is_nullable AS nullable
      FROM information_schema.columns WHERE table_schema = ? AND table_name = ?`);

  let theirs = await readColumns();
  const missing = version.columns.filter((column) => !columnFinder(theirs)(column.name));
  if (missing.length > 0) {
    const lacks =
      theirs.length === 0
        ? `no table ${name}`
        : `no column ${missing.map((column) => quoteName(column.name))} in ${name}`;
    if (!create) throw new Undefined(version, lacks);
    const database = quoteName(table.database);
    const added = missing.map((column) => `ADD COLUMN ${columnSql({ ...column, nullable: true }, table)}`);
    await session.query(
      theirs.length === 0
        ? `CREATE DATABASE IF NOT EXISTS ${database}; USE ${database}; ${createTableSql(table)}`
        : `ALTER TABLE ${name} ${added}`,
    );
    theirs = await readColumns();
  }
  const find = columnFinder(theirs);
  const all = version.columns.map((column, cell) =>
    targetColumn(column, cell, find(column.name) as ReplicaColumn, name),
  );
  const cellOf = (column: string) =>
    version.columns.findIndex(({ name }) => name.toLowerCase() === column.toLowerCase());

  const parts = await ask<{
    index: string;
    column: string | null;
  }>(`SELECT index_name AS \`index\`, column_name AS \`column\`
    FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? AND non_unique = 0
    ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`);
  const keys = [...new Set(parts.map(({ index }) => index))].map((index) =>
    parts.filter((part) => part.index === index).map(({ column }) => column ?? ""),
  );
  const rowKey = keys.find((key) => key.every((column) => cellOf(column) >= 0 && find(column)?.nullable === "NO"));
  // A key over an expression or a virtual column can change with any cell.
  const uniqueCells = keys.flat().some((column) => cellOf(column) < 0)
    ? all.map(({ cell }) => cell)
    : keys.flat().map(cellOf);

  const references = await ask<{ column: string; onDelete: string; onUpdate: string }>(`
    SELECT k.referenced_column_name AS \`column\`, r.delete_rule AS onDelete, r.update_rule AS onUpdate
    FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
      ON k.constraint_schema = r.constraint_schema AND k.constraint_name = r.constraint_name AND k.table_name = r.table_name
    WHERE r.unique_constraint_schema = ? AND r.referenced_table_name = ? AND k.referenced_column_name IS NOT NULL`);
  return {
    name,
    columns: all.filter(
      ({ cell }) => !/(?:VIRTUAL|STORED) GENERATED/.test(find(version.columns[cell]?.name ?? "")?.extra ?? ""),
    ),
    key: (rowKey?.map(cellOf) ?? []).map((cell) => all[cell] as TargetColumn),
    uniqueCells,
    cascadesDeletes: references.some(({ onDelete }) => CASCADING.includes(onDelete)),
    cascadingCells: references
      .filter(({ onUpdate }) => CASCADING.includes(onUpdate))
      .map(({ column }) => cellOf(column))
      .filter((cell) => cell >= 0),
  };
}

function targetColumn({ name, type }: Column, cell: number, { dataType }: ReplicaColumn, table: string): TargetColumn {
  const family = familyOf(type);
  if (family === "unknown" && BINARY.test(dataType)) {
    throw new Stop(
      "sink-refused",
      `The type of ${quoteName(name)} in ${table} is not known, so its values cannot be turned into the replica's bytes.`,
      "Give a schema dump, and replay with `tailrace resume --from`.",
    );
  }
  const number = /^(?:float|double)$/.test(dataType) ? "float" : NUMERIC.test(dataType) ? "number" : "text";
  const mayBeInvalid = dataType === "enum" && !type.labels?.includes("");
  return { cell, name: quoteName(name), literal: family === "binary" ? "binary" : number, dataType, mayBeInvalid };
}
