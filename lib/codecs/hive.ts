/** The text formats of the hive layout. In all of them a value is its canonical text, or base64 if it is binary. */
import type { ByteWriter } from "../base/bytes.ts";
import { type ColumnType, familyOf } from "../model/column-type.ts";
import { ABSENT, Cells, NULL, type Row, RowBuilder } from "../model/row.ts";
import type { RowEvent, TableVersion } from "../schema/events.ts";
import { type Field, fieldOf, META_FIELDS } from "../schema/lake-types.ts";
import type { MessageCodec, RowEncoder } from "./codec.ts";
import { escapeTable } from "./csv/strings.ts";
import { binaryText } from "./csv/values.ts";
import { writeEscaped } from "./json.ts";
import { commitTsText, type LineEncoder } from "./lines.ts";

/** Athena splits at every comma and line break, quoted or not, so no value may hold one. `%` is undone last. */
export const PERCENT_ESCAPES = { ",": "%2C", '"': "%22", "\\": "%5C", "\r": "%0D", "\n": "%0A", "%": "%25" } as const;
export const OPERATION_LETTERS = { insert: "I", update: "U", delete: "D" } as const;

const ESCAPES = escapeTable(PERCENT_ESCAPES);
const COMMA = 0x2c;
const SELF_EVIDENT = new Set(["integer", "float", "text", "json", "unknown"]);
const cells = new Cells();
const builder = new RowBuilder();

export function hiveCsv({ columns }: TableVersion, fields: readonly Field[]): LineEncoder {
  const cellsByField = new Map(columns.map((column, cell) => [fieldOf(fields, column, false), cell]));
  const sources = fields.map((field) => cellsByField.get(field) ?? -1);
  const binary = columns.map(({ type }) => familyOf(type) === "binary");
  const escaped = (name: string) => name.replace(/[,"\\\r\n%]/g, (character) => PERCENT_ESCAPES[character as "%"]);
  return {
    header: Buffer.from(`${[...META_FIELDS, ...fields.map(({ name }) => escaped(name))].join(",")}\n`),
    row({ kind, transaction, before, after }, seq, out) {
      cells.load((after ?? before) as Row);
      out.text(`${OPERATION_LETTERS[kind]},${commitTsText(transaction)},${seq}`);
      for (const cell of sources) {
        const tag = cell < 0 ? ABSENT : cells.tag(cell);
        out.byte(COMMA);
        if (tag === ABSENT || tag === NULL) out.text("\\N");
        else if (binary[cell]) out.text(binaryText(cells, cell, "base64"));
        else writeEscaped(out, cells.bytes, cells.start(cell), cells.end(cell), ESCAPES);
      }
      out.byte(0x0a);
    },
  };
}

/** Declares as text whatever the protocol would turn into an index, a count of days or the like. */
export function readableJson(codec: MessageCodec, table: TableVersion): RowEncoder {
  const readable = (type: ColumnType): ColumnType =>
    SELF_EVIDENT.has(familyOf(type)) && type.scale === undefined ? type : { name: "varchar" };
  const columns = table.columns.map((column) => ({ ...column, type: readable(column.type), default: undefined }));
  const encoder = codec.forTable({ ...table, columns });
  const binary = table.columns.map(({ type }) => familyOf(type) === "binary");
  if (!binary.includes(true)) return encoder;

  function inBase64(row: Row | undefined): Row | undefined {
    if (!row) return undefined;
    cells.load(row);
    for (let cell = 0; cell < cells.count; cell++) {
      if (binary[cell] && cells.end(cell) > cells.start(cell)) builder.value(binaryText(cells, cell, "base64"));
      else builder.copy(cells, cell);
    }
    return builder.finish();
  }
  return {
    value: (event: RowEvent, seq: number, out: ByteWriter) =>
      encoder.value({ ...event, before: inBase64(event.before), after: inBase64(event.after) }, seq, out),
    claimCheck: encoder.claimCheck.bind(encoder),
  };
}
