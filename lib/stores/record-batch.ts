/** Many records in one buffer, so that none needs an object of its own. All of it is plain data, which a thread can be sent. */
import { ByteWriter } from "../base/bytes.ts";
import type { StreamRecord } from "./stores.ts";

/** What lies between two records is copied with them, up to this length. */
const MAX_GAP_BYTES = 64;

/** Each list has an element for each record, in the order of their places in `bytes`. */
export interface Records {
  readonly bytes: Buffer;
  readonly starts: Uint32Array;
  readonly ends: Uint32Array;
  /** Where a record read from a file starts, or 0. */
  readonly lines: Uint32Array;
}

/** Successive records of one shard. */
export interface RecordBatch extends Records {
  /** As in `StreamRecord`, or the number that those digits spell. */
  readonly sequences: readonly string[] | Float64Array;
  readonly arrivalsMs: Float64Array;
}

export function dataOf({ bytes, starts, ends }: Records, index: number): Buffer {
  return bytes.subarray(starts[index], ends[index]);
}

export function joinRecords(records: readonly Pick<StreamRecord, "data" | "line">[]): Records {
  const places = new Places(records.length);
  let length = 0;
  for (const { data, line = 0 } of records) {
    places.add(length, length + data.length, line);
    length += data.length;
  }
  return places.take(Buffer.concat(records.map(({ data }) => data)));
}

export function batchOf(records: readonly StreamRecord[]): RecordBatch {
  const sequences = records.map(({ sequence }) => sequence);
  const arrivalsMs = Float64Array.from(records, ({ arrivalMs }) => arrivalMs);
  const { bytes, starts, ends, lines } = joinRecords(records);
  return { bytes, starts, ends, lines, sequences, arrivalsMs };
}

export function recordAt(batch: RecordBatch, index: number): StreamRecord {
  const [sequence, arrivalMs] = [String(batch.sequences[index]), batch.arrivalsMs[index] as number];
  return { sequence, arrivalMs, data: dataOf(batch, index), line: batch.lines[index] as number };
}

/** The lists of `Records` while they grow. Their memory is used again and again. */
export class Places {
  private count = 0;
  private starts: Uint32Array;
  private ends: Uint32Array;
  private lines: Uint32Array;

  constructor(capacity = 1024) {
    this.starts = new Uint32Array(capacity);
    this.ends = new Uint32Array(capacity);
    this.lines = new Uint32Array(capacity);
  }

  add(start: number, end: number, line: number): void {
    const at = this.extend(1);
    this.starts[at] = start;
    this.ends[at] = end;
    this.lines[at] = line;
  }

  /** For records on lines that follow each other. */
  addLines(starts: Uint32Array, ends: Uint32Array, firstLine: number): void {
    const first = this.extend(starts.length);
    this.starts.set(starts, first);
    this.ends.set(ends, first);
    for (let at = 0; at < starts.length; at++) this.lines[first + at] = firstLine + at;
  }

  /** For records whose bytes are copied to `shift` further on. */
  addMoved({ starts, ends, lines }: Records, from: number, to: number, shift: number): void {
    const first = this.extend(to - from);
    this.lines.set(lines.subarray(from, to), first);
    shifted(starts.subarray(from, to), shift, this.starts, first);
    shifted(ends.subarray(from, to), shift, this.ends, first);
  }

  /** The lists last until more is added. */
  take(bytes: Buffer): Records {
    const taken = (list: Uint32Array) => list.subarray(0, this.count);
    const records = { bytes, starts: taken(this.starts), ends: taken(this.ends), lines: taken(this.lines) };
    this.count = 0;
    return records;
  }

  /** Returns the first of the new places. */
  private extend(more: number): number {
    this.count += more;
    if (this.count > this.starts.length) this.grow();
    return this.count - more;
  }

  private grow(): void {
    for (const name of ["starts", "ends", "lines"] as const) {
      const larger = new Uint32Array(2 * this.count);
      larger.set(this[name]);
      this[name] = larger;
    }
  }
}

/** Gathers records from many buffers in one, which it uses again and again. */
export class RecordGatherer {
  private readonly text = new ByteWriter();
  private readonly places = new Places();

  add(records: Records, from: number, to: number): void {
    const { bytes, starts, ends } = records;
    for (let first = from, next = from; first < to; first = next) {
      next = closeOnesEnd(records, first, to);
      this.places.addMoved(records, first, next, this.text.length - (starts[first] as number));
      this.text.range(bytes, starts[first] as number, ends[next - 1] as number);
    }
  }

  /** They last until the next `add`. */
  take(): Records {
    const records = this.places.take(this.text.view());
    this.text.length = 0;
    return records;
  }
}

function closeOnesEnd({ starts, ends }: Records, first: number, to: number): number {
  let next = first + 1;
  while (next < to && (starts[next] as number) - (ends[next - 1] as number) <= MAX_GAP_BYTES) next++;
  return next;
}

function shifted(places: Uint32Array, shift: number, target: Uint32Array, first: number): void {
  for (let at = 0; at < places.length; at++) target[first + at] = (places[at] as number) + shift;
}
