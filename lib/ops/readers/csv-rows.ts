import { Refusal } from "../../base/errors.ts";
import { csvMetaColumns } from "../../codecs/csv/encoder.ts";
import { csvRecords } from "../../codecs/csv/reader.ts";
import { familyOf } from "../../model/column-type.ts";
import { doubleText } from "../../model/float.ts";
import { packRow } from "../../model/row.ts";
import type { TableVersion } from "../../schema/events.ts";
import { type Column, quoteName } from "../../schema/table.ts";
import type { FileSinkConfig } from "../../sinks/files/options.ts";
import type { LakeRow } from "./lake-row.ts";

const META = "ticdc-meta$";
const KINDS = new Map<unknown, LakeRow["kind"]>([
  ["I", "insert"],
  ["U", "update"],
  ["D", "delete"],
]);
const FORMS = {
  integer: /^-?\d+$/,
  float: /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i,
  hex: /^[\da-f]*$/i,
  base64: /^[\w+/]*={0,2}$/,
};

export function* csvRows(
  bytes: Buffer,
  { columns }: TableVersion,
  { csv, terminator }: FileSinkConfig,
): Generator<LakeRow> {
  const readers = columns.map((column) => valueReader(column, csv.binaryEncoding));
  const names = columns.map(({ name }) => name.toLowerCase());
  let meta: readonly (string | null)[] = csvMetaColumns(csv);
  let [isFirst, oldRow] = [true, undefined as LakeRow["before"]];
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  // A header quotes only the names that need it.
  const quotesAllText = (first: string) => KINDS.has(first);
  for (const fields of csvRecords(text, { ...csv, terminator, quotesAllText })) {
    const isHeader = isFirst && fields[0] === `${META}operation`;
    if (isFirst && csv.header && !isHeader) throw new Refusal("it has no header.");
    isFirst = false;
    if (isHeader) {
      meta = fields.slice(0, -names.length);
      const matches = fields.slice(meta.length).every((name, at) => name?.toLowerCase() === names[at]);
      if (matches && meta.length >= 3 && meta.every((name) => name?.startsWith(META) || name === "_seq")) continue;
      throw new Refusal(
        `its header does not list the selected columns, ${columns.map(({ name }) => quoteName(name)).join(", ")}.`,
      );
    }
    const kind = KINDS.get(fields[0]);
    const expected = meta.length + names.length;
    if (!kind || fields.length !== expected)
      throw new Refusal(`it has ${fields.length} fields where ${expected} are expected, or no operation.`);
    const ts = fields[meta.indexOf(`${META}commit-ts`)] ?? "0";
    if (!/^\d+$/.test(ts)) throw new Refusal("its commit-ts is not a number.");
    const row = packRow(
      readers.map((read, at) => (fields[meta.length + at] === null ? null : read(fields[meta.length + at] as string))),
    );
    const isUpdate = fields[meta.indexOf(`${META}is-update`)] === "true";
    if (isUpdate && kind === "delete") oldRow = row;
    else if (kind === "delete") yield { kind, commitTs: BigInt(ts), before: row };
    else
      yield {
        kind: isUpdate ? "update" : kind,
        commitTs: BigInt(ts),
        before: isUpdate ? oldRow : undefined,
        after: row,
      };
  }
}

function valueReader({ name, type }: Column, binaryEncoding: "base64" | "hex"): (text: string) => string {
  const checked = (form: keyof typeof FORMS, text: string) => {
    if (FORMS[form].test(text)) return text;
    throw new Refusal(`the value of ${quoteName(name)} is not in the form of ${form}.`);
  };
  switch (familyOf(type)) {
    case "integer":
    case "bit":
    case "year":
      return (text) => checked("integer", text);
    case "float":
      return (text) => doubleText(Number(checked("float", text)));
    case "binary":
      return (text) => Buffer.from(checked(binaryEncoding, text), binaryEncoding).toString("latin1");
    default:
      return (text) => text;
  }
}
