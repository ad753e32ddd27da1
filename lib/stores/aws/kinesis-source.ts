import {
  type _Record,
  GetRecordsCommand,
  GetShardIteratorCommand,
  type GetShardIteratorInput,
  type KinesisClient,
} from "@aws-sdk/client-kinesis";
import pMap from "p-map";
import type { Peek, SearchStart, SourceStream, StreamRecord } from "../stores.ts";
import { errorName, failure, whileTrying } from "./client.ts";
import { kinesis, listKinesisShards, streamAddress } from "./kinesis.ts";

/**
 * In base64 this fills 6 MB, the most that Lambda takes. Erring low is the safe side: a record passed over in error
 * is merely late, while waiting for one that never comes would stall every changefeed.
 */
const MAX_LAMBDA_RECORD_BYTES = 4_500_000;
const READS_PER_SAMPLE = 20;
const RECENT_MS = 3_600_000;
const TRY_LATER = ["ProvisionedThroughputExceededException", "KMSThrottlingException", "TimeoutError"];

type Start = Pick<GetShardIteratorInput, "ShardIteratorType" | "StartingSequenceNumber" | "Timestamp">;
const OLDEST: Start = { ShardIteratorType: "TRIM_HORIZON" };

const atTime = (ms: number): Start => ({ ShardIteratorType: "AT_TIMESTAMP", Timestamp: new Date(ms) });

export function kinesisSource(stream: string, signal?: AbortSignal, client = kinesis()): SourceStream {
  const { openIterator, read } = shardReader(client, stream, signal);

  function iteratorAt(shard: string, { after, emptyUntilMs }: SearchStart): Promise<string | undefined> {
    const byNumber: Start = after
      ? { ShardIteratorType: "AFTER_SEQUENCE_NUMBER", StartingSequenceNumber: after }
      : OLDEST;
    return openIterator(shard, emptyUntilMs === undefined ? byNumber : atTime(emptyUntilMs)).catch((error) => {
      // The number is from an earlier stream of the same name, or the time is one that Kinesis has yet to reach.
      if (errorName(error) === "InvalidArgumentException") return openIterator(shard, OLDEST);
      throw error;
    });
  }

  async function search(shard: string, start: SearchStart): Promise<Peek> {
    const from = start.iterator ?? (await iteratorAt(shard, start));
    if (!from) return { next: "closed" };
    const { Records: [record] = [], NextShardIterator: iterator, MillisBehindLatest: behindMs } = await read(from, 1);
    if (record && isAwaited(record, start))
      return { next: "record", arrivalMs: Number(record.ApproximateArrivalTimestamp) };
    if (!iterator) return { next: "closed" };
    if (!record && behindMs === 0) return { next: "none" };
    return { next: "further", behindMs: behindMs ?? Number.POSITIVE_INFINITY, iterator };
  }

  return {
    async listShards() {
      return (await listKinesisShards(stream, signal, client)).map(
        ({ ShardId, ParentShardId, AdjacentParentShardId }) => ({
          id: ShardId as string,
          parents: [ParentShardId, AdjacentParentShardId].filter((id) => id !== undefined),
        }),
      );
    },
    async peek(shard, start) {
      try {
        return await search(shard, start);
      } catch (error) {
        // A shard that has just aged out is simply absent from the next listing.
        const passing = [...TRY_LATER, "ExpiredIteratorException", "ResourceNotFoundException"];
        if (passing.includes(errorName(error))) return { next: "unknown" };
        throw failure(`read ${shard} of stream ${stream}`, error);
      }
    },
  };
}

/** A search by time may begin at a record that is logged already: on a closed shard, at its last. */
function isAwaited(record: _Record, { after = "0", emptyUntilMs = 0 }: SearchStart): boolean {
  const isLogged =
    Number(record.ApproximateArrivalTimestamp) < emptyUntilMs && BigInt(record.SequenceNumber ?? 0) <= BigInt(after);
  return !isLogged && (record.Data?.length ?? 0) < MAX_LAMBDA_RECORD_BYTES;
}

export interface SampledRecord extends StreamRecord {
  readonly shard: string;
  readonly partitionKey: string | undefined;
}

/**
 * Up to `perShard` records of each shard, from `sinceMs` or else its oldest. Where that begins with a long quiet stretch,
 * they are from the last hour. Consumers are not affected.
 */
export async function sampleStream(
  stream: string,
  { perShard, sinceMs, signal }: { perShard: number; sinceMs?: number; signal?: AbortSignal },
): Promise<SampledRecord[]> {
  const { openIterator, read } = shardReader(kinesis(), stream, signal);

  async function sampleShard(shard: string, start: Start): Promise<SampledRecord[]> {
    const records: _Record[] = [];
    let iterator = await openIterator(shard, start);
    for (let emptyReads = 0; iterator && records.length < perShard && emptyReads < READS_PER_SAMPLE; ) {
      const page = await read(iterator, Math.min(perShard - records.length, 10_000));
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

  async function sampleEither(shard: string): Promise<SampledRecord[]> {
    const oldest = await sampleShard(shard, sinceMs === undefined ? OLDEST : atTime(sinceMs));
    return oldest.length > 0 ? oldest : sampleShard(shard, atTime(Math.max(sinceMs ?? 0, Date.now() - RECENT_MS)));
  }

  const shards = (await listKinesisShards(stream, signal)).map(({ ShardId }) => ShardId as string);
  return (await pMap(shards, sampleEither, { concurrency: 8 }).catch(whileTrying(`read stream ${stream}`))).flat();
}

function shardReader(client: KinesisClient, stream: string, abortSignal: AbortSignal | undefined) {
  // Another account's stream is reachable only by ARN.
  const { StreamARN } = { StreamARN: undefined, ...streamAddress(stream) };
  return {
    async openIterator(ShardId: string, start: Start) {
      const command = new GetShardIteratorCommand({ ...streamAddress(stream), ShardId, ...start });
      return (await client.send(command, { abortSignal })).ShardIterator;
    },
    read: (ShardIterator: string, Limit: number) =>
      client.send(new GetRecordsCommand({ StreamARN, ShardIterator, Limit }), { abortSignal }),
  };
}
