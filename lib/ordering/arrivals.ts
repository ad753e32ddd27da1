/** Sorts what a round has read into what goes out as it came, what is late, and what waits for its turn. */
import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Position } from "../model/position.ts";
import { sortByPosition } from "./release.ts";

export interface Arrivals {
  /** A snapshot's DDL and definitions, which its rows cannot be read without. */
  readonly descriptions: ChangeId[];
  /** Snapshot rows, changes without a position and unreadable records, in arrival order. */
  readonly unordered: ChangeId[];
  /** At or below the released position, sorted. */
  readonly late: ChangeId[];
  /** Those of `unordered` and `late` that must be looked up in the log. */
  readonly toJudge: ChangeId[];
  /** Above the released position, sorted: the changes held so far, and the new ones. */
  readonly pending: ChangeId[];
  readonly watermarks: ChangeId[];
}

export function isHeld(change: LoggedChange, released: Position | undefined): boolean {
  return change.takesEffect && change.hasPosition && (!released || change.compareWith(released) > 0);
}

export function sortArrivals(
  changes: ChangeBatch,
  held: readonly ChangeId[],
  fresh: readonly ChangeId[],
  released: Position | undefined,
): Arrivals {
  const arrivals: Arrivals = { descriptions: [], unordered: [], late: [], toJudge: [], pending: [], watermarks: [] };
  for (const id of fresh) {
    const change = changes.at(id);
    if (isHeld(change, released)) {
      arrivals.pending.push(id);
    } else if (!change.takesEffect) {
      if (change.kind === "watermark") arrivals.watermarks.push(id);
      if (change.kind === "unreadable") arrivals.unordered.push(id);
    } else if (change.isSnapshot && !change.isRow) {
      arrivals.descriptions.push(id);
    } else {
      (change.hasPosition ? arrivals.late : arrivals.unordered).push(id);
      if (change.hasPosition || change.isSnapshot || change.isRedriven) arrivals.toJudge.push(id);
    }
  }
  const pending = held.concat(arrivals.pending);
  for (const list of [arrivals.late, pending]) sortByPosition(changes, list);
  return { ...arrivals, pending };
}
