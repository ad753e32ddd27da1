/** Chooses, once for each column of a shape, how its cells become canonical text. */

import { Refusal } from "../base/errors.ts";
import type { SourceConfig } from "../config/config.ts";
import type { Shape, ShapeColumn } from "../model/change.ts";
import { type ColumnType, familyOf, type TypeFamily } from "../model/column-type.ts";
import { type Column, qualifiedName, quoteName } from "../schema/table.ts";
import { writerOf } from "./producers.ts";
import type { ValueReader } from "./values/reader.ts";
import { untypedKeyReader } from "./values/untyped-key.ts";

export type { ValueReader };

const STRINGS = new Set<TypeFamily>(["text", "binary"]);
/** They may be sent as counts or base64. Their canonical text is ASCII, and so is the same as text and as bytes. */
const ENCODED = new Set<TypeFamily>(["decimal", "bit", "date", "time", "datetime"]);

const CHECK_SCHEMA =
  "Check the schema that Tailrace was given. Correcting it does not change a table that the changefeed has defined already: " +
  "start again into an empty sink, with a new --state or with `tailrace resume --from`.";

/** `sent` is what the record says of the column, and `column` what the catalog knows. */
export function valueReader(shape: Shape, sent: ShapeColumn, column: Column, source: SourceConfig): ValueReader {
  const type = typeToRead(sent, column.type);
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
  return type.name === "unknown" && shape.primaryKey?.includes(sent.name) ? untypedKeyReader(reader) : reader;
}

/**
 * A column whose type changes without an ALTER is widened to text or bytes, but its cells are still encoded as the record says.
 * And an index means what it meant when the record was written, so labels that came with it go first.
 */
function typeToRead(sent: ShapeColumn, known: ColumnType): ColumnType {
  if (sent.type && STRINGS.has(familyOf(known)) && ENCODED.has(familyOf(sent.type))) return sent.type;
  if (sent.type?.labels && familyOf(known) === "text") return sent.type;
  const labels = sent.type && familyOf(sent.type) === familyOf(known) ? sent.type.labels : undefined;
  return labels ? { ...known, labels } : known;
}

/** Without labels, which are as private as values. */
function typeName({ name, scale, unsigned }: ColumnType): string {
  return name.toUpperCase() + (unsigned ? " UNSIGNED" : "") + (scale === undefined ? "" : ` with scale ${scale}`);
}
