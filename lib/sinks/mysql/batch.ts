/**
 * Turns the rows of one SQL transaction into few statements. Changes to different keys are independent unless they
 * change a unique value, so each table's are gathered into deletes, updates and inserts, and run in that order.
 * Anything else ends the gathering and runs in its own place.
 */
import { ABSENT, Cells, type Row } from "../../model/row.ts";
import type { RowEvent } from "../../schema/events.ts";
import { NetOrder } from "../../transform/net-order.ts";
import { canSplit, splitUpdate } from "../../transform/split.ts";
import { hasAll, type Key, keyOf } from "./row-key.ts";
import { PACKET_BYTES, Statements } from "./statements.ts";
import type { Target } from "./target.ts";

/** As in TiCDC. Past this, the inserts that wait for a transaction's deletes do so in a temporary file. */
const MAX_HELD_INSERTS = 50;
/** The server waits for a transaction's first packet, so that is small. Each later one is written while it works. */
const FIRST_PACKET_BYTES = 32 << 10;
const PACKET_GROWTH = 4;

/** "split": updates become a delete and a REPLACE. "replace": the same, unless the row key changes. */
export type Manner = "strict" | "split" | "replace";

interface Gathered {
  readonly deletes: Map<Key, Row>;
  readonly updates: Map<Key, Row>;
  readonly inserts: Map<Key, Row>;
  verb: "INSERT" | "REPLACE";
}

const [oldCells, newCells] = [new Cells(), new Cells()];

/** A cell whose old value is not known may have changed. */
const mayChange = (cell: number) => newCells.tag(cell) !== ABSENT && !oldCells.equals(cell, newCells);

/** Whether other tables' rows follow this change. If it were split, they would be left behind. */
export function cascades({ kind, before, after, transaction, split }: RowEvent, target: Target): boolean {
  if (transaction.net || kind === "insert") return false;
  if (kind === "delete") return target.cascadesDeletes && !split;
  if (target.cascadingCells.length === 0) return false;
  // Without an old row, only the key that finds it is taken to be as it was.
  if (!before) return target.cascadingCells.some((cell) => !target.key.some((column) => column.cell === cell));
  oldCells.load(before);
  newCells.load(after as Row);
  return target.cascadingCells.some(mayChange);
}

export class Batch {
  readonly statements = new Statements();
  private readonly gathered = new Map<Target, Gathered>();
  private readonly held = new NetOrder(MAX_HELD_INSERTS);
  private holds = false;
  private bytes = 0;
  private packetBytes = FIRST_PACKET_BYTES;

  /** Whether `releaseHeld` must come before this row: a plain insert ends a TiDB transaction's deletes. */
  mustRelease(event: RowEvent | undefined): boolean {
    return this.holds && (event === undefined || event.kind === "insert");
  }

  /** Pauses after each row, so that the caller can send what is ready. */
  *releaseHeld(targetOf: (event: RowEvent) => Target): Generator<void> {
    this.holds = false;
    for (const { event } of this.held.release()) yield this.insert(targetOf(event), event.after as Row, "REPLACE");
  }

  /** `isCascade` is what `cascades` says, of a feed whose changes can. */
  add(event: RowEvent, target: Target, manner: Manner, isCascade: boolean): void {
    const { kind, before, after } = event;
    if (isCascade) this.cascade(event, target, manner);
    else if (kind === "insert") this.insert(target, after as Row, manner === "strict" ? "INSERT" : "REPLACE");
    else if (kind === "update") this.update(event, target, manner);
    else this.delete(target, before as Row);
    this.sealIfFull();
  }

  flush(): void {
    for (const target of this.gathered.keys()) this.flushTable(target);
    this.bytes = 0;
  }

  /** Puts all that is left into packets, for a caller that then waits for the server. */
  finish(): void {
    this.seal(FIRST_PACKET_BYTES);
  }

  close(): void {
    this.held.close();
  }

  private sealIfFull(): void {
    if (this.bytes >= this.packetBytes) this.seal(Math.min(this.packetBytes * PACKET_GROWTH, PACKET_BYTES));
  }

  private seal(nextBytes: number): void {
    this.flush();
    this.statements.seal();
    this.packetBytes = nextBytes;
  }

  private update(event: RowEvent, target: Target, manner: Manner): void {
    const after = event.after as Row;
    const before = event.before ?? after;
    oldCells.load(before);
    newCells.load(after);
    // Without an old value, a unique one may have changed.
    const keepsKeys =
      !event.partial &&
      target.key.length > 0 &&
      target.uniqueCells.every((cell) => event.before && oldCells.equals(cell, newCells));
    const keepsRowKey = target.key.length > 0 && !target.key.some(({ cell }) => mayChange(cell));

    if (manner === "strict" && keepsKeys) {
      const { updates, inserts } = this.gatheredFor(target, after);
      const key = keyOf(target, newCells);
      (inserts.has(key) ? inserts : updates).set(key, after);
    } else if (
      manner !== "strict" &&
      !event.partial &&
      (keepsKeys || !event.before || (manner === "replace" && keepsRowKey))
    ) {
      this.insert(target, after, "REPLACE");
    } else if (manner === "split" && canSplit(event)) {
      this.delete(target, before);
      this.holds ||= event.transaction.net;
      if (event.transaction.net) this.held.hold(splitUpdate(event)[1]);
      else this.insert(target, after, "REPLACE");
    } else {
      this.flushTable(target);
      this.statements.updateOne(target, before, after, manner === "strict" && !event.partial);
    }
  }

  private insert(target: Target, row: Row, verb: Gathered["verb"]): void {
    let gathered = this.gatheredFor(target, row);
    const key = target.key.length > 0 ? keyOf(target, newCells.load(row)) : gathered.inserts.size;
    // A duplicate must reach the server, which restarts the changefeed.
    if (gathered.inserts.size > 0 && (gathered.verb !== verb || (verb === "INSERT" && gathered.inserts.has(key)))) {
      this.flushTable(target);
      gathered = this.gatheredFor(target, row);
    }
    gathered.verb = verb;
    // The later of two rows with one unique value must be written last.
    if (verb === "REPLACE") gathered.inserts.delete(key);
    gathered.inserts.set(key, row);
    this.sealIfFull();
  }

  delete(target: Target, row: Row): void {
    oldCells.load(row);
    if (target.key.length === 0 || !hasAll(target.key, oldCells)) {
      this.flushTable(target);
      this.statements.deleteOne(target, row);
      return;
    }
    const { deletes, updates, inserts } = this.gatheredFor(target, row);
    const key = keyOf(target, oldCells);
    updates.delete(key);
    inserts.delete(key);
    deletes.set(key, row);
  }

  /** A binlog does not carry what a cascade did, so the replica must do it again, on rows that are all in place. */
  private cascade({ before, after }: RowEvent, target: Target, manner: Manner): void {
    const isStrict = manner === "strict";
    const canWrite = (row: Row | undefined): row is Row =>
      !isStrict && target.key.length > 0 && row !== undefined && hasAll(target.columns, oldCells.load(row));
    const putsBack = canWrite(before);
    if (putsBack) this.putBack(target, before, canWrite(after) ? after : undefined);
    this.flush();
    this.statements.raw("SET foreign_key_checks=1");
    if (after) this.statements.updateOne(target, before ?? after, after, isStrict);
    else this.statements.deleteOne(target, before as Row, isStrict);
    this.statements.raw("SET foreign_key_checks=0");
    // The update may have found no row.
    if (!putsBack && canWrite(after)) this.insert(target, after, "REPLACE");
  }

  /** Makes the table as a change found it at the source: with its old row, and nothing in the way of the new one. */
  private putBack(target: Target, before: Row, after: Row | undefined): void {
    if (after) {
      this.insert(target, after, "REPLACE");
      this.flushTable(target);
      this.delete(target, after);
    }
    this.insert(target, before, "REPLACE");
  }

  private gatheredFor(target: Target, row: Row): Gathered {
    this.bytes += row.end - row.start + 16;
    let gathered = this.gathered.get(target);
    if (!gathered) {
      gathered = { deletes: new Map(), updates: new Map(), inserts: new Map(), verb: "INSERT" };
      this.gathered.set(target, gathered);
    }
    return gathered;
  }

  private flushTable(target: Target): void {
    const gathered = this.gathered.get(target);
    if (!gathered) return;
    this.gathered.delete(target);
    this.statements.deleteByKey(target, gathered.deletes.values());
    this.statements.updateByKey(target, [...gathered.updates.values()]);
    this.statements.insert(gathered.verb, target, gathered.inserts.values());
  }
}
