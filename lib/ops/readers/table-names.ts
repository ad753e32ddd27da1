/**
 * The names that a query may use for a lake's tables. DuckDB ignores letter case and MySQL does not, so `d.t` and `d.T`
 * cannot both be views. Such tables get a schema each, and a query's exact spelling leads it there.
 */
import type { DuckDBConnection } from "@duckdb/node-api";
import { identifier, literal } from "../../sinks/lake/dialect.ts";
import type { LakeTable } from "../../sinks/lake/history.ts";
import { VIEW_SUFFIX } from "../../sinks/lake/latest-sql.ts";

const PART = String.raw`(?:"(?:[^"]|"")*"|[\w$\u0080-\uffff]+)`;
const QUALIFIED_NAME = new RegExp(String.raw`^${PART}(?:\s*\.\s*${PART})*`);

interface Name {
  readonly schema: string;
  readonly name: string;
  /** In `main`. */
  readonly view: string;
}

interface Reference {
  readonly schema_name: string;
  readonly table_name: string;
  readonly query_location: number;
}

const pathOf = (schema: string, name: string) => `memory.${identifier(schema)}.${identifier(name)}`;

/** Makes `shop.orders` known beside `shop_orders`. Returns what leads a query to the tables that it spells. */
export async function nameTables(
  connection: DuckDBConnection,
  tables: readonly LakeTable[],
): Promise<(sql: string) => Promise<string>> {
  const viewsOf = ({ current }: LakeTable) => (current ? ["", VIEW_SUFFIX] : [""]);
  const names = tables.flatMap((table) =>
    viewsOf(table).flatMap((suffix): Name[] => [
      { schema: "main", name: `${table.database}_${table.name}${suffix}`, view: table.alias + suffix },
      { schema: table.database, name: table.name + suffix, view: table.alias + suffix },
    ]),
  );
  const aliases = new Set(names.map(({ view }) => pathOf("main", view)));
  const rivals = grouped(names, ({ schema, name }) => pathOf(schema, name).toLowerCase());
  const detours = new Map<string, string>();
  const create = (schema: string, name: string, sql: string) =>
    connection.run(`CREATE SCHEMA IF NOT EXISTS ${identifier(schema)}; CREATE VIEW ${pathOf(schema, name)} AS ${sql}`);

  for (const [folded, group] of rivals) {
    const [{ schema, name, view }] = group as [Name];
    const isClear = group.length === 1 && (!aliases.has(folded) || folded === pathOf("main", view));
    const choices = group.map((rival) => rival.view).join(" or ");
    const refusal = `SELECT error(${literal(`${schema}.${name} could be more than one table. Write ${choices}.`)})`;
    if (!aliases.has(folded)) await create(schema, name, isClear ? `FROM ${pathOf("main", view)}` : refusal);
    if (isClear) continue;
    for (const [exact, [one, twin]] of grouped(group, (rival) => pathOf(rival.schema, rival.name))) {
      if (!one || twin) continue;
      const own = `tailrace ${detours.size}`;
      await create(own, one.name, `FROM ${pathOf("main", one.view)}`);
      detours.set(exact, pathOf(own, one.name));
    }
  }

  return async (sql) => {
    let bytes = Buffer.from(sql);
    for (const reference of detours.size > 0 ? await referencesIn(connection, sql) : []) {
      const detour = detours.get(pathOf(reference.schema_name || "main", reference.table_name));
      if (!detour) continue;
      const rest = bytes.toString("utf8", reference.query_location).replace(QUALIFIED_NAME, () => detour);
      bytes = Buffer.concat([bytes.subarray(0, reference.query_location), Buffer.from(rest)]);
    }
    return bytes.toString();
  };
}

/** By DuckDB's own parser, from last to first. It tells nothing of a statement that is not a query. */
async function referencesIn(connection: DuckDBConnection, sql: string): Promise<Reference[]> {
  const tree = await connection.runAndReadAll("SELECT json_serialize_sql($1::varchar)", [sql]);
  const found = new Map<number, Reference>();
  JSON.parse(String(tree.getRows()[0]?.[0]), (_, node) => {
    if (node?.type === "BASE_TABLE" && node.query_location < Buffer.byteLength(sql))
      found.set(node.query_location, node);
    return node;
  });
  return [...found.values()].sort((a, b) => b.query_location - a.query_location);
}

function grouped<T>(list: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of list) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return groups;
}
