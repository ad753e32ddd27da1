/** The part of the work that needs no order: unpack, decode, and append to the log. */

import { Refusal } from "../base/errors.ts";
import type { SourceConfig } from "../config/config.ts";
import { ChangeLog, compareSequences, type SegmentInfo, type Storage } from "../log/log.ts";
import type { Arrival, Opens } from "../log/origin.ts";
import { SegmentWriter } from "../log/segment-writer.ts";
import type { Change } from "../model/change.ts";
import { createDecoder } from "../sources/decode.ts";
import { unpackAggregate } from "../sources/kpl.ts";
import type { StreamRecord } from "../stores/stores.ts";

/** A record that arrived this long after the checkpoint is new whatever its number: the stream was made anew. */
const NEW_STREAM_GAP_MS = 60_000;
const MAX_EXPECTED_BYTES = 8 << 20;

export interface IngestResult {
  /** Records logged by this call. */
  readonly records: number;
  /** Records that the shard's checkpoint already covered. */
  readonly repeated: number;
  readonly unreadable: number;
  readonly bytes: number;
}

export class Ingester {
  private readonly log: ChangeLog;
  /** What a record took up in the last batch, so that the next one's segment is neither regrown nor half empty. */
  private bodyBytesEach = 128;
  private readonly decode: (payload: Buffer) => Change[];

  constructor(storage: Storage, source: Pick<SourceConfig, "format" | "dms">) {
    this.log = new ChangeLog(storage);
    this.decode = createDecoder(source);
  }

  /** Logs each record once, however the batch overlaps earlier ones and whoever else is writing. */
  async ingest(shard: string, batch: readonly StreamRecord[], source?: string): Promise<IngestResult> {
    for (;;) {
      const head = await this.log.head(shard);
      const records = head ? batch.filter((record) => follows(record, head)) : batch;
      const repeated = batch.length - records.length;
      const last = records.at(-1);
      if (!last) return { records: 0, repeated, unreadable: 0, bytes: 0 };

      const writer = new SegmentWriter(
        records.length,
        Math.min(Math.ceil(records.length * this.bodyBytesEach * 1.1), MAX_EXPECTED_BYTES),
      );
      let unreadable = 0;
      let arrivalMs = head?.lastArrivalMs ?? 0;
      for (const { sequence, data, line = 0, arrivalMs: stampedMs } of records) {
        // Kinesis stamps are approximate, and merging by them must not reorder a shard.
        arrivalMs = Math.max(arrivalMs, stampedMs);
        unreadable += this.addRecord(writer, data, { sequence, line, part: 0, arrivalMs });
      }
      this.bodyBytesEach = writer.bodyBytes / records.length;
      const committed = await this.log.append(shard, head, writer, { lastSequence: last.sequence, source });
      if (committed) return { records: records.length, repeated, unreadable, bytes: committed.bytes };
    }
  }

  /** Returns how many of the record's messages were unreadable. */
  addRecord(writer: SegmentWriter, data: Buffer, arrival: Arrival): number {
    let messages: Buffer[] | undefined;
    try {
      messages = unpackAggregate(data);
    } catch (error) {
      return addUnreadable(writer, error, data, arrival, "record");
    }
    if (!messages) return this.addMessage(writer, data, arrival, "record");
    if (messages.length === 0) writer.add(undefined, arrival, "record");
    return messages.reduce((unreadable, message, index) => {
      const opens = index === 0 ? "record" : "message";
      return unreadable + this.addMessage(writer, message, { ...arrival, part: index + 1 }, opens);
    }, 0);
  }

  private addMessage(writer: SegmentWriter, message: Buffer, arrival: Arrival, opens: Opens): number {
    let changes: Change[];
    try {
      changes = this.decode(message);
    } catch (error) {
      return addUnreadable(writer, error, message, arrival, opens);
    }
    writer.add(changes[0], arrival, opens);
    for (let index = 1; index < changes.length; index++) writer.add(changes[index], arrival, "nothing");
    return 0;
  }
}

function follows(record: StreamRecord, head: SegmentInfo): boolean {
  return (
    compareSequences(record.sequence, head.lastSequence) > 0 ||
    record.arrivalMs > head.lastArrivalMs + NEW_STREAM_GAP_MS
  );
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
