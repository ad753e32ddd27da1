/** Gives up on quarantined records. They then count as filtered, and their tables stay marked as stale. */
import type { ListedBatch } from "../delivery/quarantine.ts";
import { loadState } from "../delivery/state.ts";
import type { Storage } from "../log/log.ts";
import { SegmentWriter } from "../log/segment-writer.ts";
import type { Item } from "../stores/stores.ts";
import { finishTakingOut, takeOut } from "./take-out.ts";

/** Returns those of `batches` that no redrive took first. Safe to repeat after a crash. */
export async function discard(
  storage: Storage,
  changefeed: string,
  batches: readonly Item<ListedBatch>[],
): Promise<Item<ListedBatch>[]> {
  const incarnation = (await loadState(storage, changefeed))?.body.incarnation;
  if (incarnation === undefined) return [];
  const discarded: Item<ListedBatch>[] = [];
  for (const batch of batches)
    if (await takeOut(storage, batch, { changefeed, incarnation, discards: true, segmentAt })) discarded.push(batch);
  await finishTakingOut(storage, changefeed);
  return discarded;
}

/** An empty change, which is in no count, stands for the whole batch. */
function segmentAt(arrivalMs: number): SegmentWriter {
  const writer = new SegmentWriter(1);
  const redrive = { firstArrivalMs: arrivalMs, wasUnreadable: false };
  writer.add(undefined, { sequence: "0", line: 0, part: 0, arrivalMs, redrive }, "message");
  return writer;
}
