/** Rows are compared in one side's types. A value that such a type would round, cut or make NULL must not pass for equal. */
import type { DuckDBConnection } from "@duckdb/node-api";
import type { LakeType } from "../../schema/lake-types.ts";
import { columnFinder } from "../../schema/table.ts";
import { identifier, viewType } from "../../sinks/lake/dialect.ts";
import type { ComparedColumn } from "./projection.ts";
import type { TakeRows } from "./stage.ts";

const TIMES: readonly LakeType[] = ["date", "datetime", "timestamp"];
const sqlType = (type: LakeType) => viewType(type, "duckdb");

export class Narrowing {
  /** The columns in which a value has not survived its cast. */
  readonly columns = new Set<string>();
  private readonly connection: DuckDBConnection;
  private readonly compared: readonly ComparedColumn[];

  constructor(connection: DuckDBConnection, compared: readonly ComparedColumn[]) {
    this.connection = connection;
    this.compared = compared;
  }

  /** Looks at rows of the columns `held` on their way to `take`. */
  watching(held: readonly ComparedColumn[], take: TakeRows): TakeRows {
    const find = columnFinder(held);
    const tests = this.compared.flatMap(({ name, type }) => {
      const own = find(name)?.type ?? type;
      return type === "text" || sqlType(own) === sqlType(type) ? [] : { name, sql: lossSql(name, own, type) };
    });
    if (tests.length === 0) return take;
    return async (relation) => {
      const found = await this.connection.runAndReadAll(
        `SELECT ${tests.map(({ sql }) => `bool_or(${sql})`)} FROM ${relation}`,
      );
      for (const [at, { name }] of tests.entries()) if (found.getRows()[0]?.[at]) this.columns.add(name);
      return take(relation);
    };
  }
}

function lossSql(name: string, from: LakeType, to: LakeType): string {
  const value = identifier(name);
  const cast = `TRY_CAST(${value} AS ${sqlType(to)})`;
  const changesAs = (type: string, through = cast) =>
    `TRY_CAST(${value} AS ${type}) IS DISTINCT FROM TRY_CAST(${through} AS ${type})`;
  // Zero dates and impossible ones are NULL on both sides.
  if (from === "text" && TIMES.includes(to))
    return `${changesAs("timestamp")} OR NOT regexp_matches(${value}, '^\\d{4}-\\d\\d-\\d\\d')`;
  const isLost = `${value} IS NOT NULL AND ${cast} IS NULL`;
  if (to === "binary") return isLost;
  // Producers send a FLOAT with all of a DOUBLE's digits, or with its shortest.
  if (to === "float") return `${isLost} OR (${changesAs("double")} AND ${changesAs("double", `${cast}::VARCHAR`)})`;
  return `${isLost} OR ${changesAs(from === "text" ? "double" : sqlType(from))}`;
}
