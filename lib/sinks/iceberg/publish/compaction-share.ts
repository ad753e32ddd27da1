/** A step of compaction has its data files written by one lane. Several would make several files, where one is wanted. */
import type { Runtime } from "../../../base/runtime.ts";
import { type DataFile, sumOf } from "../../../iceberg/data-file.ts";
import type { FileIO } from "../../../iceberg/file-io.ts";
import type { Compaction } from "../../../iceberg/maintenance/compact.ts";
import { writeLiveRows } from "../../../iceberg/maintenance/rewrite.ts";
import type { ScanTask } from "../../../iceberg/scan.ts";
import { type BareTable, bareTable } from "../../../iceberg/table.ts";
import type { Publishers, SharedRound } from "../../shares.ts";

export interface CompactionJob {
  readonly table: BareTable;
  readonly merged: readonly ScanTask[];
  readonly keepApart: readonly number[];
}

export function compactionOnLane(lanes: Publishers): NonNullable<Compaction["writeElsewhere"]> {
  return async (table, merged, keepApart) => {
    if (lanes.sharesFor(sumOf(merged, ({ file }) => file.sizeBytes)) === 0) return undefined;
    const [files] = await lanes.run([{ table: bareTable(table), merged, keepApart } satisfies CompactionJob]);
    return files as DataFile[];
  };
}

export async function compactionShare(
  { table, merged, keepApart }: CompactionJob,
  round: SharedRound,
  io: FileIO,
  runtime: Runtime,
): Promise<DataFile[]> {
  const written: string[] = [];
  const takeBack = () => io.delete(written);
  const write: FileIO["write"] = async (path, bytes) => {
    await io.write(path, bytes);
    written.push(path);
  };
  let files: DataFile[];
  try {
    files = await writeLiveRows({ ...table, io: { ...io, write } }, merged, { runtime, keepApart });
  } catch (error) {
    // It reads between its writes. A late lane fails on a file that an erasure has removed, and may have copied erased rows.
    await takeBack().catch(() => {});
    throw error;
  }
  await round.requireOpen(takeBack);
  return files;
}
