/**
 * All the bookkeeping that a transaction needs before its rows are written: resends, gaps, the catalog, loads, commit-ts.
 * Most transactions pass it by: a rule that is added here, or in what this calls, must also stop routine.ts.
 */
import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Verdicts } from "../ordering/late/judge.ts";
import type { Verdict } from "../ordering/late/verdict.ts";
import { Resends } from "../ordering/resends.ts";
import type { Transaction } from "../schema/events.ts";
import { isAlike } from "../schema/table.ts";
import { semanticsOf } from "../sources/producers.ts";
import { markCrossed } from "./crossed.ts";
import type { Cascades } from "./ddl/cascades.ts";
import { noteCreatable } from "./ddl/replica-paths.ts";
import { isPlain } from "./deferred/deferral.ts";
import { isInNetOrder } from "./net-order.ts";
import type { PipelineParts } from "./pipeline-parts.ts";
import { markUnseenAlters } from "./unseen-columns.ts";

/** A transaction on its way to the sink. */
export interface Admitted {
  readonly transaction: Transaction;
  readonly rows: readonly ChangeId[];
  readonly verdicts: Verdicts | undefined;
  /** Its deletes must be moved ahead of its other rows. */
  readonly reorders: boolean;
  /** Its rows go into the backlog, for the lanes or the kernel. */
  readonly isDeferred: boolean;
  /** How many of `rows` have been dealt with. */
  done: number;
}

/** For one list of changes. Those that are released in order have no `verdicts`. */
export class Admission {
  private readonly parts: PipelineParts;
  private readonly cascades: Cascades;
  private readonly verdicts: Verdicts | undefined;
  private readonly resends: Resends;

  constructor(parts: PipelineParts, cascades: Cascades, verdicts: Verdicts | undefined) {
    this.parts = parts;
    this.cascades = cascades;
    this.verdicts = verdicts;
    this.resends = new Resends(parts.changes, parts.tables.catalog, (change) => parts.continuity.doubt(change));
  }

  /** For anything but a row. False for a duplicate. */
  control(change: LoggedChange): boolean {
    if (change.isSnapshot) this.followLoad(change);
    return !this.isDuplicate(change);
  }

  /** For the last row of a transaction that has not been admitted yet. */
  beginsLoad(row: ChangeId): boolean {
    const { load, obsolete } = this.verdicts?.get(row)?.membership ?? {};
    return load !== undefined && !load.told && !obsolete;
  }

  /** `undefined` if none of its rows is left. */
  transaction(all: readonly ChangeId[]): Admitted | undefined {
    const { verdicts } = this;
    const { changes, counts, clock, continuity, router, deferral } = this.parts;
    const last = changes.at(all[all.length - 1] as ChangeId);
    const { isSnapshot: snapshot, isNet: net } = last;
    if (snapshot) this.followLoad(last);

    const reordered = verdicts ? continuity.judged(all, verdicts) : continuity.released(all);
    const rows = this.unspent(reordered ?? all, !reordered || verdicts !== undefined);
    counts.rows += all.length;
    counts.duplicates += all.length - rows.length;
    if (clock.precedesStart(last)) {
      counts.filtered += rows.length;
      return undefined;
    }
    if (rows.length < all.length) {
      this.followLoaded(all);
      if (verdicts) this.markMoved(all, verdicts);
    }
    if (rows.length === 0) return undefined;

    for (let at = 0; at < rows.length; at++) this.learn(changes.at(rows[at] as ChangeId));
    if (router) this.announce(rows, router);
    const late = !snapshot && verdicts?.get(last.id) !== undefined;
    const transaction = { commitTs: clock.assign(last), net, snapshot, late };
    const reorders = transaction.net && !isInNetOrder(changes, rows);
    deferral?.closeForCascade(this.parts, this.cascades, rows);
    return { transaction, rows, verdicts, reorders, isDeferred: this.mayDefer(rows), done: 0 };
  }

  /** Not where anything asks whether a row has reached the sink, or where its verdict has a say. */
  private mayDefer(rows: readonly ChangeId[]): boolean {
    const { deferral, loading, changes, tables } = this.parts;
    if (!deferral?.takes(rows.length) || !loading.scans.isIdle) return false;
    const { verdicts } = this;
    return !verdicts || rows.every((id) => isPlain(changes.at(id), verdicts.get(id), tables.catalog));
  }

  private followLoad(change: LoggedChange): void {
    const { loading } = this.parts;
    const membership = this.verdicts?.get(change.id)?.membership;
    if (membership) loading.part(change, membership, this.isDuplicate(change));
    const part = !change.isRedriven && !membership?.obsolete ? change.load : undefined;
    if (part?.role === "end-of-all") loading.lastOfSnapshot(part);
  }

  private isDuplicate(change: LoggedChange): boolean {
    return this.verdicts ? this.verdicts.get(change.id)?.duplicate === true : this.resends.isResend(change);
  }

  /** Without duplicates, and what a load has brought. Most lists lose nothing, and are then not copied. */
  private unspent(rows: readonly ChangeId[], mayRepeat: boolean): readonly ChangeId[] {
    const { changes, loading } = this.parts;
    let kept: ChangeId[] | undefined;
    for (let at = 0; at < rows.length; at++) {
      const change = changes.at(rows[at] as ChangeId);
      if ((mayRepeat && this.isDuplicate(change)) || loading.covers(change)) kept ??= rows.slice(0, at);
      else kept?.push(change.id);
    }
    return kept ?? rows;
  }

  /** A parent's load holds these changes, but not what they did to its children. */
  private followLoaded(rows: readonly ChangeId[]): void {
    const { changes, loading } = this.parts;
    const isLoaded = (id: ChangeId) => loading.covers(changes.at(id)) && !this.verdicts?.get(id)?.duplicate;
    const loaded = rows.filter(isLoaded).map((id) => changes.at(id));
    for (const [at, change] of loaded.entries()) {
      const next = loaded[at + 1];
      if (change.kind !== "insert" && this.cascades.concerns(change.shape))
        this.cascades.follow(change, next && isKeyChange(change, next) ? next : change, false);
    }
  }

  /** A load of a name stands in for that name's older rows, but not where their table has since been renamed. */
  private markMoved(rows: readonly ChangeId[], verdicts: Verdicts): void {
    const { loading, routes, tables } = this.parts;
    for (const id of rows) {
      const verdict = verdicts.get(id);
      if (!verdict?.tablesInDoubt || verdict.hasCopy || !routes.includes(verdict.change.shape)) continue;
      if (!verdict.membership?.obsolete && !loading.covers(verdict.change)) continue;
      const { database, table: name } = verdict.change.shape;
      const others = verdict.tablesInDoubt.filter(({ table }) => !isAlike(table, { database, name }));
      markCrossed(tables, others);
    }
  }

  private learn(change: LoggedChange): void {
    const { routes, tables, loading, sink } = this.parts;
    const { shape } = change;
    const verdict = this.verdicts?.get(change.id);
    const known = isOutdated(verdict) ? undefined : routes.learn(shape);
    if (known && sink.createsTables) noteCreatable(tables, known);
    if (known && !verdict) markUnseenAlters(this.parts, known, shape);
    const isAdded = !change.isSnapshot || !verdict?.membership?.load;
    if (isAdded && routes.includes(shape)) this.parts.replay.row(change);
    if (change.isSnapshot) return;
    if (!loading.scans.isIdle)
      loading.scans.seekRequest(change, { isLate: !!this.verdicts, toReplica: sink.runsDdl === true });
    if (routes.includes(shape)) loading.streamed(change, verdict !== undefined);
  }

  private announce(rows: readonly ChangeId[], router: NonNullable<PipelineParts["router"]>): void {
    const { changes, routes } = this.parts;
    for (let at = 0; at < rows.length; at++) {
      const change = changes.at(rows[at] as ChangeId);
      if (routes.includes(change.shape)) router.expect(change);
    }
  }
}

/** Such a row must not take its table back to an earlier shape. */
function isOutdated(verdict: Verdict | undefined): boolean {
  return verdict !== undefined && Boolean(verdict.altered || verdict.tooOld);
}

/** Whether the row at `at` is the first half of one, in a transaction that ends at `end`. */
export function isKeyChangeAt(changes: ChangeBatch, list: readonly ChangeId[], at: number, end = list.length): boolean {
  if (at < 0 || at + 1 >= end || changes.at(list[at] as ChangeId).kind !== "delete") return false;
  return isKeyChange(changes.at(list[at] as ChangeId), changes.at(list[at + 1] as ChangeId));
}

/** A producer that splits key changes itself sends a delete and an insert as two steps of one row. */
function isKeyChange(removal: LoggedChange, addition: LoggedChange): boolean {
  if (removal.kind !== "delete" || addition.kind !== "insert" || !removal.isNumbered) return false;
  if (addition.step !== removal.step + 1 || addition.compareEvents(removal) !== 0) return false;
  return semanticsOf(removal.shape).splitsKeyChanges;
}
