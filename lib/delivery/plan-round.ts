/** Decides what a round takes from a reading, and how much of that it releases. Nothing is changed yet. */

import { Stop } from "../base/errors.ts";
import type { ChangefeedConfig } from "../config/config.ts";
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import { comparePositions, type Position } from "../model/position.ts";
import { type Arrivals, sortArrivals } from "../ordering/arrivals.ts";
import { type Epoch, followPositions, NEW_EPOCH } from "../ordering/epoch.ts";
import { isSeamless } from "../ordering/failover.ts";
import { earliestStamp, snapshotsDueThroughMs } from "../ordering/loads/release.ts";
import { ripeBesideReads } from "../ordering/loads/seen-statements.ts";
import { type Bounds, releaseCount } from "../ordering/release.ts";
import { bindingWatermarks, raiseWatermark, type ShardWatermark } from "../ordering/watermarks.ts";
import { brinkToKeep, wrappedFilesWith } from "../ordering/wrap.ts";
import type { Cursors } from "./cursors.ts";
import type { Wraps } from "./follow-wraps.ts";
import { messageStart, type Reading } from "./reading.ts";
import type { RoundStart } from "./round-start.ts";
import { isAskedToEndEpoch } from "./state.ts";

export interface RoundPlan {
  /** There is something to read or to release, or a request from an operator or the sink. */
  readonly hasWork: boolean;
  /** The new changes that the round takes. */
  readonly fresh: readonly ChangeId[];
  /** What goes out: without a position, at or below the released position, and in order above it. */
  readonly unordered: readonly ChangeId[];
  readonly late: readonly ChangeId[];
  readonly released: readonly ChangeId[];
  /** The new ones. They wait for nothing. */
  readonly reports: readonly ChangeId[];
  /** All that was sent before a record which arrived below this has been read; and below that, has gone out too. */
  readonly ripeBeforeMs: number;
  readonly settledMs: number;
  readonly heldBytes: number;
  /** A transaction was too large to hold whole. */
  readonly cut: boolean;
  readonly cursors: Cursors;
  readonly epoch: Epoch;
  /** In the epoch that the round reads, even if it ends it. */
  readonly wrappedFiles: readonly number[];
  readonly unplaced: Wraps["unplaced"];
  /** At an operator's word, or at a failover that GTIDs show to have lost and repeated nothing. */
  readonly endsEpoch: boolean;
  readonly remainder: Remainder;
}

export interface Remainder {
  /** Records below the frontier are left for another round. */
  readonly cutShort: boolean;
  /** When the oldest record that is in the log, but still held or unread, arrived. */
  readonly waitingSinceMs: number;
  /** Those after the first that the source's log has. */
  readonly connectors: readonly string[];
}

/** `limit` is how many of the reading's new changes may be taken. */
export function planRound(start: RoundStart, reading: Reading, { brinks, unplaced }: Wraps, limit: number): RoundPlan {
  const { changefeed, frontier, epoch } = start;
  const { window } = reading;
  // When the operator has asked for a new epoch, all that is held goes out, and nothing new is read.
  const isAsked = isAskedToEndEpoch(start.state, start.channel);
  const { fresh, peak, gtids, periods, meetsReset } = takeUpToReset(reading, epoch, isAsked ? 0 : limit);

  const next = reading.fresh[fresh.length];
  const unreadMs = Math.min(reading.beyondMs, next === undefined ? reading.beyondMs : window.at(next).arrivalMs);
  const completeMs = Math.min(frontier.completeMs, unreadMs);
  const arrivals = sortArrivals(window, reading.old, fresh, epoch);
  const { pending, late } = arrivals;
  const isAtReset = meetsReset && fresh.length + pending.length + arrivals.unordered.length === 0;
  if (isAtReset && !isSeamless(gtids ?? {}, window, reading.fresh)) throw positionReset(reading);
  const endsEpoch = isAsked || isAtReset;
  const watermarks = watermarksAfter(reading, arrivals.watermarks);

  const flushes = endsEpoch || meetsReset;
  const bounds = flushes ? { ripeBeforeMs: Infinity } : boundsOf(start, window, watermarks, arrivals, completeMs);
  const due = releaseCount(window, pending, bounds);
  const waitingBytes = window.extentOf(pending, due).bytes;
  const cut = waitingBytes > changefeed.maxTransactionBytes;
  if (cut && changefeed.atomicTransactions) throw transactionTooLarge(changefeed);
  const [released, heldChanges] = cutAt(pending, cut ? pending.length : due);
  const lastId = released.at(-1);
  // Only a read is ranked by these times, so without one the held changes are not searched.
  const above = arrivals.unordered.length > 0 ? heldChanges : [];
  const last = lastId === undefined ? undefined : earliestStamp(window, window.at(lastId), above);

  const snapshotsThroughMs = Math.max(
    epoch.snapshotsThroughMs ?? lastSnapshotMs(window, reading.old),
    snapshotsDueThroughMs(window, arrivals.unordered, bounds.ripeBeforeMs, start.source.settleMs, last),
  );
  const waits = (id: ChangeId) => window.at(id).isSnapshot && window.at(id).arrivalMs > snapshotsThroughMs;
  const heldSnapshots = window.runsWhere(arrivals.unordered, ({ isSnapshot }) => isSnapshot).filter(waits);
  const unordered = heldSnapshots.length > 0 ? arrivals.unordered.filter((id) => !waits(id)) : arrivals.unordered;
  const stillHeld = heldSnapshots.length > 0 ? heldSnapshots.concat(heldChanges) : heldChanges;

  const cursors = Object.entries(reading.advance(fresh.length, stillHeld)).map(([id, shard]) => [
    id,
    endsEpoch ? { ...shard, start: shard.read, watermark: undefined } : { ...shard, watermark: watermarks.get(id) },
  ]);
  const nextEpoch = {
    released: last?.position ?? epoch.released,
    releasedTimes: last ? { commitMs: last.commitMs, firstArrivalMs: last.firstArrivalMs } : epoch.releasedTimes,
    snapshotsThroughMs,
    peak,
    gtids,
    brink: brinkToKeep(brinks, last?.position ?? epoch.released),
    wrappedFiles: wrappedFilesWith(brinks, epoch.wrappedFiles),
    periods,
  };
  const newEpoch = isAtReset ? { ...NEW_EPOCH, gtids: { former: gtids?.latest } } : NEW_EPOCH;
  const waitingSinceMs = stillHeld.reduce((ms, id) => Math.min(ms, window.at(id).arrivalMs), unreadMs);
  const settledMs = Math.min(waitingSinceMs, completeMs) - start.source.settleMs;
  return {
    hasWork:
      fresh.length + released.length + unordered.length > 0 ||
      endsEpoch ||
      sinkWantsRound(start) ||
      (start.progress?.dueMs ?? Infinity) < settledMs ||
      start.state.accepted !== undefined ||
      start.state.keptMarks !== undefined ||
      start.state.lacking !== undefined ||
      start.catalogs.all.some(({ hasNewMarks }) => hasNewMarks) ||
      start.working.reselected.length > 0,
    fresh,
    unordered,
    late,
    released,
    reports: arrivals.reports,
    ripeBeforeMs: completeMs - start.source.settleMs,
    settledMs,
    heldBytes: (cut ? 0 : waitingBytes) + window.extentOf(heldSnapshots).bytes,
    cut,
    cursors: Object.fromEntries(cursors),
    epoch: endsEpoch ? newEpoch : nextEpoch,
    wrappedFiles: nextEpoch.wrappedFiles ?? [],
    unplaced,
    endsEpoch,
    remainder: {
      cutShort: endsEpoch || unreadMs < frontier.completeMs,
      waitingSinceMs,
      connectors: reading.connectors,
    },
  };
}

/** A huge transaction falls all on one side, and is then not copied. */
function cutAt(list: readonly ChangeId[], count: number): [readonly ChangeId[], readonly ChangeId[]] {
  if (count === 0) return [[], list];
  return count >= list.length ? [list, []] : [list.slice(0, count), list.slice(count)];
}

function lastSnapshotMs(changes: ChangeBatch, list: readonly ChangeId[]): number {
  const last = list.findLast((id) => changes.at(id).isSnapshot);
  return last === undefined ? 0 : changes.at(last).arrivalMs;
}

function takeUpToReset(reading: Reading, epoch: Epoch, limit: number) {
  const fresh = limit < reading.fresh.length ? reading.fresh.slice(0, limit) : reading.fresh;
  const { count, ...followed } = followPositions(reading.window, fresh, epoch);
  if (count === fresh.length) return { fresh, ...followed, meetsReset: false };
  return { fresh: fresh.slice(0, messageStart(reading, count)), ...followed, meetsReset: true };
}

function watermarksAfter({ shards, window }: Reading, arrived: readonly ChangeId[]) {
  const watermarks = new Map<string, ShardWatermark>();
  for (const { id, cursors } of shards) if (cursors.watermark) watermarks.set(id, cursors.watermark);
  for (const id of arrived) {
    const { shard } = window.sliceOf(id);
    const { position, arrivalMs } = window.at(id);
    watermarks.set(shard, raiseWatermark(watermarks.get(shard), { position: position as Position, arrivalMs }));
  }
  return watermarks;
}

function boundsOf(
  { frontier, source: { settleMs } }: RoundStart,
  window: Window,
  watermarks: ReadonlyMap<string, ShardWatermark>,
  arrivals: Arrivals,
  completeMs: number,
): Bounds {
  const { pending } = arrivals;
  const ripeBeforeMs = ripeBesideReads(window, arrivals, completeMs - settleMs, settleMs);
  const binding = bindingWatermarks(watermarks, frontier.shards ?? [], completeMs);
  if (binding.size === 0 || window.runsWhere(pending, ({ hasTso }) => !hasTso).length > 0) return { ripeBeforeMs };

  const positions = [...binding.values()].sort(comparePositions);
  // A file does not say which partition a watermark speaks for, so there it can only hold changes back.
  if (!frontier.shards) return { ripeBeforeMs, watermark: positions.at(-1) };
  const open = frontier.shards.filter(({ id }) => !frontier.shards?.some(({ parents }) => parents.includes(id)));
  return { ripeBeforeMs, watermark: positions[0], watermarkSuffices: open.every(({ id }) => binding.has(id)) };
}

function positionReset({ window, fresh }: Reading): Stop {
  return new Stop(
    "position-reset",
    `Source positions no longer follow the earlier ones (${window.describe(fresh[0] as ChangeId)}), ` +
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

function sinkWantsRound({ sink, progress, storage, working }: RoundStart): boolean {
  // A sink of another family lacks the tables that were loaded.
  if (progress?.family !== sink.family) return working.tables.following.values().length > 0;
  return !!sink.wantsRound?.(progress.sinkState, storage.runtime.nowMs());
}
