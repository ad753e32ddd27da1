/** Takes one row through the filters and its projection to the sink, or to quarantine. */
import { Refusal } from "../base/errors.ts";
import type { LoggedChange } from "../log/logged-change.ts";
import type { Operation, Shape } from "../model/change.ts";
import { sameRow } from "../model/row.ts";
import { obstacleTo, type Verdict } from "../ordering/late/verdict.ts";
import type { Rules } from "../rules/rules.ts";
import type { RowEvent, Transaction } from "../schema/events.ts";
import { qualifiedName } from "../schema/table.ts";
import { semanticsOf } from "../sources/producers.ts";
import { BeforeImages } from "./before-images.ts";
import type { Counts } from "./counts.ts";
import { markCrossed } from "./crossed.ts";
import type { Output } from "./output.ts";
import type { Rejections } from "./rejections.ts";
import type { Route, Routes } from "./routes.ts";
import { splitUpdate } from "./split.ts";
import type { Tables } from "./tables.ts";

export interface RowParts {
  readonly tables: Tables;
  readonly routes: Pick<Routes, "includes" | "route">;
  readonly rules: Rules;
  readonly output: Output;
  readonly rejections: Rejections;
  readonly sink: {
    readonly takesPartialUpdates: boolean;
    readonly runsDdl?: boolean;
    readonly createsTables?: boolean;
  };
  /** Added to as changes are dealt with. */
  readonly counts: Counts;
}

export class Rows {
  readonly beforeImages = new BeforeImages();
  private readonly parts: RowParts;

  constructor(parts: RowParts) {
    this.parts = parts;
  }

  /** Says whether all of it reached the sink. */
  deliver(change: LoggedChange, transaction: Transaction, verdict: Verdict | undefined, isSplit: boolean): boolean {
    const { routes, tables, counts, rejections, output } = this.parts;
    const { id, shape } = change;
    if (transaction.late && !change.isRedriven) counts.late++;
    if (!routes.includes(shape) || change.isErased) {
      counts.filtered++;
      return false;
    }

    if (verdict?.tablesInDoubt) markCrossed(tables, verdict.tablesInDoubt);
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

    if (verdict?.rewritten && event?.after && obstacle?.image !== "after")
      markCrossed(tables, [{ table: event.table.table }]);
    if (!event) {
      counts.filtered++;
    } else if (!obstacle) {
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
    const { sink, rules } = this.parts;
    const kind = change.kind as Operation;
    const { before: oldRow, after: newRow } = change.images();
    const { projection, version: table } = route;
    if (route.isFiltered?.(kind, oldRow, newRow)) return undefined;

    if (kind === "update") this.beforeImages.update(change.shape, oldRow !== undefined);
    const before = oldRow && projection.apply(oldRow);
    const after = newRow && projection.apply(newRow);
    const partial = kind === "update" && projection.lackedColumns;
    if (kind === "insert" && projection.lackedValues && (!sink.runsDdl || rules.isMerged(table.table))) {
      this.parts.tables.stale.mark(table.table, "gap", lackingValues(change.shape));
    }
    // An update that shows no change would tell that a hidden column had changed.
    if (route.covered && before && after && sameRow(before, after) && !sameRow(oldRow, newRow)) return undefined;
    if (partial && !this.parts.sink.takesPartialUpdates) throw partialUpdate(change.shape);
    return { kind, table, transaction, before, after, partial, split: false };
  }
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
