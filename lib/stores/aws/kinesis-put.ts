import { setTimeout as sleep } from "node:timers/promises";
import { PutRecordsCommand } from "@aws-sdk/client-kinesis";
import { failure, whileTrying } from "./client.ts";
import { kinesis, streamAddress } from "./kinesis.ts";

const MAX_RECORDS_PER_REQUEST = 500;
/** Half of what Kinesis allows. A larger record goes by itself. */
const MAX_BYTES_PER_REQUEST = 5 << 20;
const FIRST_PAUSE_MS = 25;
const MAX_PAUSE_MS = 1000;
/** Requests in a row of which no record is taken: about twenty seconds' worth. */
const MAX_FRUITLESS_REQUESTS = 24;

export interface OutgoingRecord {
  /** 1 to 256 characters. */
  readonly partitionKey: string;
  /** Picks the shard in place of the partition key's hash. */
  readonly explicitHashKey?: string;
  readonly data: Uint8Array;
}

interface Lane {
  readonly records: OutgoingRecord[];
  sent: number;
}

/**
 * Resolves when the stream has taken every record. Those that share a partition key arrive in the order given.
 *
 * PutRecords keeps no order within a request, and can refuse a record yet take the next. So a request carries only
 * the oldest unacknowledged record of each key, and speed comes from having many keys.
 */
export async function putInOrder(
  stream: string,
  records: Iterable<OutgoingRecord>,
  { signal, onSent }: { signal?: AbortSignal; onSent?: (count: number) => void } = {},
): Promise<void> {
  const waiting = lanesOf(records);
  for (let fruitless = 0; waiting.size > 0; ) {
    const lanes = takeRequest(waiting);
    const Records = lanes.map(nextOf).map(({ partitionKey, explicitHashKey, data }) => ({
      PartitionKey: partitionKey,
      ExplicitHashKey: explicitHashKey,
      Data: data,
    }));
    const { Records: results = [] } = await kinesis()
      .send(new PutRecordsCommand({ ...streamAddress(stream), Records }), { abortSignal: signal })
      .catch(whileTrying(`write to stream ${stream}`));

    const taken = lanes.filter((_, index) => results[index]?.SequenceNumber);
    for (const lane of taken) lane.sent++;
    for (const lane of lanes) if (lane.sent < lane.records.length) waiting.add(lane);
    onSent?.(taken.length);

    fruitless = taken.length > 0 ? 0 : fruitless + 1;
    if (fruitless === MAX_FRUITLESS_REQUESTS) {
      throw failure(`write to stream ${stream}`, { name: results[0]?.ErrorCode, message: results[0]?.ErrorMessage });
    }
    if (taken.length < lanes.length) {
      await sleep(Math.min(FIRST_PAUSE_MS * 2 ** fruitless, MAX_PAUSE_MS), undefined, { signal });
    }
  }
}

function lanesOf(records: Iterable<OutgoingRecord>): Set<Lane> {
  const lanes = new Map<string, Lane>();
  for (const record of records) {
    const lane = lanes.get(record.partitionKey);
    if (lane) lane.records.push(record);
    else lanes.set(record.partitionKey, { records: [record], sent: 0 });
  }
  return new Set(lanes.values());
}

/** Takes lanes from the front of the queue. */
function takeRequest(waiting: Set<Lane>): Lane[] {
  const lanes: Lane[] = [];
  let bytes = 0;
  for (const lane of waiting) {
    const { data, partitionKey } = nextOf(lane);
    bytes += data.length + Buffer.byteLength(partitionKey);
    if (lanes.length === MAX_RECORDS_PER_REQUEST || (lanes.length > 0 && bytes > MAX_BYTES_PER_REQUEST)) break;
    lanes.push(lane);
    waiting.delete(lane);
  }
  return lanes;
}

function nextOf(lane: Lane): OutgoingRecord {
  return lane.records[lane.sent] as OutgoingRecord;
}
