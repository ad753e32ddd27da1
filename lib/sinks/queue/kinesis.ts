/** A topic is a stream, and a partition is a fixed point in the space of hash keys. Records have no message key. */
import { Stop } from "../../base/errors.ts";
import { packAggregates } from "../../sources/kpl.ts";
import { errorName } from "../../stores/aws/client.ts";
import { describeStream, listKinesisShards } from "../../stores/aws/kinesis.ts";
import { type OutgoingRecord, putInOrder } from "../../stores/aws/kinesis-put.ts";
import type { SinkEnvironment } from "../sink.ts";
import type { Broker } from "./broker.ts";
import type { KinesisConfig } from "./config.ts";

const HASH_KEYS = 1n << 128n;
const REFUSALS = [
  "ResourceNotFoundException",
  "AccessDeniedException",
  "ValidationException",
  "InvalidArgumentException",
];

export function kinesisBroker({ partitions, aggregate }: KinesisConfig, { signal }: SinkEnvironment): Broker {
  const hashKeys = new Map<string, string[]>();

  async function hashKeysOf(stream: string): Promise<string[]> {
    if (!(await describeStream(stream, signal)).honoursPartitionKeys) {
      throw new Stop(
        "sink-refused",
        `Stream ${stream} ignores partition keys, so it keeps no order.`,
        "Set it to USER_PARTITION_KEY, and resume.",
      );
    }
    if (partitions)
      return Array.from({ length: partitions }, (_, at) =>
        String((HASH_KEYS * BigInt(2 * at + 1)) / BigInt(2 * partitions)),
      );
    const open = (await listKinesisShards(stream, signal)).filter(
      (shard) => !shard.SequenceNumberRange?.EndingSequenceNumber,
    );
    return open
      .map((shard) => shard.HashKeyRange?.StartingHashKey as string)
      .sort((a, b) => Number(BigInt(a) - BigInt(b)));
  }

  return {
    async partitionsOf(stream) {
      const keys = await hashKeysOf(stream).catch(sorted);
      hashKeys.set(stream, keys);
      return keys.length;
    },
    async send(messages) {
      const lanes = new Map<string, Buffer[][]>();
      for (const { topic, partition, value } of messages) {
        const stream = lanes.get(topic) ?? [];
        lanes.set(topic, stream);
        stream[partition] ??= [];
        stream[partition].push(value);
      }
      for (const [stream, values] of lanes) {
        const records = values.flatMap((lane, partition): OutgoingRecord[] => {
          const keys = {
            partitionKey: String(partition),
            explicitHashKey: hashKeys.get(stream)?.[partition] as string,
          };
          const payloads = aggregate ? packAggregates(lane, keys) : lane;
          return payloads.map((data) => ({ ...keys, data }));
        });
        await putInOrder(stream, records, { signal }).catch(sorted);
      }
    },
    async close() {},
  };
}

/** A validation message can quote the record, so only the kind of failure is kept. */
function sorted(error: Error): never {
  const name = error.cause ? errorName(error.cause) : "";
  if (!REFUSALS.includes(name)) throw error;
  const doing = error.message.slice(0, error.message.indexOf(`: ${name}`));
  throw new Stop(
    "sink-refused",
    `${doing}: ${name}.`,
    "Check that the stream exists, may be written to and takes records of max-message-bytes, and resume.",
  );
}
