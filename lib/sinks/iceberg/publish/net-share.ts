/** One lane's share of a batch of changes: it finds the stored rows that go, and writes the files of those that come. */
import type { Runtime } from "../../../base/runtime.ts";
import type { DataFile } from "../../../iceberg/data-file.ts";
import type { FileIO } from "../../../iceberg/file-io.ts";
import type { Compression } from "../../../iceberg/parquet/writer.ts";
import type { ScanTask } from "../../../iceberg/scan.ts";
import type { BareTable } from "../../../iceberg/table.ts";
import type { Row } from "../../../model/row.ts";
import type { Part, SharedRound } from "../../shares.ts";
import { type Change, readChanges } from "../changes.ts";
import type { Definition } from "../properties.ts";
import { writeDataFiles } from "./data-files.ts";
import { findRows } from "./lookup.ts";
import { keyOf, netChange } from "./netting.ts";

export interface NetJob {
  readonly table: BareTable;
  readonly definition: Definition;
  readonly compression: Compression;
  readonly tasks: readonly ScanTask[];
  readonly parts: readonly Part[];
  /** For a table with a key: it takes the changes whose identity is at least `from`, and below `to`. */
  readonly keys?: { readonly from: string | undefined; readonly to: string | undefined };
}

export type NetAnswer =
  | {
      /** Positions, by the place of their file in `tasks`. */
      readonly removed: ReadonlyMap<number, readonly number[]>;
      readonly files: readonly DataFile[];
      readonly unapplied: number;
      readonly hasUnfit: boolean;
    }
  /** A change may concern another share's rows too. Nothing has been written. */
  | "entangled";

export async function netShare(job: NetJob, round: SharedRound, io: FileIO, runtime: Runtime): Promise<NetAnswer> {
  const { definition, compression, tasks } = job;
  const changes: Change[] = [];
  for (const part of job.parts) if (!takeOwn(readChanges(await round.read(part)), job, changes)) return "entangled";

  const net = await netChange(changes, definition, (search) => findRows(io, tasks, definition, search));
  const table = { ...job.table, io };
  const target = {
    table,
    definition,
    compression,
    runtime,
    admitUnfit() {
      target.definition = { ...definition, unfit: table.metadata["last-column-id"] + 1 };
    },
  };
  const files = await writeDataFiles(target, net.added);
  await round.requireOpen(() => io.delete(files.map(({ path }) => path)));

  const places = new Map(tasks.map((task, at) => [task, at]));
  const removed = new Map<number, number[]>();
  for (const { task, position } of net.removed) {
    const at = places.get(task) as number;
    removed.get(at)?.push(position) ?? removed.set(at, [position]);
  }
  return { removed, files, unapplied: net.unapplied, hasUnfit: target.definition !== definition };
}

/** Says whether the changes could be told apart. Without a key, an old row may be any row. */
function takeOwn(changes: readonly Change[], { definition, keys }: NetJob, own: Change[]): boolean {
  const key = keyOf(definition);
  function isOwn(row: Row): boolean {
    if (!keys) return true;
    const id = key.of(row);
    return (keys.from === undefined || id >= keys.from) && (keys.to === undefined || id < keys.to);
  }
  for (const change of changes) {
    const { before, after } = change;
    const isTaken = isOwn((before ?? after) as Row);
    if (before && (!keys || (after && isOwn(after) !== isTaken))) return false;
    if (isTaken) own.push(change);
  }
  return true;
}
