/** Marks the tables of a transaction that has a gap, and takes the mark back when the last of their gaps closes. */
import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Shape } from "../model/change.ts";
import type { Awaited } from "../ordering/endings.ts";
import { fill, type Gap, gapsAmong, type Tail, tailOf } from "../ordering/gaps.ts";
import { type TableName, tableId } from "../schema/table.ts";
import type { StaleMarks } from "./stale-marks.ts";

const OWN_GAP = "A change to it never came: the producer's numbering of a transaction passes over it.";
const SHARED_GAP = "Part of a transaction that changed it never came. What is missing may also be of other tables.";
const UNFINISHED = "A change to it never came: the producer counted more in a transaction than have arrived.";
/** For each table. Past this many, they are no longer expected to close. */
const MAX_GAPS = 64;

export interface StoredGaps {
  readonly tail?: Tail | undefined;
  /** The id of the one table that the stream has carried, or `true` once it has carried several. */
  readonly tables?: string | true | undefined;
  /** An empty list stands for gaps that are not followed. */
  readonly open: readonly (readonly [TableName, readonly Gap[]])[];
}

export class GapMarks {
  private readonly changes: ChangeBatch;
  private readonly stale: StaleMarks;
  private readonly open: Map<string, readonly [TableName, readonly Gap[]]>;
  private tables: StoredGaps["tables"];
  private lastShape: Shape | undefined;
  /** What was released before this is not known, so the first transaction may rightly begin in its middle. */
  private startsBlind: boolean;
  /** The tail is `earlier` followed by `rows`. It is worked out only where it is needed. */
  private earlier: Tail | undefined;
  private rows: readonly ChangeId[] = [];

  constructor(changes: ChangeBatch, stale: StaleMarks, stored: StoredGaps | undefined) {
    this.changes = changes;
    this.stale = stale;
    this.open = new Map(stored?.open.map((entry) => [idOf(entry[0]), entry]));
    this.tables = stored?.tables;
    this.earlier = stored?.tail;
    this.startsBlind = stored === undefined;
  }

  /** For each transaction, or part of one, that is released in order. The list must not change afterwards. */
  released(rows: readonly ChangeId[], isWanted: boolean): void {
    const { changes } = this;
    const { transaction, step } = changes.at(rows[0] as ChangeId);
    if (transaction === undefined) {
      this.countTables(rows);
      return;
    }
    if (this.open.size > 0) for (const id of rows) this.fillWith(changes.at(id));
    const last = this.rows.length > 0 ? changes.at(this.rows[this.rows.length - 1] as ChangeId) : this.earlier;
    const continues = last?.transaction === transaction;
    if (last?.hasNext && !continues && isWanted)
      this.found([{ transaction: last.transaction as number, from: last.step + 1 }]);

    const gaps = gapsAmong(changes, rows, continues ? last.step : this.startsBlind ? step : -1);
    this.earlier = continues ? this.tail() : undefined;
    this.rows = rows;
    this.startsBlind = false;
    this.countTables(rows);
    if (gaps && isWanted) this.found(gaps);
  }

  get areOpen(): boolean {
    return this.open.size > 0;
  }

  hasCounted({ database, table }: Shape): boolean {
    return this.tables === true || this.tables === tableId(database, table);
  }

  /** In place of `released`, for the last of some whole transactions whose tables have been counted. */
  passed(rows: readonly ChangeId[]): void {
    if (this.changes.at(rows[0] as ChangeId).transaction === undefined) return;
    this.earlier = undefined;
    this.rows = rows;
  }

  /** For changes that the producer has reported, and that `settle` has not brought. */
  missed({ table, transaction, from, to, arrivalMs }: Awaited): void {
    this.add(table, [{ transaction, from, to, ofTable: true }], UNFINISHED);
    this.stale.aheadOfTurn(table, "incomplete", arrivalMs);
  }

  fillWith(change: LoggedChange): void {
    for (const [id, [table, gaps]] of this.open) {
      const isOwn = table.name === change.shape.table && table.database === change.shape.database;
      const left = gaps.flatMap((gap) => (gap.ofTable && !isOwn ? gap : fill(gap, change)));
      if (left.length > 0 || gaps.length === 0) {
        this.open.set(id, [table, left]);
      } else {
        this.open.delete(id);
        this.stale.unmark(table, "incomplete");
      }
    }
  }

  store(): StoredGaps | undefined {
    if (this.startsBlind) return undefined;
    const open = [...this.open.values()].filter(([table]) => this.stale.has(table, "incomplete"));
    return { tail: this.tail(), tables: this.tables, open };
  }

  tail(): Tail | undefined {
    return this.rows.length > 0 ? tailOf(this.changes, this.rows, this.earlier) : this.earlier;
  }

  private found(gaps: readonly Gap[]): void {
    const { tables } = this.tail() as Tail;
    const skipping = tables.filter(({ skips }) => skips);
    // A stream that carries one table lacks the other tables' changes on purpose.
    if (skipping.length === 0 && this.tables !== true && tables.every(({ step }) => step !== undefined)) return;
    for (const { database, name } of skipping.length > 0 ? skipping : tables)
      this.add({ database, name }, gaps, skipping.length > 0 ? OWN_GAP : SHARED_GAP);
  }

  private add(table: TableName, gaps: readonly Gap[], reason: string): void {
    const known = this.stale.has(table, "incomplete") ? (this.open.get(idOf(table))?.[1] ?? []) : undefined;
    const isFollowed = known?.length !== 0 && (known?.length ?? 0) + gaps.length <= MAX_GAPS;
    this.open.set(idOf(table), [table, isFollowed ? [...(known ?? []), ...gaps] : []]);
    this.stale.mark(table, "incomplete", reason);
  }

  private countTables(rows: readonly ChangeId[]): void {
    for (let at = 0; at < rows.length && this.tables !== true; at++) {
      const { shape } = this.changes.at(rows[at] as ChangeId);
      if (shape === this.lastShape) continue;
      const id = tableId(shape.database, shape.table);
      this.tables = this.tables === undefined || this.tables === id ? id : true;
      this.lastShape = shape;
    }
  }
}

function idOf({ database, name }: TableName): string {
  return tableId(database, name);
}
