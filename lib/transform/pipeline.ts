/** Takes ordered entries through the catalog, the filters and the selectors to a sink, and gives each an outcome. */

import { Refusal } from "../base/errors.ts";
import type { Log } from "../base/runtime.ts";
import type { Fields } from "../log/body.ts";
import { type Entries, Flag } from "../log/entries.ts";
import type { Window } from "../log/window.ts";
import type { Operation, Shape } from "../model/change.ts";
import { sameRow } from "../model/row.ts";
import type { CommitClock } from "../ordering/commit-clock.ts";
import type { LateJudge, Verdict } from "../ordering/late.ts";
import { Resends } from "../ordering/resends.ts";
import { obstacleTo, TOO_OLD } from "../ordering/verdicts.ts";
import type { Rules } from "../rules/rules.ts";
import type { RowEvent, Transaction } from "../schema/events.ts";
import { qualifiedName } from "../schema/table.ts";
import type { Counts } from "./counts.ts";
import { applyDdl } from "./ddl/apply.ts";
import { isInNetOrder } from "./net-order.ts";
import type { Output } from "./output.ts";
import type { Rejections } from "./rejections.ts";
import type { Route, Routes } from "./routes.ts";
import { splitUpdate } from "./split.ts";
import type { Tables } from "./tables.ts";

export interface PipelineParts {
  readonly window: Window;
  readonly tables: Tables;
  readonly routes: Routes;
  readonly rules: Rules;
  readonly clock: CommitClock;
  readonly output: Output;
  readonly rejections: Rejections;
  readonly takesPartialUpdates: boolean;
  /** Added to as entries are dealt with. */
  readonly counts: Counts;
  readonly log: Log;
}

export type Tally = Record<Operation, number>;

export class Pipeline {
  /** Rows that reached the sink, before splitting. */
  readonly tallies = new Map<Route, Tally>();
  private readonly parts: PipelineParts;
  private readonly entries: Entries;

  constructor(parts: PipelineParts) {
    this.parts = parts;
    this.entries = parts.window.entries;
  }

  /** For changes that are released in order. */
  deliverSorted(list: readonly number[]): Promise<void> {
    const resends = new Resends(this.parts.window, this.parts.tables.catalog);
    return this.deliver(list, (entry) => resends.isResend(entry), undefined);
  }

  /** For all others. `judge` has a verdict on those that needed one. */
  deliverJudged(list: readonly number[], judge: LateJudge | undefined): Promise<void> {
    return this.deliver(list, (entry) => judge?.verdict(entry)?.duplicate === true, judge);
  }

  private async deliver(
    list: readonly number[],
    isDuplicate: (entry: number) => boolean,
    judge: LateJudge | undefined,
  ) {
    const { entries } = this;
    const { output, counts, routes, window, clock } = this.parts;
    for (let index = 0; index < list.length; ) {
      const first = list[index] as number;
      if (!entries.isRow(first)) {
        if (!isDuplicate(first)) await this.control(first, judge?.verdict(first));
        index++;
        continue;
      }

      const start = index++;
      while (index < list.length && entries.continues(list[index - 1] as number, list[index] as number)) index++;
      const entry = list[index - 1] as number;
      const rows = without(list.slice(start, index), isDuplicate);
      counts.rows += index - start;
      counts.duplicates += index - start - rows.length;

      if (rows.length === 0) continue;
      if (clock.precedesStart(entries, entry)) {
        counts.filtered += rows.length;
        continue;
      }

      for (const row of rows) {
        // An outdated row must not take its table back to an earlier shape.
        const verdict = judge?.verdict(row);
        if (!verdict?.altered && !verdict?.tooOld) routes.learn(window.shape(row));
      }
      const transaction = this.transactionOf(entry, judge?.verdict(entry));
      const reorders = transaction.net && !isInNetOrder(entries, rows);
      output.begin(reorders);
      for (let at = 0; at < rows.length; at++) {
        const row = rows[at] as number;
        const isHalf = this.areHalves(row, rows[at + 1]) || this.areHalves(rows[at - 1], row);
        this.row(row, transaction, judge?.verdict(row), isHalf);
        if (output.needsDrain) await output.drain();
      }
      if (reorders) await output.releaseHeld();
    }
  }

  /** Debezium sends a key change as a delete and a create, which its decoder numbers as two steps of one row. */
  private areHalves(removal: number | undefined, addition: number | undefined): boolean {
    const { entries } = this;
    if (removal === undefined || addition === undefined || entries.kind(removal) !== "delete") return false;
    const { format, dialect } = this.parts.window.shape(removal);
    const isNext =
      entries.low(addition) === entries.low(removal) && entries.step(addition) === entries.step(removal) + 1;
    return isNext && format === "debezium" && !dialect && entries.kind(addition) === "insert";
  }

  private transactionOf(last: number, verdict: Verdict | undefined): Transaction {
    const { entries } = this;
    const snapshot = entries.has(last, Flag.snapshot);
    return {
      commitTs: this.parts.clock.assign(entries, last),
      net: entries.has(last, Flag.tso) && entries.step(last) < 0,
      snapshot,
      late: verdict !== undefined && !snapshot,
    };
  }

  private row(entry: number, transaction: Transaction, verdict: Verdict | undefined, isHalf: boolean): void {
    const { window, routes, tables, counts, rejections, output } = this.parts;
    const shape = window.shape(entry);
    const fields = window.fields(entry);
    if (transaction.late && !this.entries.has(entry, Flag.redriven)) counts.late++;
    if (!routes.includes(shape)) {
      counts.filtered++;
      return;
    }

    const obstacle = verdict && obstacleTo(verdict, shape, fields, tables.catalog);
    if (obstacle && !obstacle.half) {
      rejections.setAside(entry, obstacle.reason);
      return;
    }
    const route = routes.route(shape, transaction.commitTs) as Route;
    let event: RowEvent | undefined;
    try {
      event = this.eventOf(this.entries.kind(entry) as Operation, shape, fields, route, transaction);
    } catch (error) {
      rejections.refuse(entry, error);
      return;
    }

    if (!event) {
      counts.filtered++;
    } else if (!obstacle) {
      this.tally(route)[event.kind]++;
      output.row(isHalf ? { ...event, split: true } : event, entry, route.keyless);
    } else if (event.partial && obstacle.half === "delete") {
      rejections.setAside(entry, obstacle.reason);
    } else {
      rejections.setAside(entry, obstacle.reason, obstacle.half);
      output.row(splitUpdate(event)[obstacle.half === "write" ? 0 : 1], entry, route.keyless);
    }
  }

  /** `undefined` for a row that is filtered out. */
  private eventOf(kind: Operation, shape: Shape, fields: Fields, route: Route, transaction: Transaction) {
    const { first, second } = fields;
    const { projection, version: table } = route;
    if (route.ignores[kind] || route.isFiltered?.(kind, first, second)) return undefined;

    const before = first && projection.apply(first);
    const after = second && projection.apply(second);
    const partial = kind === "update" && projection.lackedColumns;
    // An update that shows no change would tell that a hidden column had changed.
    if (route.covered && before && after && sameRow(before, after) && !sameRow(first, second)) return undefined;
    if (partial && !this.parts.takesPartialUpdates) throw partialUpdate(shape);
    return { kind, table, transaction, before, after, partial, split: false } satisfies RowEvent;
  }

  private tally(route: Route): Tally {
    let tally = this.tallies.get(route);
    if (!tally) {
      tally = { insert: 0, update: 0, delete: 0 };
      this.tallies.set(route, tally);
    }
    return tally;
  }

  private async control(entry: number, verdict: Verdict | undefined): Promise<void> {
    const { window, tables, routes, rules, clock, output, rejections, counts, log } = this.parts;
    const kind = this.entries.kind(entry);
    if (kind === "unreadable") {
      counts.unreadable++;
      rejections.refuse(entry, new Refusal(window.unreadable(entry).reason));
    } else if (verdict?.tooOld) {
      rejections.setAside(entry, TOO_OLD);
    } else if (kind === "definition") {
      if (routes.includes(window.shape(entry))) tables.catalog.define(window.shape(entry));
    } else {
      const effects = await applyDdl(window.ddl(entry), { catalog: tables.catalog, rules, log });
      if (clock.precedesStart(this.entries, entry)) return;
      for (const effect of effects) {
        const event = { ...effect, commitTs: clock.assign(this.entries, entry) };
        tables.follow(event);
        output.ddl(event);
      }
    }
  }
}

function partialUpdate({ database, table, format }: Shape): Refusal {
  const setting = format === "dms" ? "DMS's IncludeNullAndEmpty" : "binlog_row_image=FULL, and no columns left out";
  return new Refusal(
    `An update of ${qualifiedName({ database, name: table })} lacks columns, and this format would show them as NULL. ` +
      `Have the producer send whole rows (${setting}), or use a JSON protocol.`,
  );
}

/** In place, since growing a list of a million rows leaves twice its size in garbage. */
function without(list: number[], isDropped: (entry: number) => boolean): number[] {
  let kept = 0;
  for (const entry of list) if (!isDropped(entry)) list[kept++] = entry;
  list.length = kept;
  return list;
}
