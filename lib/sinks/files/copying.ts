/** Copies a round's finished files to the lake, here or on lanes. */
import pMap from "p-map";
import { evenRuns } from "../../base/even-runs.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import type { Publishers, SharedRound } from "../shares.ts";
import { conflict } from "./conflicts.ts";
import type { PlannedFile, PlannedFolder } from "./plan.ts";

const BYTES_IN_FLIGHT = 96 << 20;
/** What a lane copies at one go. */
const JOB_BYTES = 64 << 20;
/** Creating a file takes as long as copying this much. */
const REQUEST_BYTES = 256 << 10;

type Parts = Pick<SharedRound, "read">;

export interface CopyJob {
  readonly location: string;
  /** The files of each must appear in order, and then its index, if it has one. */
  readonly queues: readonly PlannedFolder[];
  readonly concurrency: number;
}

export function piecesOf(round: Parts, { parts }: PlannedFile): Promise<Buffer[]> {
  return pMap(parts, (part) => round.read(part), { concurrency: 4 });
}

export async function copyFile(store: ObjectStore, round: Parts, file: PlannedFile): Promise<void> {
  if ((await store.create(file.key, await piecesOf(round, file))) === "taken") throw conflict(file.key);
}

/** A file is copied through memory. */
export function copiesAtOnce(files: readonly PlannedFile[], workerCount: number): number {
  const largest = files.reduce((bytes, file) => Math.max(bytes, sizeOf(file)), 1);
  return Math.max(1, Math.min(workerCount, Math.floor(BYTES_IN_FLIGHT / largest)));
}

/** Runs of folders that the lanes copy in about one job each, so that progress is noted in between. */
export function wavesOf(folders: readonly PlannedFolder[], lanes: Publishers): PlannedFolder[][] {
  const count = Math.ceil(effortOf(folders.flatMap(({ files }) => files)) / (lanes.count * JOB_BYTES));
  return evenRuns(folders, count, ({ files }) => effortOf(files));
}

/** Gives the steps that it has done: none, if they are too few to be worth it. */
export async function copyOnLanes(
  lanes: Publishers,
  folders: readonly PlannedFolder[],
  isDue: (file: PlannedFile) => boolean,
  { location, workerCount }: { readonly location: string; readonly workerCount: number },
): Promise<(PlannedFile | PlannedFolder)[]> {
  const files = folders.flatMap(({ files }) => files).filter(isDue);
  const shares = lanes.sharesFor(files.reduce((bytes, file) => bytes + sizeOf(file), 0));
  if (shares === 0) return [];
  const jobCount = Math.max(shares, Math.ceil(effortOf(files) / JOB_BYTES));
  const smallEffort = effortOf(files) / jobCount / 2;
  const queues = folders.flatMap((folder): PlannedFolder[] => {
    const due = folder.files.filter(isDue);
    const isSmall = due.length === 1 || effortOf(due) <= smallEffort;
    if (isSmall && due.length === folder.files.length) return [folder];
    // Readers go by the index where there is one, and otherwise take whatever they find.
    return folder.index ? due.map((file) => ({ files: [file] })) : [{ files: due }];
  });
  const concurrency = copiesAtOnce(files, workerCount);
  const jobs = evenRuns(queues, jobCount, ({ files }) => effortOf(files));
  await lanes.run(jobs.map((queues): CopyJob => ({ location, queues, concurrency })));
  return [...files, ...queues];
}

function effortOf(files: readonly PlannedFile[]): number {
  return files.reduce((bytes, file) => bytes + sizeOf(file) + REQUEST_BYTES, 0);
}

function sizeOf({ parts }: PlannedFile): number {
  return parts.reduce((bytes, [, , length]) => bytes + length, 0);
}
