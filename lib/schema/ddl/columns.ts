/** What MySQL makes of a column's declaration: implied sizes, inherited character sets, silent changes of type. */
import { type ColumnType, familyOf, type TypeName } from "../../model/column-type.ts";
import type { Encoding } from "../catalog.ts";
import { holdsAllOfUnicode } from "../charsets.ts";
import type { Column } from "../table.ts";
import { columnDefault } from "./defaults.ts";
import type { ColumnAction } from "./statement.ts";

const LOBS = [
  { text: "tinytext", blob: "tinyblob", bytes: 2 ** 8 - 1 },
  { text: "text", blob: "blob", bytes: 2 ** 16 - 1 },
  { text: "mediumtext", blob: "mediumblob", bytes: 2 ** 24 - 1 },
  { text: "longtext", blob: "longblob", bytes: Number.POSITIVE_INFINITY },
] as const;
const DEFAULT_DECIMAL_DIGITS = 10;

/** The encoding that `declared` asks for, where `inherited` is the default. */
export function encodingOf(declared: Encoding, inherited: Encoding = {}): Encoding {
  const { charset, collation } = declared;
  if (collation !== undefined && collation !== "default") return { charset: collation.split("_")[0], collation };
  if (charset !== undefined && charset !== "default") return { charset, collation: undefined };
  return { charset: inherited.charset, collation: inherited.collation };
}

export function declaredColumn(action: ColumnAction, table: Encoding): Column {
  const { name, columnType, encoding, attributes } = action;
  const column: Column = Object.assign(
    { name, type: withImpliedSize(columnType), nullable: true },
    ...attributes.map(({ sets }) => sets),
  );
  const { charset, collation } = encodingOf(encoding, table);
  const isBinaryCollated = encoding.binary && encoding.collation === undefined;
  const encoded = withEncoding(column, {
    charset,
    collation: isBinaryCollated ? `${charset ?? "utf8mb4"}_bin` : collation,
  });
  const value = attributes.findLast(({ defaultValue }) => defaultValue)?.defaultValue ?? [];
  return { ...encoded, default: columnDefault(value, encoded) };
}

/** CONVERT TO keeps the number of characters that a TEXT column holds, by making it larger if need be. */
export function convertedColumn(column: Column, encoding: Encoding): Column {
  const lob = LOBS.find(({ text }) => text === column.type.name);
  if (!lob || encoding.charset === "binary") return withEncoding(column, encoding);
  const length = Math.floor(lob.bytes / bytesPerCharacter(column.charset));
  return withEncoding({ ...column, type: { ...column.type, length } }, encoding);
}

function withImpliedSize(type: ColumnType): ColumnType {
  const family = familyOf(type);
  if (family === "decimal") return { ...type, length: type.length || DEFAULT_DECIMAL_DIGITS, scale: type.scale ?? 0 };
  return family === "time" || family === "datetime" ? { ...type, scale: type.scale ?? 0 } : type;
}

function withEncoding(column: Column, encoding: Encoding): Column {
  const family = familyOf(column.type);
  if (family === "enum" || family === "set") return { ...column, ...encoding };
  if (family !== "text" && family !== "binary") return column;

  const isText = family === "text" && encoding.charset !== "binary";
  const { length, ...sizeless } = column.type;
  const declared = LOBS.find(({ text, blob }) => text === sizeless.name || blob === sizeless.name);
  const bytes = (length ?? 0) * (isText ? bytesPerCharacter(encoding.charset) : 1);
  const lob = declared && bytes > 0 ? LOBS.find((candidate) => candidate.bytes >= bytes) : declared;
  if (isText) return { ...column, ...encoding, type: lob ? { ...sizeless, name: lob.text } : column.type };
  const name = lob?.blob ?? (sizeless.name.replace("char", "binary") as TypeName);
  return { ...column, charset: undefined, collation: undefined, type: { ...(lob ? sizeless : column.type), name } };
}

/** What a TEXT or BLOB type holds; `undefined` for any other. */
export function lobBytes({ name }: ColumnType): number | undefined {
  return LOBS.find(({ text, blob }) => text === name || blob === name)?.bytes;
}

export function bytesPerCharacter(charset = "utf8mb4"): number {
  if (holdsAllOfUnicode(charset)) return 4;
  if (/^(?:utf8|utf8mb3|ujis|eucjpms)$/.test(charset)) return 3;
  return /^(?:ucs2|big5|sjis|euckr|gb2312|gbk|cp932)$/.test(charset) ? 2 : 1;
}
