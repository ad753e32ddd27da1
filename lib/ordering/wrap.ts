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
/** A change from before these is a quarter of a terabyte late. */
const MAX_WRAPPED_FILES = 64;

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

/** By the number of their file. */
export type Brinks = ReadonlyMap<number, Brink>;

interface Read {
  readonly window: Window;
  readonly old: readonly ChangeId[];
  readonly fresh: readonly ChangeId[];
}

/** `kept` is what `brinkToKeep` gave in the round before. */
export function findBrinks(
  { window, old, fresh }: Read,
  kept: Brink | undefined,
  released: Position | undefined,
): Brinks {
  const releasedFile = released?.high ?? Number.NEGATIVE_INFINITY;
  const brinks = new Map<number, Brink>();
  if (kept && (kept.wrapped || kept.position.high >= releasedFile)) brinks.set(kept.position.high, kept);
  if (window.highestOffset < HALF_RANGE) return brinks;
  for (const id of old) if (window.entries.high(id) > releasedFile) moveBrink(brinks, window.at(id));
  for (const id of fresh) moveBrink(brinks, window.at(id));
  return brinks;
}

/** One is enough: all that was read of the files after the released one is held, and shows their brinks again. */
export function brinkToKeep(brinks: Brinks, released: Position | undefined): Brink | undefined {
  const files = [...brinks.keys()].sort((a, b) => a - b);
  const file = files.findLast((one) => released !== undefined && one <= released.high) ?? files[0];
  return file === undefined ? undefined : brinks.get(file);
}

export function changesPastWraps({ window, old, fresh }: Read, brinks: Brinks): ChangeId[] {
  if (brinks.size === 0) return [];
  return [old, fresh].flatMap((ids) => ids.filter((id) => isPastWrap(window.at(id), brinks)));
}

/** A late change keeps the offset that it came with, since that is how the log holds any earlier copy of it. */
export function unwrapOffsets(
  window: Window,
  pastWraps: readonly ChangeId[],
  brinks: Brinks,
  released: Position | undefined,
): Brinks {
  const after = new Map(brinks);
  const due = pastWraps.filter((id) => {
    const { high, low, step } = window.entries.position(id);
    const brink = after.get(high) as Brink;
    if (!brink.wrapped) after.set(high, { ...brink, wrapped: true });
    return !released || comparePositions({ high, low: low + OFFSET_RANGE, step }, released) > 0;
  });
  window.raiseOffsets(due, OFFSET_RANGE);
  return after;
}

export function wrappedFilesWith(brinks: Brinks, known: readonly number[] | undefined): readonly number[] | undefined {
  const files = [...brinks].flatMap(([file, { wrapped }]) => (wrapped ? file : []));
  return files.length === 0
    ? known
    : [...new Set(files.concat(known ?? []))].sort((a, b) => a - b).slice(-MAX_WRAPPED_FILES);
}

function brinkOf({ position }: LoggedChange, brinks: Brinks): Brink | undefined {
  return position && brinks.get(position.high);
}

export function moveBrink(brinks: Map<number, Brink>, change: LoggedChange): void {
  if (change.offset < HALF_RANGE || !change.hasPosition || !change.takesEffect || change.isRedriven) return;
  const brink = brinkOf(change, brinks);
  if (brink && (brink.wrapped || change.compareWith(brink.position) <= 0)) return;
  const { transaction, gtid, commitMs, arrivalMs, sentUs } = change;
  const position = change.position as Position;
  brinks.set(position.high, { position, transaction, gtid, commitMs, arrivalMs, sentUs, wrapped: false });
}

/** Whether a change was made after its file's brink, though its offset is lower. */
export function isPastWrap(change: LoggedChange, brinks: Brinks): boolean {
  const brink = brinkOf(change, brinks);
  if (!brink || change.offset >= brink.position.low || !change.takesEffect) return false;
  const { low, step } = brink.position;
  const isSameTransaction = change.transaction === brink.transaction;
  if (isSameTransaction && isCounted(change)) return change.step > step;
  if (low - change.offset < HALF_RANGE) return false;
  // Transactions that commit together with the huge one follow it in its file.
  if (!isSameTransaction) return (gtidsApart(change.gtid, brink.gtid) || change.commitMs - brink.commitMs) > 0;
  const later = (change.sentUs ?? 0) - (brink.sentUs ?? 0) || change.arrivalMs - brink.arrivalMs;
  return later > 0 && change.commitMs >= brink.commitMs;
}

/** For a change past a wrap: nothing but the time of its sending says so. */
export function isPlacedBySending(change: LoggedChange, brinks: Brinks): boolean {
  return change.transaction === brinkOf(change, brinks)?.transaction && !isCounted(change);
}

function isCounted(change: LoggedChange): boolean {
  return change.isNumbered && change.transaction !== undefined && !change.isNumberedByStatement;
}
