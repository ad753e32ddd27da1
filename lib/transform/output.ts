/** The last step before a sink: splits updates, puts a transaction's rows in a safe order, and numbers them. */

import { QuickMap } from "../base/quick-map.ts";
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";
import type { Operation } from "../model/change.ts";
import type { DdlEvent, RowEvent, TableVersion } from "../schema/events.ts";
import { NetOrder } from "./net-order.ts";
import type { Rejections } from "./rejections.ts";
import { type Split, type SplitRule, splitUpdate } from "./split.ts";

/** The part of a sink that the pipeline sees. */
export interface EventWriter {
  row(event: RowEvent, seq: number): void;
  ddl(event: DdlEvent): void | Promise<void>;
}

export type Tally = Record<Operation, number>;

/** Work is handed over this often, so that output does not pile up in memory. */
const DRAIN_ROWS = 1024;
const DRAIN_BYTES = 4 << 20;

export class Output {
  /** Changes that the sink took whole. */
  delivered = 0;
  /** The same for each table version. */
  readonly tallies = new Map<TableVersion, Tally>();
  private readonly talliesAtHand = new QuickMap<TableVersion, Tally>();
  private readonly drainWriter: () => Promise<void>;
  private readonly changes: ChangeBatch;
  private readonly writer: EventWriter;
  private readonly splits: SplitRule;
  private readonly rejections: Rejections;
  private readonly netOrder = new NetOrder();
  private reorders = false;
  private seq = 0;
  private undrainedRows = 0;
  private undrainedBytes = 0;

  constructor(
    writer: EventWriter,
    drain: () => Promise<void>,
    splits: SplitRule,
    rejections: Rejections,
    changes: ChangeBatch,
  ) {
    this.changes = changes;
    this.writer = writer;
    this.drainWriter = drain;
    this.splits = splits;
    this.rejections = rejections;
  }

  get needsDrain(): boolean {
    return this.undrainedRows >= DRAIN_ROWS || this.undrainedBytes >= DRAIN_BYTES;
  }

  drain(): Promise<void> {
    this.undrainedRows = 0;
    this.undrainedBytes = 0;
    return this.drainWriter();
  }

  begin(reorders: boolean): void {
    this.reorders = reorders;
    this.seq = 0;
  }

  row(event: RowEvent, id: ChangeId, keyless: boolean): void {
    const split = this.splits.of(event, keyless);
    if (split === "split") this.halves(event, id, keyless);
    else if (this.reorders && event.kind !== "delete") this.netOrder.hold(event, id);
    else this.place(event, id, split);
  }

  async ddl(event: DdlEvent): Promise<void> {
    await this.writer.ddl(event);
  }

  /** Ends a transaction that was begun as one that `reorders`. */
  async releaseHeld(): Promise<void> {
    for (const { event, note } of this.netOrder.release()) {
      this.place(event, note, this.splits.of(event, false));
      if (this.needsDrain) await this.drain();
    }
  }

  /** For rows that have been written some other way. */
  addTally(table: TableVersion, more: Tally): void {
    const tally = this.tallyOf(table);
    tally.insert += more.insert;
    tally.update += more.update;
    tally.delete += more.delete;
    this.delivered += more.insert + more.update + more.delete;
  }

  /** For what the writer has been given some other way. */
  addUndrained(bytes: number, rows = 0): void {
    this.undrainedRows += rows;
    this.undrainedBytes += bytes;
  }

  close(): void {
    this.netOrder.close();
  }

  private halves(update: RowEvent, id: ChangeId, keyless: boolean): void {
    for (const half of splitUpdate(update)) this.row(half, id, keyless);
  }

  private place(event: RowEvent, id: ChangeId, split: Split): void {
    if (split === "whole") this.write(event, id);
    else this.writeHalves(event, id, split);
  }

  private writeHalves(event: RowEvent, id: ChangeId, split: Split): void {
    const [removal, addition] = splitUpdate(event);
    const { seq } = this;
    this.write(removal, id);
    if (split === "in-place-one-seq") this.seq = seq;
    this.write(addition, id);
  }

  private write(event: RowEvent, id: ChangeId): void {
    try {
      this.writer.row(event, this.seq);
    } catch (error) {
      this.rejections.refuse(id, error, event.split ? (event.kind === "delete" ? "before" : "after") : undefined);
      return;
    }
    // An update that was split counts with its insert, which comes last.
    const kind = this.changes.at(id).kind as Operation;
    const { byId: rejected } = this.rejections;
    if ((event.kind !== "delete" || kind === "delete") && !(rejected.size > 0 && rejected.has(id)))
      this.count(event.table, kind);
    const row = event.after ?? event.before;
    this.seq++;
    this.undrainedRows++;
    if (row) this.undrainedBytes += row.end - row.start;
  }

  private tallyOf(table: TableVersion): Tally {
    let tally = this.talliesAtHand.get(table);
    if (!tally) {
      tally = { insert: 0, update: 0, delete: 0 };
      this.tallies.set(table, tally);
      this.talliesAtHand.set(table, tally);
    }
    return tally;
  }

  private count(table: TableVersion, kind: Operation): void {
    const tally = this.tallyOf(table);
    if (kind === "insert") tally.insert++;
    else if (kind === "update") tally.update++;
    else tally.delete++;
    this.delivered++;
  }
}
