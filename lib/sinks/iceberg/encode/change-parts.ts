/** A table's changes on their way into a round's parts. */
import { ByteWriter } from "../../../base/bytes.ts";
import type { RowEvent, TableVersion } from "../../../schema/events.ts";
import type { Lines, LineWriter } from "../../../transform/deferred/express.ts";
import type { NewShare, Part } from "../../shares.ts";
import { type Change, changeTemplate, writeChange } from "../changes.ts";
import type { IcebergSinkConfig } from "../options.ts";
import { historyOf } from "./changes-of.ts";

const PART_BYTES = 2 << 20;
const MAX_BUFFERED_BYTES = 16 << 20;

export interface StoredChanges {
  readonly parts: readonly Part[];
  readonly lastTs: bigint;
}

/** For the table of current rows, and for that of its history. */
export interface TableChanges<Changes = ChangeParts> {
  readonly rows: Changes;
  readonly history: Changes | undefined;
}

export type TablePiece = TableChanges<StoredChanges>;

export class ChangeParts {
  private readonly round: NewShare;
  private readonly parts: Part[] = [];
  private out = new ByteWriter();
  private lastTs = 0n;

  constructor(round: NewShare) {
    this.round = round;
  }

  get bufferedBytes(): number {
    return this.out.length;
  }

  write(change: Change, commitTs: bigint): void {
    writeChange(this.out, change);
    this.reach(commitTs);
  }

  /** They follow `changeTemplate`. */
  lines({ bytes, lastTs }: Lines): void {
    this.out.append(bytes);
    this.reach(lastTs);
  }

  append({ parts, lastTs }: StoredChanges): void {
    this.spill();
    this.parts.push(...parts);
    this.lastTs = lastTs;
  }

  spill(): void {
    if (this.out.length > 0) this.parts.push(this.round.addPart(Buffer.from(this.out.view())));
    this.out = new ByteWriter();
  }

  finish(): StoredChanges {
    this.spill();
    return { parts: this.parts, lastTs: this.lastTs };
  }

  private reach(commitTs: bigint): void {
    this.lastTs = commitTs;
    if (this.out.length < PART_BYTES) return;
    // A table that has filled one part is likely to fill the next, which then need not grow or be copied.
    this.parts.push(this.round.addPart(this.out.view()));
    this.out = new ByteWriter(PART_BYTES + PART_BYTES / 8);
  }
}

/** A history's entries follow no template. */
export function lineWriterOf(
  { history }: IcebergSinkConfig,
  changesOf: (table: TableVersion, firstTs: bigint) => TableChanges,
): LineWriter | undefined {
  if (history) return undefined;
  return {
    templateOf: changeTemplate,
    roomFor: () => Number.POSITIVE_INFINITY,
    lines: (table, lines) => changesOf(table, lines.firstTs).rows.lines(lines),
  };
}

/** `change` is what `changeOf` makes of the event. */
export function writeEvent({ rows, history }: TableChanges, event: RowEvent, change: Change, seq: number): void {
  const { commitTs } = event.transaction;
  rows.write(change, commitTs);
  if (history) for (const entry of historyOf(event, change, seq)) history.write(entry, commitTs);
}

/** Many tables with a little each add up. */
export function spillIfLarge(all: readonly ChangeParts[]): void {
  if (all.reduce((bytes, changes) => bytes + changes.bufferedBytes, 0) > MAX_BUFFERED_BYTES)
    for (const changes of all) changes.spill();
}
