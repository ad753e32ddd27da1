/** A stream whose shards split and merge, and Lambda's poller, which cuts its batches anywhere. */
export function modelStream(random, shardCount) {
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
      for (const parent of next ? [shard, next] : [shard]) parent.open = false;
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
    source: (isThrottled) => ({
      listShards: async () => shards.map(({ id, parents }) => ({ id, parents })),
      async peek(id, after = "0") {
        if (isThrottled()) return { next: "unknown" };
        const { records, open } = shards.find((shard) => shard.id === id);
        const next = records.find((record) => Number(record.sequence) > Number(after));
        return next ? { next: "record", arrivalMs: next.arrivalMs } : { next: open ? "none" : "closed" };
      },
    }),
  };
}
