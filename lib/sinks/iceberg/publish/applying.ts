/** The pass that applies a step's changes to a draft, a batch at a time, here or on lanes. */
import pMap from "p-map";
import { evenRuns } from "../../../base/even-runs.ts";
import { sumOf } from "../../../iceberg/data-file.ts";
import type { ScanTask } from "../../../iceberg/scan.ts";
import { bareTable } from "../../../iceberg/table.ts";
import type { Row } from "../../../model/row.ts";
import type { Part, Publishers } from "../../shares.ts";
import type { StoredRound } from "../../sink.ts";
import { type Change, readChanges } from "../changes.ts";
import type { Draft } from "./draft.ts";
import { findRows } from "./lookup.ts";
import type { NetAnswer, NetJob } from "./net-share.ts";
import { keyOf, netChange } from "./netting.ts";
import { BATCH_BYTES, BATCH_ROWS } from "./passes.ts";

/** Each lane reads all of a batch, and one key can have all of its changes. So it grows only this far with the lanes. */
const MOST_BATCHES_AT_ONCE = 4;
const SAMPLED_PARTS = 16;
const SAMPLE_BYTES = 16 << 10;

export type RoundParts = Pick<StoredRound<unknown>, "read" | "lanes">;

type Share = Pick<NetJob, "parts" | "keys">;

export async function* applyChanges(draft: Draft, parts: readonly Part[], { read, lanes }: RoundParts) {
  for (const cursor = draft.cursor("changes"); cursor.item < parts.length; ) {
    const rest = parts.slice(cursor.item);
    cursor.item += (lanes && (await applyOnLanes(draft, rest, read, lanes))) || (await applyHere(draft, rest, read));
    if (cursor.item < parts.length) yield;
  }
}

// These two say how many of the parts they have applied.

async function applyHere(draft: Draft, parts: readonly Part[], read: RoundParts["read"]): Promise<number> {
  let [changes, bytes, count] = [[] as Change[], 0, 0];
  for (; count < parts.length && bytes < BATCH_BYTES && changes.length < BATCH_ROWS; count++) {
    const part = await read(parts[count] as Part);
    changes = changes.concat(readChanges(part));
    bytes += part.length;
  }
  const [{ definition, base }, tasks] = [draft, draft.tasks()];
  const net = await netChange(changes, definition, (search) => findRows(base.table.io, tasks, definition, search));
  const places = new Map<ScanTask, number[]>();
  for (const { task, position } of net.removed) places.get(task)?.push(position) ?? places.set(task, [position]);
  await Promise.all([draft.delete(places), draft.add(net.added)]);
  if (net.unapplied > 0) draft.work.lacksRows = true;
  return count;
}

async function applyOnLanes(draft: Draft, parts: readonly Part[], read: RoundParts["read"], lanes: Publishers) {
  if (lanes.sharesFor(sumOf(parts, sizeOf)) === 0) return 0;
  const batch = batchOf(parts, await read(parts[0] as Part), Math.min(lanes.count, MOST_BATCHES_AT_ONCE));
  const shares = await sharesOf(draft, batch, read, lanes.sharesFor(sumOf(batch, sizeOf)));
  if (shares.length === 0) return 0;

  const { definition, compression } = draft;
  const table = bareTable(draft.table);
  const tasks = definition.key.length > 0 ? draft.tasks() : [];
  const jobs = shares.map((share): NetJob => ({ ...share, table, definition, compression, tasks }));
  const answers = ((await lanes.run(jobs)) as NetAnswer[]).filter((answer) => answer !== "entangled");
  const files = answers.flatMap(({ files }) => files);
  if (answers.length < jobs.length) return draft.table.io.delete(files.map(({ path }) => path)).then(() => 0);

  const places = new Map<ScanTask, number[]>();
  for (const [at, positions] of answers.flatMap(({ removed }) => [...removed])) {
    const task = tasks[at] as ScanTask;
    places.set(task, (places.get(task) ?? []).concat(positions));
  }
  if (answers.some(({ hasUnfit }) => hasUnfit)) draft.admitUnfit();
  if (answers.some(({ unapplied }) => unapplied > 0)) draft.work.lacksRows = true;
  await draft.delete(places);
  draft.addFiles(files);
  return batch.length;
}

/** The first of the parts, up to so many times a plain batch. The size of a change is judged by the very first. */
function batchOf(parts: readonly Part[], first: Buffer, times: number): readonly Part[] {
  const sample = readChanges(first, SAMPLE_BYTES);
  const bytesEach = Math.min(first.length, SAMPLE_BYTES) / sample.length;
  let [room, count] = [times * Math.min(BATCH_BYTES, BATCH_ROWS * bytesEach), 0];
  while (room > 0 && count < parts.length) room -= sizeOf(parts[count++] as Part);
  return parts.slice(0, count);
}

/** Ranges of keys keep the bounds of each file narrow. A table without a key is shared only while it just grows. */
async function sharesOf(
  { definition }: Draft,
  parts: readonly Part[],
  read: RoundParts["read"],
  count: number,
): Promise<Share[]> {
  const sampled = evenRuns(parts, SAMPLED_PARTS, sizeOf).map(([first]) => first as Part);
  const sample = (await pMap(sampled, async (part) => readChanges(await read(part), SAMPLE_BYTES))).flat();
  if (count === 0) return [];
  if (definition.key.length === 0)
    return sample.some(({ before }) => before) ? [] : evenRuns(parts, count, sizeOf).map((parts) => ({ parts }));

  const key = keyOf(definition);
  const ids = sample.map(({ before, after }) => key.of((before ?? after) as Row)).sort();
  const bounds = [...new Set(evenRuns(ids, count, () => 1).map(([first]) => first))];
  return bounds.map((from, at) => ({ parts, keys: { from: at > 0 ? from : undefined, to: bounds[at + 1] } }));
}

function sizeOf([, , length]: Part): number {
  return length;
}
