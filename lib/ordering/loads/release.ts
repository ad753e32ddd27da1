/**
 * The parts of a snapshot wait for `settle` like other changes, so that what precedes them goes out first.
 * They are released in arrival order: up to the last one that is ripe, or that a released change follows.
 */
import type { ChangeId, LoggedChange } from "../../log/logged-change.ts";
import type { Window } from "../../log/window.ts";
import type { LoadPart } from "../../model/change.ts";
import { precedes, rankOf, type Stamp } from "./rank.ts";

/**
 * `unordered` holds them among the changes without a position, which wait for nothing.
 * Returns the arrival time up to which they go out, or 0.
 */
export function snapshotsDueThroughMs(
  changes: Window,
  unordered: readonly ChangeId[],
  ripeBeforeMs: number,
  lastReleased: Stamp | undefined,
): number {
  let throughMs = 0;
  // Once a load's end is ripe, all of its rows are here, and those that came after the end go with it.
  const ended = new Map<string, number>();
  for (let at = 0; at < unordered.length; at++) {
    if (!changes.at(unordered[at] as ChangeId).isSnapshot) at = changes.runEnd(unordered, at) - 1;
    const change = changes.at(unordered[at] as ChangeId);
    if (!change.takesEffect) continue;
    const { load, arrivalMs } = change;
    const isRipe = arrivalMs < ripeBeforeMs;
    const isFollowed = () => lastReleased !== undefined && !precedes(lastReleased, rankOf(change));
    const hasEnded = () => change.isRow && isOfEnded(change, ended);
    if (!load || isRipe || isFollowed() || (ended.size > 0 && hasEnded())) throughMs = arrivalMs;
    if (isRipe && load?.role.startsWith("end")) ended.set(loadOf(change), load.readMs);
    if (isRipe && load?.role === "end-of-all") ended.set(JSON.stringify(load.readAt), load.readMs);
  }
  return throughMs;
}

/** A change was made before all that lie above it, so a read that has seen one of those has seen it too. */
export function earliestStamp(changes: Window, change: LoggedChange, above: readonly ChangeId[]): Stamp {
  let { commitMs, firstArrivalMs } = change;
  for (const id of above) {
    const other = changes.at(id);
    commitMs = Math.min(commitMs, other.commitMs);
    firstArrivalMs = Math.min(firstArrivalMs, other.firstArrivalMs);
  }
  return { position: change.position, commitMs, firstArrivalMs };
}

/** The rows of the table's next load must still wait for the changes before it. Without a position, its time tells it. */
function isOfEnded(row: LoggedChange, endsMs: ReadonlyMap<string, number>): boolean {
  const { readAt, readMs } = row.load as LoadPart;
  const endMs = endsMs.get(loadOf(row)) ?? endsMs.get(JSON.stringify(readAt));
  return endMs !== undefined && (readAt !== undefined || readMs <= endMs);
}

function loadOf({ shape, load }: LoggedChange): string {
  return JSON.stringify([shape.database, shape.table, load?.readAt]);
}
