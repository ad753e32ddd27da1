/**
 * Takes rows out of an Iceberg table and out of its files. The live files that hold a version, even a deleted one, are
 * written again. Then a snapshot with new manifests replaces all others, since manifests keep bounds and partition values.
 */
import type { Runtime } from "../../base/runtime.ts";
import type { Catalog } from "../../iceberg/catalogs/catalog.ts";
import { sumOf } from "../../iceberg/data-file.ts";
import { expireSnapshots, filesFreedBy } from "../../iceberg/maintenance/expire.ts";
import { findOrphans } from "../../iceberg/maintenance/orphans.ts";
import { rewriteFiles } from "../../iceberg/maintenance/rewrite.ts";
import { currentSchema, currentSnapshot, MAIN } from "../../iceberg/metadata.ts";
import { readLiveRows, type ScanTask } from "../../iceberg/scan.ts";
import { type SnapshotChange, stageSnapshot } from "../../iceberg/snapshot.ts";
import { draft, type TableName } from "../../iceberg/table.ts";
import { type Columns, pickRows } from "../../iceberg/types.ts";
import type { Update } from "../../iceberg/updates.ts";
import { notOurs } from "../../sinks/iceberg/conflicts.ts";
import { LOAD_TAG, readNotes, summaryOf, writeNotes } from "../../sinks/iceberg/properties.ts";
import type { Base } from "../../sinks/iceberg/publish/draft.ts";
import { footingOf } from "../../sinks/iceberg/publish/footing.ts";
import { historyChange, rowReader } from "./iceberg-rows.ts";
import type { Purging } from "./lake-access.ts";

const BYTES_IN_ONE_COMMIT = 64 << 20;
const MOST_LOST_COMMITS = 10;
/** In place of the number up to which a table's files have been checked. */
const DONE = -1;

interface TablePurging extends Purging {
  readonly holder: string;
  /** Whether its present snapshot can hold the rows. */
  readonly holdsRows: boolean;
  readonly runtime: Runtime;
}

/** False if it gave way. */
export async function purgeTable(catalog: Catalog, name: TableName, purging: TablePurging): Promise<boolean> {
  const { holder, marks, pace, runtime } = purging;
  const hasFound = Object.values(purging.doomed).some((sightings) => sightings.length > 0);
  for (let lost = 0; marks[holder] !== DONE; ) {
    if (lost === MOST_LOST_COMMITS)
      throw new Error(`The catalog did not take a commit to ${name.namespace}.${name.name}.`);
    const table = await catalog.load(name);
    const notes = readNotes(table?.metadata.properties);
    if (!table || !notes) throw notOurs(name, "it has been removed or replaced");
    // With nothing to erase, no earlier state is given up. A lone snapshot can still list files that are gone.
    if (!currentSnapshot(table.metadata) || (!hasFound && table.metadata.snapshots.length > 1)) return true;

    const base = await footingOf(table, notes);
    const filter = rowFilter(base, purging);
    const tasks = purging.holdsRows ? await tasksToRewrite(base, filter, purging) : [];
    if (!tasks) return false;
    const isCommitted = await (tasks.length > 0
      ? rewrite(catalog, base, tasks, filter, runtime)
      : forgetPast(catalog, base, runtime));
    if (!isCommitted) lost++;
    else if (tasks.length === 0) marks[holder] = DONE;
    if (!(await pace())) return false;
  }
  return true;
}

/** Gives the places of the rows that stay. It goes by values, since compaction moves rows. */
function rowFilter({ table: { metadata }, notes }: Base, { subject, doomed, holder }: TablePurging) {
  const { names, valuesOf } = rowReader(currentSchema(metadata).fields, metadata, notes);
  const { history } = notes.table;
  const sightings = doomed[holder] ?? [];
  // A deleted version goes with its file. A live row that has its values may be another.
  const deleted = new Set(sightings.flatMap(({ step, file, id }) => (step === "closes" ? `${file} ${id}` : [])));
  const live = sightings.filter(({ file, id }) => !deleted.has(`${file} ${id}`));
  const digests = new Set(history ? sightings.map(({ id }) => id) : live.map(({ key, marks }) => `${key} ${marks}`));
  function digestOf(columns: Columns, row: number): string | undefined {
    const after = valuesOf(columns, row);
    if (history) return historyChange(names, after)?.id;
    const [version] = subject.versionsOf({ id: "", step: "opens", names, after, order: [] }, true);
    return version && `${version.key} ${subject.marksOf(version)}`;
  }
  return (columns: Columns) =>
    (columns[0] ?? []).flatMap((_, row) => (digests.has(digestOf(columns, row) ?? "") ? [] : row));
}

type RowFilter = ReturnType<typeof rowFilter>;

/** Those in which the search found a version, and then those that have been written since and have one. */
async function tasksToRewrite(
  { table, scan }: Base,
  filter: RowFilter,
  purging: TablePurging,
): Promise<ScanTask[] | undefined> {
  const { holder, doomed, marks, pace } = purging;
  const found = new Set(doomed[holder]?.map(({ file }) => file.slice(file.indexOf(" ") + 1)));
  if (found.size === 0) return [];
  const batch: ScanTask[] = [];
  for (const task of scan.tasks.filter(({ file }) => found.has(file.path)))
    if (sumOf(batch, ({ file }) => file.sizeBytes) < BYTES_IN_ONE_COMMIT) batch.push(task);
  if (batch.length > 0) return batch;

  const checked = marks[holder] ?? Number.parseInt(purging.lastRead[holder] ?? "0", 10);
  const later = scan.tasks.filter(({ file }) => file.fileSequenceNumber > checked);
  later.sort((a, b) => a.file.fileSequenceNumber - b.file.fileSequenceNumber);
  for (const [at, task] of later.entries()) {
    for await (const { columns, positions } of readLiveRows(
      table.io,
      { ...task, deletes: [] },
      currentSchema(table.metadata).fields,
    ))
      if (filter(columns).length < positions.length) return [task];
    if (later[at + 1]?.file.fileSequenceNumber === task.file.fileSequenceNumber) continue;
    marks[holder] = task.file.fileSequenceNumber;
    if (!(await pace())) return undefined;
  }
  return [];
}

async function rewrite(catalog: Catalog, base: Base, tasks: readonly ScanTask[], filter: RowFilter, runtime: Runtime) {
  const { table, notes, scan } = base;
  let { rows } = notes;
  function change(columns: Columns): Columns {
    const kept = filter(columns);
    rows -= (columns[0]?.length ?? 0) - kept.length;
    return pickRows(columns, kept);
  }
  const keepApart = notes.loads?.map(({ sequenceNumber }) => sequenceNumber);
  const files = await rewriteFiles(table, tasks, { runtime, scan, keepApart, change });
  const counted: Update = { action: "set-properties", updates: writeNotes({ ...notes, rows }).present };
  return (await catalog.commit(table, [...(await stage(base, files, runtime)), counted])).outcome === "committed";
}

async function forgetPast(catalog: Catalog, base: Base, runtime: Runtime): Promise<boolean> {
  const { table, notes } = base;
  // Whoever wrote one of these before the commit below loses its own, and writes its files again.
  const { paths: orphans } = catalog.removesOrphans
    ? { paths: [] }
    : await findOrphans(table, { writtenBeforeMs: Infinity });
  const refs = Object.keys(table.metadata.refs).filter((ref) => ref !== MAIN && !(ref === LOAD_TAG && notes.loads));
  const unpinned = refs.map((ref): Update => ({ action: "remove-snapshot-ref", "ref-name": ref }));
  const result = await catalog.commit(table, [
    ...(await stage(base, { forget: true, rewrite: true }, runtime)),
    ...unpinned,
  ]);
  if (result.outcome !== "committed") return false;

  const renewed = result.table;
  const past = renewed.metadata.snapshots.filter((snapshot) => snapshot !== currentSnapshot(renewed.metadata));
  const ids = past.map((snapshot) => snapshot["snapshot-id"]);
  // Data goes before the expiry. After it, nothing would name the files that another engine has written.
  const freed = catalog.removesOrphans ? [] : await filesFreedBy(renewed, ids);
  await table.io.delete([...orphans, ...freed.filter((path) => !path.endsWith(".avro"))]);
  return (await expireSnapshots(catalog, renewed, ids))?.metadata.snapshots.length === 1;
}

/** As a snapshot of the sink's own last step, so that it is not taken for another program's. */
async function stage({ table, notes, parent }: Base, change: SnapshotChange, runtime: Runtime): Promise<Update[]> {
  const summary = summaryOf(notes);
  const updates = await stageSnapshot(table, { ...change, summary, parent }, runtime);
  const id = draft(table, updates).metadata["current-snapshot-id"] as number;
  return notes.loads
    ? [...updates, { action: "set-snapshot-ref", "ref-name": LOAD_TAG, type: "tag", "snapshot-id": id }]
    : updates;
}
