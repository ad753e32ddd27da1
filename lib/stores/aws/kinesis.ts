/** A stream is named by its name or its ARN throughout. */
import {
  DescribeStreamSummaryCommand,
  KinesisClient,
  type Shard as KinesisShard,
  ListShardsCommand,
  type ListShardsCommandInput,
  PutRecordCommand,
  type StreamDescriptionSummary,
} from "@aws-sdk/client-kinesis";
import type { FlushStream } from "../stores.ts";
import { sharedClient, whileTrying } from "./client.ts";

const DEFAULT_MAX_RECORD_KIB = 1024;

export const kinesis = sharedClient(KinesisClient);

export function streamAddress(stream: string): { StreamARN: string } | { StreamName: string } {
  return stream.startsWith("arn:") ? { StreamARN: stream } : { StreamName: stream };
}

/** Closed shards too. */
export async function listKinesisShards(
  stream: string,
  signal?: AbortSignal,
  client = kinesis(),
): Promise<KinesisShard[]> {
  const shards: KinesisShard[] = [];
  // A request that carries a token must not name the stream.
  for (let input: ListShardsCommandInput = streamAddress(stream); ; ) {
    const { Shards = [], NextToken } = await client
      .send(new ListShardsCommand(input), { abortSignal: signal })
      .catch(whileTrying(`list the shards of ${stream}`));
    shards.push(...Shards);
    if (!NextToken) return shards;
    input = { NextToken };
  }
}

export interface StreamFacts {
  readonly openShards: number;
  readonly retentionHours: number;
  /** The partition key counts towards it. */
  readonly maxRecordBytes: number;
  /** False where the stream spreads records by itself, which keeps no order. */
  readonly honoursPartitionKeys: boolean;
}

export async function describeStream(stream: string, signal?: AbortSignal): Promise<StreamFacts> {
  const reply = await kinesis()
    .send(new DescribeStreamSummaryCommand(streamAddress(stream)), { abortSignal: signal })
    .catch(whileTrying(`describe stream ${stream}`));
  const summary = reply.StreamDescriptionSummary as StreamDescriptionSummary;
  return {
    openShards: summary.OpenShardCount ?? 0,
    retentionHours: summary.RetentionPeriodHours ?? 0,
    maxRecordBytes: (summary.MaxRecordSizeInKiB ?? DEFAULT_MAX_RECORD_KIB) * 1024,
    honoursPartitionKeys: summary.RecordDistributionStrategy !== "AUTO",
  };
}

export function kinesisFlushStream(stream: string, signal?: AbortSignal): FlushStream {
  // One key, so one shard: a changefeed's function is then not invoked twice at once.
  const notice = { ...streamAddress(stream), PartitionKey: "flush", Data: Buffer.from("{}") };
  return {
    async notify() {
      await kinesis()
        .send(new PutRecordCommand(notice), { abortSignal: signal })
        .catch(whileTrying(`write to stream ${stream}`));
    },
  };
}
