/** Where the SQL of Athena and that of DuckDB differ. */
import type { LakeType } from "../../schema/lake-types.ts";

export interface Dialect {
  /** The type that values have while a view works on them. */
  type(type: LakeType): string;
  entry(map: string, key: string): string;
  jsonMap(text: string): string;
  toBytes(text: string): string;
  toText(bytes: string): string;
  floatText(number: string): string;
  /** From a Parquet column. */
  stored(column: string, type: LakeType): string;
  /** As the view's reader gets it. */
  shown(value: string, type: LakeType): string;
}

export const identifier = (name: string) => `"${name.replaceAll('"', '""')}"`;
export const isInstant = (type: LakeType) => type === "datetime" || type === "timestamp";
export const isTemporal = (type: LakeType) => type === "date" || isInstant(type);

/** A NUL would end the SQL, so text with one becomes an expression. Names and paths hold none, and stay plain literals. */
export function literal(text: string): string {
  if (!text.includes("\0")) return `'${text.replaceAll("'", "''")}'`;
  const escaped = literal(text.replaceAll("%", "%25").replaceAll("\0", "%00"));
  return `replace(replace(${escaped}, '%00', chr(0)), '%25', '%')`;
}

export function viewType(type: LakeType, engine: "athena" | "duckdb"): string {
  if (type === "uint64") return "decimal(20,0)";
  if (type.includes("int")) return "bigint";
  const names = {
    float: "real",
    datetime: "timestamp",
    text: "varchar",
    binary: engine === "athena" ? "varbinary" : "blob",
  };
  return names[type as keyof typeof names] ?? type;
}

export const DUCKDB: Dialect = {
  type: (type) => viewType(type, "duckdb"),
  entry: (map, key) => `${map}[${literal(key)}]`,
  jsonMap: (text) => `CAST(CAST(${text} AS json) AS map(varchar, varchar))`,
  toBytes: (text) => `encode(${text})`,
  // Bytes that are no UTF-8 must not fail every query of the table.
  toText: (bytes) => `try(decode(${bytes}))`,
  floatText: (number) => `CAST(${number} AS varchar)`,
  stored: (column, type) => `CAST(${column} AS ${viewType(type, "duckdb")})`,
  shown: (value) => value,
};

/**
 * Athena's tables and views hold times to the millisecond, though its expressions hold more.
 * With `micros`, the times of Parquet files come as the counts of microseconds that they are.
 */
export function athena(micros: boolean): Dialect {
  const typeOf = (type: LakeType) => (isInstant(type) ? "timestamp(6)" : viewType(type, "athena"));
  return {
    type: typeOf,
    entry: (map, key) => `element_at(${map}, ${literal(key)})`,
    jsonMap: (text) => `CAST(json_parse(${text}) AS map(varchar, varchar))`,
    toBytes: (text) => `to_utf8(${text})`,
    toText: (bytes) => `from_utf8(${bytes})`,
    // A cast would write 1.5 as 1.5E0.
    floatText: (number) => `nullif(format('%s', ${number}), 'null')`,
    stored(column, type) {
      const cast = `CAST(${micros && isInstant(type) ? microsText(column) : column} AS ${typeOf(type)})`;
      if (type !== "uint32" && type !== "uint64") return cast;
      // It has no unsigned types, and reads the upper half of the two widest as negative.
      const range = type === "uint32" ? "4294967296" : "DECIMAL '18446744073709551616'";
      return `CAST(CASE WHEN ${column} < 0 THEN ${cast} + ${range} ELSE ${cast} END AS ${typeOf(type)})`;
    },
    shown: (value, type) => (isInstant(type) ? `CAST(date_trunc('millisecond', ${value}) AS timestamp)` : value),
  };
}

function microsText(count: string): string {
  const rest = `(${count} % 1000 + 1000) % 1000`;
  const millis = `date_add('millisecond', (${count} - ${rest}) / 1000, TIMESTAMP '1970-01-01 00:00:00.000')`;
  return `CAST(${millis} AS varchar) || lpad(CAST(${rest} AS varchar), 3, '0')`;
}
