/** Turns a batch of records into a segment. It touches no store, so any thread can do it. */
import { isUtf8 } from "node:buffer";
import { Refusal } from "../base/errors.ts";
import type { Arrival, Opens } from "../log/origin.ts";
import { type FinishedSegment, SegmentWriter } from "../log/segment-writer.ts";
import type { Change } from "../model/change.ts";
import { OtherConnector } from "../sources/connectors.ts";
import { Decoder } from "../sources/decode.ts";
import { isAggregate, unpackAggregate } from "../sources/kpl.ts";
import type { DecoderConfig } from "../sources/producer.ts";
import { batchOf, type RecordBatch } from "../stores/record-batch.ts";

const MAX_EXPECTED_BYTES = 8 << 20;

export interface EncodedBatch extends FinishedSegment {
  readonly unreadable: number;
  /** Whose records it has, where they say so and the source does not. */
  readonly connector: string | undefined;
  /** The records that it has left out, or left messages out of, by the connector that wrote them. */
  readonly others: ReadonlyMap<string, readonly number[]>;
}

export class BatchEncoder {
  /** What a record took up in the last batch, so that the next one's segment is neither regrown nor half empty. */
  private bodyBytesEach = 128;
  private readonly decoder: Decoder;
  /** Both are for the batch that is being encoded. */
  private others: Map<string, number[]> | undefined;
  private record = 0;
  private connector: string | undefined;

  /** It takes the records of one connector: the source's, or this one, or else the first that it meets. */
  constructor(source: DecoderConfig, connector?: string) {
    this.connector = connector;
    const keeps = (name: string) => {
      this.connector ??= name;
      return name === this.connector;
    };
    this.decoder = new Decoder({ ...source, keeps });
  }

  /** The batch must not be empty. `earliestMs` is when the shard's record before it arrived. */
  encode(batch: RecordBatch, earliestMs: number): EncodedBatch {
    const count = batch.starts.length;
    const writer = new SegmentWriter(count, Math.min(Math.ceil(count * this.bodyBytesEach * 1.1), MAX_EXPECTED_BYTES));
    const others = new Map<string, number[]>();
    this.others = others;
    const unreadable = this.addBatch(writer, batch, earliestMs);
    this.others = undefined;
    // A segment cannot be empty. This entry is in no count.
    if (writer.count === 0) {
      const arrivalMs = Math.max(earliestMs, batch.arrivalsMs.at(-1) as number);
      writer.add(
        undefined,
        { sequence: batch.sequences.at(-1) as string | number, line: 0, part: 0, arrivalMs },
        "nothing",
      );
    }
    this.bodyBytesEach = writer.bodyBytes / count;
    return { ...writer.finish(), unreadable, connector: this.connector, others };
  }

  /** Returns how many of the record's messages were unreadable. */
  addRecord(writer: SegmentWriter, data: Buffer, arrival: Arrival): number {
    let messages: Buffer[] | undefined;
    try {
      messages = unpackAggregate(data);
    } catch (error) {
      return addUnreadable(writer, error, data, arrival, "record");
    }
    if (messages) return this.addAggregate(writer, messages, arrival);
    this.decoder.open(data, false);
    return this.addMessage(writer, data, 0, data.length, arrival, "record");
  }

  private addAggregate(writer: SegmentWriter, messages: readonly Buffer[], arrival: Arrival): number {
    if (messages.length === 0) writer.add(undefined, arrival, "record");
    const { line, sequence, arrivalMs, redrive } = arrival;
    const batch = batchOf(messages.map((data) => ({ data, line, sequence: String(sequence), arrivalMs })));
    const { bytes, starts, ends } = batch;
    const isText = isUtf8(bytes);
    const passExpress = isText && !redrive ? this.decoder.express(batch, true, (rows) => writer.addLogged(rows)) : same;
    let unreadable = 0;
    this.decoder.open(bytes, isText);
    for (let index = passExpress(0); index < starts.length; index = passExpress(index + 1)) {
      const [from, opens] = [{ ...arrival, part: index + 1 }, index === 0 ? "record" : "message"] as const;
      unreadable += this.addMessage(writer, bytes, starts[index] as number, ends[index] as number, from, opens);
    }
    return unreadable;
  }

  private addBatch(writer: SegmentWriter, given: RecordBatch, earliestMs: number): number {
    const batch = { ...given, arrivalsMs: neverFalling(given.arrivalsMs, earliestMs) };
    const { bytes, starts, ends, lines, sequences, arrivalsMs } = batch;
    // An aggregate's first bytes are not UTF-8, so the kernel never has two batches at once.
    const isText = isUtf8(bytes);
    const passExpress = isText ? this.decoder.express(batch, false, (rows) => writer.addLogged(rows)) : same;
    let unreadable = 0;
    this.decoder.open(bytes, isText);
    for (let index = passExpress(0); index < starts.length; index = passExpress(index + 1)) {
      const start = starts[index] as number;
      const end = ends[index] as number;
      const sequence = sequences[index] as string | number;
      const arrival = { sequence, line: lines[index] as number, part: 0, arrivalMs: arrivalsMs[index] as number };
      this.record = index;
      if (isAggregate(bytes, start)) {
        unreadable += this.addRecord(writer, bytes.subarray(start, end), arrival);
        this.decoder.open(bytes, isText);
      } else unreadable += this.addMessage(writer, bytes, start, end, arrival, "record");
    }
    return unreadable;
  }

  private addMessage(writer: SegmentWriter, bytes: Buffer, start: number, end: number, arrival: Arrival, opens: Opens) {
    let changes: Change[];
    try {
      changes = this.decoder.decode(start, end);
    } catch (error) {
      if (error instanceof OtherConnector && this.others) return this.leaveOut(this.others, error.connector);
      return addUnreadable(writer, error, bytes.subarray(start, end), arrival, opens);
    }
    writer.add(changes[0], arrival, opens);
    for (let index = 1; index < changes.length; index++) writer.add(changes[index], arrival, "nothing");
    return 0;
  }

  private leaveOut(others: Map<string, number[]>, connector: string): 0 {
    const records = others.get(connector) ?? [];
    if (records.at(-1) !== this.record) records.push(this.record);
    others.set(connector, records);
    return 0;
  }
}

const same = (index: number) => index;

/** Kinesis stamps are approximate, and merging by them must not reorder a shard. */
function neverFalling(arrivalsMs: Float64Array, earliestMs: number): Float64Array {
  const rising = arrivalsMs.slice();
  for (let at = 0, ms = earliestMs; at < rising.length; at++) ms = rising[at] = Math.max(ms, rising[at] as number);
  return rising;
}

/** Even a fault of our own must not block the shard. Its message could quote the record, so only its kind is kept. */
function addUnreadable(writer: SegmentWriter, error: unknown, bytes: Buffer, arrival: Arrival, opens: Opens): number {
  const reason =
    error instanceof Refusal
      ? error.message
      : `Tailrace failed to decode the record (${(error as Error).name}). Please report this, then redrive it.`;
  writer.add({ kind: "unreadable", reason, bytes }, arrival, opens);
  return 1;
}
