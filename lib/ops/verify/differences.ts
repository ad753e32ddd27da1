/** The rows in which two views in DuckDB differ. */
import type { DuckDBConnection } from "@duckdb/node-api";
import { identifier, literal, viewType } from "../../sinks/lake/dialect.ts";
import type { Current } from "../../sinks/lake/history.ts";
import { DROPPED, type Leeway, type Named } from "./leeway.ts";

export interface Sides {
  /** The source's columns and key. */
  readonly current: Current;
  /** Qualified names of views. A sink that lacks the table has none. */
  readonly source: string;
  readonly sink: string | undefined;
  readonly sinkKind: "lake" | "replica";
  readonly leeway: Leeway | undefined;
}

export interface Differences {
  readonly differing: number;
  /** Those that event filters explain, which are not among the `differing`. */
  readonly filtered?: number;
  readonly examples: readonly { readonly key: string; readonly how: string }[];
}

type Found = [key: string, how: string, total: string, source: Texts | null, sink: Texts | null];
type Texts = (string | null)[];

export async function findDifferences(connection: DuckDBConnection, sides: Sides, shown: number): Promise<Differences> {
  const { leeway, current } = sides;
  const result = await connection.stream(differencesSql(sides) + (leeway ? "" : ` LIMIT ${shown}`));
  const examples: Differences["examples"][number][] = [];
  let [total, filtered] = [0, 0];
  for await (const rows of result.yieldRowsJson()) {
    for (const [key, how, count, source, sink] of rows as Found[]) {
      total = Number(count);
      if (leeway?.explains(named(source, current), named(sink, current))) filtered++;
      else if (examples.length < shown) examples.push({ key, how });
    }
  }
  return { differing: total - filtered, ...(filtered > 0 && { filtered }), examples };
}

function named(texts: Texts | null, { columns }: Current): Named | undefined {
  // DuckDB prints bytes outside ASCII as \xFF.
  const bytes = (text: string) => text.replace(/\\x(..)/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const entries = texts?.map((text, at) => [
    columns[at]?.name,
    text && columns[at]?.type === "binary" ? bytes(text) : text,
  ]);
  return entries && Object.fromEntries(entries);
}

/** Gives a `Found` for each key at which the rows differ. */
function differencesSql({ current: { columns: all, keys }, source, sink, sinkKind, leeway }: Sides): string {
  const columns = all.filter(({ name }) => name !== DROPPED.name);
  const names = columns.map(({ name }) => name);
  const key = keys.at(-1)?.columns.length ? (keys.at(-1)?.columns as string[]) : names;
  const place = (name: string) => `c${names.indexOf(name)}`;
  const places = names.map(place);
  const values = columns.map(
    ({ name, type }) => `TRY_CAST(${identifier(name)} AS ${viewType(type, "duckdb")}) AS ${place(name)}`,
  );
  const both = [
    `SELECT 1 AS weight, ${leeway ? identifier(DROPPED.name) : "NULL"} AS dropped, ${values} FROM ${source}`,
    ...(sink ? [`SELECT -1, NULL, ${values} FROM ${sink}`] : []),
  ].join(" UNION ALL ");
  const unmatched = `SELECT sum(weight) AS weight, max(dropped) AS dropped, ${places} FROM (${both}) GROUP BY ${places} HAVING sum(weight) <> 0`;

  const on = (side: ">" | "<", value: string) => `any_value(${value}) FILTER (weight ${side} 0)`;
  const changed = names.map(
    (name) => `CASE WHEN ${on(">", place(name))} IS DISTINCT FROM ${on("<", place(name))} THEN ${literal(name)} END`,
  );
  const label = key.map((name) => `${literal(`${name}=`)} || coalesce(CAST(${place(name)} AS varchar), 'NULL')`);
  const how = `CASE WHEN min(weight) > 0 THEN 'missing from the ${sinkKind}' WHEN max(weight) < 0 THEN 'not in the source' ELSE 'differs in ' || concat_ws(', ', ${changed}) END`;
  const texts = leeway ? `[${[...places, "dropped"].map((value) => `CAST(${value} AS varchar)`)}]` : "NULL";
  return `SELECT concat_ws(', ', ${label}), ${how}, count(*) OVER (), ${on(">", texts)}, ${on("<", texts)}
    FROM (${unmatched}) GROUP BY ${key.map(place)} ORDER BY ${key.map(place)}`;
}
