/** What rows and SQL-less definitions teach about their table. */
import type { Shape, ShapeColumn } from "../model/change.ts";
import { UNKNOWN_TYPE } from "../model/column-type.ts";
import { type Column, columnFinder, type Table } from "./table.ts";
import { widen } from "./widen.ts";

/** Columns, types and the key only grow: a row that lacks something does not prove it gone. */
export function withShape(known: Table | undefined, shape: Shape): Table {
  if (!known || known.view) return tableOf(shape);
  const [sentAs, knownAs] = [columnFinder(shape.columns), columnFinder(known.columns)];
  const columns = [
    ...known.columns.map((column) => merged(column, sentAs(column.name), known)),
    // Earlier rows had no value for these.
    ...shape.columns.filter(({ name }) => !knownAs(name)).map((sent) => columnOf({ ...sent, nullable: true })),
  ];
  if (known.origin === "ddl") return { ...known, columns };
  return keyed({ ...known, columns }, [...known.primaryKey, ...(shape.primaryKey ?? [])]);
}

/** A definition lists every column, so what it lacks is gone. Declared types still overrule its inferred ones. */
export function withDefinition(known: Table | undefined, shape: Shape): Table {
  if (!known || known.view) return tableOf(shape);
  const [sentAs, knownAs] = [columnFinder(shape.columns), columnFinder(known.columns)];
  const columns = [
    ...shape.columns.map((sent) => {
      const column = knownAs(sent.name);
      return column && !column.inferred ? merged(column, sent, known) : columnOf(sent);
    }),
    ...known.columns.filter(({ name, generated }) => generated === "virtual" && !sentAs(name)),
  ];
  const remains = columnFinder(columns);
  const indexes = known.indexes.filter((index) => index.columns.every(remains));
  return keyed({ ...known, columns, indexes }, shape.primaryKey?.length ? shape.primaryKey : known.primaryKey);
}

function tableOf({ database, table: name, columns, primaryKey = [] }: Shape): Table {
  return keyed({ database, name, columns: columns.map(columnOf), primaryKey, indexes: [], origin: "rows" }, primaryKey);
}

function columnOf({ name, type = UNKNOWN_TYPE, nullable = true, inferred }: ShapeColumn): Column {
  return { name, type, nullable, ...(inferred && { inferred }) };
}

/** Part of a key identifies nothing, so a key with a column missing is no key. */
function keyed(table: Table, key: readonly string[]): Table {
  const parts = new Set(key.map(columnFinder(table.columns)));
  if (parts.has(undefined)) return { ...table, primaryKey: [] };
  return {
    ...table,
    columns: table.columns.map((column) => (parts.has(column) ? { ...column, nullable: false } : column)),
    primaryKey: [...parts].map((column) => (column as Column).name),
  };
}

function merged(column: Column, sent: ShapeColumn | undefined, { origin }: Table): Column {
  if (!sent) return column;
  const { inferred, ...rest } = column;
  const nullable = column.nullable || (origin === "rows" && sent.nullable === true);
  const isUntyped = column.type.name === "unknown" && !column.type.alias;
  if (!sent.type || sent.type.name === "unknown") return { ...column, nullable };
  if (isUntyped || (inferred && !sent.inferred)) return { ...rest, ...columnOf(sent), name: column.name, nullable };
  if (sent.inferred && !inferred) return { ...column, nullable };
  return { ...column, type: widen(column.type, sent.type), nullable };
}
