/** The part of the work that needs no order: unpack, decode, and append to the log. */

import { ChangeLog, compareSequences, type SegmentInfo, type Storage } from "../log/log.ts";
import type { DecoderConfig } from "../sources/producer.ts";
import { batchOf, type RecordBatch, recordAt } from "../stores/record-batch.ts";
import type { StreamRecord } from "../stores/stores.ts";
import type { EncodedBatch } from "./batch-encoder.ts";
import { ConnectorEncoders } from "./connectors.ts";
import { connectorShard } from "./cursors.ts";

/** A record that arrived this long after the checkpoint is new whatever its number: the stream was made anew. */
const NEW_STREAM_GAP_MS = 60_000;

export interface IngestResult {
  /** Records logged by this call. */
  readonly records: number;
  /** Records that the shard's checkpoint already covered. */
  readonly repeated: number;
  readonly unreadable: number;
  readonly bytes: number;
}

/** `earliestMs` is when the shard's record before them arrived. */
type Encode = (records: RecordBatch, earliestMs: number) => EncodedBatch | Promise<EncodedBatch>;

export class Ingester {
  private readonly log: ChangeLog;
  private readonly encoders: ConnectorEncoders;

  constructor(storage: Storage, source: DecoderConfig) {
    this.log = new ChangeLog(storage);
    this.encoders = new ConnectorEncoders(storage, source);
  }

  ingest(shard: string, records: readonly StreamRecord[], source?: string): Promise<IngestResult> {
    return this.ingestBatch(shard, batchOf(records), source);
  }

  /** `ahead` is all of the batch, as another thread has encoded it without knowing the shard's checkpoint. */
  async ingestBatch(shard: string, batch: RecordBatch, source?: string, ahead?: EncodedBatch): Promise<IngestResult> {
    const beside = { unreadable: 0, bytes: 0 };
    const result = await this.logOnce(shard, batch, source, async (fresh, earliestMs) => {
      const fits = fresh.starts.length === batch.starts.length && (fresh.arrivalsMs[0] as number) >= earliestMs;
      const encoded = await this.encoders.encodeFirst(fresh, earliestMs, fits ? ahead : undefined);
      // The shard's own checkpoint, which the frontier goes by, moves after theirs.
      for (const [connector, indexes] of encoded.others) {
        const records = batchOf(indexes.map((index) => recordAt(fresh, index)));
        const encoder = this.encoders.of(connector);
        const logged = await this.logOnce(
          connectorShard(shard, connector),
          records,
          source,
          encoder.encode.bind(encoder),
        );
        beside.unreadable += logged.unreadable;
        beside.bytes += logged.bytes;
      }
      return encoded;
    });
    return { ...result, unreadable: result.unreadable + beside.unreadable, bytes: result.bytes + beside.bytes };
  }

  /** Logs each record once, however the batch overlaps earlier ones and whoever else is writing. */
  private async logOnce(shard: string, batch: RecordBatch, source: string | undefined, encode: Encode) {
    for (;;) {
      const head = await this.log.head(shard);
      const fresh = head ? recordsAfter(head, batch) : batch;
      const records = fresh.starts.length;
      const repeated = batch.starts.length - records;
      if (records === 0) return { records, repeated, unreadable: 0, bytes: 0 };

      const encoded = await encode(fresh, head?.lastArrivalMs ?? 0);
      const from = { lastSequence: String(fresh.sequences.at(-1)), source };
      const committed = await this.log.append(shard, head, { finish: () => encoded }, from);
      if (committed) return { records, repeated, unreadable: encoded.unreadable, bytes: committed.bytes };
    }
  }
}

/** Sequence numbers rise, so if the first is new then all are. */
function recordsAfter(head: SegmentInfo, batch: RecordBatch): RecordBatch {
  if (compareSequences(String(batch.sequences[0] ?? ""), head.lastSequence) > 0) return batch;
  const records = Array.from(batch.starts, (_, index) => recordAt(batch, index));
  return batchOf(records.filter((record) => follows(record, head)));
}

function follows(record: StreamRecord, head: SegmentInfo): boolean {
  return (
    compareSequences(record.sequence, head.lastSequence) > 0 ||
    record.arrivalMs > head.lastArrivalMs + NEW_STREAM_GAP_MS
  );
}
