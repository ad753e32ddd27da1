/** The transaction that is being read. It is kept back until it commits, or until it outgrows a segment. */

import { isAsciiText } from "../../schema/charsets.ts";
import { tableOfId } from "../../schema/table.ts";
import type { GtidEvent } from "../../sources/mysql/binlog/events.ts";
import type { Place } from "../../sources/mysql/server.ts";
import { bytesOf, type Captured, notice } from "../state/captured.ts";
import type { Cursor } from "../state/checkpoint.ts";
import { Parked } from "../state/parked.ts";
import { SEGMENT_BYTES } from "../state/recorder.ts";

const ROLLED_BACK = "Changes to it were rolled back after they had been logged.";

interface Savepoint {
  readonly length: number;
  readonly cuts: number;
}

export class Transaction {
  readonly opening: GtidEvent;
  readonly start: Place;
  /** Only a commit ends it. Otherwise it is one statement. */
  isBegun: boolean;
  /** Set for an XA transaction, whose rows wait for another to commit them. */
  parked: Parked | undefined;
  private changes: Captured[] = [];
  private bytes = 0;
  /** How often changes have been taken before the end. */
  private cuts = 0;
  private readonly notices = new Map<string, Captured>();
  private readonly savepoints = new Map<string, Savepoint>();
  private hasAccentedSavepoint = false;
  /** By table: the rows met so far, and those that an earlier capture logged. */
  private readonly met = new Map<string, number>();
  private readonly logged: ReadonlyMap<string, number> | undefined;

  constructor(opening: GtidEvent, partial: Cursor["partial"]) {
    this.opening = opening;
    this.start = { file: opening.file, offset: opening.start };
    this.isBegun = opening.standalone === false;
    this.parked = opening.xa?.phase === "prepare" ? new Parked() : undefined;
    this.logged = partial && partial.gtid === opening.gtid ? new Map(Object.entries(partial.rows)) : undefined;
  }

  get isXa(): boolean {
    return this.parked !== undefined;
  }

  get isFull(): boolean {
    return this.bytes >= SEGMENT_BYTES;
  }

  /** Part of it is in the log. */
  get isPartlyLogged(): boolean {
    return this.logged !== undefined || (this.cuts > 0 && !this.isXa);
  }

  get progress(): Cursor["partial"] {
    return {
      gtid: this.opening.gtid,
      rows: { ...Object.fromEntries(this.logged ?? []), ...Object.fromEntries(this.met) },
    };
  }

  add(table: string, row: Captured): void {
    const met = (this.met.get(table) ?? 0) + 1;
    this.met.set(table, met);
    // Parked rows are counted against the log when they are committed.
    if (!this.isXa && met <= (this.logged?.get(table) ?? 0)) return;
    this.changes.push(row);
    this.bytes += bytesOf(row);
  }

  /** For what a statement or a parked transaction gave. A DDL precedes all rows, so it is logged if any of them is. */
  addOther(change: Captured): void {
    if (change.kind === "notice")
      this.notice(`${change.shape.database}\0${change.shape.table}\0${change.reason}`, change);
    else if (!this.logged) this.changes.push(change);
  }

  /** Notices follow the rows, one for each key. */
  notice(key: string, notice: Captured): void {
    if (!this.notices.has(key)) this.notices.set(key, notice);
  }

  setSavepoint(name: string): void {
    const isPassed = this.logged !== undefined && this.changes.length === 0 && this.cuts === 0;
    // The server ignores accents in these names, so this may replace one that is spelt otherwise. A rollback to that reloads.
    if (!isAsciiText(name) || this.hasAccentedSavepoint) this.savepoints.clear();
    this.hasAccentedSavepoint = !isAsciiText(name);
    this.savepoints.set(savepointKey(name), { length: this.changes.length, cuts: isPassed ? -1 : this.cuts });
  }

  /** The binlog keeps rolled-back rows only if the transaction also did something that cannot be rolled back. */
  rollBack(name?: string): void {
    const savepoint = name === undefined ? undefined : this.savepoints.get(savepointKey(name));
    if (savepoint?.cuts === this.cuts) this.changes.length = savepoint.length;
    else for (const id of this.met.keys()) this.notice(id, notice(tableOfId(id), "gap", ROLLED_BACK));
  }

  /** The changes so far. Call it only where another row follows, so that the end has something to complete them with. */
  cut(): Captured[] {
    this.cuts++;
    this.bytes = 0;
    return this.changes.splice(0);
  }

  finish(): Captured[] {
    return this.notices.size === 0 ? this.changes : [...this.changes, ...this.notices.values()];
  }
}

/** A name is logged in the quotes that the session uses at that moment, or in none. */
function savepointKey(logged: string): string {
  const quote = /^[`"]/.exec(logged)?.[0];
  return (quote ? logged.slice(1, -1).replaceAll(quote + quote, quote) : logged).toLowerCase();
}
