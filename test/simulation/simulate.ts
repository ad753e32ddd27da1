/** Plays one seeded history, with faults, and checks the promises. */
import { seeded } from "../support/random.ts";
import { bugs } from "./lanes.ts";
import { checkPromises } from "./promises.ts";
import { scenario } from "./scenario.ts";
import { checkSilence } from "./silence.ts";
import { SINKS } from "./sinks.ts";
import { slowSink } from "./slow-sink.ts";
import { World } from "./world.ts";

/** DuckDB takes longer than all the rest of a history, so hive lakes are the rarest. */
const SINK_DRAWS = [
  ...Array(9).fill("files"),
  "iceberg",
  "iceberg",
  ...Array(5).fill("queue"),
  "hive csv",
  "hive csv",
  "hive parquet",
];

/** Throws if a promise is broken. Gives all that the sink was sent, which the same seed always repeats. */
export async function simulate(seed) {
  const random = seeded(seed);
  const story = scenario(random, seeded(-seed));
  const { habits, timeline, schemaSql } = story;
  const shards = habits.watermarks ? 2 : random.between(1, 3);
  const world = new World(random, { sink: SINKS[random.pick(SINK_DRAWS)], schemaSql, shards });
  world.faultRate = random.pick([0, 0.004, 0.015, 0.04]);
  if (seed % 3 === 0) world.lanes = 2 + (seed % 4);
  world.failovers = Number(habits.failover);

  let next = 0;
  function moveClockTo(ms) {
    for (world.nowMs = ms; timeline[next]?.ms <= ms; next++) world.stream.put(timeline[next]);
    world.nowMs++;
  }
  if (seed % 4 === 0) world.pace = slowSink((ms) => moveClockTo(world.nowMs + ms), { givesWay: seed % 8 === 0 });

  while (next < timeline.length) {
    // An outage of ingest longer than the log's retention is left out: what is late after it is rightly too old.
    const isQuiet = timeline[next].ms - world.nowMs > 60_000 && world.unpolledShards.length === 0 && random.chance(0.5);
    moveClockTo(isQuiet ? timeline[next].ms - 1 : world.nowMs + random.between(1, 6000));
    if (habits.reshards && random.chance(0.15)) world.stream.reshard();
    if (isQuiet || random.chance(0.02)) await world.sweep();
    for (const shard of world.unpolledShards) if (random.chance(0.7)) await world.ingest(shard);
    if (random.chance(0.6)) await world.deliver();
    if (random.chance(0.25)) await world.wake();
  }

  const ending = await world.drain();
  if (bugs.length > 0) throw bugs.splice(0)[0];
  await checkPromises(story, world.watched, ending);
  if (!ending.stop) await checkSilence(world);
  return world.watched.texts();
}
