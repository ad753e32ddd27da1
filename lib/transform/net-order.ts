import { ByteReader, ByteWriter } from "../base/bytes.ts";
import { TempFile } from "../base/temp-file.ts";
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";
import { readRow, writeRow } from "../model/row-bytes.ts";
import type { RowEvent, TableVersion, Transaction } from "../schema/events.ts";

/** If many more outlive a collection, V8 takes all rows for long-lived, and lets their garbage pile up. */
const MAX_HELD_EVENTS = 1000;
const MAX_HELD_BYTES = 8 << 20;
const BLOCK_BYTES = 256 * 1024;

/** Gets a held event back, with the number that it was held under. */
export interface Held {
  readonly event: RowEvent;
  readonly note: number;
}

/** Deletes, at most one update, and inserts: whether or not that update is split, nothing needs holding. */
export function isInNetOrder(
  { entries }: ChangeBatch,
  rows: readonly ChangeId[],
  start = 0,
  end = rows.length,
): boolean {
  let at = start;
  while (at < end && entries.kind(rows[at] as ChangeId) === "delete") at++;
  for (at++; at < end; at++) if (entries.kind(rows[at] as ChangeId) !== "insert") return false;
  return true;
}

/**
 * TiDB sends each row's net change in no usable order: applied as they come, 1→2 and 2→3 lose a row.
 * So the caller sends a transaction's deletes out at once, holds the rest here, and releases them at its end:
 * updates, then inserts, each in arrival order. Past `maxHeld` events, they wait in a temporary file.
 */
export class NetOrder {
  private readonly updates: SpillingQueue;
  private readonly inserts: SpillingQueue;

  constructor(maxHeld = MAX_HELD_EVENTS) {
    this.updates = new SpillingQueue("update", maxHeld);
    this.inserts = new SpillingQueue("insert", maxHeld);
  }

  get spilled(): boolean {
    return this.updates.spilled || this.inserts.spilled;
  }

  hold(event: RowEvent, note = 0): void {
    (event.kind === "update" ? this.updates : this.inserts).push({ event, note });
  }

  /** Leaves it empty, and ready for the next transaction. */
  *release(): Generator<Held> {
    yield* this.updates.drain();
    yield* this.inserts.drain();
  }

  /** Drops what is held. Call it when giving up in the middle of a transaction. */
  close(): void {
    this.updates.clear();
    this.inserts.clear();
  }
}

interface Spill {
  readonly file: TempFile;
  readonly transaction: Transaction;
  readonly tables: Map<TableVersion, number>;
  readonly blockSizes: number[];
  readonly block: ByteWriter;
}

class SpillingQueue {
  private readonly kind: RowEvent["kind"];
  private readonly maxHeld: number;
  private memory: Held[] = [];
  private memoryBytes = 0;
  private spill: Spill | undefined;

  constructor(kind: RowEvent["kind"], maxHeld: number) {
    this.kind = kind;
    this.maxHeld = maxHeld;
  }

  get spilled(): boolean {
    return this.spill !== undefined;
  }

  push(held: Held): void {
    const { after, transaction } = held.event;
    if (this.memory.length < this.maxHeld && this.memoryBytes < MAX_HELD_BYTES) {
      this.memory.push(held);
      if (after) this.memoryBytes += after.end - after.start;
      return;
    }
    this.spill ??= { file: new TempFile(), transaction, tables: new Map(), blockSizes: [], block: new ByteWriter() };
    writeHeld(this.spill, held);
    if (this.spill.block.length >= BLOCK_BYTES) writeBlock(this.spill);
  }

  *drain(): Generator<Held> {
    try {
      yield* this.memory;
      if (this.spill) yield* this.readBack(this.spill);
    } finally {
      this.clear();
    }
  }

  clear(): void {
    this.memory = [];
    this.memoryBytes = 0;
    this.spill?.file.close();
    this.spill = undefined;
  }

  private *readBack(spill: Spill): Generator<Held> {
    writeBlock(spill);
    const { kind } = this;
    const { transaction } = spill;
    const tables = [...spill.tables.keys()];
    let offset = 0;
    for (const size of spill.blockSizes) {
      const reader = new ByteReader(spill.file.read(offset, size));
      offset += size;
      while (reader.offset < size) {
        const note = reader.varint();
        const table = tables[reader.varint()] as TableVersion;
        const partial = reader.byte() === 1;
        const split = reader.byte() === 1;
        const before = readRow(reader);
        const after = readRow(reader);
        yield { event: { kind, table, transaction, before, after, partial, split }, note };
      }
    }
  }
}

function writeHeld({ block, tables }: Spill, { event, note }: Held): void {
  if (!tables.has(event.table)) tables.set(event.table, tables.size);
  block.varint(note);
  block.varint(tables.get(event.table) as number);
  block.byte(Number(event.partial));
  block.byte(Number(event.split));
  writeRow(block, event.before);
  writeRow(block, event.after);
}

function writeBlock({ file, block, blockSizes }: Spill): void {
  file.append(block.view());
  blockSizes.push(block.length);
  block.length = 0;
}
