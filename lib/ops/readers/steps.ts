/** Reads a lake in TiCDC's layout as one run of transactions and DDL, merging its tables by commit-ts. */
import pMap from "p-map";
import { OVERLAP } from "../../log/log.ts";
import type { RowEvent, Transaction } from "../../schema/events.ts";
import {
  METADATA_KEY,
  parseDataName,
  parseIndexKey,
  parseMetadata,
  parseSchemaKey,
  tableFolder,
} from "../../sinks/lake/layout.ts";
import type { Feed, Step } from "../../sinks/mysql/feed.ts";
import { type Lake, unreadable } from "./lake.ts";
import type { LakeRow } from "./lake-row.ts";
import { type Folder, Lane } from "./lane.ts";
import { rowReader } from "./rows.ts";
import { type Described, schemaReader } from "./schemas.ts";

const ROWS_PER_GROUP = 2000;
const NO_LIMIT = 1n << 64n;

/** A `live` lake is still being written: it may be empty, and rows past its checkpoint may be half a transaction. */
export function lakeSteps(lake: Lake, live: boolean): Feed["steps"] {
  const { store, rules, options } = lake;
  const [readSchema, readRows] = [schemaReader(lake), rowReader(lake)];
  const schemas = new Map<string, Described>();

  async function scan() {
    const metadata = await store.get(METADATA_KEY);
    const checkpointTs = (metadata && parseMetadata(metadata)) || NO_LIMIT;
    const keys: string[] = [];
    for await (const { key } of store.list(""))
      if (key.includes("/meta/") || key.startsWith("_catalog/")) keys.push(key);
    if (keys.some((key) => key.startsWith("_catalog/")))
      throw unreadable("The lake", "it is in the hive layout, which keeps no DDL.", "Use one in TiCDC's layout.");
    if (keys.length === 0 && !metadata && !live)
      throw unreadable("The lake", "it holds no files of a changefeed.", "Check the URI.");

    const found = keys.flatMap((key) => [parseSchemaKey(key) ?? []].flat().map((place) => ({ key, ...place })));
    for (const { key, table, version } of found.sort((a, b) => Number(a.version - b.version))) {
      const id = `${tableFolder(table)} ${version}`;
      if (version <= checkpointTs && !schemas.has(id)) schemas.set(id, await readSchema(key, version));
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
        return { ...index, last, columns };
      },
      { concurrency: OVERLAP },
    );
    return { folders, limitTs: live ? checkpointTs : NO_LIMIT };
  }

  function laneName({ table, partition, writer, date }: Folder): string {
    const isDate = date.includes("-") || options.dateSeparator === "year";
    return [tableFolder(table), partition ?? (isDate ? "" : date), writer ?? ""].join(" ");
  }

  return async function* (marks) {
    const { folders, limitTs } = await scan();
    const byLane = new Map<string, Folder[]>();
    for (const folder of folders)
      if (!byLane.get(laneName(folder))?.push(folder)) byLane.set(laneName(folder), [folder]);
    const lanes = [...byLane].map(([name, own]) => new Lane(name, own, marks.get(name), readRows));
    await pMap(lanes, (lane) => lane.load(), { concurrency: OVERLAP });
    const ddls = [...schemas.values()].flatMap(({ version: { table, version }, ddls }) => {
      const name = `ddl ${tableFolder(table)}`;
      if (version <= BigInt(marks.get(name) ?? 0)) return [];
      return ddls.map((ddl, at) => ({ ddl, marks: new Map(at === ddls.length - 1 ? [[name, String(version)]] : []) }));
    });
    yield* merged(lanes, ddls, limitTs);
  };
}

async function* merged(
  lanes: readonly Lane[],
  ddls: Extract<Step, { ddl: unknown }>[],
  limitTs: bigint,
): AsyncGenerator<Step[]> {
  const isDue = (lane: Lane) => lane.head !== undefined && lane.head.commitTs <= limitTs;
  // Of one transaction's lanes, those with a delete go first: a key can move between partitions.
  const compare = (a: Lane, b: Lane) =>
    Number(a.order - b.order) ||
    (a.head?.commitTs ? Number(b.head?.kind === "delete") - Number(a.head.kind === "delete") : 0) ||
    (a.name < b.name ? -1 : 1);
  const waiting = lanes.filter(isDue).sort(compare);
  const moved = new Set<Lane>();
  let [steps, rows, count] = [[] as Step[], [] as RowEvent[], 0];
  let transaction: Transaction | undefined;

  function hand(ends: boolean): void {
    if (transaction)
      steps.push({
        transaction,
        rows,
        marks: ends ? new Map([...moved].map(({ name, mark }) => [name, mark])) : undefined,
      });
    rows = [];
    if (!ends) return;
    transaction = undefined;
    moved.clear();
  }

  for (let nextDdl = 0; waiting.length > 0 || nextDdl < ddls.length; ) {
    const [lane, ddl] = [waiting[0], ddls[nextDdl]];
    if (ddl && (!lane || ddl.ddl.commitTs <= lane.order)) {
      hand(true);
      steps.push(ddl);
      nextDdl++;
    } else if (lane) {
      const { kind, commitTs, before, after, partial = false } = lane.head as LakeRow;
      if (commitTs !== transaction?.commitTs) hand(true);
      transaction ??= { commitTs, net: false, snapshot: false, late: false };
      rows.push({ kind, table: lane.table, transaction, before, after, partial, split: false });
      moved.add(lane);
      lane.pass();
      if (!lane.head) await lane.load();
      if (!isDue(lane)) waiting.shift();
      else if (waiting[1] && compare(lane, waiting[1]) > 0)
        waiting.splice(placeAmong(waiting, waiting.shift() as Lane, compare), 0, lane);
    }
    if (++count % ROWS_PER_GROUP > 0) continue;
    hand(transaction?.commitTs === 0n);
    yield steps;
    steps = [];
  }
  hand(true);
  yield steps;
}

function placeAmong(sorted: readonly Lane[], lane: Lane, compare: (a: Lane, b: Lane) => number): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (compare(sorted[middle] as Lane, lane) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
