/** All that is decided once for the rows of a shape: filters, the table version, and how cells get there. */

import { QuickMap } from "../base/quick-map.ts";
import type { SourceConfig } from "../config/config.ts";
import { OPERATIONS, type Operation, type Shape } from "../model/change.ts";
import { type Row, unpackRow } from "../model/row.ts";
import { keysOf } from "../ordering/keys.ts";
import type { Rules, Selection } from "../rules/rules.ts";
import type { TableVersion } from "../schema/events.ts";
import type { Table } from "../schema/table.ts";
import { isHelperTable } from "./ddl/shadow-tables.ts";
import { Projection } from "./projection.ts";
import type { Tables } from "./tables.ts";

/** All that a route takes from the catalog. */
export interface RouteBasis extends Pick<Route, "version" | "keyless"> {
  readonly shape: Shape;
  readonly table: Table;
}

export interface Route {
  readonly basis: RouteBasis;
  readonly version: TableVersion;
  readonly projection: Projection;
  /** Left out where no rule filters rows. */
  readonly isFiltered: ((kind: Operation, before: Row | undefined, after: Row | undefined) => boolean) | undefined;
  /** A selector or a mask applies, so an update can look as if it changed nothing. */
  readonly covered: boolean;
  /** The table is known to have no key, so every update changes what identifies its row. */
  readonly keyless: boolean;
}

interface ShapeState {
  readonly passesFilter: boolean;
  included: boolean;
  /** The catalog's revision when a row of the shape was last noted. */
  notedAt: number;
  /** The catalog's revision when the shape was last learnt, and the tables' when `route` was last checked. */
  learntAt: number;
  routedAt: number;
  /** The table as the shape left it. While it stays so, the shape has nothing new to tell. */
  learnt: Table | undefined;
  route: Route | undefined;
}

export class Routes {
  private readonly tables: Tables;
  private readonly rules: Rules;
  private readonly source: SourceConfig;
  private readonly shapes = new QuickMap<Shape, ShapeState>();
  private readonly selections = new WeakMap<Table, Selection>();

  constructor(tables: Tables, rules: Rules, source: SourceConfig) {
    this.tables = tables;
    this.rules = rules;
    this.source = source;
  }

  includes(shape: Shape): boolean {
    return this.stateOf(shape).included;
  }

  /**
   * Done for all of a transaction's rows before any is routed, so that a transaction sees one version of a table.
   * Returns the table as it was known before, unless the shape had been learnt.
   */
  learn(shape: Shape): Table | undefined {
    const state = this.stateOf(shape);
    return !state.included || state.learntAt === this.tables.catalog.revision ? undefined : this.relearn(shape, state);
  }

  /** `undefined` for a table that is filtered out. Throws a `Stop` if its selector is refused. */
  route(shape: Shape, commitTs: bigint): Route | undefined {
    const state = this.stateOf(shape);
    if (!state.included) return undefined;
    return state.routedAt === this.tables.revision ? state.route : this.reroute(shape, state, commitTs);
  }

  /** The shape's route, unless one of the two calls above would have anything to do. */
  settled(shape: Shape): Route | undefined {
    const state = this.shapes.get(shape);
    const { catalog, revision } = this.tables;
    const isCurrent = state?.notedAt === catalog.revision && state.learntAt === catalog.revision;
    return isCurrent && state.included && state.routedAt === revision ? state.route : undefined;
  }

  private stateOf(shape: Shape): ShapeState {
    const state = this.shapes.get(shape);
    return state !== undefined && state.notedAt === this.tables.catalog.revision ? state : this.note(shape, state);
  }

  private relearn(shape: Shape, state: ShapeState): Table | undefined {
    const { catalog } = this.tables;
    const before = catalog.get(shape.database, shape.table);
    if (!before || before !== state.learnt) state.learnt = catalog.learn(shape);
    state.learntAt = catalog.revision;
    return before;
  }

  private reroute(shape: Shape, state: ShapeState, commitTs: bigint): Route | undefined {
    const { catalog } = this.tables;
    const table = catalog.get(shape.database, shape.table) ?? catalog.learn(shape);
    const selection = this.selections.get(table) ?? this.rules.select(table);
    this.selections.set(table, selection);
    const version = this.tables.versionOf(shape, selection, commitTs);
    if (state.route?.basis.table !== table || state.route.version !== version) {
      const keyless = keysOf(catalog, shape).state === "none";
      state.route = buildRoute({ shape, table, version, keyless }, selection, this.rules, this.source);
    }
    state.routedAt = this.tables.revision;
    return state.route;
  }

  private note(shape: Shape, known: ShapeState | undefined): ShapeState {
    const { catalog } = this.tables;
    const table = { database: shape.database, name: shape.table };
    const state = known ?? newState(this.rules.includes(table));
    state.included = state.passesFilter && !isHelperTable(catalog, table);
    catalog.emptyTables.remove(table);
    state.notedAt = catalog.revision;
    this.shapes.set(shape, state);
    return state;
  }
}

export function buildRoute(basis: RouteBasis, { masks }: Selection, rules: Rules, source: SourceConfig): Route {
  const { shape, table, version, keyless } = basis;
  const filter = rules.rowFilter(table);
  const whole = filter && new Projection(shape, table, table.columns, new Map(), source);
  const values = (row: Row | undefined) => row && whole && unpackRow(whole.apply(row));
  const ignored = OPERATIONS.filter((kind) => rules.ignoresRows(table, kind));
  const isFiltered: Route["isFiltered"] = (kind, before, after) =>
    ignored.includes(kind) || (filter?.(kind, values(before), values(after)) ?? false);
  return {
    basis,
    version,
    projection: new Projection(shape, table, version.columns, masks, source),
    isFiltered: filter || ignored.length > 0 ? isFiltered : undefined,
    covered: rules.covers(table),
    keyless,
  };
}

function newState(passesFilter: boolean): ShapeState {
  return {
    passesFilter,
    included: false,
    notedAt: -1,
    learntAt: -1,
    routedAt: -1,
    learnt: undefined,
    route: undefined,
  };
}
