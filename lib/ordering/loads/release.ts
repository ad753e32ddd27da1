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
  settleMs: number,
  lastReleased: Stamp | undefined,
): number {
  let throughMs = 0;
  // Once a load's end is ripe, all of its rows are here, and those that came after the end go with it.
  const ended = new Map<string, LoggedChange>();
  for (let at = 0; at < unordered.length; at++) {
    if (!changes.at(unordered[at] as ChangeId).isSnapshot) at = changes.runEnd(unordered, at) - 1;
    const change = changes.at(unordered[at] as ChangeId);
    if (!change.takesEffect) continue;
    const { load, arrivalMs } = change;
    const isRipe = arrivalMs < ripeBeforeMs;
    const isFollowed = () => lastReleased !== undefined && !precedes(lastReleased, rankOf(change));
    const tail = load && !isRipe && change.isRow && ended.size > 0 ? tailOf(change, ended, settleMs) : undefined;
    // A part takes along all that arrived before it, so a resend must not be hurried.
    if (!load || isRipe || tail === "straggler" || (tail !== "resend" && isFollowed())) throughMs = arrivalMs;
    if (isRipe && load?.role.startsWith("end")) ended.set(loadOf(change), change);
    if (isRipe && load?.role === "end-of-all") ended.set(JSON.stringify(load.readAt), change);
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

/** What a row is to a load that has ended. One of the table's next load is neither; without a position, its time tells it. */
function tailOf(row: LoggedChange, ends: ReadonlyMap<string, LoggedChange>, settleMs: number) {
  const { role, readAt, readMs } = row.load as LoadPart;
  const ownEnd = ends.get(loadOf(row));
  const end = ownEnd ?? ends.get(JSON.stringify(readAt));
  if (!end) return undefined;
  const wasReadByThen = readMs <= (end.load as LoadPart).readMs;
  if (row.arrivalMs > end.arrivalMs + settleMs || (ownEnd && role.startsWith("end")))
    return readAt && wasReadByThen ? "resend" : undefined;
  return readAt || wasReadByThen ? "straggler" : undefined;
}

function loadOf({ shape, load }: LoggedChange): string {
  return JSON.stringify([shape.database, shape.table, load?.readAt]);
}
