import { ByteWriter } from "../base/bytes.ts";
import { hashText } from "../base/hash.ts";
import type { Change, Numbering, RowChange, Shape, Unreadable } from "../model/change.ts";
import { writeBody } from "./body.ts";
import { type Contents, positionRange, SnapshotRanges, tableHashes } from "./contents.ts";
import { ENTRY_BYTES, Entries, type EntryFields, Flag, NumberingFlag, ROLE_SHIFT, ROLES } from "./entries.ts";
import type { Arrival, Opens } from "./origin.ts";
import { packSegment } from "./segment.ts";

const OPENING_FLAGS: Record<Opens, number> = {
  record: Flag.opensRecord | Flag.opensMessage,
  message: Flag.opensMessage,
  nothing: 0,
};

export interface FinishedSegment {
  readonly pieces: Uint8Array[];
  readonly contents: Contents;
}

export class SegmentWriter {
  count = 0;
  private streamed = 0;
  private hasDdl = false;
  private entries: Entries;
  private readonly bodies: ByteWriter;
  private readonly shapes = new Map<Shape, number>();
  private lastShape: Shape | undefined;
  private lastShapeNumber = 0;
  /** The list that `addLogged` was last given, and the segment's numbers for its shapes. */
  private logged: { readonly shapes: readonly Shape[]; readonly numbers: number[] } | undefined;
  private readonly snapshots = new SnapshotRanges();
  private lastTransaction = { id: "", hash: hashText("") };

  constructor(expectedEntries = 16, expectedBodyBytes = 1024) {
    this.entries = new Entries(Math.max(expectedEntries, 1));
    this.bodies = new ByteWriter(expectedBodyBytes);
  }

  get bytes(): number {
    return this.count * ENTRY_BYTES + this.bodies.length;
  }

  get bodyBytes(): number {
    return this.bodies.length;
  }

  /** `undefined` stands for a record that carried nothing, which is logged so that it is counted. */
  add(change: Change | Unreadable | undefined, arrival: Arrival, opens: Opens): void {
    const { redrive } = arrival;
    const bodyStart = this.bodies.length;
    writeBody(this.bodies, change, arrival);
    const fields: EntryFields = {
      kind: change?.kind ?? "empty",
      flags: OPENING_FLAGS[opens] | (redrive ? Flag.redriven : 0) | (redrive?.wasUnreadable ? Flag.reread : 0),
      arrivalMs: arrival.arrivalMs,
      high: redrive?.firstArrivalMs ?? 0,
      low: 0,
      step: 0,
      transaction: Number.NaN,
      commitMs: 0,
      serverId: 0,
      shape: 0,
      bodyBytes: this.bodies.length - bodyStart,
    };
    if (change && change.kind !== "unreadable") this.describe(change, fields);
    this.reserve(1);
    this.entries.set(this.count++, fields);
  }

  /** For streamed rows that are laid out already. Their entries number the shapes by their places in `shapes`, which may only grow. */
  addLogged(rows: {
    readonly entries: Uint8Array;
    readonly bodies: Uint8Array;
    readonly shapes: readonly Shape[];
  }): void {
    const count = rows.entries.length / ENTRY_BYTES;
    this.reserve(count);
    const { entries } = this;
    entries.bytes.set(rows.entries, this.count * ENTRY_BYTES);
    this.bodies.append(rows.bodies);
    const { shapes } = rows;
    if (this.logged?.shapes !== shapes) this.logged = { shapes, numbers: new Array(shapes.length) };
    const { numbers } = this.logged;
    for (let entry = this.count; entry < this.count + count; entry++) {
      const place = entries.shape(entry);
      numbers[place] ??= this.shapeNumber(shapes[place] as Shape);
      entries.setShape(entry, numbers[place]);
    }
    this.count += count;
    this.streamed += count;
  }

  finish(): FinishedSegment {
    const shapes = [...this.shapes.keys()];
    const pieces = packSegment(this.entries.range(0, this.count), shapes, this.bodies.view());
    const contents = {
      count: this.count,
      bytes: this.bytes,
      firstArrivalMs: this.entries.arrivalMs(0),
      lastArrivalMs: this.entries.arrivalMs(this.count - 1),
      ...positionRange(this.entries, this.count),
      tables: tableHashes(shapes, this.hasDdl),
      snapshots: this.snapshots.finish(),
      onlySnapshots: this.streamed === 0 || undefined,
    };
    return { pieces, contents };
  }

  private reserve(more: number): void {
    const { entries, count } = this;
    if (count + more > entries.capacity)
      this.entries = Entries.copyOf(entries.bytes, Math.max(count + more, count * 2));
  }

  private describe(change: Change, fields: EntryFields): void {
    const { position, transaction } = change;
    if (change.snapshot) fields.flags |= Flag.snapshot;
    if (change.sequenced)
      fields.flags |= change.sequenced === "continued" ? Flag.sequenced | Flag.continued : Flag.sequenced;
    if (change.snapshot && !change.sequenced) {
      if (change.kind === "insert" && change.after) this.snapshots.add(change.shape, change.after);
    } else if (position) {
      fields.flags |= change.tso ? Flag.positioned | Flag.tso : Flag.positioned;
      fields.high = position.high;
      fields.low = position.low;
      fields.step = position.step;
    }
    if (change.snapshot) describeLoad(change, fields);
    else if (transaction !== undefined) fields.transaction = this.transactionNumber(transaction);
    if (!change.snapshot && change.kind !== "definition") this.streamed++;
    if (change.numbering) fields.flags |= numberingFlags(change.numbering);
    if ((change as RowChange).erasedAs !== undefined) fields.flags |= Flag.erased;
    fields.commitMs = change.commitMs;
    fields.serverId = change.serverId;
    if (change.kind === "ddl") this.hasDdl = true;
    else if (change.kind !== "watermark") fields.shape = this.shapeNumber(change.shape);
  }

  private transactionNumber(id: number | string): number {
    if (typeof id === "number") return id;
    if (id !== this.lastTransaction.id) this.lastTransaction = { id, hash: hashText(id) };
    return this.lastTransaction.hash;
  }

  private shapeNumber(shape: Shape): number {
    if (shape === this.lastShape) return this.lastShapeNumber;
    const number = this.shapes.get(shape) ?? this.shapes.size;
    if (number === this.shapes.size) this.shapes.set(shape, number);
    this.lastShape = shape;
    this.lastShapeNumber = number;
    return number;
  }
}

function numberingFlags({ hasGtid, hasPrevious, hasNext, tableStep, sentUs }: Numbering): number {
  const { gtid, previous, next } = NumberingFlag;
  const number = tableStep !== undefined ? NumberingFlag.tableStep : sentUs !== undefined ? NumberingFlag.sentUs : 0;
  return (hasGtid ? gtid : 0) | (hasPrevious ? previous : 0) | (hasNext ? next : 0) | number;
}

function describeLoad({ load }: Change, fields: EntryFields): void {
  if (!load) return;
  fields.flags |= ROLES.indexOf(load.role) << ROLE_SHIFT;
  fields.transaction = load.readMs;
  fields.step = load.serial ?? 0;
  if (!load.readAt) return;
  fields.flags |= Flag.readAt;
  fields.high = load.readAt.high;
  fields.low = load.readAt.low;
}
