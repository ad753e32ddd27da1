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

/** What an epoch keeps. One that an earlier release stored has only its `brink` to show a wrap. */
interface Released {
  readonly released?: Position | undefined;
  readonly brink?: Brink | undefined;
  readonly wrappedFiles?: readonly number[] | undefined;
}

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

/** Whether changes may have gone out that follow `place` in its file, though the log has them at lower offsets. */
export function isBehindWrap({ released, brink, wrappedFiles }: Released, place: Position): boolean {
  const hasWrapped = wrappedFiles?.includes(place.high) || (brink?.wrapped && brink.position.high === place.high);
  if (!hasWrapped || !released) return false;
  return released.high > place.high || (released.high === place.high && released.low >= OFFSET_RANGE);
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
  if (isSameTransaction) return wasSentAfter(change, brink) && change.commitMs >= brink.commitMs;
  // Transactions that commit together with the huge one follow it in its file.
  const apart = gtidsApart(change.gtid, brink.gtid);
  return apart ? apart > 0 : isStampedLater(change, brink) && wasSentAfter(change, brink);
}

/** Whether a change of another transaction may lie on either side of the huge one, with only its arrival to go by. */
export function isUnplaced(change: LoggedChange, brinks: Brinks, settleMs: number): boolean {
  const brink = brinkOf(change, brinks);
  if (!brink || brink.position.low - change.offset < HALF_RANGE || !change.takesEffect) return false;
  if (change.transaction === brink.transaction || gtidsApart(change.gtid, brink.gtid)) return false;
  return (
    !haveSendTimes(change, brink) && isStampedLater(change, brink) && change.arrivalMs > brink.arrivalMs - settleMs
  );
}

/** For a change past a wrap: nothing but the time of its sending says so. */
export function isPlacedBySending(change: LoggedChange, brinks: Brinks): boolean {
  const brink = brinkOf(change, brinks);
  return change.transaction === brink?.transaction ? !isCounted(change) : !gtidsApart(change.gtid, brink?.gtid);
}

function wasSentAfter(change: LoggedChange, brink: Brink): boolean {
  const laterUs = haveSendTimes(change, brink) ? (change.sentUs as number) - (brink.sentUs as number) : 0;
  return (laterUs || change.arrivalMs - brink.arrivalMs) > 0;
}

function haveSendTimes(change: LoggedChange, brink: Brink): boolean {
  return change.sentUs !== undefined && brink.sentUs !== undefined;
}

/**
 * That proves no order: a statement is stamped as it starts, so what commits while a huge one runs is stamped later.
 * Maxwell gives a row's stamp in seconds, and a statement's in milliseconds.
 */
function isStampedLater({ commitMs }: LoggedChange, brink: Brink): boolean {
  return commitMs - brink.commitMs >= (brink.commitMs % 1000 === 0 ? 1000 : 1);
}

function isCounted(change: LoggedChange): boolean {
  return change.isNumbered && change.transaction !== undefined && !change.isNumberedByStatement;
}
