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
  expect(await source.peek(SHARD, undefined)).toEqual({ next: "none" });

  await putInOrder(stream, [record("k", "1"), record("k", "2")]);
  const [first, second] = await aws.readStream(stream);
  expect(await source.peek(SHARD, undefined)).toEqual({ next: "record", arrivalMs: first.arrivalMs });
  expect(await source.peek(SHARD, first.sequence)).toEqual({ next: "record", arrivalMs: second.arrivalMs });
  expect(await source.peek(SHARD, second.sequence)).toEqual({ next: "none" });

  await aws.splitShard(stream, SHARD);
  expect((await source.listShards()).map(({ parents }) => parents)).toEqual([[], [SHARD], [SHARD]]);
  expect(await source.peek(SHARD, first.sequence)).toMatchObject({ next: "record" });
  expect(await source.peek(SHARD, second.sequence)).toEqual({ next: "closed" });
});

test("peek takes no empty page for the end, goes on where it stopped, and passes over what Lambda cannot take", async () => {
  const stream = await aws.createStream();
  const source = kinesisSource(stream);
  const page = (Records, NextShardIterator) => ({ Records, NextShardIterator, MillisBehindLatest: 5000 });
  const pages = new Map([
    ["a", page([], "b")],
    ["b", page([], "c")],
    ["c", page([{ Data: Buffer.alloc(5 << 20), ApproximateArrivalTimestamp: new Date(1) }], "d")],
    ["d", page([{ Data: Buffer.alloc(1), ApproximateArrivalTimestamp: new Date(2) }], "e")],
  ]);
  interceptKinesis("GetRecordsCommand", ({ ShardIterator }) => pages.get(ShardIterator) ?? page([], "a"));
  expect(await source.peek(SHARD, undefined)).toEqual({ next: "unknown" });
  expect(await source.peek(SHARD, undefined)).toEqual({ next: "record", arrivalMs: 2 });
});

test("a throttled shard is unknown, never quiet", async () => {
  const stream = await aws.createStream();
  interceptKinesis("GetRecordsCommand", () => {
    throw Object.assign(new Error("Rate exceeded"), { name: "ProvisionedThroughputExceededException" });
  });
  expect(await kinesisSource(stream).peek(SHARD, undefined)).toEqual({ next: "unknown" });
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
