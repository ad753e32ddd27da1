/**
 * The tables that may differ from their source, with one mark for each cause. Marks move in source order: one goes
 * when its table is emptied, or when a load that began after it has finished, and it follows a rename.
 * One for `definition` outlasts the rows.
 * So mark what a DDL leaves behind only after `follow` has seen its events.
 */
import type { StaleCause, StaleMark } from "../model/stale.ts";
import { type DdlEvent, DdlType } from "../schema/events.ts";
import { type TableName, tableId } from "../schema/table.ts";

export interface StoredMark extends Omit<StaleMark, "sinceMs"> {
  /** Left out until the round that made it ends. */
  sinceMs?: number;
  /** A load has begun since it was last made. */
  precedesLoad?: boolean | undefined;
  /** How many of the table's changes are in quarantine. */
  quarantined?: number;
  /** Some of them will never come back. */
  discarded?: boolean;
  /** When the last cause arrived that does not wait its turn, such as an unreadable record. It overtakes what came before. */
  unreadableMs?: number;
}

const QUARANTINED = "A change to it is in quarantine.";

export class StaleMarks {
  /** Rises whenever there is something new to store. */
  revision = 0;
  private readonly byTable = new Map<string, StoredMark[]>();
  private reported: string;

  constructor(stored: readonly StoredMark[] = []) {
    for (const mark of stored) this.put(mark.table, [...this.of(mark.table), mark]);
    this.revision = 0;
    this.reported = JSON.stringify(this.list());
  }

  toJSON(): StoredMark[] {
    return [...this.byTable.values()].flat();
  }

  list(): StaleMark[] {
    return this.toJSON().map(({ table, cause, reason, sinceMs = 0 }) => ({ table, cause, reason, sinceMs }));
  }

  get tableCount(): number {
    return this.byTable.size;
  }

  /** A table that is marked for this cause already keeps its first reason and time. */
  mark({ database, name }: TableName, cause: StaleCause, reason: string): StoredMark {
    const table = { database, name };
    const known = this.of(table).find((mark) => mark.cause === cause);
    if (known && !known.precedesLoad) return known;
    const mark = { table, cause, reason, ...known, precedesLoad: undefined };
    this.put(table, [...this.of(table).filter((other) => other !== known), mark]);
    return mark;
  }

  has(table: TableName, cause: StaleCause): boolean {
    return this.of(table).some((mark) => mark.cause === cause);
  }

  /** Takes back a mark whose cause has passed. */
  unmark(table: TableName, cause: StaleCause): void {
    this.keep(table, (mark) => mark.cause !== cause);
  }

  quarantined(table: TableName, unreadableMs?: number): void {
    const mark = this.mark(table, "quarantine", QUARANTINED);
    mark.quarantined = (mark.quarantined ?? 0) + 1;
    if (unreadableMs !== undefined) this.aheadOfTurn(table, "quarantine", unreadableMs);
    this.revision++;
  }

  /** Keeps a mark from being cleared by a load or a statement that arrived before its cause. */
  aheadOfTurn(table: TableName, cause: StaleCause, arrivalMs: number): void {
    const mark = this.of(table).find((one) => one.cause === cause) as StoredMark;
    mark.unreadableMs = Math.max(mark.unreadableMs ?? 0, arrivalMs);
    this.revision++;
  }

  /** The mark goes with the last change to leave quarantine. One that fails again makes it anew. */
  redriven(table: TableName): void {
    const mark = this.of(table).find(({ cause }) => cause === "quarantine");
    if (!mark?.quarantined || mark.discarded) return;
    if (--mark.quarantined === 0) this.unmark(table, "quarantine");
    this.revision++;
  }

  /** No later redrive makes up for what has been discarded. */
  discarded(): void {
    for (const mark of this.toJSON()) if (mark.cause === "quarantine") mark.discarded = true;
    this.revision++;
  }

  loadBegan(table: TableName, arrivalMs: number): void {
    const marks = this.of(table).map((mark) => ({ ...mark, precedesLoad: !hasOvertaken(mark, arrivalMs) }));
    if (marks.length > 0) this.put(table, marks);
  }

  loadFinished(table: TableName): void {
    this.keep(table, (mark) => !mark.precedesLoad || outlastsRows(mark));
  }

  follow({ type, subject, renamedFrom, before }: DdlEvent, arrivalMs: number): void {
    const isLater = (mark: StoredMark) => hasOvertaken(mark, arrivalMs);
    if (renamedFrom) {
      const table = { database: subject.database, name: subject.name };
      const moved = this.of(renamedFrom).map((mark) => ({ ...mark, table, precedesLoad: undefined }));
      this.keep(renamedFrom, isLater);
      // A table that the catalog does not have brings no definition, so the one under that name stays.
      const staying = before || moved.some(outlastsRows) ? [] : this.of(table).filter(outlastsRows);
      if (moved.length > 0) this.put(table, [...moved, ...staying]);
    } else if (type === DdlType.truncateTable) {
      this.keep(subject, (mark) => isLater(mark) || outlastsRows(mark));
    } else if (type === DdlType.dropTable) {
      this.keep(subject, isLater);
    } else if (type === DdlType.dropDatabase) {
      for (const { table } of this.toJSON()) if (table.database === subject.database) this.keep(table, isLater);
    }
  }

  clear(matches: (table: TableName) => boolean): void {
    for (const [mark] of this.byTable.values()) if (mark && matches(mark.table)) this.put(mark.table, []);
  }

  /** Dates the new marks. Returns all marks if they are not what they were when the last round ended. */
  endRound(nowMs: number): StaleMark[] | undefined {
    for (const mark of this.toJSON()) mark.sinceMs ??= nowMs;
    const [marks, before] = [this.list(), this.reported];
    this.reported = JSON.stringify(marks);
    return this.reported === before ? undefined : marks;
  }

  private of({ database, name }: TableName): StoredMark[] {
    return this.byTable.get(tableId(database, name)) ?? [];
  }

  private keep(table: TableName, stays: (mark: StoredMark) => boolean): void {
    if (!this.of(table).every(stays)) this.put(table, this.of(table).filter(stays));
  }

  private put({ database, name }: TableName, marks: StoredMark[]): void {
    if (marks.length > 0) this.byTable.set(tableId(database, name), marks);
    else this.byTable.delete(tableId(database, name));
    this.revision++;
  }
}

function outlastsRows({ cause }: StoredMark): boolean {
  return cause === "definition";
}

function hasOvertaken({ unreadableMs }: StoredMark, arrivalMs: number): boolean {
  return unreadableMs !== undefined && unreadableMs >= arrivalMs;
}
