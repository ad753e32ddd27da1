/** DuckDB's query for each table of an Iceberg lake. Tailrace plans the scan, so DuckDB needs no extension. */
import pMap from "p-map";
import type { Log } from "../../base/runtime.ts";
import type { DataFile } from "../../iceberg/data-file.ts";
import { currentSchema, currentSnapshot, type Snapshot, schemaById } from "../../iceberg/metadata.ts";
import { planScan } from "../../iceberg/scan.ts";
import type { Table } from "../../iceberg/table.ts";
import { lakeTypeOf } from "../../schema/lake-types.ts";
import { HiveTables } from "../../sinks/files/hive-tables.ts";
import { COMMIT_TS, CONDITION, type LakeColumn } from "../../sinks/iceberg/properties.ts";
import { identifier, literal, viewType } from "../../sinks/lake/dialect.ts";
import type { Current } from "../../sinks/lake/history.ts";
import { type AttachedTable, notKept, timeOf } from "./as-of.ts";
import { columnsAmong, type NotedTable } from "./iceberg-tables.ts";

const HISTORY_SUFFIX = "__history";
const DOWNLOADS_AT_ONCE = 4;

export interface Viewing {
  readonly wanted: (name: string) => boolean;
  readonly asOfTs: bigint | undefined;
  readonly log: Log;
  /** Where DuckDB finds a file. */
  localPath(table: Table, path: string): Promise<string>;
}

/** A table that has no rows to show at that time has no `sql`. */
export async function icebergViews(noted: readonly NotedTable[], viewing: Viewing) {
  const { wanted, asOfTs, log } = viewing;
  const aliases = new HiveTables([], false);
  const named = noted.map((one) => {
    const { database, name, history } = one.notes.table;
    const start = { protocol: "parquet", firstDate: "", version: one.notes.progress.commitTs } as const;
    return { ...one, blank: aliases.blank({ database, name: history ? name + HISTORY_SUFFIX : name }, start) };
  });
  const isWanted = ({ blank }: (typeof named)[number]) => wanted(blank.name) || wanted(blank.alias);
  const wantsAll = !named.some(isWanted);

  const views: { table: AttachedTable; sql?: string }[] = [];
  for (const one of named) {
    const { table, notes, blank } = one;
    const isRead = wantsAll || isWanted(one);
    const isHistory = notes.table.history === true;
    const then = stateAt(one, isHistory ? undefined : asOfTs);
    if (typeof then === "string") {
      views.push({ table: { ...blank, absence: then } });
      continue;
    }
    const { snapshot, earlierTs } = then;
    const schema = earlierTs === undefined ? undefined : schemaById(table.metadata, snapshot?.["schema-id"]);
    const { fields } = schema ?? currentSchema(table.metadata);
    const columns = columnsAmong(fields, notes.definition);
    if (asOfTs !== undefined && !isHistory && isWanted(one)) tellOfSnapshot(one, then, log);
    const rows = await rowsSql(table, isRead ? snapshot : undefined, columns, viewing);
    const period = isHistory && asOfTs !== undefined ? ` WHERE "_commit_ts" <= ${asOfTs}` : "";
    views.push({
      table: {
        ...blank,
        current: isHistory ? undefined : currentOf(columns, one),
        reachedTs: notes.progress.commitTs,
        loading: notes.loads?.length ? true : undefined,
      },
      sql: `FROM (${rows})${period}`,
    });
  }
  return views;
}

interface State {
  readonly snapshot?: Snapshot | undefined;
  /** Left out for the present. */
  readonly earlierTs?: bigint;
}

function tellOfSnapshot({ notes }: NotedTable, { snapshot, earlierTs }: State, log: Log): void {
  const name = `${notes.table.database}.${notes.table.name}`;
  const time = timeOf(earlierTs ?? BigInt(notes.progress.commitTs));
  log.info(`${name} is shown as of ${time}, its last snapshot up to that time.`);
  const condition = earlierTs !== undefined && snapshot?.summary[CONDITION];
  if (condition) log.warn(`${name} was ${condition} at that time, so it may differ from what its source held.`);
}

/** Or else why there is none. A snapshot without a commit-ts is another engine's compaction, and shows nothing new. */
function stateAt({ table: { metadata }, notes }: NotedTable, ts: bigint | undefined): State | string {
  if (ts === undefined || ts >= BigInt(notes.progress.commitTs)) {
    return notes.gone
      ? `${notes.table.database}.${notes.table.name} has been dropped or renamed.`
      : { snapshot: currentSnapshot(metadata) };
  }
  const stamped = metadata.snapshots.flatMap((snapshot) => {
    const commitTs = snapshot.summary[COMMIT_TS];
    return commitTs ? { snapshot, earlierTs: BigInt(commitTs) } : [];
  });
  const firstTs = stamped[0]?.earlierTs ?? BigInt(notes.progress.commitTs);
  const then = stamped.findLast(({ earlierTs }) => earlierTs <= ts);
  if (then?.snapshot.summary[CONDITION] !== "gone") return then ?? notKept(notes.table, firstTs);
  return `${notes.table.database}.${notes.table.name} had been dropped or renamed at that time.`;
}

/** With the source's own types where they are known, as a hive lake has them. */
function currentOf(columns: readonly LakeColumn[], { notes: { definition } }: NotedTable): Current {
  const typeOf = ({ id, type }: LakeColumn) =>
    lakeTypeOf(definition.columns.find((own) => own.id === id)?.type ?? type);
  const key = definition.key.flatMap((id) => columns.find((column) => column.id === id)?.name ?? []);
  return {
    columns: columns.map((column) => ({ name: column.name, type: typeOf(column) })),
    spans: [],
    keys: [{ columns: key }],
  };
}

async function rowsSql(table: Table, snapshot: Snapshot | undefined, columns: readonly LakeColumn[], viewing: Viewing) {
  const { tasks } = await planScan(table, snapshot);
  const shown = (value: (column: LakeColumn) => string) =>
    columns.map(
      (column) =>
        `CAST(${value(column)} AS ${viewType(lakeTypeOf(column.type), "duckdb")}) AS ${identifier(column.name)}`,
    );
  if (tasks.length === 0) return `SELECT ${shown(() => "NULL")} WHERE false`;

  const fetch = (files: readonly DataFile[]) =>
    pMap(files, async ({ path }) => literal(await viewing.localPath(table, path)), { concurrency: DOWNLOADS_AT_ONCE });
  const byId = columns.map(({ id, type }) => {
    const stored = type.name === "timestamp" ? "timestamptz" : viewType(lakeTypeOf(type), "duckdb");
    return `${id}: {name: 'c${id}', type: '${stored}', default_value: NULL}`;
  });
  const files = tasks.map(({ file }) => file);
  const data = `read_parquet([${await fetch(files)}], schema = MAP {${byId}}, hive_partitioning = false)`;
  const select = `SELECT ${shown(({ id }) => `c${id}`)} FROM`;
  const deletes = new Set(tasks.flatMap((task) => task.deletes));
  if (deletes.size === 0) return `${select} ${data}`;
  const places = `(VALUES ${files.map(({ path }, at) => `(${literal(path)}, ${at})`)}) places (file_path, file)`;
  const deleted = `SELECT file, pos FROM read_parquet([${await fetch([...deletes])}], union_by_name = true, hive_partitioning = false) JOIN ${places} USING (file_path)`;
  return `${select} (SELECT *, file_index AS file, file_row_number AS pos FROM ${data}) ANTI JOIN (${deleted}) USING (file, pos)`;
}
