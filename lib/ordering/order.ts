/** Sorts a round's entries into what goes out as read, what is late, what is released in order, and what is held. */

import { type Entries, Flag } from "../log/entries.ts";
import type { Position } from "../model/position.ts";
import { countThrough, settledCount, sortByPosition } from "./release.ts";

export interface Arrivals {
  /** A snapshot's DDL and definitions, which its rows cannot be read without. */
  readonly descriptions: number[];
  /** Snapshot rows, changes without a position and unreadable records, in arrival order. */
  readonly unordered: number[];
  /** At or below the released position, sorted. */
  readonly late: number[];
  /** Those of `unordered` and `late` that must be looked up in the log. */
  readonly suspects: number[];
  /** Above the released position, sorted: the changes held so far, and the new ones. */
  readonly pending: number[];
  readonly watermarks: number[];
}

export interface Bounds {
  readonly ripeBeforeMs: number;
  /** The lowest shard's watermark, where they arrive. */
  readonly watermark?: Position | undefined;
  /** The watermark speaks for every pending change, so time need not be waited for. */
  readonly watermarkSuffices?: boolean;
}

export function isHeld(entries: Entries, entry: number, released: Position | undefined): boolean {
  if (!entries.isChange(entry) || !entries.has(entry, Flag.positioned)) return false;
  return !released || entries.compareWith(entry, released) > 0;
}

export function sortArrivals(
  entries: Entries,
  held: readonly number[],
  fresh: readonly number[],
  released: Position | undefined,
): Arrivals {
  const arrivals: Arrivals = { descriptions: [], unordered: [], late: [], suspects: [], pending: [], watermarks: [] };
  for (const entry of fresh) {
    if (isHeld(entries, entry, released)) {
      arrivals.pending.push(entry);
    } else if (!entries.isChange(entry)) {
      if (entries.kind(entry) === "watermark") arrivals.watermarks.push(entry);
      if (entries.kind(entry) === "unreadable") arrivals.unordered.push(entry);
    } else if (entries.has(entry, Flag.snapshot) && !entries.isRow(entry)) {
      arrivals.descriptions.push(entry);
    } else {
      (entries.has(entry, Flag.positioned) ? arrivals.late : arrivals.unordered).push(entry);
      if (entries.has(entry, Flag.positioned | Flag.snapshot | Flag.redriven)) arrivals.suspects.push(entry);
    }
  }
  const pending = held.concat(arrivals.pending);
  for (const list of [arrivals.late, pending]) sortByPosition(entries, list);
  return { ...arrivals, pending };
}

/** How many of the pending changes can be released. */
export function releaseCount(entries: Entries, pending: readonly number[], bounds: Bounds): number {
  const { ripeBeforeMs, watermark, watermarkSuffices } = bounds;
  if (!watermark || ripeBeforeMs === Number.POSITIVE_INFINITY) return settledCount(entries, pending, ripeBeforeMs);
  const promised = countThrough(entries, pending, { ...watermark, step: Number.POSITIVE_INFINITY });
  return watermarkSuffices ? promised : Math.min(promised, settledCount(entries, pending, ripeBeforeMs));
}

export function storedBytes(entries: Entries, list: readonly number[]): number {
  let bytes = 0;
  for (const entry of list) bytes += entries.storedBytes(entry);
  return bytes;
}
