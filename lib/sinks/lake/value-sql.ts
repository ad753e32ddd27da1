/** SQL for one value of a change: out of its file, and through any ALTER that has since changed its column's type. */
import { PERCENT_ESCAPES } from "../../codecs/hive.ts";
import { type LakeType, UNFIT_FIELD } from "../../schema/lake-types.ts";
import { type Dialect, identifier, isInstant, isTemporal, literal } from "./dialect.ts";
import type { LakeTable, Source } from "./history.ts";

/** How each protocol's table gives a change's parts. */
export interface Access {
  readonly isDelete: string;
  readonly ts: string;
  readonly seq: string;
  value(source: Source, wanted: LakeType): string;
  /** The text of a zero or impossible date, whose value is NULL. It is NULL for any other. */
  unfit(source: Source, wanted: LakeType): string;
}

interface Value {
  readonly typed: string;
  /** As MySQL prints it. */
  readonly text: string;
}

const NO_TEXT = "CAST(NULL AS varchar)";
const ZERO_TIME = "0000-00-00 00:00:00.000000";

export function accessTo(protocol: LakeTable["protocol"], dialect: Dialect): Access {
  const { field: fieldSql, ...parts } = partsOf(protocol, dialect);

  function read({ field, value, type }: Source): Value {
    if (field === undefined) return fromText(typeof value === "string" ? literal(value) : NO_TEXT, type, dialect);
    if (protocol === "parquet") return fromParquet(field, type, dialect);
    return fromText(
      protocol === "csv" && type === "text" ? unescaped(fieldSql(field)) : fieldSql(field),
      type,
      dialect,
    );
  }

  return {
    ...parts,
    value: (source, wanted) => converted(read(source), source.type, wanted, dialect),
    unfit(source, wanted) {
      const value = read(source);
      const full = `${value.text} || substr('${ZERO_TIME}', length(${value.text}) + 1)`;
      const typed = converted(value, source.type, wanted, dialect);
      return `CASE WHEN ${typed} IS NULL THEN ${wanted === "date" ? `substr(${full}, 1, 10)` : full} END`;
    },
  };
}

function partsOf(protocol: LakeTable["protocol"], { entry }: Dialect) {
  const number = (text: string) => `CAST(${text} AS bigint)`;
  if (protocol === "canal-json") {
    const field = (name: string) => entry('"data"[1]', name);
    return { isDelete: `"type" = 'DELETE'`, ts: number(entry('"_tidb"', "commitTs")), seq: '"_seq"', field };
  }
  if (protocol === "debezium") {
    const source = (name: string) => number(entry('"payload"."source"', name));
    const field = (name: string) => entry('coalesce("payload"."after", "payload"."before")', name);
    return { isDelete: `"payload"."op" = 'd'`, ts: source("commit_ts"), seq: source("row"), field };
  }
  return { isDelete: `"_op" = 'D'`, ts: '"_commit_ts"', seq: '"_seq"', field: identifier };
}

function unescaped(sql: string): string {
  return Object.entries(PERCENT_ESCAPES).reduce(
    (text, [character, code]) => `replace(${text}, '${code}', chr(${character.charCodeAt(0)}))`,
    sql,
  );
}

function fromText(text: string, type: LakeType, dialect: Dialect): Value {
  if (type === "text") return { typed: text, text };
  if (type === "binary") return { typed: `from_base64(${text})`, text: dialect.toText(`from_base64(${text})`) };
  // A zero date becomes NULL. Any other failure should be seen.
  return { typed: `${isTemporal(type) ? "TRY_CAST" : "CAST"}(${text} AS ${dialect.type(type)})`, text };
}

function fromParquet(field: string, type: LakeType, dialect: Dialect): Value {
  const typed = dialect.stored(identifier(field), type);
  const without = (ending: string, text: string) => `regexp_replace(${text}, '${ending}$', '')`;
  if (type === "binary") return { typed, text: dialect.toText(typed) };
  if (type === "float" || type === "double") return { typed, text: without("[.]0", dialect.floatText(typed)) };
  const text = `CAST(${typed} AS varchar)`;
  if (!isTemporal(type)) return { typed, text };
  const unfit = dialect.entry(dialect.jsonMap(identifier(UNFIT_FIELD)), field);
  return { typed, text: `coalesce(${without("[.]0+", text)}, ${unfit})` };
}

/** As MySQL converts. Trino refuses a cast between a number and a date even inside TRY_CAST, so those go by text. */
function converted({ typed, text }: Value, from: LakeType, to: LakeType, dialect: Dialect): string {
  const cast = (sql: string) => `TRY_CAST(${sql} AS ${dialect.type(to)})`;
  const isString = from === "text" || from === "binary";
  if (dialect.type(from) === dialect.type(to)) return typed;
  if (to === "text") return text;
  if (to === "binary") return dialect.toBytes(text);
  if (isTemporal(to)) return cast(isTemporal(from) ? typed : `TRY_CAST(${dated(text)} AS ${dialect.type("datetime")})`);
  if (!isString && !isTemporal(from)) return cast(typed);
  const digits = isString ? `trim(${text})` : `replace(replace(replace(${text}, '-', ''), ':', ''), ' ', '')`;
  const mayHaveFraction = to.includes("int") && (isString || isInstant(from));
  return cast(mayHaveFraction ? `TRY_CAST(${digits} AS decimal(38,10))` : digits);
}

/** MySQL reads 20260131 and 20260131235959 as dates too. */
function dated(text: string): string {
  const part = (from: number, length: number) => `substr(split_part(${text}, '.', 1) || '000000', ${from}, ${length})`;
  const date = `${part(1, 4)} || '-' || ${part(5, 2)} || '-' || ${part(7, 2)}`;
  const time = `${part(9, 2)} || ':' || ${part(11, 2)} || ':' || ${part(13, 2)}`;
  const isDigits = `regexp_replace(${text}, '^[0-9]{8}([0-9]{6})?([.]0*)?$', '') = ''`;
  return `CASE WHEN ${isDigits} THEN ${date} || ' ' || ${time} ELSE ${text} END`;
}
