/** How the rows of a table version go into the replica's table. The replica's own definition has the last word. */

import { Stop } from "../../base/errors.ts";
import { type Log, warningOnce } from "../../base/runtime.ts";
import { type ColumnType, familyOf } from "../../model/column-type.ts";
import { columnSql, createTableSql } from "../../schema/create-table.ts";
import type { TableVersion } from "../../schema/events.ts";
import { type Column, columnFinder, qualifiedName, quoteName, type Table } from "../../schema/table.ts";
import { parseTypeText, typeText } from "../../schema/type-text.ts";
import type { Session } from "../../stores/mysql/session.ts";
import { type Definition, type ReplicaColumn, readDefinition, readReferences } from "./definition.ts";
import { hazardsOf } from "./hazards.ts";
import { choosesCollations, mayPadWrongly, withoutPadding } from "./padding.ts";

export interface TargetColumn {
  readonly cell: number;
  /** Quoted. */
  readonly name: string;
  readonly literal: "number" | "float" | "binary" | "text";
  /** The replica's type, without sizes. */
  readonly dataType: string;
  /** An ENUM, whose invalid value MySQL takes only outside strict mode. */
  readonly mayBeInvalid: boolean;
  /** Every UPDATE must assign it, or the replica's clock does. */
  readonly onUpdateNow: boolean;
}

export interface Target {
  /** Qualified and quoted. */
  readonly name: string;
  /** Without those that the replica generates. */
  readonly columns: readonly TargetColumn[];
  /** Empty for a table without a key. */
  readonly key: readonly TargetColumn[];
  /** For an old row that lacks part of `key`: the replica's other keys, and the source's. */
  readonly otherKeys: readonly (readonly TargetColumn[])[];
  /** Cells in any unique key. */
  readonly uniqueCells: readonly number[];
  /** Those of them in which the replica may take two of the source's values for one. */
  readonly paddedCells: readonly number[];
  /** Whether other tables' rows follow a delete here, and which cells they follow an update of. */
  readonly cascadesDeletes: boolean;
  readonly cascadingCells: readonly number[];
  /** Only a generated value can fail to fit, and the source has then cut it too. */
  readonly isLenient: boolean;
}

/** The replica lacks the table or some of its columns, and `createMissing` may make them. */
export class Creatable extends Error {
  readonly version: TableVersion;

  constructor(version: TableVersion) {
    super();
    this.version = version;
  }
}

const NUMERIC = /int$|^(?:decimal|bit|year)$/;
const BINARY = /blob|binary|geom|point|linestring|polygon/;

/** Remembers them from round to round. Clear it when a definition may have changed. */
export class Targets {
  private readonly known = new Map<string, Target>();
  /** Hazards are looked for whenever a table is described, and each is told once. */
  private readonly warn: (hazard: string) => void;

  constructor(log: Log) {
    this.warn = warningOnce(log);
  }

  async of(session: Session, version: TableVersion, mayCreate: boolean): Promise<Target> {
    const id = JSON.stringify([version.table.database, version.table.name, version.columns, version.keyCells]);
    const known = this.known.get(id);
    if (known) return known;
    const target = await describeTarget(session, version, mayCreate);
    for (const warning of await hazardsOf(session, version.table, target.key.length > 0)) this.warn(warning);
    this.known.set(id, target);
    return target;
  }

  clear(): void {
    this.known.clear();
  }
}

export async function describeTarget(session: Session, version: TableVersion, mayCreate: boolean): Promise<Target> {
  const name = qualifiedName(version.table);
  const definition = await readDefinition(session, version.table);
  const missing = missingColumns(version, definition);
  if (missing.length > 0 && mayCreate) throw new Creatable(version);
  if (missing.length > 0) {
    const names = missing.map((column) => quoteName(column.name));
    const lacks = definition.columns.length === 0 ? `no table ${name}` : `no column ${names} in ${name}`;
    throw new Stop("sink-refused", `The replica has ${lacks}.`, "Create it, or set create-tables=true, and resume.");
  }

  const find = columnFinder(definition.columns);
  const theirs = version.columns.map((column) => find(column.name) as ReplicaColumn);
  const all = version.columns.map((column, cell) => targetColumn(column, cell, theirs[cell] as ReplicaColumn, name));
  const cellOf = ({ column }: { column: string }) => theirs.indexOf(find(column) as ReplicaColumn);
  const [key = [], ...otherKeys] = definition.rowKeys
    .map((parts) => parts.map(cellOf))
    .filter((cells) => !cells.includes(-1));
  const columnsAt = (cells: readonly number[]) => cells.map((cell) => all[cell] as TargetColumn);
  const uniqueCells = definition.uniqueKeys.flat().map(cellOf);
  const references = await readReferences(session, version.table, "parent");
  return {
    name,
    columns: all.filter(({ cell }) => !theirs[cell]?.generated),
    key: columnsAt(key),
    otherKeys: [...otherKeys, version.keyCells].filter((cells) => cells.length > 0).map(columnsAt),
    // A key over an expression or a virtual column can change with any cell.
    uniqueCells: uniqueCells.includes(-1) ? all.map(({ cell }) => cell) : uniqueCells,
    paddedCells: version.columns.flatMap((column, cell) =>
      uniqueCells.includes(cell) && mayPadWrongly(version.table, column, theirs[cell] as ReplicaColumn) ? cell : [],
    ),
    cascadesDeletes: references.some(({ followsDeletes }) => followsDeletes),
    cascadingCells: references
      .filter(({ followsUpdates }) => followsUpdates)
      .map(cellOf)
      .filter((cell) => cell >= 0),
    isLenient:
      definition.columns.some(({ generated }) => generated) &&
      definition.columns.every((column) => column.generated || isDeclaredAlike(column, version.table)),
  };
}

/** This is DDL, which commits. */
export async function createMissing(session: Session, version: TableVersion, log: Log): Promise<void> {
  const { table } = version;
  const [name, database] = [qualifiedName(table), quoteName(table.database)];
  const definition = await readDefinition(session, table);
  if (definition.columns.length === 0) {
    const sql = createTableSql(table);
    const create = choosesCollations({ sql, after: table }) ? await withoutPadding(session, sql) : sql;
    await session.query(`CREATE DATABASE IF NOT EXISTS ${database}; USE ${database}; ${create}`);
    const keyless =
      version.keyCells.length === 0 && table.origin === "rows" ? " No key of it is known: add the source's." : "";
    log.warn(`The replica had no table ${name}, which is created without foreign keys or partitions.${keyless}`);
    return;
  }
  const added = missingColumns(version, definition).map(
    (column) => `ADD COLUMN ${columnSql({ ...column, nullable: true }, table)}`,
  );
  await session.query(`ALTER TABLE ${name} ${added}`);
}

function missingColumns({ columns }: TableVersion, definition: Definition): Column[] {
  const find = columnFinder(definition.columns);
  return columns.filter(({ name }) => !find(name));
}

/** Whether every value that the source's column can hold fits the replica's, since they are the same. */
function isDeclaredAlike({ name, type, nullable, charset }: ReplicaColumn, table: Table): boolean {
  const source = columnFinder(table.columns)(name);
  if (!source || source.inferred || source.nullable !== nullable) return false;
  const isSameCharset = !charset || charset === "utf8mb4" || charset === (source.charset ?? table.charset);
  const text = (one: ColumnType) => typeText(/integer|year/.test(familyOf(one)) ? { ...one, length: undefined } : one);
  return isSameCharset && text(parseTypeText(type)) === text(source.type);
}

function targetColumn({ name, type }: Column, cell: number, theirs: ReplicaColumn, table: string): TargetColumn {
  const { dataType, onUpdateNow } = theirs;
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
  const literal = family === "binary" ? "binary" : number;
  return { cell, name: quoteName(name), literal, dataType, mayBeInvalid, onUpdateNow };
}
