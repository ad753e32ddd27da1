/** DuckDB's query for a hive table's files, with the columns that Glue gives Athena. */
import { statSync } from "node:fs";
import type { LakeType } from "../../schema/lake-types.ts";
import { identifier, literal, viewType } from "../../sinks/lake/dialect.ts";
import type { LakeTable } from "../../sinks/lake/history.ts";

/** Above what the largest record of a stream can grow to. */
const MAX_LINE_BYTES = 32 << 20;
const ROW = "MAP(VARCHAR, VARCHAR)";
const UNSIGNED: Partial<Record<LakeType, string>> = {
  uint8: "utinyint",
  uint16: "usmallint",
  uint32: "uinteger",
  uint64: "ubigint",
};

export function filesSql({ protocol, fields }: LakeTable, paths: readonly string[]): string {
  const meta = [
    ["_op", "varchar"],
    ["_commit_ts", "bigint"],
    ["_seq", "integer"],
  ];
  const typeOf = (type: LakeType) =>
    UNSIGNED[type] ?? (type === "timestamp" ? "timestamptz" : viewType(type, "duckdb"));
  const named = fields.filter(({ digest }) => digest === undefined);
  const columns = {
    csv: [...meta, ...fields.map(({ name }) => [name, "varchar"])],
    parquet: [...meta, ...named.map(({ name, type }) => [name, typeOf(type)]), ["_unfit", "varchar"]],
    "canal-json": [
      ["type", "varchar"],
      ["data", `${ROW}[]`],
      ["old", `${ROW}[]`],
      ["_tidb", ROW],
      ["_seq", "integer"],
    ],
    debezium: [["payload", `STRUCT(op VARCHAR, "before" ${ROW}, "after" ${ROW}, source ${ROW})`]],
  }[protocol] as [string, string][];

  const all: [string, string][] = [...columns, ["dt", "varchar"]];
  const empty = `SELECT ${all.map(([name, type]) => `CAST(NULL AS ${type}) AS ${identifier(name)}`)} WHERE false`;
  if (paths.length === 0) return empty;
  const files = `[${paths.map(literal)}], hive_partitioning = true, hive_types_autocast = false`;
  // DuckDB takes buffers in proportion to this, for every scan.
  const longest = paths.reduce(
    (bytes, path) => Math.max(bytes, path.endsWith(".gz") ? MAX_LINE_BYTES : statSync(path).size),
    1 << 20,
  );
  const lineBytes = Math.min(longest, MAX_LINE_BYTES);
  const declared = `columns = {${columns.map(([name, type]) => `${literal(name)}: ${literal(type)}`)}}`;
  const csv = `auto_detect = false, header = false, skip = 1, delim = ',', quote = '', escape = '', nullstr = '\\N', null_padding = true`;
  const rows =
    protocol === "parquet"
      ? `(${empty} UNION ALL BY NAME FROM read_parquet(${files}, union_by_name = true))`
      : protocol === "csv"
        ? `read_csv(${files}, ${declared}, ${csv}, max_line_size = ${lineBytes}, buffer_size = ${2 * lineBytes})`
        : `read_json(${files}, ${declared}, format = 'newline_delimited', maximum_object_size = ${lineBytes})`;
  return `SELECT ${all.map(([name]) => identifier(name))} FROM ${rows}`;
}
