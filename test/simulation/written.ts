/** For a history that is written out: one shard, no faults, and rounds that take all there is. */
import { seeded } from "../support/random.ts";
import { tablesIn } from "./replay.ts";
import { SINKS } from "./sinks.ts";
import { World } from "./world.ts";

export const HOUR_MS = 3_600_000;
const SCHEMA = "USE shop; CREATE TABLE t (id INT PRIMARY KEY, v INT)";

export function writtenWorld({ sink = "hive csv", schemaSql = SCHEMA } = {}) {
  const configs = SINKS[sink].configs.slice(-1);
  const world = new World(seeded(1), { sink: { ...SINKS[sink], configs }, schemaSql, shards: 1 });
  return Object.assign(world, {
    /** The records arrive now, and are logged as one segment. */
    async arrive(...records) {
      for (const data of records) world.stream.put({ data, key: 0, ms: world.nowMs++ });
      await world.ingest(world.stream.shards[0]);
    },
    /** They arrive and are delivered, so that what comes next is late. */
    async settle(...records) {
      await world.arrive(...records);
      return world.drain();
    },
    /** Such as `["1 10", "2 20"]`. */
    async rowsOf(table = "t") {
      const rows = (await tablesIn(world.watched)).get(table) ?? [];
      return rows.map((row) => Object.values(row).map(String).join(" ")).sort();
    },
  });
}
