/** A lake's tables and views in DuckDB, as Glue would have them for Athena. */
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { DuckDBConnection } from "@duckdb/node-api";
import pMap from "p-map";
import type { Log } from "../../base/runtime.ts";
import { refuse } from "../../config/refuse.ts";
import type { Catalog } from "../../iceberg/catalogs/catalog.ts";
import { canonicalPath } from "../../iceberg/file-io.ts";
import type { Table } from "../../iceberg/table.ts";
import { loadObject, OVERLAP } from "../../log/log.ts";
import { loadDescriptions } from "../../sinks/files/descriptions.ts";
import { DUCKDB, identifier } from "../../sinks/lake/dialect.ts";
import type { LakeTable } from "../../sinks/lake/history.ts";
import { latestSql, VIEW_SUFFIX } from "../../sinks/lake/latest-sql.ts";
import { hiveFolder } from "../../sinks/lake/layout.ts";
import { accessTo } from "../../sinks/lake/value-sql.ts";
import { directoryObjects } from "../../stores/directory-objects.ts";
import { checkedKey } from "../../stores/keys.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { type AttachedTable, tableAt } from "./as-of.ts";
import { filesSql } from "./files-sql.ts";
import { type Lake, layoutOf } from "./lake.ts";
import { writeLocalLake } from "./local-lake.ts";
import { lakeSteps } from "./steps.ts";

export interface Attachment {
  /** Where some tables are wanted by name, the others' files are not fetched. */
  readonly wanted?: (name: string) => boolean;
  /** The last commit-ts to be seen. */
  readonly asOfTs?: bigint | undefined;
}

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

  /** Gives the lake's tables. It can be attached again, to see what has been written since. */
  async attach(lake: Lake, attachment: Attachment = {}): Promise<AttachedTable[]> {
    const local = join(this.folder, "lake");
    if (lake.catalog) return this.attachIceberg(lake.catalog, lake.log, attachment);
    if ((await layoutOf(lake)) === "ticdc") {
      if (attachment.asOfTs !== undefined) refuse("--as-of needs an Iceberg lake, or one in the hive layout.");
      rmSync(local, { recursive: true, force: true });
      await writeLocalLake(local, "parquet", lakeSteps(lake, { describes: true })(new Map()), lake.log);
      return this.attachFolder(local, "main");
    }
    if (lake.location.startsWith("file:"))
      return this.attachFolder(fileURLToPath(lake.location), "main", attachment.asOfTs);
    return this.attachFiles(lake.store, "main", (key) => download(lake.store, key, local), attachment);
  }

  attachFolder(root: string, schema: string, asOfTs?: bigint): Promise<AttachedTable[]> {
    return this.attachFiles(directoryObjects(root), schema, async (key) => join(root, key), { asOfTs });
  }

  /** A table's two names both give its rows. */
  private async attachIceberg(catalog: Catalog, log: Log, { wanted = () => true, asOfTs }: Attachment) {
    const [{ notedTables }, { icebergViews }] = await Promise.all([
      import("./iceberg-tables.ts"),
      import("./iceberg-views.ts"),
    ]);
    const localPath = async ({ io }: Table, given: string) => {
      const [path, { store, key }] = [canonicalPath(given), io.locate(given)];
      return path.startsWith("file:") ? path.slice("file://".length) : download(store, key, join(this.folder, "lake"));
    };
    const views = await icebergViews(await notedTables(catalog), { wanted, asOfTs, log, localPath });
    if (views.length === 0)
      log.warn("No Iceberg table was found. If the lake has a catalog, give the sink's whole URI.");
    for (const { table, sql } of views)
      for (const suffix of sql ? ["", ...(table.current ? [VIEW_SUFFIX] : [])] : [])
        await this.connection.run(`CREATE OR REPLACE VIEW ${identifier(table.alias + suffix)} AS ${sql}`);
    return views.map(({ table }) => table);
  }

  private async attachFiles(
    store: ObjectStore,
    schema: string,
    pathOf: (key: string) => Promise<string>,
    { wanted = () => true, asOfTs }: Attachment,
  ): Promise<AttachedTable[]> {
    const described = async () => {
      const all = await loadDescriptions(store);
      return asOfTs === undefined ? all : pMap(all, (table) => tableAt(store, table, asOfTs), { concurrency: OVERLAP });
    };
    const files = new Map<string, string[]>();
    // A description is published before the rows that need it, but after those of a load that it ends.
    let tables = await described();
    for (let listed: LakeTable[] | undefined; !listed || startsOf(listed) !== startsOf(tables); ) {
      listed = tables;
      for (const table of needed(listed, wanted)) {
        const found = store.list(`${hiveFolder(table)}/dt=`);
        files.set(table.alias, await pMap(found, ({ key }) => pathOf(key), { concurrency: 4 }));
      }
      tables = await described();
    }

    const tableOf = (alias: string) => `memory.${identifier(schema)}.${identifier(alias)}`;
    const create = (name: string, sql: string) =>
      this.connection.run(`CREATE OR REPLACE VIEW ${tableOf(name)} AS ${sql}`);
    await this.connection.run(`CREATE SCHEMA IF NOT EXISTS ${identifier(schema)}`);
    for (const table of tables) {
      const period = asOfTs === undefined ? "" : ` WHERE ${accessTo(table.protocol, DUCKDB).ts} <= ${asOfTs}`;
      await create(table.alias, `FROM (${filesSql(table, files.get(table.alias) ?? [])})${period}`);
    }
    // While a rename is being published, the new name may be described before the former.
    const aliases = new Set(tables.map(({ alias }) => alias));
    for (const { alias, current, protocol } of tables)
      if (current?.spans.every((span) => aliases.has(span.alias)))
        await create(alias + VIEW_SUFFIX, latestSql({ current, protocol, dialect: DUCKDB, tableOf }));
    return tables;
  }
}

function startsOf(tables: readonly LakeTable[]): string {
  return JSON.stringify(
    tables.map(({ current }) => [current?.spans.map(({ fromTs }) => fromTs), current?.shards?.names]),
  );
}

/** With those that hold their rows from before a rename. */
function needed(tables: readonly LakeTable[], wanted: (name: string) => boolean): LakeTable[] {
  const named = tables.filter(({ name, alias }) => wanted(name) || wanted(alias));
  const aliases = new Set(
    named.flatMap(({ alias, current }) => [alias, ...(current?.spans.map((span) => span.alias) ?? [])]),
  );
  return tables.filter(({ alias }) => named.length === 0 || aliases.has(alias));
}

/** Data files never change, so each is fetched once. */
async function download(store: ObjectStore, key: string, folder: string): Promise<string> {
  const path = join(folder, checkedKey(key));
  if (existsSync(path)) return path;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.part`, await loadObject(store, key));
  renameSync(`${path}.part`, path);
  return path;
}
