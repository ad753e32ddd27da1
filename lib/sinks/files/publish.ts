/**
 * Publishes a stored round. Every write either creates or raises, so any of them can be repeated by anyone, and a
 * reader that comes between two of them finds nothing listed that is missing.
 */
import pMap from "p-map";
import { requireFormat } from "../../base/errors.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { METADATA_KEY, metadataBody, parseMetadata } from "../lake/layout.ts";
import { parseStaleFile } from "../lake/stale-file.ts";
import type { Bookmark, PublishResult, StoredRound } from "../sink.ts";
import { checklist, type FileMark } from "./checklist.ts";
import { deleted } from "./conflicts.ts";
import { copiesAtOnce, copyFile, copyOnLanes, piecesOf, wavesOf } from "./copying.ts";
import { type FilePlan, FORMAT, type PlannedFile, type PlannedFolder } from "./plan.ts";
import { raise, raiseIndex } from "./raising.ts";

const DESCRIPTIONS_AT_ONCE = 32;

/** `describe` publishes the description of a hive lake's table. */
export async function publishFiles(
  store: ObjectStore,
  round: StoredRound<FilePlan>,
  lake: { readonly location: string; readonly workerCount: number },
  bookmark: Bookmark<FileMark>,
  describe: (descriptions: readonly { key: string; body: Buffer }[]) => Promise<void>,
): Promise<PublishResult> {
  const { workerCount } = lake;
  const { format, location, schemas, descriptions, folders, loaded = [], marked = [], cleared = [] } = round.plan;
  requireFormat(`Round ${round.number}`, format, FORMAT);
  const metadata = await store.getTagged(METADATA_KEY);
  if (location !== undefined && !metadata) throw deleted(location);
  const raiseCheckpoint = (ts: bigint) =>
    raise(store, METADATA_KEY, metadataBody(ts), parseMetadata, metadata ?? "new");

  const [described, describedLast] = [inGroups(descriptions), inGroups(loaded)];
  const filling = folders.flatMap((folder) => [...folder.files, folder]);
  const steps = [...marked, ...schemas, ...described, ...filling, ...describedLast, ...cleared];
  // A first round goes wherever the sink now points, also to a lake that has been emptied since.
  if (!metadata || bookmark.mark?.location !== lake.location) await bookmark.forget();
  const done = bookmark.mark?.done ?? 0;
  const { once, isDue, isComplete } = checklist(steps, { location: lake.location, done }, bookmark);

  const doneOnLanes = new Set<PlannedFile | PlannedFolder>();
  const create = once(async (file: PlannedFile) => (doneOnLanes.has(file) ? undefined : copyFile(store, round, file)));
  const list = once(async (folder: PlannedFolder) => (doneOnLanes.has(folder) ? undefined : raiseIndex(store, folder)));
  async function fill(folder: PlannedFolder): Promise<void> {
    for (const file of folder.files) await create(file);
    await list(folder);
  }

  const whole = async (file: PlannedFile) => ({ key: file.key, body: Buffer.concat(await piecesOf(round, file)) });
  const describeAll = once(async (files: readonly PlannedFile[]) => describe(await pMap(files, whole)));
  const mark = once(async (file: PlannedFile) => {
    const { key, body } = await whole(file);
    await raise(store, key, body, (bytes) => parseStaleFile(key, bytes).version);
  });

  // TiCDC's consumer holds back new table versions only once it has seen a checkpoint.
  if (!metadata && schemas.length + descriptions.length + folders.length > 0) await raiseCheckpoint(1n);
  await pMap(marked, mark, { concurrency: workerCount });
  await pMap(schemas, create, { concurrency: workerCount });
  for (const group of described) await describeAll(group);
  const { lanes } = round;
  for (const wave of lanes ? wavesOf(folders, lanes) : [folders]) {
    for (const step of lanes ? await copyOnLanes(lanes, wave, isDue, lake) : []) doneOnLanes.add(step);
    const concurrency = copiesAtOnce(wave.flatMap(({ files }) => files).filter(isDue), workerCount);
    await pMap(wave, fill, { concurrency });
  }
  for (const group of describedLast) await describeAll(group);
  await pMap(cleared, mark, { concurrency: workerCount });
  if (!isComplete()) return { outcome: "unfinished" };
  if (round.checkpointTs > 0n) await raiseCheckpoint(round.checkpointTs);
  return { outcome: "flushed" };
}

function inGroups(files: readonly PlannedFile[]): PlannedFile[][] {
  const length = Math.ceil(files.length / DESCRIPTIONS_AT_ONCE);
  return Array.from({ length }, (_, at) => files.slice(at * DESCRIPTIONS_AT_ONCE, (at + 1) * DESCRIPTIONS_AT_ONCE));
}
