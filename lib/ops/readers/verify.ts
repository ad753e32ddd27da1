/** Copies the source to disk as a lake of its own, and lets DuckDB compare the two latest states. */
import { join } from "node:path";
import type { Rules } from "../../rules/rules.ts";
import { columnFinder } from "../../schema/table.ts";
import type { Current, LakeTable } from "../../sinks/lake/history.ts";
import { identifier, literal, VIEW_SUFFIX, viewType } from "../../sinks/lake/latest-sql.ts";
import type { MysqlSinkConfig } from "../../sinks/mysql/options.ts";
import { connect } from "../../sinks/mysql/session.ts";
import type { ReadSecret } from "../../stores/stores.ts";
import type { Lake } from "./lake.ts";
import { writeLocalLake } from "./local-lake.ts";
import { sourceSteps, sourceTables } from "./source-rows.ts";
import { Warehouse } from "./warehouse.ts";

/** DuckDB spills to disk beyond this. */
const MEMORY_LIMIT = "2GB";
const SOURCE = "tailrace source";

export interface Verification {
  readonly lake: Lake & { location: string };
  readonly source: MysqlSinkConfig;
  readonly rules: Rules;
  readonly readSecret: ReadSecret;
  readonly folder: string;
  readonly shown: number;
}

export interface Comparison {
  readonly table: string;
  /** In the source. */
  readonly rows: number;
  /** Why rows could not be compared. */
  readonly problem?: string;
  readonly differing: number;
  readonly examples: readonly { readonly key: string; readonly how: string }[];
}

export async function* compareWithSource({
  lake,
  source,
  rules,
  readSecret,
  folder,
  shown,
}: Verification): AsyncGenerator<Comparison> {
  const warehouse = await Warehouse.open(folder, MEMORY_LIMIT);
  const inLake = (await warehouse.attach(lake)).filter((table) => table.current && rules.includes(table));
  const databases = new Set(inLake.map(({ database }) => database));
  const session = await connect(source, readSecret);
  try {
    const names = (await sourceTables(session)).filter(
      (table) => databases.has(table.database) && rules.includes(table),
    );
    await writeLocalLake(join(folder, "source"), "csv", sourceSteps(session, names, rules), lake.log);
  } finally {
    session.close();
  }
  const inSource = await warehouse.attachFolder(join(folder, "source"), SOURCE);
  const twinOf = (table: LakeTable, others: LakeTable[]) =>
    others.find(({ database, name }) => database === table.database && name === table.name);
  const ask = async (sql: string) => (await warehouse.connection.runAndReadAll(sql)).getRowsJson();

  for (const table of inLake.filter((one) => !twinOf(one, inSource))) {
    yield {
      table: `${table.database}.${table.name}`,
      rows: 0,
      problem: "it is in the lake only",
      differing: 0,
      examples: [],
    };
  }
  for (const theirs of inSource) {
    const ours = twinOf(theirs, inLake);
    const view = `${identifier(SOURCE)}.${identifier(theirs.alias + VIEW_SUFFIX)}`;
    const rows = Number((await ask(`SELECT count(*) FROM ${view}`))[0]?.[0]);
    const result = { table: `${theirs.database}.${theirs.name}`, rows, differing: 0, examples: [] };
    const problem = ours
      ? columnProblem(ours.current as Current, theirs.current as Current)
      : rows > 0 && "it is in the source only";
    if (problem || !ours) {
      yield { ...result, ...(problem && { problem }) };
      continue;
    }
    const found = await ask(
      `${differencesSql(theirs.current as Current, view, `main.${identifier(ours.alias + VIEW_SUFFIX)}`)} LIMIT ${shown}`,
    );
    yield {
      ...result,
      differing: Number(found[0]?.[2] ?? 0),
      examples: found.map(([key, how]) => ({ key: String(key), how: String(how) })),
    };
  }
}

function columnProblem(lake: Current, source: Current): string | undefined {
  const only = (one: Current, other: Current, side: string) =>
    one.columns
      .filter(({ name }) => !columnFinder(other.columns)(name))
      .map(({ name }) => `column ${name} is in the ${side} only`);
  return [...only(source, lake, "source"), ...only(lake, source, "lake")].join(", ") || undefined;
}

/** Gives each differing row's key, how it differs, and how many there are. */
function differencesSql({ columns, keys }: Current, source: string, lake: string): string {
  const names = columns.map(({ name }) => name);
  const key = keys.at(-1)?.columns.length ? (keys.at(-1)?.columns as string[]) : names;
  const place = (name: string) => `c${names.indexOf(name)}`;
  const places = names.map(place);
  const side = (view: string, weight: number) =>
    `SELECT ${weight} AS weight, ${columns.map(({ name, type }) => `TRY_CAST(${identifier(name)} AS ${viewType(type, "duckdb")}) AS ${place(name)}`)} FROM ${view}`;
  const unmatched = `SELECT sum(weight) AS weight, ${places} FROM (${side(source, 1)} UNION ALL ${side(lake, -1)}) GROUP BY ${places} HAVING sum(weight) <> 0`;
  const changed = names.map((name) => {
    const [theirs, ours] = [">", "<"].map((sign) => `any_value(${place(name)}) FILTER (weight ${sign} 0)`);
    return `CASE WHEN ${theirs} IS DISTINCT FROM ${ours} THEN ${literal(name)} END`;
  });
  const label = key.map((name) => `${literal(`${name}=`)} || coalesce(CAST(${place(name)} AS varchar), 'NULL')`);
  const how = `CASE WHEN min(weight) > 0 THEN 'missing from the lake' WHEN max(weight) < 0 THEN 'not in the source' ELSE 'differs in ' || concat_ws(', ', ${changed}) END`;
  return `SELECT concat_ws(', ', ${label}), ${how}, count(*) OVER () FROM (${unmatched}) GROUP BY ${key.map(place)} ORDER BY ${key.map(place)}`;
}
