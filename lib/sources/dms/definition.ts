/** The table definition in a DMS control record. */
import type { ShapeColumn } from "../../model/change.ts";
import type { ColumnType } from "../../model/column-type.ts";
import { isObject, namesOf, textOf } from "../decoding/envelope.ts";
import type { Field } from "../json/field.ts";

/** By DMS's own names, which count bytes in its guides and bits in its records. */
const TYPES: readonly (readonly [RegExp, ColumnType])[] = [
  [/^BOOLEAN$/, { name: "bit", length: 1 }],
  [/^INT(?:1|2|16)$/, { name: "smallint" }],
  [/^(?:INT(?:4|32)|UINT(?:1|2|16))$/, { name: "int" }],
  [/^(?:INT(?:8|64)|UINT(?:4|32))$/, { name: "bigint" }],
  [/^UINT(?:8|64)$/, { name: "bigint", unsigned: true }],
  [/^(?:REAL4|FLOAT)$/, { name: "float" }],
  [/^(?:REAL8|DOUBLE)$/, { name: "double" }],
  [/^(?:NUMERIC|DECIMAL)$/, { name: "decimal" }],
  [/^DATE$/, { name: "date" }],
  [/^TIME$/, { name: "time" }],
  [/^(?:DATETIME|TIMESTAMP)$/, { name: "datetime" }],
  [/^W?STRING$/, { name: "varchar" }],
  [/^N?CLOB$/, { name: "longtext" }],
  [/^BYTES$/, { name: "varbinary" }],
  [/^BLOB$/, { name: "longblob" }],
];

/** No columns where the record holds no definition. */
export function definedColumns(control: Field): { columns: ShapeColumn[]; primaryKey: string[] | undefined } {
  const body = control.json();
  const definition = isObject(body) ? body["table-def"] : undefined;
  if (!isObject(definition) || !isObject(definition.columns)) return { columns: [], primaryKey: undefined };
  const columns = Object.entries(definition.columns).map(([name, column]): ShapeColumn => {
    if (!isObject(column)) throw control.isNot("a table definition");
    const wireType = textOf(column, "type");
    const type = TYPES.find(([pattern]) => pattern.test(wireType))?.[1];
    return { name, ...(type && { type, inferred: true }), nullable: column.nullable !== false };
  });
  return { columns, primaryKey: namesOf(definition, "primary-key") };
}
