/** A lake takes a round that is too large for one invocation, and ends with the same files as if it had been quick. */
import { expect, test } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { openSink } from "../../lib/sinks/files/sink.ts";
import { memoryObjects } from "../../lib/stores/memory.ts";
import { deploymentOf } from "../support/deadlines.ts";
import { canalRow, START_MS } from "../support/records.ts";

const MINUTE_MS = 60_000;
const records = Array.from({ length: 400 }, (_, id) =>
  canalRow({
    table: `t${id % 40}`,
    after: { id, v: "x".repeat(400) },
    types: { id: "int", v: "text" },
    ms: START_MS + id,
  }),
);

/** Each write takes `msEach`, and S3 takes no less for one that it has seen before. */
async function slowLake(options, msEach) {
  const changefeed = changefeedFromOptions("f", `s3://lake?protocol=csv&file-size=1024&${options}`);
  const lake = { store: memoryObjects(), ...(await deploymentOf(records, changefeed)) };
  lake.open = (env, spend) => {
    const { store } = lake;
    const create = async (...args) => spend(msEach) ?? store.create(...args);
    return openSink(changefeed.sink, { ...env, openStore: () => ({ ...store, create }) });
  };
  lake.contents = async () => {
    const keys = (await Array.fromAsync(lake.store.list(""))).map(({ key }) => key).sort();
    return Promise.all(keys.map(async (key) => [key, String(await lake.store.get(key))]));
  };
  return lake;
}

async function quickContents(options) {
  const lake = await slowLake(options, 0);
  await lake.drain(lake.open);
  return lake.contents();
}

test.each([
  ["worker-count=1", "timeout", { killedAfterMs: MINUTE_MS }],
  ["worker-count=8", "timeout", { killedAfterMs: MINUTE_MS }],
  ["worker-count=8", "waiting", { givesWayAfterMs: MINUTE_MS }],
  ["layout=hive&worker-count=8", "timeout", { killedAfterMs: MINUTE_MS }],
  ["layout=hive&worker-count=8", "waiting", { givesWayAfterMs: MINUTE_MS }],
])("with %s, invocations that end in %s get through a round", async (options, ending, limits) => {
  const lake = await slowLake(options, 1000);
  const outcomes = await lake.drain(lake.open, limits);
  expect([lake.rounds, outcomes.slice(0, 2), outcomes.at(-1)]).toEqual([[400], [ending, ending], "idle"]);
  expect(await lake.contents()).toEqual(await quickContents(options));
});

test("an emptied lake gets all of its first round also if the next invocation dies early", async () => {
  const lake = await slowLake("worker-count=1", 1000);
  expect(await lake.invoke(lake.open, { givesWayAfterMs: MINUTE_MS })).toBe("waiting");
  lake.store = memoryObjects();
  expect(await lake.invoke(lake.open, { killedAfterMs: 1500 })).toBe("timeout");
  expect(await lake.drain(lake.open)).toEqual(["idle"]);
  expect(await lake.contents()).toEqual(await quickContents("worker-count=1"));
});

test("a lake that is emptied in the middle of its first round gets all of that round", async () => {
  const lake = await slowLake("worker-count=1", 1000);
  expect(await lake.invoke(lake.open, { givesWayAfterMs: MINUTE_MS })).toBe("waiting");
  lake.store = memoryObjects();
  expect(await lake.drain(lake.open)).toEqual(["idle"]);
  expect(await lake.contents()).toEqual(await quickContents("worker-count=1"));
});
