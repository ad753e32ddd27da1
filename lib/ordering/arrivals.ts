/** Sorts what a round has read into what has no position, what is late, and what waits for its turn. */
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import { Stretches } from "../log/runs.ts";
import type { Window } from "../log/window.ts";
import type { Epoch } from "./epoch.ts";
import { sortByPosition } from "./release.ts";

export interface Arrivals {
  /** Snapshots, changes without a position and unreadable records, in arrival order. */
  readonly unordered: ChangeId[];
  /** At or below the released position, sorted. */
  readonly late: ChangeId[];
  /** Above the released position, sorted. */
  readonly pending: ChangeId[];
  readonly watermarks: ChangeId[];
  readonly reports: ChangeId[];
}

/** `old` is what earlier rounds read from the first held change on. Those of them that were held are sorted again. */
export function sortArrivals(
  changes: Window,
  old: readonly ChangeId[],
  fresh: readonly ChangeId[],
  epoch: Epoch,
): Arrivals {
  const { snapshotsThroughMs = Infinity } = epoch;
  const sorted = {
    unordered: new Stretches(),
    late: new Stretches(),
    pending: new Stretches(),
    watermarks: new Stretches(),
    reports: new Stretches(),
  };
  for (let start = 0, end = 0; start < old.length; start = end) {
    const change = changes.at(old[start] as ChangeId);
    const isHeld = isPending(change, epoch);
    end = isHeld ? changes.runEnd(old, start) : start + 1;
    if (isHeld) sorted.pending.add(old, start, end);
    else if (change.isSnapshot && change.arrivalMs > snapshotsThroughMs) sorted.unordered.add(old, start, end);
  }
  for (let start = 0, end = 0; start < fresh.length; start = end) {
    const list = listFor(changes.at(fresh[start] as ChangeId), epoch);
    // Positions may rise past the released one.
    end = list === "late" ? start + 1 : changes.runEnd(fresh, start);
    if (list) sorted[list].add(fresh, start, end);
  }
  const lists = Object.entries(sorted).map(([name, stretches]) => [name, stretches.list()]);
  const arrivals: Arrivals = Object.fromEntries(lists);
  for (const list of [arrivals.late, arrivals.pending]) sortByPosition(changes, list);
  return arrivals;
}

function listFor(change: LoggedChange, epoch: Epoch): keyof Arrivals | undefined {
  if (isPending(change, epoch)) return "pending";
  if (change.kind === "watermark") return "watermarks";
  if (change.kind === "report") return "reports";
  if (change.kind === "empty") return undefined;
  return change.hasPosition ? "late" : "unordered";
}

function isPending(change: LoggedChange, { released }: Epoch): boolean {
  return change.takesEffect && change.hasPosition && (!released || change.compareWith(released) > 0);
}
