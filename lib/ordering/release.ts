/** Decides how far the changes read so far can be released in source order. */
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import type { Position } from "../model/position.ts";
import { continuesTransaction } from "./transactions.ts";

export interface Bounds {
  readonly ripeBeforeMs: number;
  /** The lowest shard's watermark, where they arrive. */
  readonly watermark?: Position | undefined;
  /** The watermark speaks for every pending change, so time need not be waited for. */
  readonly watermarkSuffices?: boolean;
}

/** For changes that have one. Ties keep their arrival order, and the sort is quick on input that is nearly in order. */
export function sortByPosition(window: Window, inArrivalOrder: ChangeId[]): void {
  sortRuns(window, inArrivalOrder, (a, b) => window.at(a).compare(window.at(b)));
}

export function sortByArrival(window: Window, ids: ChangeId[]): void {
  sortRuns(window, ids, (a, b) => window.at(a).arrivalMs - window.at(b).arrivalMs);
}

/** Each run is in both orders already. Sorting would copy the list, even one that needs none. */
function sortRuns(window: Window, ids: ChangeId[], compare: (a: ChangeId, b: ChangeId) => number): void {
  let at = 0;
  while (at < ids.length && (at === 0 || compare(ids[at - 1] as ChangeId, ids[at] as ChangeId) <= 0))
    at = window.runEnd(ids, at);
  if (at < ids.length) ids.sort(compare);
}

/** A log is sequenced either throughout or nowhere. */
export function isSequenced(changes: ChangeBatch, [first]: readonly ChangeId[]): boolean {
  return first !== undefined && changes.at(first).isSequenced;
}

/** How many of the pending changes can be released. */
export function releaseCount(changes: ChangeBatch, pending: readonly ChangeId[], bounds: Bounds): number {
  const { ripeBeforeMs, watermark, watermarkSuffices } = bounds;
  if (isSequenced(changes, pending)) return pending.findLastIndex((id) => !changes.at(id).isContinued) + 1;
  if (!watermark || ripeBeforeMs === Number.POSITIVE_INFINITY) return settledCount(changes, pending, ripeBeforeMs);
  const through = { ...watermark, step: Number.POSITIVE_INFINITY };
  const promised = pending.findLastIndex((id) => changes.at(id).compareWith(through) <= 0) + 1;
  return watermarkSuffices ? promised : Math.min(promised, settledCount(changes, pending, ripeBeforeMs));
}

/**
 * How many of `sorted` can go. A change is ripe once `settle` has passed since it arrived, by when everything
 * before it in the source must be here too. Its own transaction may still be arriving, so that one waits
 * until all of its known changes are ripe.
 */
export function settledCount(changes: ChangeBatch, sorted: readonly ChangeId[], ripeBeforeMs: number): number {
  const highestRipe = sorted.findLastIndex((id) => changes.at(id).arrivalMs < ripeBeforeMs);
  if (highestRipe < 0) return 0;

  let start = highestRipe;
  let allRipe = !goesWithLast(changes, sorted, highestRipe + 1);
  for (; goesWithLast(changes, sorted, start); start--)
    allRipe &&= changes.at(sorted[start - 1] as ChangeId).arrivalMs < ripeBeforeMs;
  return allRipe ? highestRipe + 1 : start;
}

/** Changes at one position go together even without a transaction, or the rest would count as late. */
export function goesWithLast({ entries }: ChangeBatch, sorted: readonly ChangeId[], at: number): boolean {
  if (at === 0 || at === sorted.length) return false;
  const last = sorted[at - 1] as ChangeId;
  const next = sorted[at] as ChangeId;
  return entries.compare(last, next) === 0 || continuesTransaction(entries, last, next);
}
