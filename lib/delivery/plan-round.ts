/** Decides what a round takes from a reading, and how much of that it releases. Nothing is changed yet. */
import { Stop } from "../base/errors.ts";
import type { ChangefeedConfig } from "../config/config.ts";
import { Flag } from "../log/entries.ts";
import { comparePositions } from "../model/position.ts";
import { type Epoch, followPositions, NEW_EPOCH } from "../ordering/epoch.ts";
import { type Arrivals, type Bounds, isHeld, releaseCount, sortArrivals, storedBytes } from "../ordering/order.ts";
import { bindingWatermarks, raiseWatermark, type ShardWatermark } from "../ordering/watermarks.ts";
import { describeOrigin } from "../transform/rejections.ts";
import type { Cursors } from "./cursors.ts";
import type { Frontier } from "./frontier.ts";
import type { ShardPlan } from "./read-plan.ts";
import type { Reading } from "./reading.ts";

export interface Situation {
  readonly changefeed: ChangefeedConfig;
  readonly settleMs: number;
  readonly frontier: Frontier;
  readonly shards: readonly ShardPlan[];
  readonly reading: Reading;
  readonly epoch: Epoch;
  /** The operator has asked for a new epoch: all that is held goes out, and nothing new is read. */
  readonly endsEpoch: boolean;
}

export interface RoundPlan {
  /** The new entries that the round takes. */
  readonly fresh: readonly number[];
  readonly arrivals: Arrivals;
  readonly released: readonly number[];
  readonly heldBytes: number;
  /** A transaction was too large to hold whole. */
  readonly cut: boolean;
  readonly cursors: Cursors;
  readonly epoch: Epoch;
  /** Records below the frontier are left for another round. */
  readonly cutShort: boolean;
  /** When the oldest record that is in the log, but still held or unread, arrived. */
  readonly waitingSinceMs: number;
}

/** `limit` is how many of the reading's new entries may be taken. */
export function planRound(situation: Situation, limit: number): RoundPlan {
  const { changefeed, frontier, reading, epoch, endsEpoch } = situation;
  const { entries } = reading.window;
  const stillWaits = (entry: number) => isHeld(entries, entry, epoch.released);
  const held = reading.old.every(stillWaits) ? reading.old : reading.old.filter(stillWaits);
  const { fresh, peak, periods, meetsReset } = takeUpToReset(situation, endsEpoch ? 0 : limit);
  if (meetsReset && fresh.length === 0 && held.length === 0) throw positionReset(reading);

  const next = reading.fresh[fresh.length];
  const unreadMs = Math.min(reading.beyondMs, next === undefined ? reading.beyondMs : entries.arrivalMs(next));
  const completeMs = Math.min(frontier.completeMs, unreadMs);
  const arrivals = sortArrivals(entries, held, fresh, epoch.released);
  const { pending } = arrivals;
  const watermarks = watermarksAfter(situation, arrivals.watermarks);

  const flushes = endsEpoch || meetsReset;
  let count = flushes
    ? pending.length
    : releaseCount(entries, pending, boundsOf(situation, watermarks, pending, completeMs));
  const cut = storedBytes(entries, cutAt(pending, count)[1]) > changefeed.maxTransactionBytes;
  if (cut && changefeed.atomicTransactions) throw transactionTooLarge(changefeed);
  if (cut) count = pending.length;

  const [released, stillHeld] = cutAt(pending, count);
  const cursors = Object.entries(reading.advance(fresh.length, stillHeld)).map(([id, shard]) => [
    id,
    endsEpoch ? { ...shard, start: shard.read, watermark: undefined } : { ...shard, watermark: watermarks.get(id) },
  ]);

  const last = released.at(-1);
  const nextEpoch = { released: last === undefined ? epoch.released : entries.position(last), peak, periods };
  return {
    fresh,
    arrivals,
    released,
    heldBytes: storedBytes(entries, stillHeld),
    cut,
    cursors: Object.fromEntries(cursors),
    epoch: endsEpoch ? NEW_EPOCH : nextEpoch,
    cutShort: endsEpoch || unreadMs < frontier.completeMs,
    waitingSinceMs: stillHeld.reduce((ms, entry) => Math.min(ms, entries.arrivalMs(entry)), unreadMs),
  };
}

/** The start of the message that holds the entry at `index`, since a round takes only whole messages. */
export function messageStart({ window, fresh }: Reading, index: number): number {
  let start = index;
  while (start > 0 && !window.entries.has(fresh[start] as number, Flag.opensMessage)) start--;
  return start;
}

/** A huge transaction falls all on one side, and is then not copied. */
function cutAt(list: readonly number[], count: number): [readonly number[], readonly number[]] {
  if (count === 0) return [[], list];
  return count >= list.length ? [list, []] : [list.slice(0, count), list.slice(count)];
}

function takeUpToReset({ reading, epoch }: Situation, limit: number) {
  const [fresh] = cutAt(reading.fresh, limit);
  const { count, ...followed } = followPositions(reading.window.entries, fresh, epoch);
  if (count === fresh.length) return { fresh, ...followed, meetsReset: false };
  return { fresh: fresh.slice(0, messageStart(reading, count)), ...followed, meetsReset: true };
}

function watermarksAfter({ shards, reading: { window } }: Situation, arrived: readonly number[]) {
  const watermarks = new Map<string, ShardWatermark>();
  for (const { id, cursors } of shards) if (cursors.watermark) watermarks.set(id, cursors.watermark);
  for (const entry of arrived) {
    const { shard } = window.sliceOf(entry);
    const next = { position: window.entries.position(entry), arrivalMs: window.entries.arrivalMs(entry) };
    watermarks.set(shard, raiseWatermark(watermarks.get(shard), next));
  }
  return watermarks;
}

function boundsOf(
  { frontier, settleMs, reading: { window } }: Situation,
  watermarks: ReadonlyMap<string, ShardWatermark>,
  pending: readonly number[],
  completeMs: number,
): Bounds {
  const ripeBeforeMs = completeMs - settleMs;
  const binding = bindingWatermarks(watermarks, frontier.shards ?? [], completeMs);
  if (binding.size === 0 || pending.some((entry) => !window.entries.has(entry, Flag.tso))) return { ripeBeforeMs };

  const positions = [...binding.values()].sort(comparePositions);
  // A file does not say which partition a watermark speaks for, so there it can only hold changes back.
  if (!frontier.shards) return { ripeBeforeMs, watermark: positions.at(-1) };
  const open = frontier.shards.filter(({ id }) => !frontier.shards?.some(({ parents }) => parents.includes(id)));
  return { ripeBeforeMs, watermark: positions[0], watermarkSuffices: open.every(({ id }) => binding.has(id)) };
}

function positionReset({ window, fresh }: Reading): Stop {
  return new Stop(
    "position-reset",
    `Source positions have started again from a lower point (${describeOrigin(window, fresh[0] as number)}), ` +
      "as they do after a failover. All earlier changes have been delivered.",
    "Check that the producer neither skipped nor repeated changes, then run `tailrace resume --new-epoch`.",
  );
}

function transactionTooLarge({ maxTransactionBytes }: ChangefeedConfig): Stop {
  return new Stop(
    "transaction-too-large",
    `More than ${maxTransactionBytes} bytes of changes are waiting for their transaction to end.`,
    'Raise max-transaction-bytes, or let it be cut with transaction-atomicity = "none", and resume.',
  );
}
