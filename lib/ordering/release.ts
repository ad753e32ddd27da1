/** Decides how far the changes read so far can be released in source order. */

import type { Entries } from "../log/entries.ts";
import type { Position } from "../model/position.ts";

/** Sorts by position. Ties keep their arrival order, and the sort is quick on input that is nearly in order. */
export function sortByPosition(entries: Entries, inArrivalOrder: number[]): number[] {
  return sortEntries(inArrivalOrder, (a, b) => entries.compare(a, b));
}

/** Sorting copies the list, even one that is in order already. */
export function sortEntries(list: number[], compare: (a: number, b: number) => number): number[] {
  const inOrder = list.every((entry, at) => at === 0 || compare(list[at - 1] as number, entry) <= 0);
  return inOrder ? list : list.sort(compare);
}

/**
 * How many of `sorted` can go. A change is ripe once `settle` has passed since it arrived, by when everything
 * before it in the source must be here too. Its own transaction may still be arriving, so that one waits
 * until all of its known changes are ripe.
 */
export function settledCount(entries: Entries, sorted: readonly number[], ripeBeforeMs: number): number {
  const isRipe = (entry: number) => entries.arrivalMs(entry) < ripeBeforeMs;
  const highestRipe = sorted.findLastIndex(isRipe);
  if (highestRipe < 0) return 0;

  const together = (index: number) => {
    const [entry, next] = [sorted[index] as number, sorted[index + 1] as number];
    // Changes at one position go together even without a transaction, or the rest would count as late.
    return entries.compare(entry, next) === 0 || entries.continues(entry, next);
  };
  let start = highestRipe;
  let allRipe = !(highestRipe + 1 < sorted.length && together(highestRipe));
  for (; start > 0 && together(start - 1); start--) allRipe &&= isRipe(sorted[start - 1] as number);
  return allRipe ? highestRipe + 1 : start;
}

/** How many of `sorted` are at or below a position. */
export function countThrough(entries: Entries, sorted: readonly number[], position: Position): number {
  return sorted.findLastIndex((entry) => entries.compareWith(entry, position) <= 0) + 1;
}
