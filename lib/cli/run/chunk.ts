/** A stretch of an input, as a stream would carry it. A record's shard, sequence number and arrival follow from its place. */
import { crc32 } from "node:zlib";
import { batchOf, dataOf, type RecordBatch, type Records, recordAt } from "../../stores/record-batch.ts";
import type { StreamRecord } from "../../stores/stores.ts";

/** The default `settle` then spans 40,000 records. A power of two, so that the sums are exact. */
const MS_PER_RECORD = 0.125;
const MAX_CHUNK_BYTES = 8 << 20;

/** In all the input so far: how many records have been dealt, and when the next one arrives. */
export interface Place {
  readonly dealt: number;
  readonly nextMs: number;
}

export class Chunk {
  /** How many records of its input come before it. */
  readonly start: number;
  count = 0;
  /** The CRC of the input through each record, where they are asked for. */
  readonly crcs: number[] = [];
  /** The last of those, or the one before the chunk. */
  crc: number;
  private bytes = 0;

  constructor(start: number, crc: number) {
    this.start = start;
    this.crc = crc;
  }

  get end(): number {
    return this.start + this.count;
  }

  get isFull(): boolean {
    return this.bytes >= MAX_CHUNK_BYTES;
  }

  /** Counts records in until it is full, and returns the first that it left. */
  fill(records: Records, from: number, to: number, withCrcs: boolean): number {
    const { starts, ends } = records;
    let at = from;
    let { bytes } = this;
    for (; at < to && bytes < MAX_CHUNK_BYTES; at++) bytes += (ends[at] as number) - (starts[at] as number);
    this.bytes = bytes;
    this.count += at - from;
    if (withCrcs) this.addCrcs(records, from, at);
    return at;
  }

  private addCrcs(records: Records, from: number, to: number): void {
    for (let at = from; at < to; at++) {
      this.crc = crc32(dataOf(records, at), this.crc);
      this.crcs.push(this.crc);
    }
  }
}

export function placeAfter({ dealt, nextMs }: Place, { count }: Chunk): Place {
  return { dealt: dealt + count, nextMs: nextMs + count * MS_PER_RECORD };
}

/** One for each shard. */
export function asBatches(records: Records, shards: number, { dealt, nextMs }: Place): RecordBatch[] {
  const { bytes, starts, ends, lines } = records;
  const [sequences, arrivalsMs] = [
    counting(starts.length, dealt + 1, 1),
    counting(starts.length, nextMs, MS_PER_RECORD),
  ];
  const all = { bytes, starts, ends, lines, sequences, arrivalsMs };
  if (shards === 1) return [all];
  const hands = Array.from({ length: shards }, (): StreamRecord[] => []);
  for (const at of sequences.keys()) hands[(dealt + at) % shards]?.push(recordAt(all, at));
  return hands.map(batchOf);
}

function counting(count: number, first: number, step: number): Float64Array {
  const numbers = new Float64Array(count);
  for (let at = 0; at < count; at++) numbers[at] = first + at * step;
  return numbers;
}
