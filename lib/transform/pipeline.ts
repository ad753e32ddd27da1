/** Takes ordered changes through the catalog, the filters and the selectors to a sink, and gives each an outcome. */

import { Refusal } from "../base/errors.ts";
import type { Log } from "../base/runtime.ts";
import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Operation, Shape } from "../model/change.ts";
import type { Position } from "../model/position.ts";
import { sameRow } from "../model/row.ts";
import type { CommitClock } from "../ordering/commit-clock.ts";
import type { Verdicts } from "../ordering/late/judge.ts";
import { obstacleTo, TOO_OLD, type Verdict } from "../ordering/late/verdict.ts";
import { Resends } from "../ordering/resends.ts";
import { transactionEnd } from "../ordering/transactions.ts";
import type { Rules } from "../rules/rules.ts";
import { DdlType, type RowEvent, type Transaction } from "../schema/events.ts";
import { qualifiedName, type TableName } from "../schema/table.ts";
import { semanticsOf } from "../sources/producers.ts";
import { BeforeImages } from "./before-images.ts";
import type { Continuity } from "./continuity.ts";
import type { Counts } from "./counts.ts";
import { applyDdl } from "./ddl/apply.ts";
import { Cascades } from "./ddl/cascades.ts";
import type { Loading } from "./loading.ts";
import { isInNetOrder } from "./net-order.ts";
import type { Output } from "./output.ts";
import type { Rejections } from "./rejections.ts";
import type { Route, Routes } from "./routes.ts";
import { splitUpdate } from "./split.ts";
import type { Tables } from "./tables.ts";

const CROSSED = "A schema change and another change to it arrived out of order.";

export interface PipelineParts {
  readonly changes: ChangeBatch;
  readonly tables: Tables;
  readonly routes: Routes;
  readonly rules: Rules;
  readonly clock: CommitClock;
  readonly output: Output;
  readonly rejections: Rejections;
  readonly loading: Loading;
  readonly continuity: Continuity;
  readonly sink: { readonly takesPartialUpdates: boolean; readonly runsDdl?: boolean };
  /** Added to as changes are dealt with. */
  readonly counts: Counts;
  readonly log: Log;
}

export type Tally = Record<Operation, number>;

export class Pipeline {
  /** Rows that reached the sink, before splitting. */
  readonly tallies = new Map<Route, Tally>();
  readonly beforeImages = new BeforeImages();
  private readonly parts: PipelineParts;
  private readonly cascades: Cascades;

  constructor(parts: PipelineParts) {
    this.parts = parts;
    this.cascades = new Cascades(parts.tables.catalog, parts.rules, parts.tables.stale);
  }

  /** Whether a row, or a load's marker, passes the table filter and the starting point. */
  wants(change: LoggedChange): boolean {
    return this.parts.routes.includes(change.shape) && !this.parts.clock.precedesStart(change);
  }

  /** For changes that are released in order. */
  deliverSorted(list: readonly ChangeId[]): Promise<void> {
    const { changes, tables } = this.parts;
    const resends = new Resends(changes, tables.catalog);
    return this.deliver(list, (id) => resends.isResend(changes.at(id)), undefined);
  }

  /** For all others. Those that needed a verdict have one. */
  async deliverJudged(list: readonly ChangeId[], verdicts: Verdicts): Promise<void> {
    await this.deliver(list, (id) => verdicts.get(id)?.duplicate === true, verdicts);
    this.parts.loading.endLoads();
  }

  private async deliver(
    list: readonly ChangeId[],
    isDuplicate: (id: ChangeId) => boolean,
    verdicts: Verdicts | undefined,
  ) {
    const { changes, output, counts, routes, clock, loading, continuity } = this.parts;
    const isLoaded = (id: ChangeId) => loading.covers(changes.at(id));
    const isSpent = (id: ChangeId) => isDuplicate(id) || isLoaded(id);
    for (let start = 0, end = 0; start < list.length; start = end) {
      end = transactionEnd(changes, list, start);
      const last = changes.at(list[end - 1] as ChangeId);
      const membership = last.isSnapshot ? verdicts?.get(last.id)?.membership : undefined;
      if (membership) loading.part(last, membership, isDuplicate(last.id));
      if (!last.isRow) {
        if (!isDuplicate(last.id)) await this.control(last, verdicts?.get(last.id));
        continue;
      }

      const all = list.slice(start, end);
      const reordered = verdicts ? continuity.judged(all, verdicts) : continuity.released(all);
      const rows = without(reordered ?? all, reordered && !verdicts ? isLoaded : isSpent);
      counts.rows += end - start;
      counts.duplicates += end - start - rows.length;
      if (rows.length === 0) continue;
      if (clock.precedesStart(last)) {
        counts.filtered += rows.length;
        continue;
      }

      for (const id of rows) {
        // An outdated row must not take its table back to an earlier shape.
        const verdict = verdicts?.get(id);
        const change = changes.at(id);
        if (!verdict?.altered && !verdict?.tooOld) routes.learn(change.shape);
        if (!change.isSnapshot && routes.includes(change.shape)) loading.streamed(change);
      }
      const transaction = this.transactionOf(last, verdicts?.get(last.id));
      const reorders = transaction.net && !isInNetOrder(changes, rows);
      output.begin(reorders);
      for (let at = 0, followsDelete = false; at < rows.length; at++) {
        const change = changes.at(rows[at] as ChangeId);
        const next = rows[at + 1];
        const opensKeyChange = next !== undefined && isKeyChange(change, changes.at(next));
        const isWhole = this.row(change, transaction, verdicts?.get(change.id), opensKeyChange || followsDelete);
        if (change.kind !== "insert" && this.cascades.concerns(change.shape)) {
          const isRepeated = isWhole && !transaction.late && this.parts.sink.runsDdl === true;
          this.cascades.follow(change, opensKeyChange ? changes.at(next) : change, isRepeated);
        }
        followsDelete = opensKeyChange;
        if (output.needsDrain) await output.drain();
      }
      if (reorders) await output.releaseHeld();
    }
  }

  private transactionOf(last: LoggedChange, verdict: Verdict | undefined): Transaction {
    const { isNet: net, isSnapshot: snapshot } = last;
    return { commitTs: this.parts.clock.assign(last), net, snapshot, late: verdict !== undefined && !snapshot };
  }

  /** Says whether all of it reached the sink. */
  private row(change: LoggedChange, transaction: Transaction, verdict: Verdict | undefined, isSplit: boolean): boolean {
    const { routes, tables, counts, rejections, output } = this.parts;
    const { id, shape } = change;
    if (transaction.late && !change.isRedriven) counts.late++;
    if (!routes.includes(shape)) {
      counts.filtered++;
      return false;
    }

    if (verdict?.tablesInDoubt) this.markCrossed(verdict.tablesInDoubt);
    const obstacle = verdict && obstacleTo(verdict, tables.catalog);
    if (obstacle && !obstacle.image) {
      rejections.setAside(id, obstacle);
      return false;
    }
    const route = routes.route(shape, transaction.commitTs) as Route;
    let event: RowEvent | undefined;
    try {
      event = this.eventOf(change, route, transaction);
    } catch (error) {
      rejections.refuse(id, error);
      return false;
    }

    if (!event) {
      counts.filtered++;
    } else if (!obstacle) {
      this.tally(route)[event.kind]++;
      output.row(isSplit ? { ...event, split: true } : event, id, route.keyless);
    } else if (event.partial && obstacle.image === "before") {
      rejections.setAside(id, { reason: obstacle.reason });
    } else {
      rejections.setAside(id, obstacle);
      output.row(splitUpdate(event)[obstacle.image === "after" ? 0 : 1], id, route.keyless);
    }
    return event !== undefined && !obstacle;
  }

  /** `undefined` for a row that is filtered out. */
  private eventOf(change: LoggedChange, route: Route, transaction: Transaction): RowEvent | undefined {
    const kind = change.kind as Operation;
    const { before: oldRow, after: newRow } = change.images();
    const { projection, version: table } = route;
    if (route.ignores[kind] || route.isFiltered?.(kind, oldRow, newRow)) return undefined;

    if (kind === "update") this.beforeImages.update(change.shape, oldRow !== undefined);
    const before = oldRow && projection.apply(oldRow);
    const after = newRow && projection.apply(newRow);
    const partial = kind === "update" && projection.lackedColumns;
    if (kind === "insert" && projection.lackedValues && !this.parts.sink.runsDdl) {
      this.parts.tables.stale.mark(table.table, "gap", lackingValues(change.shape));
    }
    // An update that shows no change would tell that a hidden column had changed.
    if (route.covered && before && after && sameRow(before, after) && !sameRow(oldRow, newRow)) return undefined;
    if (partial && !this.parts.sink.takesPartialUpdates) throw partialUpdate(change.shape);
    return { kind, table, transaction, before, after, partial, split: false };
  }

  private tally(route: Route): Tally {
    let tally = this.tallies.get(route);
    if (!tally) {
      tally = { insert: 0, update: 0, delete: 0 };
      this.tallies.set(route, tally);
    }
    return tally;
  }

  private async control(change: LoggedChange, verdict: Verdict | undefined): Promise<void> {
    const { tables, routes, rules, clock, output, loading, rejections, counts, log } = this.parts;
    if (change.kind === "unreadable") {
      counts.unreadable++;
      rejections.refuse(change.id, new Refusal(change.unreadable().reason));
    } else if (verdict?.tooOld) {
      rejections.setAside(change.id, { reason: TOO_OLD });
    } else if (change.kind === "definition") {
      if (routes.includes(change.shape)) tables.catalog.define(change.shape);
    } else if (change.kind === "ddl") {
      const ddl = { ...change.ddl(), inOrder: !verdict && !clock.precedesStart(change) };
      const effects = await applyDdl(ddl, { catalog: tables.catalog, rules, log, runsDdl: this.parts.sink.runsDdl });
      if (clock.precedesStart(change)) return;
      for (const effect of effects) {
        if ("cause" in effect) {
          tables.stale.mark(effect.table, effect.cause, effect.reason);
          continue;
        }
        if (effect.type === DdlType.truncateTable && loading.covers(change, effect.subject)) continue;
        const isOvertaken = effect.type !== DdlType.createTable && loading.hasOvertaken(change, effect.subject);
        loading.beforeDdl(effect);
        const event = { ...effect, commitTs: clock.assign(change) };
        tables.follow(event);
        output.ddl(event);
        if (isOvertaken) this.markCrossed([effect.subject]);
      }
      this.markCrossed(verdict?.tablesInDoubt ?? []);
    }
  }

  private markCrossed(names: readonly TableName[]): void {
    const { catalog, stale } = this.parts.tables;
    for (const table of names) if (catalog.get(table.database, table.name)) stale.mark(table, "gap", CROSSED);
  }
}

/** A producer that splits key changes itself sends a delete and an insert as two steps of one row. */
function isKeyChange(removal: LoggedChange, addition: LoggedChange): boolean {
  if (removal.kind !== "delete" || addition.kind !== "insert" || !removal.isNumbered) return false;
  const position = removal.position as Position;
  return (
    semanticsOf(removal.shape).splitsKeyChanges && addition.compareWith({ ...position, step: position.step + 1 }) === 0
  );
}

function partialUpdate(shape: Shape): Refusal {
  const { database, table } = shape;
  return new Refusal(
    `An update of ${qualifiedName({ database, name: table })} lacks columns, and this format would show them as NULL. ` +
      `Have the producer send whole rows (${semanticsOf(shape).wholeRowsAdvice}), or use a JSON protocol.`,
  );
}

function lackingValues(shape: Shape): string {
  return `An insert lacked a column that cannot be NULL. Have the producer send whole rows (${semanticsOf(shape).wholeRowsAdvice}).`;
}

/** Most lists lose nothing, and one of a million rows is then not copied. */
function without(list: readonly ChangeId[], isDropped: (id: ChangeId) => boolean): readonly ChangeId[] {
  const first = list.findIndex(isDropped);
  return first < 0 ? list : list.filter((id, at) => at < first || (at > first && !isDropped(id)));
}
