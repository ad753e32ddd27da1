/**
 * Nearly every transaction is routine: it follows the one before it, is whole, repeats nothing, and has only rows of
 * shapes that have been dealt with. Admission would find nothing to do, so it goes straight into the backlog. This
 * decides nothing: at the least doubt it stops, and leaves the transaction to admission.
 */
import { Flag, NumberingFlag } from "../log/entries.ts";
import type { ChangeId } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import type { Shape } from "../model/change.ts";
import type { Verdicts } from "../ordering/late/judge.ts";
import { arePlainlyDistinct } from "../ordering/resends.ts";
import { mayBeCompressed } from "../ordering/statements.ts";
import { transactionEnd } from "../ordering/transactions.ts";
import { isKeyChangeAt } from "./admission.ts";
import type { Cascades } from "./ddl/cascades.ts";
import { type Backlog, traitsOf } from "./deferred/backlog.ts";
import type { Deferral } from "./deferred/deferral.ts";
import { isInNetOrder } from "./net-order.ts";
import type { PipelineParts } from "./pipeline-parts.ts";

const UNUSUAL = Flag.snapshot | Flag.redriven | Flag.erased;
const MANNER = UNUSUAL | Flag.positioned | Flag.tso | NumberingFlag.sentUs;
const NO_COURSE = -1;
/** V8 compiles a function that returns often once, and one that stays in its loop again for each call. */
const TRANSACTIONS_A_CALL = 32;

/** For one list of changes, like `Admission`. */
export class Routine {
  private readonly parts: PipelineParts;
  private readonly changes: Window;
  private readonly deferral: Deferral;
  private readonly cascades: Cascades;
  private readonly verdicts: Verdicts | undefined;
  /** By the window's number for a shape. They hold for one call, since admission can change anything. */
  private readonly courses: Int32Array;
  private readonly learnedIn: Uint32Array;
  /** Set where the ledger has no need to see the shape's rows. */
  private readonly isAtRest: Uint8Array;
  private call = 0;

  constructor(parts: PipelineParts, deferral: Deferral, cascades: Cascades, verdicts: Verdicts | undefined) {
    this.parts = parts;
    this.changes = parts.changes;
    this.deferral = deferral;
    this.cascades = cascades;
    this.verdicts = verdicts;
    this.courses = new Int32Array(parts.changes.shapeCount);
    this.learnedIn = new Uint32Array(parts.changes.shapeCount);
    this.isAtRest = new Uint8Array(parts.changes.shapeCount);
  }

  /** Takes the routine transactions from `start` on, and returns where they end. All before it have been admitted. */
  take(list: readonly ChangeId[], start: number): number {
    const { changes, parts } = this;
    if (start === list.length || !parts.loading.scans.isIdle || parts.continuity.gaps.areOpen) return start;
    const admitted = changes.at(list[start - 1] as ChangeId);
    if (!admitted.isRow || admitted.hasNext || changes.entries.has(admitted.id, UNUSUAL)) return start;
    // Those that have both a position and a verdict are out of their turn.
    if (admitted.hasPosition === (this.verdicts !== undefined)) return start;

    this.call++;
    const taken = { last: start, end: start };
    const { backlog } = this.deferral;
    while (this.takeSome(list, taken, backlog) || this.learnShapes(list, taken.end));
    if (taken.end > start && !this.verdicts) parts.continuity.passed(list.slice(taken.last, taken.end));
    return taken.end;
  }

  /** Says whether there may be more. */
  private takeSome(list: readonly ChangeId[], taken: { last: number; end: number }, backlog: Backlog): boolean {
    const { changes } = this;
    for (let count = 0; count < TRANSACTIONS_A_CALL; count++) {
      const start = taken.end;
      if (start === list.length || !changes.entries.isRow(list[start] as ChangeId)) return false;
      const end = transactionEnd(changes, list, start);
      if (!this.standsAlone(list, start, end) || !this.hasRoutineRows(list, start, end)) return false;
      this.defer(list, start, end, backlog);
      taken.last = start;
      taken.end = end;
    }
    return true;
  }

  /** It is all there, is due, and shares neither its number nor a position with its neighbours. */
  private standsAlone(list: readonly ChangeId[], start: number, end: number): boolean {
    const { changes } = this;
    const { entries } = changes;
    const previous = list[start - 1] as ChangeId;
    const last = list[end - 1] as ChangeId;
    if (entries.has(last, NumberingFlag.next) || !this.deferral.takes(end - start)) return false;
    if (entries.transaction(list[start] as ChangeId) === entries.transaction(previous)) return false;
    if (this.parts.clock.precedesStart(changes.at(last))) return false;
    if (!entries.has(last, Flag.positioned)) return true;
    if (entries.compare(list[start] as ChangeId, previous) === 0) return false;
    if (end < list.length && entries.compare(list[end] as ChangeId, last) === 0) return false;
    return !mayBeCompressed(changes, list, start, end);
  }

  private hasRoutineRows(list: readonly ChangeId[], start: number, end: number): boolean {
    const { changes, verdicts } = this;
    const { entries } = changes;
    const manner = entries.flags(list[start - 1] as ChangeId) & MANNER;
    const isNumberless = Number.isNaN(entries.transaction(list[start - 1] as ChangeId));
    let sharesPosition = false;
    for (let at = start, nextStep = 0; at < end; at++) {
      const id = list[at] as ChangeId;
      const shape = entries.shape(id);
      if ((entries.flags(id) & MANNER) !== manner || Number.isNaN(entries.transaction(id)) !== isNumberless)
        return false;
      if (entries.step(id) > nextStep && entries.has(id, NumberingFlag.previous)) return false;
      if (this.learnedIn[shape] !== this.call || this.courses[shape] === NO_COURSE || verdicts?.has(id)) return false;
      if (!this.isAtRest[shape] && this.parts.loading.covers(changes.at(id))) return false;
      sharesPosition ||= at > start && entries.compare(id, list[at - 1] as ChangeId) === 0;
      nextStep = entries.step(id) + 1;
    }
    return !sharesPosition || verdicts !== undefined || arePlainlyDistinct(changes, list, start, end);
  }

  /** Those of the transaction at `start`. Says whether any was new. */
  private learnShapes(list: readonly ChangeId[], start: number): boolean {
    const { changes } = this;
    if (start === list.length || !changes.entries.isRow(list[start] as ChangeId)) return false;
    let hasLearned = false;
    for (let at = start, end = transactionEnd(changes, list, start); at < end; at++) {
      const shape = changes.entries.shape(list[at] as ChangeId);
      if (this.learnedIn[shape] === this.call) continue;
      this.learn(shape, changes.shape(list[at] as ChangeId));
      if (this.courses[shape] === NO_COURSE) return false;
      hasLearned = true;
    }
    return hasLearned;
  }

  private learn(number: number, shape: Shape): void {
    const { routes, loading, router, continuity } = this.parts;
    const route = routes.settled(shape);
    const isPlain = route && !this.cascades.concerns(shape) && !loading.mayEndLoad(shape);
    const isCounted = this.verdicts !== undefined || continuity.gaps.hasCounted(shape);
    this.courses[number] = (isPlain && isCounted ? this.deferral.courseOf(route, router) : undefined) ?? NO_COURSE;
    this.isAtRest[number] = Number(!this.verdicts && loading.isAtRest(shape));
    this.learnedIn[number] = this.call;
  }

  private defer(list: readonly ChangeId[], start: number, end: number, backlog: Backlog): void {
    const { changes, courses, isAtRest } = this;
    const { clock, counts } = this.parts;
    const { entries } = changes;
    const last = changes.at(list[end - 1] as ChangeId);
    const reorders = last.isNet && !isInNetOrder(changes, list, start, end);
    backlog.begin(clock.assign(last), traitsOf({ net: last.isNet, snapshot: false }, reorders));
    for (let at = start, isSplit = false; at < end; at++) {
      const id = list[at] as ChangeId;
      const shape = entries.shape(id);
      if (!isAtRest[shape]) this.parts.loading.streamed(changes.at(id), false);
      const opensSplit: boolean = entries.kind(id) === "delete" && isKeyChangeAt(changes, list, at, end);
      backlog.add(id, courses[shape] as number, isSplit || opensSplit, entries.storedBytes(id));
      isSplit = opensSplit;
    }
    counts.rows += end - start;
  }
}
