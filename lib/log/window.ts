import { ByteReader } from "../base/bytes.ts";
import { TempFile } from "../base/temp-file.ts";
import type { Shape } from "../model/change.ts";
import { ENTRY_BYTES, Entries } from "./entries.ts";
import { EntryReader } from "./entry-reader.ts";
import type { SegmentInfo } from "./log.ts";
import type { Segment } from "./segment.ts";

const READ_AHEAD_BYTES = 16 * 1024;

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
  readonly shapes: readonly Shape[];
  readonly bodyBytes: number;
  /** Where its bodies are in the temporary file, if they did not fit in memory. */
  readonly spilledAt: number | undefined;
  /** All of its bodies, or those last read back, and the offset at which they start. */
  block: Buffer;
  blockStart: number;
}

/**
 * The part of the log that one round works on, as a single run of numbered entries.
 * Only the index must stay in memory: bodies beyond `memoryBytes` go to disk, so a transaction can be of any size.
 */
export class Window extends EntryReader {
  readonly entries: Entries;
  count = 0;
  private readonly slices: StoredSlice[] = [];
  private readonly sliceNumbers: Uint32Array;
  private readonly offsets: Uint32Array;
  private freeBytes: number;
  private spill: TempFile | undefined;

  constructor(capacity: number, memoryBytes: number) {
    super();
    this.entries = new Entries(capacity);
    this.sliceNumbers = new Uint32Array(capacity);
    this.offsets = new Uint32Array(capacity);
    this.freeBytes = memoryBytes;
  }

  add(shard: string, info: SegmentInfo, segment: Segment, from: number, to: number): Slice {
    const first = this.count;
    const start = segment.offsets[from] as number;
    const bodies = segment.bodies.subarray(start, segment.offsets[to]);
    this.entries.bytes.set(segment.entries.range(from, to), first * ENTRY_BYTES);
    for (let entry = from; entry < to; entry++, this.count++) {
      this.sliceNumbers[this.count] = this.slices.length;
      this.offsets[this.count] = (segment.offsets[entry] as number) - start;
    }

    const fits = bodies.length <= this.freeBytes;
    if (fits) this.freeBytes -= bodies.length;
    else this.spill ??= new TempFile();
    // A view would keep the whole segment alive.
    const kept = () => (bodies.length * 2 > segment.bodies.length ? bodies : Buffer.from(bodies));
    const slice: StoredSlice = {
      shard,
      info,
      from,
      first,
      count: to - from,
      shapes: segment.shapes,
      bodyBytes: bodies.length,
      spilledAt: fits ? undefined : this.spill?.append(bodies),
      block: fits ? kept() : Buffer.alloc(0),
      blockStart: 0,
    };
    this.slices.push(slice);
    return slice;
  }

  get fitsInMemory(): boolean {
    return this.spill === undefined;
  }

  sliceOf(entry: number): Slice {
    return this.storedSlice(entry);
  }

  shape(entry: number): Shape {
    return this.storedSlice(entry).shapes[this.entries.shape(entry)] as Shape;
  }

  close(): void {
    if (!this.spill) return;
    this.spill.close();
    // Moved to a young object, a huge index is freed by the next minor collection, before the round is published.
    const index = this.entries.bytes.buffer as ArrayBuffer;
    structuredClone(index, { transfer: [index] });
  }

  protected body(entry: number): ByteReader {
    const slice = this.storedSlice(entry);
    const offset = this.offsets[entry] as number;
    if (this.spill && slice.spilledAt !== undefined) {
      const size = this.entries.bodyBytes(entry);
      if (offset < slice.blockStart || offset + size > slice.blockStart + slice.block.length) {
        const length = Math.min(Math.max(size, READ_AHEAD_BYTES), slice.bodyBytes - offset);
        slice.block = this.spill.read(slice.spilledAt + offset, length);
        slice.blockStart = offset;
      }
    }
    return new ByteReader(slice.block, offset - slice.blockStart);
  }

  private storedSlice(entry: number): StoredSlice {
    return this.slices[this.sliceNumbers[entry] as number] as StoredSlice;
  }
}
