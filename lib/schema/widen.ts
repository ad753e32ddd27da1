/** Types only ever widen as rows describe them, which is why rows of alternating shapes settle on one table. */
import { type ColumnType, familyOf, type TypeName } from "../model/column-type.ts";

const INTEGERS: readonly TypeName[] = ["tinyint", "smallint", "mediumint", "int", "bigint"];
/** Each holds every value of those before it. */
const LADDERS: readonly (readonly TypeName[])[] = [
  ["float", "double"],
  ["date", "timestamp", "datetime"],
  ["char", "varchar", "tinytext", "text", "mediumtext", "longtext"],
  ["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"],
];
const ANY_INTEGER: ColumnType = { name: "decimal", length: 20, scale: 0 };
export const MAX_DECIMAL_DIGITS = 65;

/** A type for the values of both. It is `known` itself if that will do. */
export function widen(known: ColumnType, sent: ColumnType): ColumnType {
  const families = [familyOf(known), familyOf(sent)];
  if (families.every((family) => family === "integer")) return widenInteger(known, sent);
  if (known.name === sent.name) return widenSize(known, sent);
  if (families.includes("integer") && families.includes("decimal")) {
    return known.name === "decimal" ? widenSize(known, ANY_INTEGER) : widenSize(sent, ANY_INTEGER);
  }
  const ladder = LADDERS.find((names) => names.includes(known.name) && names.includes(sent.name));
  if (ladder) {
    const [higher, lower] = ladder.indexOf(known.name) > ladder.indexOf(sent.name) ? [known, sent] : [sent, known];
    return widenSize(higher, lower);
  }
  const name = families.includes("binary") ? "longblob" : "longtext";
  return known.name === name ? known : { name };
}

function widenInteger(known: ColumnType, sent: ColumnType): ColumnType {
  const unsigned = Boolean(known.unsigned && sent.unsigned);
  const rank = (type: ColumnType) => INTEGERS.indexOf(type.name) + (type.unsigned && !unsigned ? 1 : 0);
  const name = INTEGERS[Math.max(rank(known), rank(sent))];
  if (!name) return ANY_INTEGER;
  const fitting = [known, sent].find((type) => type.name === name && Boolean(type.unsigned) === unsigned);
  return fitting ?? { name };
}

/** A size that either leaves out is no evidence of a change. */
function widenSize(known: ColumnType, sent: ColumnType): ColumnType {
  const had = new Set(known.labels);
  const added = sent.labels?.filter((label) => !had.has(label)) ?? [];
  if (added.length > 0) return { ...known, labels: [...had, ...added] };

  const scale = larger(known.scale, sent.scale);
  const wholeDigits = (type: ColumnType) => type.length && type.length - (type.scale ?? 0);
  const digits = larger(wholeDigits(known), wholeDigits(sent));
  const length =
    known.name === "decimal" && digits !== undefined
      ? Math.min(digits + (scale ?? 0), MAX_DECIMAL_DIGITS)
      : larger(known.length, sent.length);
  return length === known.length && scale === known.scale ? known : { ...known, length, scale };
}

function larger(known: number | undefined, sent: number | undefined): number | undefined {
  return known === undefined ? undefined : Math.max(known, sent ?? 0);
}
