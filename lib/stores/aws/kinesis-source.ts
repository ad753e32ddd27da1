import {
  type _Record,
  GetRecordsCommand,
  GetShardIteratorCommand,
  type GetShardIteratorInput,
} from "@aws-sdk/client-kinesis";
import { LRUCache } from "lru-cache";
import pMap from "p-map";
import type { Peek, SourceStream, StreamRecord } from "../stores.ts";
import { errorName, failure, whileTrying } from "./client.ts";
import { kinesis, listKinesisShards, streamAddress } from "./kinesis.ts";

/**
 * In base64 this fills 6 MB, the most that Lambda takes. Erring low is the safe side: a record passed over in error
 * is merely late, while waiting for one that never comes would stall every changefeed.
 */
const MAX_LAMBDA_RECORD_BYTES = 4_500_000;
/** A shard allows five reads a second, and Lambda's own poller needs one. */
const READS_PER_PEEK = 3;
const READS_PER_SAMPLE = 20;
const TRY_LATER = ["ProvisionedThroughputExceededException", "KMSThrottlingException", "TimeoutError"];

type Start = Pick<GetShardIteratorInput, "ShardIteratorType" | "StartingSequenceNumber" | "Timestamp">;
const OLDEST: Start = { ShardIteratorType: "TRIM_HORIZON" };

/**
 * How far each quiet shard has been searched. Crossing hours without records takes many empty reads, which would
 * otherwise be repeated by every peek. An iterator expires after five minutes.
 */
const searched = new LRUCache<string, { after: string | undefined; iterator: string }>({ max: 10_000, ttl: 240_000 });

export function kinesisSource(stream: string, signal?: AbortSignal): SourceStream {
  async function iteratorAfter(shard: string, after: string | undefined): Promise<string | undefined> {
    if (after === undefined) return openIterator(stream, shard, OLDEST, signal);
    const start: Start = { ShardIteratorType: "AFTER_SEQUENCE_NUMBER", StartingSequenceNumber: after };
    return openIterator(stream, shard, start, signal).catch((error) => {
      // The number is from an earlier stream of the same name, so everything in this one follows it.
      if (errorName(error) === "InvalidArgumentException") return openIterator(stream, shard, OLDEST, signal);
      throw error;
    });
  }

  async function search(shard: string, after: string | undefined): Promise<Peek> {
    const key = `${stream} ${shard}`;
    const known = searched.get(key);
    searched.delete(key);
    let iterator = known && known.after === after ? known.iterator : await iteratorAfter(shard, after);
    for (let reads = 0; iterator; reads++) {
      if (reads === READS_PER_PEEK) {
        searched.set(key, { after, iterator });
        return { next: "unknown" };
      }
      const { Records: [record] = [], NextShardIterator, MillisBehindLatest } = await read(stream, iterator, 1, signal);
      if (record && (record.Data?.length ?? 0) < MAX_LAMBDA_RECORD_BYTES) {
        return { next: "record", arrivalMs: Number(record.ApproximateArrivalTimestamp) };
      }
      iterator = NextShardIterator;
      if (iterator && !record && MillisBehindLatest === 0) {
        searched.set(key, { after, iterator });
        return { next: "none" };
      }
    }
    return { next: "closed" };
  }

  return {
    async listShards() {
      return (await listKinesisShards(stream, signal)).map(({ ShardId, ParentShardId, AdjacentParentShardId }) => ({
        id: ShardId as string,
        parents: [ParentShardId, AdjacentParentShardId].filter((id) => id !== undefined),
      }));
    },
    async peek(shard, after) {
      try {
        return await search(shard, after);
      } catch (error) {
        // A shard that has just aged out is simply absent from the next listing.
        const passing = [...TRY_LATER, "ExpiredIteratorException", "ResourceNotFoundException"];
        if (passing.includes(errorName(error))) return { next: "unknown" };
        throw failure(`read ${shard} of stream ${stream}`, error);
      }
    },
  };
}

export interface SampledRecord extends StreamRecord {
  readonly shard: string;
  readonly partitionKey: string | undefined;
}

/** Up to `perShard` records of each shard, from `sinceMs` or else its oldest. Consumers are not affected. */
export async function sampleStream(
  stream: string,
  { perShard, sinceMs, signal }: { perShard: number; sinceMs?: number; signal?: AbortSignal },
): Promise<SampledRecord[]> {
  const start: Start =
    sinceMs === undefined ? OLDEST : { ShardIteratorType: "AT_TIMESTAMP", Timestamp: new Date(sinceMs) };

  async function sampleShard(shard: string): Promise<SampledRecord[]> {
    const records: _Record[] = [];
    let iterator = await openIterator(stream, shard, start, signal);
    for (let emptyReads = 0; iterator && records.length < perShard && emptyReads < READS_PER_SAMPLE; ) {
      const page = await read(stream, iterator, Math.min(perShard - records.length, 10_000), signal);
      records.push(...(page.Records ?? []));
      if (!page.Records?.length) {
        if (page.MillisBehindLatest === 0) break;
        emptyReads++;
      }
      iterator = page.NextShardIterator;
    }
    return records.map((record) => ({
      shard,
      partitionKey: record.PartitionKey,
      sequence: record.SequenceNumber as string,
      arrivalMs: Number(record.ApproximateArrivalTimestamp),
      data: Buffer.from(record.Data ?? []),
    }));
  }

  const shards = (await listKinesisShards(stream, signal)).map(({ ShardId }) => ShardId as string);
  return (await pMap(shards, sampleShard, { concurrency: 8 }).catch(whileTrying(`read stream ${stream}`))).flat();
}

async function openIterator(stream: string, shard: string, start: Start, signal: AbortSignal | undefined) {
  const command = new GetShardIteratorCommand({ ...streamAddress(stream), ShardId: shard, ...start });
  return (await kinesis().send(command, { abortSignal: signal })).ShardIterator;
}

function read(stream: string, iterator: string, limit: number, signal: AbortSignal | undefined) {
  // Another account's stream is reachable only by ARN.
  const { StreamARN } = { StreamARN: undefined, ...streamAddress(stream) };
  const command = new GetRecordsCommand({ StreamARN, ShardIterator: iterator, Limit: limit });
  return kinesis().send(command, { abortSignal: signal });
}
