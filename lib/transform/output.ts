/** The last step before a sink: splits updates, puts a transaction's rows in a safe order, and numbers them. */
import type { ChangefeedConfig } from "../config/config.ts";
import type { DdlEvent, RowEvent } from "../schema/events.ts";
import { NetOrder } from "./net-order.ts";
import type { Rejections } from "./rejections.ts";
import { canSplit, changesKey, splitUpdate } from "./split.ts";

/** The part of a sink that the pipeline sees. */
export interface EventWriter {
  row(event: RowEvent, seq: number): void;
  ddl(event: DdlEvent): void;
  drain(): Promise<void>;
}

export type SplitRule = (update: RowEvent, keyless: boolean) => boolean;

/** Work is handed over this often, so that output does not pile up in memory. */
const DRAIN_ROWS = 4096;
const DRAIN_BYTES = 4 << 20;

export function splitRule(
  changefeed: Pick<ChangefeedConfig, "safeMode" | "splitBeforeThreshold" | "outputRawChangeEvent">,
  sink: { readonly splitsUpdates: boolean; readonly family: string },
  thresholdTs: bigint,
): SplitRule {
  if (sink.splitsUpdates) return () => false;
  if (changefeed.safeMode) return () => true;
  if (changefeed.outputRawChangeEvent) return () => false;
  return (update, keyless) =>
    (changefeed.splitBeforeThreshold && update.transaction.commitTs < thresholdTs) ||
    // A file may hold only an update's new row, which says nothing of which keyless row it replaces.
    (keyless && sink.family === "files") ||
    changesKey(update);
}

export class Output {
  private readonly writer: EventWriter;
  private readonly splits: SplitRule;
  private readonly rejections: Rejections;
  private readonly netOrder = new NetOrder();
  private reorders = false;
  private seq = 0;
  private undrainedRows = 0;
  private undrainedBytes = 0;

  constructor(writer: EventWriter, splits: SplitRule, rejections: Rejections) {
    this.writer = writer;
    this.splits = splits;
    this.rejections = rejections;
  }

  get needsDrain(): boolean {
    return this.undrainedRows >= DRAIN_ROWS || this.undrainedBytes >= DRAIN_BYTES;
  }

  drain(): Promise<void> {
    this.undrainedRows = 0;
    this.undrainedBytes = 0;
    return this.writer.drain();
  }

  begin(reorders: boolean): void {
    this.reorders = reorders;
    this.seq = 0;
  }

  row(event: RowEvent, entry: number, keyless: boolean): void {
    if (!canSplit(event) || !this.splits(event, keyless)) this.add(event, entry);
    else for (const half of splitUpdate(event)) this.add(half, entry);
  }

  ddl(event: DdlEvent): void {
    this.writer.ddl(event);
  }

  /** Ends a transaction that was begun as one that `reorders`. */
  async releaseHeld(): Promise<void> {
    for (const { event, note } of this.netOrder.release()) {
      this.write(event, note);
      if (this.needsDrain) await this.drain();
    }
  }

  close(): void {
    this.netOrder.close();
  }

  private add(event: RowEvent, entry: number): void {
    if (this.reorders && event.kind !== "delete") this.netOrder.hold(event, entry);
    else this.write(event, entry);
  }

  private write(event: RowEvent, entry: number): void {
    try {
      this.writer.row(event, this.seq);
    } catch (error) {
      this.rejections.refuse(entry, error, event.split ? (event.kind === "delete" ? "delete" : "write") : undefined);
      return;
    }
    const row = event.after ?? event.before;
    this.seq++;
    this.undrainedRows++;
    if (row) this.undrainedBytes += row.end - row.start;
  }
}
