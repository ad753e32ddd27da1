/**
 * A binlog leaves out what a foreign key does to the child's rows. So a delete or a key change of a parent marks its
 * children, and theirs, unless the sink does the same by itself.
 */
import { QuickMap } from "../../base/quick-map.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import { Cells } from "../../model/row.ts";
import type { Verdict } from "../../ordering/late/verdict.ts";
import type { LoadLedger } from "../../ordering/loads/ledger.ts";
import type { Rules } from "../../rules/rules.ts";
import type { Catalog, Reference } from "../../schema/catalog.ts";
import { DdlType } from "../../schema/events.ts";
import { qualifiedName, type TableName } from "../../schema/table.ts";
import { semanticsOf } from "../../sources/producers.ts";
import type { Loading } from "../loading.ts";
import type { StaleMarks } from "../stale-marks.ts";
import type { Tables } from "../tables.ts";
import { isOpen } from "./replica-paths.ts";
import { isHelperTable } from "./shadow-tables.ts";

type Trigger = "onDelete" | "onUpdate";

interface Child {
  readonly table: TableName;
  /** A replica has every table and key on the way from the parent. */
  readonly isLinked: boolean;
  /** The tables on that way, from the parent to itself. */
  readonly path: readonly TableName[];
}

/** One foreign key to a shape's table. */
interface Link extends Record<Trigger, readonly Child[]> {
  /** Of the columns that it refers to; -1 for one that the shape lacks. */
  readonly cells: readonly number[];
  readonly reason: string;
}

const [oldCells, newCells] = [new Cells(), new Cells()];

export class Cascades {
  private readonly catalog: Catalog;
  private readonly rules: Rules;
  private readonly marks: StaleMarks;
  private readonly loads: LoadLedger;
  private readonly loading: Loading;
  private readonly shapes = new QuickMap<Shape, { readonly revision: number; readonly links: readonly Link[] }>();

  constructor({ catalog, stale, loads }: Tables, rules: Rules, loading: Loading) {
    this.loading = loading;
    this.catalog = catalog;
    this.rules = rules;
    this.marks = stale;
    this.loads = loads;
  }

  concerns(shape: Shape): boolean {
    return this.linksTo(shape).length > 0;
  }

  /** Whether a foreign key may act on it. One that a load repeats, which has an audience, has been followed already. */
  mayFollow({ kind, shape }: LoggedChange): boolean {
    return kind !== "insert" && !shape.audience && this.concerns(shape);
  }

  /**
   * `outcome` is the change itself, or the insert that ends a key change sent in two parts.
   * `isRepeated` says that a replica runs the change with its foreign keys on.
   */
  follow(change: LoggedChange, outcome: LoggedChange, isRepeated: boolean): void {
    const { shape } = change;
    const [{ before }, { after }] = [change.images(), outcome.images()];
    // TiDB reports the children's changes too.
    if (change.isNet || !before) return;
    oldCells.load(before);
    if (after) newCells.load(after);
    for (const { cells, onDelete, onUpdate, reason } of this.linksTo(shape)) {
      // No row refers to a NULL.
      if (cells.some((cell) => cell >= 0 && oldCells.value(cell) === null)) continue;
      if (after && !cells.some(hasChanged)) continue;
      for (const { table, isLinked, path } of after ? onUpdate : onDelete) {
        const isReached = isRepeated && isLinked && isOpen(this.loads, path, change);
        // The child must get the cascade once: from a replica, or in the rows of a later load.
        if (isReached === this.loading.covers(change, table)) this.marks.mark(table, "cascade", reason);
      }
    }
  }

  /** For a row or a statement that has just been delivered, after changes that it came before. */
  followMissed(verdict: Verdict | undefined): void {
    for (const change of verdict?.missedCascades ?? []) {
      this.follow(change, change, false);
      // Such a delete may be half of a key change.
      if (change.kind !== "delete" || !semanticsOf(change.shape).splitsKeyChanges) continue;
      for (const { onUpdate, reason } of this.linksTo(change.shape))
        for (const { table } of onUpdate)
          if (!this.loading.covers(change, table)) this.marks.mark(table, "cascade", reason);
    }
  }

  private linksTo(shape: Shape): readonly Link[] {
    const known = this.shapes.get(shape);
    return known !== undefined && known.revision === this.catalog.revision ? known.links : this.findLinks(shape);
  }

  private findLinks(shape: Shape): readonly Link[] {
    const { revision } = this.catalog;
    const parent = { database: shape.database, name: shape.table };
    const links = this.catalog
      .referencesTo(parent)
      .map((reference) => ({
        cells: this.referredBy(reference).map((column) => shape.columns.findIndex(({ name }) => isSame(name, column))),
        onDelete: this.childrenBy(reference, "onDelete"),
        onUpdate: this.childrenBy(reference, "onUpdate"),
        reason: `A row of ${qualifiedName(parent)} was deleted or changed its key, and no record shows what foreign keys then did.`,
      }))
      .filter(({ onDelete, onUpdate }) => onDelete.length + onUpdate.length > 0);
    this.shapes.set(shape, { revision, links });
    return links;
  }

  /** The tables in which a sink would see a change. */
  private childrenBy(first: Reference, firstTrigger: Trigger): Child[] {
    const { catalog, rules } = this;
    const children: Child[] = [];
    const visited = new Set<string>();
    const queue: [Reference, Trigger, boolean, TableName[]][] = [
      [first, firstTrigger, true, [this.catalog.entry(first.key.parent)?.table ?? first.key.parent]],
    ];
    for (const [reference, trigger, wasLinked, via] of queue) {
      const { child, key } = reference;
      const { table } = child;
      const reaction = key[trigger] ?? "RESTRICT";
      const isLinked = wasLinked && this.reachesReplica(reference);
      const id = JSON.stringify([table.database, table.name, key.name, trigger, isLinked]);
      if (reaction === "RESTRICT" || catalog.emptyTables.get(table) || visited.has(id)) continue;
      visited.add(id);

      const deletes = trigger === "onDelete" && reaction === "CASCADE";
      const shows = deletes || key.columns.some((name) => rules.exposure(table, name) !== "hidden");
      if (shows && this.includes(table) && !rules.ignoresRows(table, deletes ? "delete" : "update")) {
        children.push({ table, isLinked, path: [...via, table] });
      }
      for (const next of catalog.referencesTo(table)) {
        const isReached = deletes || this.referredBy(next).some((name) => key.columns.some((own) => isSame(own, name)));
        if (isReached) queue.push([next, deletes ? "onDelete" : "onUpdate", isLinked, [...via, table]]);
      }
    }
    return children;
  }

  /** A key that names no columns refers to the primary key. */
  private referredBy({ key: { parent } }: Reference): readonly string[] {
    return parent.columns.length > 0 ? parent.columns : (this.catalog.entry(parent)?.table.primaryKey ?? []);
  }

  /** A key over a hidden or masked column, or of a merged table, is taken out of the DDL. */
  private reachesReplica({ child: { table }, key: { columns, parent } }: Reference): boolean {
    const { rules } = this;
    const areVisible = (owner: TableName, names: readonly string[]) =>
      this.includes(owner) &&
      !rules.isMerged(owner) &&
      names.every((name) => rules.exposure(owner, name) === "visible");
    return (
      areVisible(table, columns) &&
      areVisible(parent, parent.columns) &&
      !rules.ignoresDdl(table, DdlType.addForeignKey, "")
    );
  }

  private includes(table: TableName): boolean {
    return this.rules.includes(table) && !isHelperTable(this.catalog, table);
  }
}

/** A new image without the column leaves it as it was. */
function hasChanged(cell: number): boolean {
  return cell >= 0 && newCells.value(cell) !== undefined && newCells.value(cell) !== oldCells.value(cell);
}

function isSame(column: string, other: string): boolean {
  return column.toLowerCase() === other.toLowerCase();
}
