/** The lines of encoder.ts as templates, which the kernel fills in. */
import { familyOf, type TypeFamily } from "../../model/column-type.ts";
import type { TableVersion } from "../../schema/events.ts";
import type { Column } from "../../schema/table.ts";
import { BARE, BINARY, COMMIT_TS, FLOAT, SEQ, STRING, UNTYPED } from "../field-styles.ts";
import { forEachKind, type LineTemplate } from "../lines.ts";
import type { CsvOptions } from "./options.ts";

const STYLES: Partial<Record<TypeFamily, number>> = {
  integer: BARE,
  bit: BARE,
  year: BARE,
  float: FLOAT,
  binary: BINARY,
  unknown: UNTYPED,
};

export function styleOf({ type }: Column): number {
  return STYLES[familyOf(type)] ?? STRING;
}

/** `undefined` for options whose lines have no template. */
export function csvTemplates(options: CsvOptions, terminator: string) {
  if (options.quote !== '"' || options.outputOldValue) return undefined;
  const marks = {
    delimiter: Buffer.from(options.delimiter),
    nullMarker: Buffer.from(options.nullMarker),
    closings: forEachKind(Buffer.from(terminator)),
  };
  const leading = [
    ...(options.includeCommitTs ? [{ style: COMMIT_TS }] : []),
    ...(options.includeSeq ? [{ style: SEQ }] : []),
  ];
  const quoted = (text: string) => `"${text.replaceAll('"', '""')}"`;
  return ({ table, columns }: TableVersion): LineTemplate => {
    const names = [table.name, table.database].map(quoted).join(options.delimiter);
    const opening = (letter: string) => Buffer.from(`"${letter}"${options.delimiter}${names}`);
    return {
      ...marks,
      openings: { insert: opening("I"), update: opening("U"), delete: opening("D") },
      fields: [...leading, ...columns.map((column, cell) => ({ style: styleOf(column), cell }))],
    };
  };
}
