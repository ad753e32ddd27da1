/** The types that a lake's tables have, whichever format holds them. */
import { type ColumnType, familyOf, type TypeName } from "../model/column-type.ts";
import type { Column } from "./table.ts";

export type LakeType =
  | `${"int" | "uint"}${8 | 16 | 32 | 64}`
  | `decimal(${number},${number})`
  | "float"
  | "double"
  | "date"
  | "datetime"
  | "timestamp"
  | "binary"
  | "text";

/** A place for values in a table's files. Places are only ever added, so that older files keep their meaning. */
export interface Field {
  readonly name: string;
  readonly type: LakeType;
  /** The column whose values it has held, in lower case. Left out once nothing may name that column. */
  readonly column?: string | undefined;
  /** Stands in for a name that is gone, so that it is not used again for another type. */
  readonly digest?: number | undefined;
}

export const META_FIELDS = ["_op", "_commit_ts", "_seq"] as const;
/** In a Parquet file, the values that their column's type cannot hold, as a JSON object. */
export const UNFIT_FIELD = "_unfit";
/** The most that Athena, Spark and DuckDB take. */
const MAX_DECIMAL_DIGITS = 38;
const INTEGER_BITS: Partial<Record<TypeName, 8 | 16 | 32>> = { tinyint: 8, smallint: 16, mediumint: 32, int: 32 };

export function lakeTypeOf(type: ColumnType): LakeType {
  switch (familyOf(type)) {
    case "integer":
      return `${type.unsigned ? "uint" : "int"}${INTEGER_BITS[type.name] ?? 64}`;
    case "bit":
      return "uint64";
    case "year":
      return "int16";
    case "decimal":
      return type.length && type.length <= MAX_DECIMAL_DIGITS ? `decimal(${type.length},${type.scale ?? 0})` : "text";
    case "float":
    case "date":
    case "datetime":
      return type.name as LakeType;
    case "binary":
      return "binary";
    // TIME too, which is a span of up to 838 hours and no time of day.
    default:
      return "text";
  }
}

/** Adds a field for each column that has none. With `typed`, a field holds only one type. */
export function withFields(
  known: readonly Field[],
  columns: readonly Column[],
  typed: boolean,
  digestOf: (name: string) => number = () => 0,
): Field[] {
  const fields = [...known];
  const taken = new Set([...META_FIELDS, UNFIT_FIELD, "dt", ...known.map(({ name }) => name.toLowerCase())]);
  const retired = new Set(known.flatMap(({ digest }) => digest ?? []));
  for (const column of columns) {
    const type = typed ? lakeTypeOf(column.type) : "text";
    if (fieldOf(known, column, typed)) continue;
    let name = column.name;
    for (let count = 2; taken.has(name.toLowerCase()) || retired.has(digestOf(name)); count++)
      name = `${column.name}_${count}`;
    taken.add(name.toLowerCase());
    fields.push({ name, type, column: column.name.toLowerCase() });
  }
  return fields;
}

export function fieldOf(fields: readonly Field[], { name, type }: Column, typed: boolean): Field | undefined {
  const column = name.toLowerCase();
  return fields.find((field) => field.column === column && (!typed || field.type === lakeTypeOf(type)));
}
