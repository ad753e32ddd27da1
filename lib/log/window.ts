import { ByteReader, copyRange } from "../base/bytes.ts";
import type { MemoryBudget } from "../base/memory-budget.ts";
import { TempFile } from "../base/temp-file.ts";
import type { Shape } from "../model/change.ts";
import { ENTRY_BYTES, Entries } from "./entries.ts";
import type { SegmentInfo } from "./log.ts";
import { type ChangeBatch, type ChangeId, type EntryStore, LoggedChange } from "./logged-change.ts";
import { type Extent, extentOf, Runs, Stretches } from "./runs.ts";
import type { Segment } from "./segment.ts";

const READ_AHEAD_BYTES = 16 * 1024;
/** A change's entry, and its share of the lists and tables that ordering builds. */
const INDEX_BYTES = 2 * ENTRY_BYTES;
/** V8 compiles a function that returns often once, and one that stays in its loop twice. */
const ENTRIES_A_CALL = 64;

/** A run of one segment's entries. */
export interface Slice {
  readonly shard: string;
  readonly info: SegmentInfo;
  /** The number of its first entry in the segment, and in the window. */
  readonly from: number;
  readonly first: number;
  readonly count: number;
}

interface StoredSlice extends Slice {
  readonly bodyBytes: number;
  /** Where its bodies are in the temporary file, if they did not fit in memory. */
  spilledAt: number | undefined;
  /** All of its bodies, or those last read back, and the offset at which they start. */
  block: Buffer;
  blockStart: number;
}

/**
 * The part of the log that one round works on, as a single run of numbered changes.
 * Only the index must stay in memory: past the budget the bodies go to disk, so a transaction can be of any size.
 */
export class Window implements ChangeBatch, EntryStore {
  readonly entries: Entries;
  count = 0;
  /** Of any change, as it was logged. */
  highestOffset = 0;
  private readonly slices: StoredSlice[] = [];
  /** Those of all slices, each once. */
  private readonly shapes: Shape[] = [];
  private readonly shapeNumbers = new Map<Shape, number>();
  private readonly runs: Runs;
  private readonly sliceNumbers: Uint32Array;
  private readonly offsets: Uint32Array;
  private readonly memory: MemoryBudget;
  private spill: TempFile | undefined;

  constructor(capacity: number, memory: MemoryBudget) {
    this.entries = new Entries(capacity);
    this.sliceNumbers = new Uint32Array(capacity);
    this.offsets = new Uint32Array(capacity);
    this.runs = new Runs(this.entries);
    this.memory = memory;
    memory.take(capacity * INDEX_BYTES);
  }

  add(shard: string, info: SegmentInfo, segment: Segment, from: number, to: number): Slice {
    const first = this.count;
    this.entries.bytes.set(segment.index.subarray(from * ENTRY_BYTES, to * ENTRY_BYTES), first * ENTRY_BYTES);
    this.count += to - from;
    this.sliceNumbers.fill(this.slices.length, first, this.count);
    const start = from > 0 ? (segment.offsets[from] as number) : 0;
    const shapeNumbers = new Uint32Array(segment.shapes.map((shape) => this.numberOf(shape)));
    let bodyBytes = 0;
    for (let entry = first; entry < this.count; entry += ENTRIES_A_CALL)
      bodyBytes = this.survey(entry, Math.min(entry + ENTRIES_A_CALL, this.count), bodyBytes, shapeNumbers);
    const bodies = segment.bodies.subarray(start, start + bodyBytes);

    const fits = this.memory.take(bodies.length);
    const slice: StoredSlice = {
      shard,
      info,
      from,
      first,
      count: to - from,
      bodyBytes: bodies.length,
      spilledAt: undefined,
      // A view would keep the whole segment alive.
      block: fits && bodies.length * 2 <= segment.bodies.length ? Buffer.from(bodies) : bodies,
      blockStart: 0,
    };
    this.slices.push(slice);
    if (!fits) for (const one of this.spill ? [slice] : this.slices) this.moveToDisk(one);
    return slice;
  }

  /** Its entries number their shapes below this. */
  get shapeCount(): number {
    return this.shapes.length;
  }

  at(id: ChangeId): LoggedChange {
    return new LoggedChange(this, id);
  }

  /** See runs.ts. */
  runEnd(ids: readonly ChangeId[], start: number, limit = ids.length): number {
    return this.runs.end(ids, start, limit);
  }

  /** A filter that is asked once for each run, so it must go only by what the rows of a run have in common. */
  runsWhere(ids: readonly ChangeId[], isChosen: (first: LoggedChange) => boolean): ChangeId[] {
    const chosen = new Stretches();
    for (let start = 0, end = 0; start < ids.length; start = end) {
      end = this.runEnd(ids, start);
      if (isChosen(this.at(ids[start] as ChangeId))) chosen.add(ids, start, end);
    }
    return chosen.list();
  }

  extentOf(ids: readonly ChangeId[], start = 0, maxBytes = Number.POSITIVE_INFINITY): Extent {
    return extentOf(this.entries, ids, start, maxBytes);
  }

  /** For this round only: the log keeps what the producer sent. */
  raiseOffsets(ids: readonly ChangeId[], by: number): void {
    for (const id of ids) this.entries.setLow(id, this.entries.low(id) + by);
    if (ids.length > 0) this.runs.forget();
  }

  sliceOf(id: ChangeId): Slice {
    return this.storedSlice(id);
  }

  /** Where a change's record came from, for people. */
  describe(id: ChangeId): string {
    const { sequence, line, part } = this.at(id).origin;
    const { shard, info } = this.sliceOf(id);
    const record =
      line > 0 && info.source ? `${info.source}, line ${line}` : `${info.source ?? shard}, sequence ${sequence}`;
    return part > 0 ? `${record}, part ${part}` : record;
  }

  shape(entry: number): Shape {
    return this.shapes[this.entries.shape(entry)] as Shape;
  }

  close(): void {
    this.spill?.close();
  }

  body(entry: number): ByteReader {
    return this.bodies(entry, this.entries.bodyBytes(entry));
  }

  /** Lays their bodies end to end. */
  copyBodies(ids: Uint32Array, target: Buffer, start: number): void {
    const { entries, sliceNumbers } = this;
    for (let at = 0, to = start; at < ids.length; ) {
      const first = ids[at] as ChangeId;
      let size = 0;
      for (let id = first; at < ids.length && ids[at] === id && sliceNumbers[id] === sliceNumbers[first]; at++)
        size += entries.bodyBytes(id++);
      const { bytes, offset } = this.bodies(first, size);
      to = copyRange(bytes, offset, offset + size, target, to);
    }
  }

  /** `size` may reach over later entries of the slice. */
  private bodies(entry: number, size: number): ByteReader {
    const slice = this.storedSlice(entry);
    const offset = this.offsets[entry] as number;
    if (slice.spilledAt !== undefined) this.readBack(slice, offset, size);
    return new ByteReader(slice.block, offset - slice.blockStart);
  }

  private readBack(slice: StoredSlice, offset: number, size: number): void {
    if (offset >= slice.blockStart && offset + size <= slice.blockStart + slice.block.length) return;
    const length = Math.min(Math.max(size, READ_AHEAD_BYTES), slice.bodyBytes - offset);
    slice.block = (this.spill as TempFile).read((slice.spilledAt as number) + offset, length);
    slice.blockStart = offset;
  }

  private numberOf(shape: Shape): number {
    const number = this.shapeNumbers.get(shape) ?? this.shapes.push(shape) - 1;
    this.shapeNumbers.set(shape, number);
    return number;
  }

  /** The one pass over new entries. Returns where their bodies end. */
  private survey(from: number, to: number, start: number, shapeNumbers: Uint32Array): number {
    const { entries, offsets } = this;
    let offset = start;
    for (let entry = from; entry < to; entry++) {
      offsets[entry] = offset;
      offset += entries.bodyBytes(entry);
      entries.setShape(entry, shapeNumbers[entries.shape(entry)] ?? 0);
      if (entries.low(entry) > this.highestOffset) this.highestOffset = entries.low(entry);
    }
    return offset;
  }

  private moveToDisk(slice: StoredSlice): void {
    this.spill ??= new TempFile();
    slice.spilledAt = this.spill.append(slice.block);
    slice.block = Buffer.alloc(0);
  }

  private storedSlice(entry: number): StoredSlice {
    return this.slices[this.sliceNumbers[entry] as number] as StoredSlice;
  }
}
