/** Chooses, once for each column of a shape, how its cells become canonical text. */

import { Refusal } from "../base/errors.ts";
import type { SourceConfig } from "../config/config.ts";
import type { Shape, ShapeColumn } from "../model/change.ts";
import { type ColumnType, familyOf, type TypeFamily } from "../model/column-type.ts";
import { type Column, qualifiedName, quoteName } from "../schema/table.ts";
import { writerOf } from "./producers.ts";
import { inUtf8 } from "./values/binary.ts";
import type { ValueReader } from "./values/reader.ts";
import { untypedKeyReader } from "./values/untyped-key.ts";

export type { ValueReader };

/** They may be sent as counts or base64. */
const ENCODED = new Set<TypeFamily>(["decimal", "bit", "date", "time", "datetime"]);
/** Bytes may be sent under any of these, as a string of base64 for one. */
const MAY_BE_BYTES = new Set<TypeFamily>(["binary", "text", "unknown", "vector"]);
/** Of the others, only these have text that is not ASCII, and so is not the same as its bytes. */
const UNICODE = new Set<TypeFamily>(["enum", "set", "json"]);

const CHECK_SCHEMA =
  "Check the schema that Tailrace was given. Correcting it does not change a table that the changefeed has defined already: " +
  "start again into an empty sink, with a new --state or with `tailrace resume --from`.";

/** `sent` is what the record says of the column, and `column` what the catalog knows. */
export function valueReader(shape: Shape, sent: ShapeColumn, column: Column, source: SourceConfig): ValueReader {
  const type = typeToRead(sent.type, column.type);
  const table = qualifiedName({ database: shape.database, name: shape.table });
  const refusal = (problem = `does not fit its type, ${typeName(type)}`, cure = CHECK_SCHEMA) =>
    new Refusal(`A value of column ${quoteName(column.name)} in ${table} ${problem}. ${cure}`);
  const reader = writerOf(shape.format).valueReader({
    type,
    wire: sent.wire,
    dialect: shape.dialect,
    source,
    refusal,
  });
  if (familyOf(column.type) === "binary" && UNICODE.has(familyOf(type))) return inUtf8(reader);
  return type.name === "unknown" && shape.primaryKey?.includes(sent.name) ? untypedKeyReader(reader) : reader;
}

/**
 * A column whose type changes without an ALTER is widened to text or bytes, but its cells are still encoded as the record says.
 * And an index means what it meant when the record was written, so labels that came with it go first.
 */
function typeToRead(sent: ColumnType | undefined, known: ColumnType): ColumnType {
  if (!sent) return known;
  const [family, sentFamily] = [familyOf(known), familyOf(sent)];
  if (family === "text" && (ENCODED.has(sentFamily) || sent.labels)) return sent;
  if (family === "binary" && !MAY_BE_BYTES.has(sentFamily)) return sent;
  return family === sentFamily && sent.labels ? { ...known, labels: sent.labels } : known;
}

/** Without labels, which are as private as values. */
function typeName({ name, scale, unsigned }: ColumnType): string {
  return name.toUpperCase() + (unsigned ? " UNSIGNED" : "") + (scale === undefined ? "" : ` with scale ${scale}`);
}
