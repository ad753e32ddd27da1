/** The next snapshot of a table while it is being made. Readers see none of it until it is committed, whole. */
import pMap from "p-map";
import type { Runtime } from "../../../base/runtime.ts";
import type { DataFile, LiveFile } from "../../../iceberg/data-file.ts";
import { writePositionDeletes } from "../../../iceberg/deletes.ts";
import { MAIN, type Snapshot } from "../../../iceberg/metadata.ts";
import type { Compression } from "../../../iceberg/parquet/writer.ts";
import { partitionKey } from "../../../iceberg/partition.ts";
import { deletedRows, type Scan, type ScanTask } from "../../../iceberg/scan.ts";
import { REQUESTS_AT_ONCE, stageSnapshot } from "../../../iceberg/snapshot.ts";
import { draft, type Table } from "../../../iceberg/table.ts";
import { setSchema, setSpec, type Update } from "../../../iceberg/updates.ts";
import type { Row } from "../../../model/row.ts";
import type { PartitionTerm } from "../options.ts";
import { type Definition, LOAD_TAG, type Notes, summaryOf, writeNotes } from "../properties.ts";
import { type FileTarget, writeDataFiles, writingProperties } from "./data-files.ts";
import { describeSpec, partitionFields } from "./partitioning.ts";
import { fieldsOf } from "./reshape.ts";

/** All that a draft has done, so that another process can go on with it. */
export interface Work {
  definition: Definition;
  rows: number;
  /** It has passed over a partial update of a row that the table lacks. */
  lacksRows?: boolean;
  /** By path, the data files that have been written, and those of the table that have gone. */
  readonly added: Map<string, LiveFile>;
  readonly removed: Set<string>;
  /** By the path of the data file whose rows they name. */
  readonly deletes: Map<string, LiveFile[]>;
  /** How far each of the step's passes has come. */
  readonly cursors: Record<string, { item: number; row: number }>;
}

/** The table to build on. */
export interface Base {
  readonly table: Table;
  readonly notes: Notes & { readonly rows: number };
  readonly scan: Scan;
  /** The snapshot that `scan` is of, where that is not the current one. */
  readonly parent?: Snapshot | undefined;
}

export interface Settings {
  readonly partitionBy: readonly PartitionTerm[];
  readonly compression: Compression;
  readonly runtime: Runtime;
}

export class Draft implements FileTarget {
  readonly base: Base;
  readonly work: Work;
  readonly compression: Compression;
  readonly runtime: Runtime;
  private readonly partitionBy: readonly PartitionTerm[];

  constructor(base: Base, settings: Settings, work: Work) {
    this.base = base;
    this.work = work;
    this.compression = settings.compression;
    this.runtime = settings.runtime;
    this.partitionBy = settings.partitionBy;
  }

  get definition(): Definition {
    return this.work.definition;
  }

  get table(): Table {
    return draft(this.base.table, this.reshaping());
  }

  /** The data files that the table would have now. */
  tasks(): ScanTask[] {
    const { added, removed, deletes } = this.work;
    return [...this.base.scan.tasks, ...[...added.values()].map((file) => ({ file, deletes: [] }))]
      .filter(({ file }) => !removed.has(file.path))
      .map((task) => ({ file: task.file, deletes: [...task.deletes, ...(deletes.get(task.file.path) ?? [])] }));
  }

  cursor(pass: string): { item: number; row: number } {
    this.work.cursors[pass] ??= { item: 0, row: 0 };
    return this.work.cursors[pass];
  }

  admitUnfit(): void {
    this.work.definition = { ...this.definition, unfit: this.table.metadata["last-column-id"] + 1 };
  }

  /** Rows that are only written again keep their `sequenceNumber`, by which a load tells how old they are. */
  async add(rows: readonly Row[], sequenceNumber?: number): Promise<void> {
    this.addFiles(await writeDataFiles(this, rows), sequenceNumber);
  }

  addFiles(files: readonly DataFile[], sequenceNumber?: number): void {
    for (const file of files) {
      this.work.added.set(file.path, this.live(file, sequenceNumber));
      this.work.rows += file.recordCount;
    }
  }

  /** The positions must be of live rows. A file that is left with none goes whole. */
  async delete(places: ReadonlyMap<ScanTask, readonly number[]>): Promise<void> {
    const { work } = this;
    const partly = await pMap(
      places,
      async ([task, positions]) => {
        const left = (await liveRowsIn(this.base.table, task)) - positions.length;
        work.rows -= positions.length;
        if (left === 0) this.drop(task);
        return left === 0 || positions.length === 0 ? [] : [{ file: task.file, positions }];
      },
      { concurrency: REQUESTS_AT_ONCE },
    );
    const written = (await writePositionDeletes(this.table, partly.flat(), this.runtime)).map((file) =>
      this.live(file),
    );
    const byPartition = new Map(written.map((file) => [partitionKey(file.specId, file.partition), file]));
    for (const { file } of partly.flat()) {
      const deletes = byPartition.get(partitionKey(file.specId, file.partition)) as LiveFile;
      work.deletes.set(file.path, [...(work.deletes.get(file.path) ?? []), deletes]);
    }
  }

  async remove(task: ScanTask): Promise<void> {
    const rows = await liveRowsIn(this.base.table, task);
    this.work.rows -= rows;
    this.drop(task);
  }

  removeAll(): void {
    for (const task of this.tasks()) this.drop(task);
    this.work.rows = 0;
  }

  /** Writes the manifests, and gives what to commit. */
  async stage(given: Notes): Promise<Update[]> {
    const { base, work, table, definition } = this;
    const tasks = this.tasks();
    const live = new Set(tasks.flatMap(({ file, deletes }) => [file, ...deletes].map(({ path }) => path)));
    const isLive = ({ path }: DataFile) => live.has(path);
    const added = [...work.added.values(), ...new Set([...work.deletes.values()].flat())].filter(isLive);
    const removed = [...base.scan.tasks.map(({ file }) => file), ...base.scan.deleteFiles].filter(
      (file) => !isLive(file),
    );
    // Once no row from before a load is left, its end has nothing to do.
    const loads = given.loads?.filter((load) => tasks.some(({ file }) => file.sequenceNumber <= load.sequenceNumber));
    const partitioning = describeSpec(partitionFields(definition, this.partitionBy));
    const { present, absent } = writeNotes({ ...given, definition, partitioning, rows: work.rows, loads });

    const summary = summaryOf({ ...given, loads });
    const staged = await stageSnapshot(table, { added, removed, summary, parent: base.parent }, this.runtime);
    const { refs, properties } = draft(table, staged).metadata;
    const updates: Update[] = [...this.reshaping(), ...staged];
    if (loads?.length) {
      const id = refs[MAIN]?.["snapshot-id"] as number;
      updates.push({ action: "set-snapshot-ref", "ref-name": LOAD_TAG, type: "tag", "snapshot-id": id });
    } else if (refs[LOAD_TAG]) updates.push({ action: "remove-snapshot-ref", "ref-name": LOAD_TAG });
    updates.push({
      action: "set-properties",
      updates: { ...present, ...writingProperties(definition, this.compression) },
    });
    const removals = absent.filter((name) => name in properties);
    return removals.length > 0 ? [...updates, { action: "remove-properties", removals }] : updates;
  }

  private reshaping(): Update[] {
    const { metadata } = this.base.table;
    return [
      ...setSchema(metadata, { fields: fieldsOf(this.definition) }),
      ...setSpec(metadata, partitionFields(this.definition, this.partitionBy)),
    ];
  }

  private drop({ file }: ScanTask): void {
    this.work.removed.add(file.path);
  }

  private live(file: DataFile, sequenceNumber?: number): LiveFile {
    const next = this.base.table.metadata["last-sequence-number"] + 1;
    return { ...file, snapshotId: 0, sequenceNumber: sequenceNumber ?? next, fileSequenceNumber: next };
  }
}

export function newWork(definition: Definition, rows: number): Work {
  return { definition, rows, added: new Map(), removed: new Set(), deletes: new Map(), cursors: {} };
}

export async function liveRowsIn({ io }: Table, task: ScanTask): Promise<number> {
  const deleted = (await deletedRows(io, task)) ?? [];
  let count = task.file.recordCount;
  for (let row = 0; row < deleted.length; row++) count -= deleted[row] as number;
  return count;
}
