/**
 * A transaction never spans binlog files, so a huge one can carry its file past 4 GiB, where offsets start again from 0.
 * Each round gives the changes past that point their true offsets before it sorts them. One wrap in a file is followed.
 */
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import { type Gtid, gtidsApart } from "../model/gtid.ts";
import { comparePositions, type Position } from "../model/position.ts";

const OFFSET_RANGE = 2 ** 32;
/** Twice the size at which MySQL starts a new file, at the latest. */
const HALF_RANGE = OFFSET_RANGE / 2;

/** The highest change read in a file that has grown so large that it may wrap. It stays fixed once a wrap is seen. */
export interface Brink {
  readonly position: Position;
  readonly transaction: number | undefined;
  readonly gtid: Gtid | undefined;
  readonly commitMs: number;
  readonly arrivalMs: number;
  readonly sentUs: number | undefined;
  readonly wrapped: boolean;
}

interface Read {
  readonly window: Window;
  readonly old: readonly ChangeId[];
  readonly fresh: readonly ChangeId[];
}

/** A late change keeps the offset that it came with, since that is how the log holds any earlier copy of it. */
export function unwrapOffsets({ window, old, fresh }: Read, known: Brink | undefined, released: Position | undefined) {
  const isPassed = known && !known.wrapped && released && released.high > known.position.high;
  let brink = isPassed ? undefined : known;
  if (window.highestOffset >= HALF_RANGE) for (const id of fresh) brink = higherBrink(brink, window.at(id));
  if (!brink) return undefined;

  let { wrapped } = brink;
  const pastWrap: ChangeId[] = [];
  for (const list of [old, fresh]) {
    for (const id of list) {
      const change = window.at(id);
      if (!isPastWrap(change, brink)) continue;
      wrapped = true;
      const position = { ...(change.position as Position), low: change.offset + OFFSET_RANGE };
      if (!released || comparePositions(position, released) > 0) pastWrap.push(id);
    }
  }
  window.raiseOffsets(pastWrap, OFFSET_RANGE);
  return { ...brink, wrapped };
}

export function isInWrappedFile(change: LoggedChange, brink: Brink | undefined): boolean {
  return brink?.wrapped === true && change.position?.high === brink.position.high;
}

function higherBrink(brink: Brink | undefined, change: LoggedChange): Brink | undefined {
  if (change.offset < HALF_RANGE || !change.hasPosition || !change.takesEffect || change.isRedriven) return brink;
  if (isInWrappedFile(change, brink) || (brink && change.compareWith(brink.position) <= 0)) return brink;
  const { position, transaction, gtid, commitMs, arrivalMs, sentUs } = change;
  return { position: position as Position, transaction, gtid, commitMs, arrivalMs, sentUs, wrapped: false };
}

/** Whether a change with a lower offset in the brink's file was made after it. */
function isPastWrap(change: LoggedChange, brink: Brink): boolean {
  const { high, low, step } = brink.position;
  if (change.offset >= low || change.position?.high !== high || !change.takesEffect) return false;
  const isSameTransaction = change.transaction === brink.transaction;
  const isCounted = change.isNumbered && change.transaction !== undefined && !change.isNumberedByStatement;
  if (isSameTransaction && isCounted) return change.step > step;
  if (low - change.offset < HALF_RANGE) return false;
  // Transactions that commit together with the huge one follow it in its file.
  if (!isSameTransaction) return (gtidsApart(change.gtid, brink.gtid) || change.commitMs - brink.commitMs) > 0;
  const later = (change.sentUs ?? 0) - (brink.sentUs ?? 0) || change.arrivalMs - brink.arrivalMs;
  return later > 0 && change.commitMs >= brink.commitMs;
}
