/** A stream whose shards split and merge, and Lambda's poller, which cuts its batches anywhere. */
import { kinesisSource } from "../../lib/stores/aws/kinesis-source.ts";

/** How much of a shard with no records one read crosses. AWS gives no figure; this supposes 250 reads for a day. */
export const EMPTY_READ_MS = 86_400_000 / 250;
const ITERATOR_LIFE_MS = 300_000;

/** `oldestMs` is the trim horizon. */
export function modelStream(random, shardCount, { nowMs, oldestMs }) {
  const shards = [];
  let [sequence, lastMs] = [1000, 0];
  const add = (low, high, parents) =>
    shards.push({
      id: `shardId-${String(shards.length).padStart(12, "0")}`,
      low,
      high,
      parents,
      records: [],
      polled: 0,
      open: true,
      reads: 0,
    });
  for (let at = 0; at < shardCount; at++) add(at / shardCount, (at + 1) / shardCount, []);

  return {
    shards,
    put({ data, key, ms }) {
      // As in Kinesis, times tell records of different shards apart only to the millisecond.
      lastMs = Math.max(lastMs + 0.001, ms);
      sequence += random.between(1, 5000);
      shards
        .find(({ open, low, high }) => open && key >= low && key < high)
        .records.push({ sequence: String(sequence), arrivalMs: lastMs, data: Buffer.from(data) });
    },
    reshard() {
      const open = shards.filter((shard) => shard.open).sort((a, b) => a.low - b.low);
      const at = random.below(open.length);
      const [shard, next] = open.slice(at, random.chance(0.5) ? at + 1 : at + 2);
      for (const parent of next ? [shard, next] : [shard]) Object.assign(parent, { open: false, closedMs: nowMs() });
      const middle = (shard.low + shard.high) / 2;
      if (next) add(shard.low, next.high, [shard.id, next.id]);
      else
        for (const [low, high] of [
          [shard.low, middle],
          [middle, shard.high],
        ])
          add(low, high, [shard.id]);
    },
    /** May start before what has been acknowledged. */
    nextBatch(shard, faulty) {
      const from = faulty && random.chance(0.2) ? random.below(shard.polled + 1) : shard.polled;
      const to = faulty ? Math.min(shard.records.length, from + random.between(1, 12)) : shard.records.length;
      return { batch: shard.records.slice(from, to), to };
    },
    /** The real adapter, on a model of Kinesis's API. */
    source(isThrottled) {
      const api = kinesisApi(shards, { nowMs, oldestMs, isThrottled });
      return kinesisSource("model", undefined, {
        send: async (command) => api[command.constructor.name](command.input),
      });
    },
  };
}

function kinesisApi(shards, { nowMs, oldestMs, isThrottled }) {
  const refuse = (name) => Promise.reject(Object.assign(new Error(name), { name }));
  const iterator = (shard, index, atMs) => ({ shard, index, atMs, issuedMs: nowMs() });
  const countWhile = (records, holds) => records.findLastIndex(holds) + 1;
  return {
    ListShardsCommand: () => ({
      Shards: shards.map(({ id, parents }) => ({
        ShardId: id,
        ParentShardId: parents[0],
        AdjacentParentShardId: parents[1],
      })),
    }),
    GetShardIteratorCommand({ ShardId, StartingSequenceNumber = "0", Timestamp = 0 }) {
      if (Timestamp > nowMs()) return refuse("InvalidArgumentException");
      const shard = shards.find(({ id }) => id === ShardId);
      const passed = countWhile(shard.records, ({ sequence }) => Number(sequence) <= Number(StartingSequenceNumber));
      const atMs = Math.max(oldestMs, Timestamp, shard.records[passed - 1]?.arrivalMs ?? 0);
      const index = Math.max(
        passed,
        countWhile(shard.records, ({ arrivalMs }) => arrivalMs < atMs),
      );
      return { ShardIterator: iterator(shard, index, atMs) };
    },
    GetRecordsCommand({ ShardIterator: { shard, index, atMs, issuedMs } }) {
      if (nowMs() - issuedMs > ITERATOR_LIFE_MS) return refuse("ExpiredIteratorException");
      if (isThrottled(shard)) return refuse("ProvisionedThroughputExceededException");
      shard.reads++;
      const next = shard.records[index];
      const found = next?.arrivalMs <= atMs + EMPTY_READ_MS ? [next] : [];
      const toMs = found[0]?.arrivalMs ?? Math.min(atMs + EMPTY_READ_MS, nowMs());
      return {
        Records: found.map(({ sequence, arrivalMs, data }) => ({
          SequenceNumber: sequence,
          ApproximateArrivalTimestamp: arrivalMs,
          Data: data,
        })),
        MillisBehindLatest: Math.max(nowMs() - toMs, 0),
        NextShardIterator: !next && toMs >= shard.closedMs ? undefined : iterator(shard, index + found.length, toMs),
      };
    },
  };
}
