/** One bounded step of compaction: small files are merged, and files with many deleted rows are written again. */
import pMap from "p-map";
import type { Runtime } from "../../base/runtime.ts";
import { type DataFile, type LiveFile, sumOf } from "../data-file.ts";
import { readPositionDeletes, writePositionDeletes } from "../deletes.ts";
import { currentSchema, currentSnapshot, type Properties, snapshotById, type TableMetadata } from "../metadata.ts";
import { partitionKey } from "../partition.ts";
import { planScan, type Scan, type ScanTask } from "../scan.ts";
import { REQUESTS_AT_ONCE, stageSnapshot } from "../snapshot.ts";
import type { Table } from "../table.ts";
import type { Update } from "../updates.ts";
import { eraOf, filesGoingWith, inKeyOrder, writeLiveRows } from "./rewrite.ts";
import { fullness } from "./sorted-writer.ts";

export const UPKEEP_KEY = "tailrace.upkeep";

/** So many like-sized files are worth a commit of their own. */
const FAN_IN = 5;
/** Up to twice this, a file costs less to write again than to keep apart. */
const TINY_BYTES = 128 << 10;
const DELETED_SHARE = 0.2;
/** A file of this size is no burden, so one that a load has just written is left alone for a while. */
const DECENT_BYTES = 2 << 20;
const DECENT_REST_MS = 3_600_000;
/** Another engine's file may be too large to write again in one step. It is left to that engine. */
const MOST_FULLNESS = 4;
/** One deleted row can double the time that a reader takes over a file. So a table that has gone quiet is left with none. */
const QUIET_MS = 300_000;
const QUIET_WORK = 0.25;
const SMALL_WORK = 0.01;
const STEP_FILES = 200;
const STEP_POSITIONS = 2 << 20;

export interface Compaction {
  readonly runtime: Runtime;
  readonly keepApart?: readonly number[];
  /** Has another process do `writeLiveRows`, or gives `undefined`. */
  writeElsewhere?(
    table: Table,
    tasks: readonly ScanTask[],
    keepApart: readonly number[],
  ): Promise<DataFile[] | undefined>;
}

/** The summary for a snapshot that Tailrace makes between a writer's own. It passes on what the writer noted. */
export function upkeepSummary(metadata: TableMetadata, job: string): Properties {
  const noted = Object.entries(currentSnapshot(metadata)?.summary ?? {}).filter(([key]) => key.startsWith("tailrace."));
  return { ...Object.fromEntries(noted), [UPKEEP_KEY]: job };
}

export interface CompactionPlan {
  readonly scan: Scan;
  readonly tasks: readonly ScanTask[];
  /** It takes a good part of a function's memory. */
  readonly isLarge: boolean;
}

/** `undefined` if nothing is worth doing. */
export async function planCompaction(table: Table, how: Compaction): Promise<CompactionPlan | undefined> {
  const scan = await planScan(table);
  const tasks = await chooseData(table, scan, how);
  const deletes = chooseDeletes(scan.deleteFiles, FAN_IN);
  if (tasks.length + deletes.length === 0) return undefined;
  const work =
    sumOf(tasks, (task) => workOf(table, task)) + sumOf(deletes, (file) => file.recordCount) / STEP_POSITIONS;
  return { scan, tasks, isLarge: work > SMALL_WORK };
}

/** The updates hold only for the table as it was planned on. */
export async function stageCompaction(
  table: Table,
  { scan, tasks }: CompactionPlan,
  how: Compaction,
): Promise<Update[]> {
  const added =
    (await how.writeElsewhere?.(table, tasks, how.keepApart ?? [])) ?? (await writeLiveRows(table, tasks, how));
  const removed = await filesGoingWith(table, scan, tasks);
  const gone = new Set(removed.map((file) => file.path));
  const merged = chooseDeletes(
    scan.deleteFiles.filter((file) => !gone.has(file.path)),
    2,
  );
  const lists = await pMap(merged, (file) => readPositionDeletes(table.io, file), { concurrency: REQUESTS_AT_ONCE });
  const rows = scan.tasks
    .filter(({ file }) => !gone.has(file.path))
    .flatMap(({ file }) => lists.map((list) => ({ file, positions: list.get(file.path) ?? [] })));
  const change = {
    added: [...added, ...(await writePositionDeletes(table, rows, how.runtime))],
    removed: [...removed, ...merged],
    summary: upkeepSummary(table.metadata, "compaction"),
    rewrite: true,
  };
  return stageSnapshot(table, change, how.runtime);
}

async function chooseData(table: Table, scan: Scan, { runtime, keepApart = [] }: Compaction): Promise<ScanTask[]> {
  const { io, metadata } = table;
  const deleted = new Map<string, number>();
  async function count(file: LiveFile) {
    for (const [path, { length }] of await readPositionDeletes(io, file))
      deleted.set(path, (deleted.get(path) ?? 0) + length);
  }
  await pMap(scan.deleteFiles, count, { concurrency: REQUESTS_AT_ONCE });
  const deletedShare = ({ file }: ScanTask) => Math.min(1, (deleted.get(file.path) ?? 0) / (file.recordCount || 1));
  const work = (task: ScanTask) => workOf(table, task);
  const liveBytes = (task: ScanTask) => task.file.sizeBytes * (1 - deletedShare(task));
  const isDirty = (task: ScanTask) => deletedShare(task) >= DELETED_SHARE && work(task) <= MOST_FULLNESS;
  const isResting = ({ file }: ScanTask) =>
    file.sizeBytes >= DECENT_BYTES &&
    (keepApart.length > 0 ||
      (snapshotById(metadata, file.snapshotId)?.["timestamp-ms"] ?? 0) > runtime.nowMs() - DECENT_REST_MS);

  const hasDeletes = ({ file }: ScanTask) => deleted.has(file.path);
  const isQuiet = keepApart.length === 0 && runtime.nowMs() - lastWriteMs(metadata) >= QUIET_MS;
  const settles = isQuiet && sumOf(scan.tasks.filter(hasDeletes), work) <= QUIET_WORK;

  const chosen: ScanTask[] = [];
  const groups = groupsOf(
    scan.tasks,
    ({ file }) => `${eraOf(file, keepApart)} ${partitionKey(file.specId, file.partition)}`,
  );
  for (const group of groups) {
    const small = likeSized(
      group.filter((task) => work(task) < 0.5 && !isResting(task)),
      liveBytes,
      isQuiet ? 2 : FAN_IN,
    );
    const dirty = group.filter(settles ? hasDeletes : isDirty);
    const wastedBytes = sumOf(dirty, (task) => task.file.sizeBytes * deletedShare(task));
    if (small.length === 0 && wastedBytes < TINY_BYTES && !settles) continue;
    for (const task of inKeyOrder(table, [...new Set([...small, ...dirty])])) {
      if (chosen.length >= STEP_FILES || sumOf(chosen, work) >= 1) return chosen;
      chosen.push(task);
    }
  }
  return chosen;
}

function lastWriteMs({ snapshots }: TableMetadata): number {
  return snapshots.findLast(({ summary }) => summary.operation !== "replace")?.["timestamp-ms"] ?? 0;
}

function workOf({ metadata }: Table, { file }: ScanTask): number {
  return fullness(file.sizeBytes, file.recordCount * currentSchema(metadata).fields.length);
}

function chooseDeletes(files: readonly LiveFile[], fewest: number): LiveFile[] {
  const chosen: LiveFile[] = [];
  const small = files.filter((file) => file.recordCount < STEP_POSITIONS / 2);
  for (const group of groupsOf(small, (file) => partitionKey(file.specId, file.partition))) {
    for (const file of likeSized(group, ({ sizeBytes }) => sizeBytes, fewest)) {
      if (chosen.length >= STEP_FILES || sumOf(chosen, ({ recordCount }) => recordCount) >= STEP_POSITIONS)
        return chosen;
      chosen.push(file);
    }
  }
  return chosen;
}

/**
 * The smallest items, up to the largest that is at most twice the size of all below it. Each merge so makes a row's file
 * half as large again at least, and a row is written a logarithmic number of times. None, if they are fewer than `fewest`.
 */
function likeSized<T>(items: readonly T[], sizeOf: (item: T) => number, fewest: number): T[] {
  const sorted = items.toSorted((a, b) => sizeOf(a) - sizeOf(b));
  let [below, count] = [TINY_BYTES, 0];
  for (const [at, item] of sorted.entries()) {
    if (sizeOf(item) <= 2 * below) count = at + 1;
    below += sizeOf(item);
  }
  return count >= fewest ? sorted.slice(0, count) : [];
}

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return [...groups.values()];
}
