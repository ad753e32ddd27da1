/** Reads a lake in TiCDC's layout as one run of transactions and DDL, merging its tables by commit-ts. */
import pMap from "p-map";
import { warningOnce } from "../../base/runtime.ts";
import { loadObject, OVERLAP } from "../../log/log.ts";
import { DdlType, type LoadEvent } from "../../schema/events.ts";
import type { TableName } from "../../schema/table.ts";
import {
  METADATA_KEY,
  parseDataName,
  parseIndexKey,
  parseMetadata,
  parseSchemaKey,
  tableFolder,
} from "../../sinks/lake/layout.ts";
import { parseLoadFile, parseLoadKey } from "../../sinks/lake/load-file.ts";
import type { Feed } from "../../sinks/mysql/feed.ts";
import { type Lake, unreadable } from "./lake.ts";
import { type Folder, Lane, parseMark } from "./lane.ts";
import { type Event, merged } from "./merge.ts";
import { rowReader } from "./rows.ts";
import { type Described, schemaReader } from "./schemas.ts";

const NO_LIMIT = 1n << 64n;
const ddlMark = (table: TableName) => `ddl ${tableFolder(table)}`;

export interface Reading {
  /** The lake is still being written: it may be empty, and rows past its checkpoint may be half a transaction. */
  readonly live?: boolean;
  /** A version that has neither a DDL nor rows is told too, as a DDL without a statement. */
  readonly describes?: boolean;
  /** Warns of the tables in which a restarted TiCDC's repeats could not be noticed. */
  readonly wary?: boolean;
}

export function lakeSteps(lake: Lake, { live = false, describes = false, wary = false }: Reading): Feed["steps"] {
  const { store, rules, options } = lake;
  const [readSchema, readRows] = [schemaReader(lake), rowReader(lake)];
  const schemas = new Map<string, Described>();
  const loads = new Map<string, LoadEvent>();
  const warn = warningOnce(lake.log);

  function warnIfBlind(lane: Lane, { writer }: Folder): void {
    if (!lane.head || !lane.isKeyless || (lane.head.commitTs > 0n && !writer)) return;
    const { database, name } = lane.table.table;
    warn(
      `${database}.${name} has no key, and its files ${writer ? "are kept by writer" : "hold no commit-ts"}. ` +
        "If TiCDC wrote them and was restarted, rows may be doubled. Check the table with `tailrace verify`.",
    );
  }

  async function scan() {
    const metadata = await store.get(METADATA_KEY);
    const checkpointTs = (metadata && parseMetadata(metadata)) || NO_LIMIT;
    const keys: string[] = [];
    const sizesByFolder = new Map<string, Map<string, number>>();
    for await (const { key, size } of store.list("")) {
      if (key.includes("/meta/")) keys.push(key);
      const slash = key.lastIndexOf("/");
      const folder = key.slice(0, slash);
      sizesByFolder.set(folder, (sizesByFolder.get(folder) ?? new Map()).set(key.slice(slash + 1), size));
    }
    if (keys.length === 0 && !metadata && !live)
      throw unreadable("The lake", "it holds no files of a changefeed.", "Check the URI.");

    const found = keys.flatMap((key) => [parseSchemaKey(key) ?? []].flat().map((place) => ({ key, ...place })));
    for (const { key, table, version } of found.sort((a, b) => Number(a.version - b.version))) {
      const id = `${tableFolder(table)} ${version}`;
      if (version <= checkpointTs && !schemas.has(id)) schemas.set(id, await readSchema(key, version));
    }
    for (const key of keys) {
      const ts = parseLoadKey(key);
      if (ts !== undefined && ts <= checkpointTs && !loads.has(key))
        loads.set(key, parseLoadFile(key, await loadObject(store, key)));
    }
    const indexes = keys.flatMap((key) => [parseIndexKey(key) ?? []].flat().map((place) => ({ key, ...place })));
    const due = indexes.filter(({ table, version }) => version <= checkpointTs && rules.includes(table));
    const folders = await pMap(
      due,
      async (index): Promise<Folder> => {
        const last = parseDataName((await store.get(index.key))?.toString() ?? "");
        const columns = schemas.get(`${tableFolder(index.table)} ${index.version}`)?.version;
        if (!last || !columns)
          throw unreadable(
            index.key,
            last ? "its version has no schema file." : "it names no data file.",
            "Restore it.",
          );
        return { ...index, last, columns, sizes: sizesByFolder.get(index.folder) ?? new Map() };
      },
      { concurrency: OVERLAP },
    );
    return { folders, limitTs: live ? checkpointTs : NO_LIMIT };
  }

  function laneName({ table, partition, writer, date }: Folder): string {
    const isDate = date.includes("-") || options.dateSeparator === "year";
    return [tableFolder(table), partition ?? (isDate ? "" : date), writer ?? ""].join(" ");
  }

  /** A table's events share one mark, which is the commit-ts of the last. */
  function eventsAfter(marks: Parameters<Feed["steps"]>[0], folders: readonly Folder[]): Event[] {
    const filled = new Set(folders.map(({ columns }) => columns));
    const markAfter = (table: TableName, ts: bigint) => {
      const name = ddlMark(table);
      return ts > BigInt(marks.get(name) ?? 0) ? new Map([[name, String(ts)]]) : undefined;
    };
    const statements = [...schemas.values()].flatMap(({ version, ddls }): Event[] => {
      const { table, version: ts } = version;
      const moved = markAfter(table, ts);
      const isBare = describes && ddls.length === 0 && !filled.has(version) && table.columns.length > 0;
      const bare = { type: DdlType.other, subject: table, sql: "", after: table, commitTs: ts };
      const all = isBare && rules.includes(table) ? [bare] : ddls;
      return moved ? all.map((ddl) => ({ ts, step: { ddl, marks: ddl === all.at(-1) ? moved : new Map() } })) : [];
    });
    const boundaries = [...loads.values()].flatMap((load): Event[] => {
      const moved = rules.includes(load.table) && markAfter(load.table, load.commitTs);
      return moved ? [{ ts: load.commitTs, step: { load, marks: moved } }] : [];
    });
    return [...statements, ...boundaries].sort((a, b) => Number(a.ts - b.ts));
  }

  return async function* (marks) {
    const { folders, limitTs } = await scan();
    const byLane = new Map<string, Folder[]>();
    for (const folder of folders)
      if (!byLane.get(laneName(folder))?.push(folder)) byLane.set(laneName(folder), [folder]);
    const othersTs = reachedByOthers(marks, byLane, schemas.values());
    const lanes = [...byLane].map(
      ([name, own]) => new Lane(name, own, marks.get(name), othersTs(name), readRows, warn),
    );
    await pMap(lanes, (lane) => lane.load(), { concurrency: OVERLAP });
    for (const lane of wary ? lanes : []) warnIfBlind(lane, byLane.get(lane.name)?.[0] as Folder);
    yield* merged(lanes, eventsAfter(marks, folders), limitTs);
  };
}

/** For a lane, the last commit-ts applied from its table's other lanes or by any DDL: a rename is marked under the new name. */
function reachedByOthers(
  marks: Parameters<Feed["steps"]>[0],
  byLane: ReadonlyMap<string, readonly Folder[]>,
  schemas: Iterable<Described>,
) {
  let ddlTs = 0n;
  for (const { version } of schemas) {
    const ts = BigInt(marks.get(ddlMark(version.table)) ?? 0);
    if (ts > ddlTs) ddlTs = ts;
  }
  const tableOf = (lane: string) => tableFolder(((byLane.get(lane) as Folder[])[0] as Folder).table);
  const byTable = new Map<string, { lane: string; ts: bigint }[]>();
  for (const lane of byLane.keys()) {
    const reached = { lane, ts: parseMark(marks.get(lane)).highestTs };
    if (!byTable.get(tableOf(lane))?.push(reached)) byTable.set(tableOf(lane), [reached]);
  }
  for (const lanes of byTable.values()) lanes.sort((a, b) => Number(b.ts - a.ts));
  return (name: string): bigint => {
    const laneTs = byTable.get(tableOf(name))?.find(({ lane }) => lane !== name)?.ts ?? 0n;
    return laneTs > ddlTs ? laneTs : ddlTs;
  };
}
