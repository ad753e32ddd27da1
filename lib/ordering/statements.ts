/**
 * The statements of a compressed transaction share one position. Where steps start again with each statement, only the
 * times at which the producer sent the changes can order them, and tell a change that was made twice from a resend.
 */
import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";
import { type Row, sameRow } from "../model/row.ts";
import type { Catalog } from "../schema/catalog.ts";
import { Identities } from "./identity.ts";
import { keysOf } from "./keys.ts";
import { KeyValues } from "./late/key-values.ts";

/** A producer takes longer than this to restart and send a change anew. */
const RESTART_US = 1_000_000;
/** A row can be a key change's delete and insert. */
const STEPS_PER_ROW = 2;

export interface Statements {
  /** In the order in which they were made, without resends. */
  readonly rows: ChangeId[];
  /** Those whose place, or whose number of copies, is not certain. */
  readonly doubtful: ChangeId[];
}

/** `sorted` is one transaction, by position. Gives `undefined` where that order is already right. */
export function orderStatements(
  changes: ChangeBatch,
  sorted: readonly ChangeId[],
  catalog: Catalog,
): Statements | undefined {
  return mayBeCompressed(changes, sorted, 0, sorted.length) ? orderBySending(changes, sorted, catalog) : undefined;
}

/** For the transaction that lies between `start` and `end`. */
export function mayBeCompressed(changes: ChangeBatch, sorted: readonly ChangeId[], start: number, end: number) {
  const first = changes.at(sorted[start] as ChangeId);
  if (end - start < 2 || !first.isNumberedByStatement || !first.isNumbered) return false;
  if (changes.at(sorted[start + 1] as ChangeId).step >= STEPS_PER_ROW) return false;
  return first.compareEvents(changes.at(sorted[end - 1] as ChangeId)) === 0;
}

function orderBySending(changes: ChangeBatch, sorted: readonly ChangeId[], catalog: Catalog): Statements | undefined {
  const sent = sorted.map((id) => changes.at(id)).sort((a, b) => compareSending(a, b) || a.arrivalMs - b.arrivalMs);
  const copies = copiesAmong(changes, sent);
  const originals = copies.filter(({ original, change }) => original === change).map(({ change }) => change);
  if (isOneStatement(originals) && !copies.some(isCertainRepeat)) return undefined;

  // A replay leaves the changes in the same order by their last copies as by their first.
  const byLastCopy = [...new Set(copies.map(({ original }) => original).reverse())].reverse();
  const looksReplayed = byLastCopy.every((change, at) => change === originals[at]);
  const kept = copies.filter((copy) => !looksReplayed || !followsRestart(copy)).map(({ change }) => change);
  const isUnclear = (copy: Copy) =>
    keysOf(catalog, copy.change.shape).state === "known"
      ? followsRestart(copy) && !looksReplayed
      : copy.original !== copy.change && !isCertainRepeat(copy);
  const doubtful = [...copies.filter(isUnclear).map(({ change }) => change), ...tiedRivals(kept, catalog)];
  return { rows: kept.map(({ id }) => id), doubtful: doubtful.map(({ id }) => id) };
}

export function compareSending(a: LoggedChange, b: LoggedChange): number {
  return (a.sentUs ?? 0) - (b.sentUs ?? 0);
}

/** Whether two changes to one key share a position, and their steps cannot be trusted to order them. */
export function isAtOdds(a: LoggedChange, b: LoggedChange): boolean {
  if (!a.isNumberedByStatement || !b.isNumberedByStatement || a.compareEvents(b) !== 0) return false;
  const isKeyChange = a.kind !== b.kind && a.kind !== "update" && b.kind !== "update";
  const shareRowNumber = Math.floor(a.step / STEPS_PER_ROW) === Math.floor(b.step / STEPS_PER_ROW);
  return (a.isNumbered && shareRowNumber && !isKeyChange) || compareSending(a, b) * a.compare(b) < 0;
}

interface Copy {
  readonly change: LoggedChange;
  /** The first identical change that was sent, which may be itself. */
  readonly original: LoggedChange;
}

/** A record that was put on the stream twice has one time, and is listed once. */
function copiesAmong(changes: ChangeBatch, sent: readonly LoggedChange[]): Copy[] {
  const identities = new Identities(changes);
  const latest = new Map<ChangeId, Copy>();
  return sent.flatMap((change) => {
    const id = identities.add(change) ?? change.id;
    const previous = latest.get(id);
    if (previous && compareSending(previous.change, change) === 0) return [];
    const copy = { change, original: previous?.original ?? change };
    latest.set(id, copy);
    return copy;
  });
}

function followsRestart({ change, original }: Copy): boolean {
  return compareSending(change, original) >= RESTART_US;
}

/** A clock that counts only milliseconds can hide further copies. */
function isCertainRepeat(copy: Copy): boolean {
  return copy.change !== copy.original && !followsRestart(copy) && (copy.change.sentUs ?? 0) % 1000 !== 0;
}

/** One statement opens with one change, or with the delete and insert of a key change, and is sent step by step. */
function isOneStatement(sent: readonly LoggedChange[]): boolean {
  const [removal, addition, third] = sent.filter(({ step }) => step < STEPS_PER_ROW).sort((a, b) => a.compare(b));
  if (!removal || !addition) return true;
  if (third || removal.kind !== "delete" || addition.kind !== "insert" || removal.shape !== addition.shape)
    return false;
  if (sameRow(removal.images().before as Row, addition.images().after as Row)) return false;
  const goesBack = (earlier: LoggedChange, next: LoggedChange | undefined) =>
    next !== undefined && compareSending(next, earlier) > 0 && next.compare(earlier) < 0;
  return !sent.some((change, at) => goesBack(change, sent[at + 1]));
}

/** The changes that touch a key which another touched at the same tick of the producer's clock. */
function tiedRivals(sent: readonly LoggedChange[], catalog: Catalog): LoggedChange[] {
  const keyValues = new KeyValues(catalog);
  const touched = { yields: new Set<string>(), supersedes: new Set<string>() };
  const ties = (a: LoggedChange, b: LoggedChange | undefined) => b !== undefined && compareSending(a, b) === 0;
  return sent.filter((change, at) => {
    if (!ties(change, sent[at - 1])) {
      touched.yields.clear();
      touched.supersedes.clear();
      if (!ties(change, sent[at + 1])) return false;
    }
    const [yields, supersedes] = [keyValues.of(change, "yields"), keyValues.of(change, "supersedes")];
    const isRival =
      yields.some(({ value }) => touched.supersedes.has(value)) ||
      supersedes.some(({ value }) => touched.yields.has(value));
    for (const { value } of yields) touched.yields.add(value);
    for (const { value } of supersedes) touched.supersedes.add(value);
    return isRival;
  });
}
