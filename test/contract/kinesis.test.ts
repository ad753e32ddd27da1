import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeStream, kinesisFlushStream } from "../../lib/stores/aws/kinesis.ts";
import { putInOrder } from "../../lib/stores/aws/kinesis-put.ts";
import { kinesisSource, sampleStream } from "../../lib/stores/aws/kinesis-source.ts";
import { startAws } from "../support/aws.ts";
import { interceptKinesis, refuseSomeRecords } from "../support/kinesis-faults.ts";

let aws;
beforeAll(async () => {
  aws = await startAws(["kinesis"]);
});
afterAll(() => aws.stop());

const SHARD = "shardId-000000000000";
const record = (partitionKey, text) => ({ partitionKey, data: Buffer.from(text) });

test("peek tells a waiting record from a quiet shard and from a closed one", async () => {
  const stream = await aws.createStream();
  const source = kinesisSource(stream);
  expect(await source.peek(SHARD, {})).toEqual({ next: "none" });

  await putInOrder(stream, [record("k", "1"), record("k", "2")]);
  const [first, second] = await aws.readStream(stream);
  expect(await source.peek(SHARD, {})).toEqual({ next: "record", arrivalMs: first.arrivalMs });
  expect(await source.peek(SHARD, { after: first.sequence })).toEqual({ next: "record", arrivalMs: second.arrivalMs });
  expect(await source.peek(SHARD, { after: second.sequence })).toEqual({ next: "none" });

  const since = (emptyUntilMs, after = undefined) => source.peek(SHARD, { after, emptyUntilMs });
  await sleep(20);
  expect(await since(first.arrivalMs - 1)).toEqual({ next: "record", arrivalMs: first.arrivalMs });
  expect(await since(second.arrivalMs + 10, second.sequence)).toEqual({ next: "none" });

  await aws.splitShard(stream, SHARD);
  expect((await source.listShards()).map(({ parents }) => parents)).toEqual([[], [SHARD], [SHARD]]);
  expect(await source.peek(SHARD, { after: first.sequence })).toMatchObject({ next: "record" });
  expect(await source.peek(SHARD, { after: second.sequence })).toEqual({ next: "closed" });
  expect(await since(second.arrivalMs + 10, second.sequence)).toEqual({ next: "closed" });
});

test("peek takes no empty page for the end, and passes over what is logged and what Lambda cannot take", async () => {
  const source = kinesisSource(await aws.createStream());
  const stored = (SequenceNumber, ms, bytes) => [
    { SequenceNumber, ApproximateArrivalTimestamp: new Date(ms), Data: Buffer.alloc(bytes) },
  ];
  // The last is from a stream that was made anew, so its number says nothing.
  const pages = [[], stored("7", 50, 1), stored("8", 150, 5 << 20), stored("1", 200, 1)];
  interceptKinesis("GetRecordsCommand", ({ ShardIterator }) => ({
    Records: pages[ShardIterator],
    NextShardIterator: `${Number(ShardIterator) + 1}`,
    MillisBehindLatest: 5000,
  }));
  const peeks = ["0", "1", "2", "3"].map((iterator) => source.peek(SHARD, { after: "7", emptyUntilMs: 100, iterator }));
  expect(await Promise.all(peeks)).toEqual([
    ...["1", "2", "3"].map((iterator) => ({ next: "further", behindMs: 5000, iterator })),
    { next: "record", arrivalMs: 200 },
  ]);
});

test("a sample finds recent records behind a quiet stretch that is too long to cross", async () => {
  const stream = await aws.createStream();
  await putInOrder(stream, [record("k", "recent")]);
  interceptKinesis("GetShardIteratorCommand", (input, send) =>
    input.Timestamp ? send(input) : { ShardIterator: "quiet" },
  );
  const quiet = { Records: [], NextShardIterator: "quiet", MillisBehindLatest: 80_000_000 };
  interceptKinesis("GetRecordsCommand", (input, send) => (input.ShardIterator === "quiet" ? quiet : send(input)));
  expect(await sampleStream(stream, { perShard: 5 })).toMatchObject([{ data: Buffer.from("recent") }]);
});

test("a throttled shard is unknown, never quiet", async () => {
  const stream = await aws.createStream();
  interceptKinesis("GetRecordsCommand", () => {
    throw Object.assign(new Error("Rate exceeded"), { name: "ProvisionedThroughputExceededException" });
  });
  expect(await kinesisSource(stream).peek(SHARD, {})).toEqual({ next: "unknown" });
});

test("records of one key arrive once and in order, though requests are shuffled and partly refused", async () => {
  const stream = await aws.createStream(3);
  const faults = refuseSomeRecords();
  const records = Array.from({ length: 700 }, (_, n) => record(n < 100 ? `hot${n % 5}` : `cold${n}`, `${n}`));
  await putInOrder(stream, records);

  const byKey = (list) =>
    Map.groupBy(
      list.map(({ partitionKey, data }) => [partitionKey, `${data}`]),
      ([key]) => key,
    );
  expect(faults.refused).toBeGreaterThan(50);
  expect(byKey(await aws.readStream(stream))).toEqual(byKey(records));
  expect(await sampleStream(stream, { perShard: 2 })).toHaveLength(6);
});

test("the flush stream takes a notice, and a missing stream is named", async () => {
  const stream = await aws.createStream(2);
  await kinesisFlushStream(stream).notify();
  expect(await aws.readStream(stream)).toHaveLength(1);
  expect(await describeStream(stream)).toMatchObject({ openShards: 2, maxRecordBytes: 1 << 20 });
  await expect(kinesisFlushStream("absent").notify()).rejects.toThrow(
    "write to stream absent: ResourceNotFoundException",
  );
});
