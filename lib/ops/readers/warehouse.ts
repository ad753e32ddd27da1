/** A lake's tables and views in DuckDB, as Glue would have them for Athena. */
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { DuckDBConnection } from "@duckdb/node-api";
import pMap from "p-map";
import { loadObject } from "../../log/log.ts";
import type { LakeType } from "../../schema/lake-types.ts";
import { loadDescriptions } from "../../sinks/files/descriptions.ts";
import type { LakeTable } from "../../sinks/lake/history.ts";
import { DUCKDB, identifier, literal, viewType } from "../../sinks/lake/dialect.ts";
import { latestSql, VIEW_SUFFIX } from "../../sinks/lake/latest-sql.ts";
import { hiveFolder } from "../../sinks/lake/layout.ts";
import { directoryObjects } from "../../stores/directory-objects.ts";
import { checkedKey } from "../../stores/keys.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import type { Lake } from "./lake.ts";
import { writeLocalLake } from "./local-lake.ts";
import { lakeSteps } from "./steps.ts";

/** Above what the largest record of a stream can grow to. */
const MAX_LINE_BYTES = 32 << 20;
const ROW = "MAP(VARCHAR, VARCHAR)";
const UNSIGNED: Partial<Record<LakeType, string>> = {
  uint8: "utinyint",
  uint16: "usmallint",
  uint32: "uinteger",
  uint64: "ubigint",
};

export class Warehouse {
  readonly connection: DuckDBConnection;
  private readonly folder: string;

  private constructor(connection: DuckDBConnection, folder: string) {
    this.connection = connection;
    this.folder = folder;
  }

  /** `folder` is for downloads and for whatever does not fit in `memoryLimit`. */
  static async open(folder: string, memoryLimit?: string): Promise<Warehouse> {
    const { DuckDBInstance } = await import("@duckdb/node-api").catch(() => {
      throw new Error("This command needs DuckDB, which is optional. Install it with: npm install @duckdb/node-api");
    });
    const offline = { autoinstall_known_extensions: "false", autoload_known_extensions: "false" };
    const instance = await DuckDBInstance.create(":memory:", {
      ...offline,
      ...(memoryLimit && { memory_limit: memoryLimit }),
      temp_directory: join(folder, "spill"),
    });
    const connection = await instance.connect();
    await connection.run("SET TimeZone = 'UTC'");
    return new Warehouse(connection, folder);
  }

  /** Gives the lake's tables. Where some are `wanted` by name, the others' files are not fetched. */
  async attach(
    lake: Lake & { location: string },
    wanted: (name: string) => boolean = () => true,
  ): Promise<LakeTable[]> {
    const local = join(this.folder, "lake");
    const all = await loadDescriptions(lake.store);
    if (all.length === 0) {
      await writeLocalLake(local, "parquet", lakeSteps(lake, false)(new Map()), lake.log);
      return this.attachFolder(local, "main");
    }
    if (lake.location.startsWith("file:")) return this.attachFolder(fileURLToPath(lake.location), "main");
    const named = all.filter(({ name, alias }) => wanted(name) || wanted(alias));
    const needed = new Set(
      named.flatMap(({ alias, current }) => [alias, ...(current?.spans.map((span) => span.alias) ?? [])]),
    );
    const prefixes = all
      .filter(({ alias }) => named.length === 0 || needed.has(alias))
      .map((table) => `${hiveFolder(table)}/`);
    // Descriptions are published before rows, so fetched after them they cover all that was fetched.
    for (const prefix of [...prefixes, "_catalog/"]) await download(lake.store, prefix, local);
    return this.attachFolder(local, "main");
  }

  /** In `main`, each table is also known by its own name: `shop.orders` beside `shop_orders`. */
  async attachFolder(root: string, schema: string): Promise<LakeTable[]> {
    const store = directoryObjects(root);
    const files = new Map<string, string[]>();
    for await (const { key } of store.list("")) {
      const folder = key.slice(0, Math.max(key.indexOf("/dt="), 0));
      if (!files.get(folder)?.push(join(root, key))) files.set(folder, [join(root, key)]);
    }
    const tables = await loadDescriptions(store);
    const nameOf = (alias: string) => `memory.${identifier(schema)}.${identifier(alias)}`;
    const statements = [`CREATE SCHEMA IF NOT EXISTS ${identifier(schema)}`];
    for (const table of tables)
      statements.push(`CREATE VIEW ${nameOf(table.alias)} AS ${changesSql(table, files.get(hiveFolder(table)) ?? [])}`);
    for (const { alias, current, protocol, database, name } of tables) {
      if (current)
        statements.push(
          `CREATE VIEW ${nameOf(alias + VIEW_SUFFIX)} AS ${latestSql({ current, protocol, dialect: DUCKDB, tableOf: nameOf })}`,
        );
      if (schema !== "main") continue;
      statements.push(`CREATE SCHEMA IF NOT EXISTS ${identifier(database)}`);
      for (const suffix of current ? ["", VIEW_SUFFIX] : [""]) {
        statements.push(
          `CREATE VIEW IF NOT EXISTS memory.${identifier(database)}.${identifier(name + suffix)} AS FROM ${nameOf(alias + suffix)}`,
        );
      }
    }
    for (const statement of statements) await this.connection.run(statement);
    return tables;
  }
}

async function download(store: ObjectStore, prefix: string, folder: string): Promise<void> {
  const fetch = async ({ key }: { key: string }) => {
    const path = join(folder, checkedKey(key));
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, await loadObject(store, key));
  };
  await pMap(store.list(prefix), fetch, { concurrency: 4 });
}

function changesSql({ protocol, fields }: LakeTable, paths: readonly string[]): string {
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
