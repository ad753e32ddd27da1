/** Replaces data files by new ones: for compaction, and for erasure. */
import { setImmediate } from "node:timers/promises";
import pMap from "p-map";
import type { Runtime } from "../../base/runtime.ts";
import { type DataFile, fileBounds, type LiveFile } from "../data-file.ts";
import { readPositionDeletes } from "../deletes.ts";
import { currentSchema, keyFields } from "../metadata.ts";
import { liveGroups, planScan, type Scan, type ScanTask } from "../scan.ts";
import { REQUESTS_AT_ONCE } from "../snapshot.ts";
import type { Table } from "../table.ts";
import { type Columns, compareValues } from "../types.ts";
import { SortedWriter } from "./sorted-writer.ts";

export interface Rewriting {
  readonly runtime: Runtime;
  /** It gets and gives the current schema's fields, and may leave rows out. */
  change?(columns: Columns): Columns;
  /** No new file mixes rows whose sequence numbers are up to one of these with rows whose numbers are above it. */
  readonly keepApart?: readonly number[];
}

export interface Rewritten {
  /** Each has the highest sequence number of the files that it was made from. */
  readonly added: DataFile[];
  readonly removed: LiveFile[];
}

/** Nothing is committed. `scan` is the one that the tasks are from, if it is not of the current snapshot. */
export async function rewriteFiles(
  table: Table,
  tasks: readonly ScanTask[],
  how: Rewriting & { readonly scan?: Scan },
): Promise<Rewritten> {
  const added = await writeLiveRows(table, tasks, how);
  return { added, removed: await filesGoingWith(table, how.scan ?? (await planScan(table)), tasks) };
}

/** Their own files, and the delete files that name no others. */
export async function filesGoingWith(table: Table, scan: Scan, tasks: readonly ScanTask[]): Promise<LiveFile[]> {
  const files = tasks.map(({ file }) => file);
  return [...files, ...(await deletesDyingWith(table, scan, files))];
}

/** In the table's current schema and spec. */
export async function writeLiveRows(table: Table, tasks: readonly ScanTask[], how: Rewriting): Promise<DataFile[]> {
  const { runtime, change = (columns) => columns, keepApart = [] } = how;
  const { fields } = currentSchema(table.metadata);
  const eras = new Map<number, ScanTask[]>();
  for (const task of inKeyOrder(table, tasks)) {
    const era = eraOf(task.file, keepApart);
    eras.get(era)?.push(task) ?? eras.set(era, [task]);
  }
  const [key] = keyFields(table.metadata);
  const added: DataFile[] = [];
  for (const some of eras.values()) {
    const writer = new SortedWriter(table, runtime);
    // Taking row groups in the order of their lowest keys merges sorted files into sorted ones.
    const groups = (await pMap(some, (task) => liveGroups(table.io, task), { concurrency: REQUESTS_AT_ONCE }))
      .flat()
      .map((group) => ({ group, lower: (key && group.bounds(key)?.lower) ?? null }))
      .sort((a, b) => compareValues(a.lower, b.lower));
    for (const [at, { group }] of groups.entries()) {
      await writer.add(change((await group.read(fields)).columns), groups[at + 1]?.lower);
      // A local folder is read without a pause, and timers must have their turn.
      await setImmediate();
    }
    const sequenceNumber = some.reduce((highest, { file }) => Math.max(highest, file.sequenceNumber), 0);
    for (const file of await writer.finish()) added.push({ ...file, sequenceNumber });
  }
  return added;
}

export function eraOf(file: LiveFile, keepApart: readonly number[]): number {
  return keepApart.filter((number) => number < file.sequenceNumber).length;
}

/** The delete files that name no row once these data files are gone. */
export async function deletesDyingWith(table: Table, scan: Scan, gone: readonly DataFile[]): Promise<LiveFile[]> {
  const going = new Set(gone.map((file) => file.path));
  const needed = new Set<string>();
  for (const { file, deletes } of scan.tasks.filter((task) => !going.has(task.file.path))) {
    for (const one of deletes)
      if (!needed.has(one.path) && (await readPositionDeletes(table.io, one)).has(file.path)) needed.add(one.path);
  }
  return scan.deleteFiles.filter((file) => !needed.has(file.path));
}

export function inKeyOrder(table: Table, tasks: readonly ScanTask[]): ScanTask[] {
  const [key] = keyFields(table.metadata);
  return tasks
    .map((task) => ({ task, lower: (key && fileBounds(task.file, key)?.lower) ?? null }))
    .sort((a, b) => compareValues(a.lower, b.lower) || a.task.file.sequenceNumber - b.task.file.sequenceNumber)
    .map(({ task }) => task);
}
