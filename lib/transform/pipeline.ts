/** Takes ordered changes to a sink, a transaction or a statement at a time, and gives each an outcome. */

import { Refusal } from "../base/errors.ts";
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Verdicts } from "../ordering/late/judge.ts";
import { TOO_OLD, type Verdict } from "../ordering/late/verdict.ts";
import { transactionEnd } from "../ordering/transactions.ts";
import { Admission, type Admitted, isKeyChangeAt } from "./admission.ts";
import { Cascades } from "./ddl/cascades.ts";
import type { PipelineParts } from "./pipeline-parts.ts";
import { Routine } from "./routine.ts";
import { Rows } from "./rows.ts";
import { deliverStatement } from "./statements.ts";
import { markUnreadColumns, markUnseenAlters } from "./unseen-columns.ts";

export class Pipeline {
  readonly rows: Rows;
  readonly parts: PipelineParts;
  private readonly cascades: Cascades;

  constructor(parts: PipelineParts) {
    this.parts = parts;
    this.rows = new Rows(parts);
    this.cascades = new Cascades(parts.tables, parts.rules, parts.loading);
  }

  /** Whether a row, or a load's marker, passes the table filter and the starting point. */
  wants(change: LoggedChange): boolean {
    return this.parts.routes.includes(change.shape) && !this.parts.clock.precedesStart(change);
  }

  /** The same for a report or a notice, which must not count as a row of its table. */
  heeds(report: LoggedChange): boolean {
    const { database, table: name } = report.shape;
    return this.parts.rules.includes({ database, name }) && !this.parts.clock.precedesStart(report);
  }

  /** For changes that are released in order. */
  deliverSorted(list: readonly ChangeId[]): Promise<void> {
    return this.deliver(list, undefined);
  }

  /** For all others. Those that needed a verdict have one. */
  async deliverJudged(list: readonly ChangeId[], verdicts: Verdicts): Promise<void> {
    await this.deliver(list, verdicts);
    this.parts.loading.endLoads();
  }

  /** Rows take their whole way in plain calls, which the engine compiles far more cheaply than a loop that can wait. */
  private async deliver(list: readonly ChangeId[], verdicts: Verdicts | undefined): Promise<void> {
    const { parts, cascades } = this;
    const admission = new Admission(parts, cascades, verdicts);
    const routine =
      list.length > 1 ? parts.deferral && new Routine(parts, parts.deferral, cascades, verdicts) : undefined;
    const place = { at: 0 };
    while (place.at < list.length) {
      const waiting = this.deliverUntilWait(list, place, admission, routine);
      if (waiting) await this.finish(waiting);
      else if (place.at < list.length) {
        const change = this.parts.changes.at(list[place.at] as ChangeId);
        await this.settle();
        if (change.isRow) continue;
        place.at++;
        if (!admission.control(change)) continue;
        await this.control(change, verdicts?.get(change.id));
        this.cascades.followMissed(verdicts?.get(change.id));
      }
    }
    await this.settle();
  }

  private settle(): Promise<void> | undefined {
    return this.parts.deferral?.settle(this.parts, this.rows);
  }

  /** Moves `place` up to what must follow all deferred rows, or past a transaction that has to wait, which it returns. */
  private deliverUntilWait(list: readonly ChangeId[], place: { at: number }, admission: Admission, routine?: Routine) {
    const { changes, output, deferral } = this.parts;
    while (place.at < list.length && changes.at(list[place.at] as ChangeId).isRow) {
      const start = place.at;
      const end = transactionEnd(changes, list, start);
      // A load clears the marks that it finds at its beginning, and deferred rows have yet to make theirs.
      if (deferral?.isSettled === false && admission.beginsLoad(list[end - 1] as ChangeId)) return undefined;
      place.at = end;
      const admitted = admission.transaction(end - start === list.length ? list : list.slice(start, end));
      if (!admitted) continue;
      output.begin(admitted.reorders);
      if (!admitted.isDeferred && deferral?.isSettled === false) return admitted;
      this.send(admitted);
      if (output.needsDrain || (admitted.reorders && !admitted.isDeferred)) return admitted;
      if (routine) place.at = routine.take(list, end);
    }
    return undefined;
  }

  private async finish(admitted: Admitted): Promise<void> {
    const { output } = this.parts;
    if (!admitted.isDeferred) await this.settle();
    for (this.send(admitted); output.needsDrain; this.send(admitted)) await output.drain();
    if (admitted.reorders) await output.releaseHeld();
  }

  /** Goes on until the transaction ends, or the output needs draining. */
  private send(admitted: Admitted): void {
    const { changes, output, loading, routes, sink } = this.parts;
    const { rows, transaction, verdicts, reorders } = admitted;
    const deferral = admitted.isDeferred ? this.parts.deferral : undefined;
    while (admitted.done < rows.length && !output.needsDrain) {
      const at = admitted.done++;
      const change = changes.at(rows[at] as ChangeId);
      const isInsert = change.kind === "insert";
      const isSplit = isKeyChangeAt(changes, rows, isInsert ? at - 1 : at);
      const verdict = verdicts?.get(change.id);
      const isWhole = deferral
        ? deferral.add(this.parts, change, transaction, reorders, isSplit)
        : this.rows.deliver(change, transaction, verdict, isSplit);
      if (this.cascades.mayFollow(change)) {
        const isRepeated = isWhole && !transaction.late && sink.runsDdl === true;
        this.cascades.follow(change, isSplit ? changes.at(rows[at + 1] as ChangeId) : change, isRepeated);
      }
      if (verdict && isWhole) this.cascades.followMissed(verdict);
      if (isWhole && change.isSnapshot) markUnreadColumns(this.parts, change);
      if (!loading.scans.isIdle)
        loading.scans.count(change, isWhole || (change.isSnapshot && routes.includes(change.shape)));
    }
  }

  private async control(change: LoggedChange, verdict: Verdict | undefined): Promise<void> {
    const { tables, routes, rejections, counts } = this.parts;
    if (change.kind === "unreadable") {
      counts.unreadable++;
      rejections.refuse(change.id, new Refusal(change.unreadable().reason));
    } else if (change.kind === "notice") {
      const { shape, cause, reason } = change.notice();
      if (this.heeds(change)) tables.stale.mark({ database: shape.database, name: shape.table }, cause, reason);
    } else if (verdict?.tooOld) {
      rejections.setAside(change.id, { reason: TOO_OLD });
    } else if (change.kind === "definition") {
      if (!routes.includes(change.shape)) return;
      const known = tables.catalog.get(change.shape.database, change.shape.table);
      tables.catalog.define(change.shape);
      markUnseenAlters(this.parts, known, change.shape);
    } else if (change.kind === "ddl") {
      await deliverStatement(this.parts, change, verdict);
    }
  }
}
