/** A round that is too large for one invocation still ends, and later rounds fit the sink. */
import { describe, expect, test } from "vitest";
import { nextRoundBytes } from "../../lib/delivery/round-size.ts";
import { loadState } from "../../lib/delivery/state.ts";
import { pause, resume } from "../../lib/ops/control.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { openSink as openQueueSink } from "../../lib/sinks/queue/sink.ts";
import { memoryObjects } from "../../lib/stores/memory.ts";
import { deploymentOf } from "../support/deadlines.ts";
import { canalRow, START_MS } from "../support/records.ts";

const MINUTE_MS = 60_000;
const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);
const rows = (count, v) => upTo(count).map((id) => canalRow({ after: { id, v }, ms: START_MS + id }));

describe("a queue", () => {
  async function slowQueue(count, options = "", msEach = 100, text = "a") {
    const changefeed = changefeedFromOptions("f", `stdout://?protocol=canal-json${options}`);
    const queue = {
      ids: [],
      msEach,
      onMessage: async () => {},
      ...(await deploymentOf(rows(count, text), changefeed)),
    };
    const claims = memoryObjects();
    queue.open = (env, spend) => {
      const openStore = () => ({ create: (...args) => spend(queue.msEach) ?? claims.create(...args) });
      return openQueueSink(changefeed.sink, { ...env, openStore }, async () => ({
        partitionsOf: async () => 1,
        close: async () => {},
        async send(messages) {
          for (const { value } of messages) {
            spend(queue.msEach);
            await queue.onMessage();
            queue.ids.push(Number(JSON.parse(value).data[0].id));
          }
        },
      }));
    };
    return queue;
  }

  test("gets a round through repeated timeouts, and only seconds of it twice", async () => {
    const queue = await slowQueue(8000);
    const outcomes = await queue.drain(queue.open, { killedAfterMs: MINUTE_MS });
    expect([queue.rounds, outcomes.at(-1), [...new Set(queue.ids)]]).toEqual([[8000], "idle", upTo(8000)]);
    expect(outcomes.length).toBeGreaterThan(13);
    expect(queue.ids.length - 8000).toBeLessThanOrEqual(outcomes.length * 40);
  });

  test("gets each message once from invocations that give way in time", async () => {
    const queue = await slowQueue(2000);
    const outcomes = await queue.drain(queue.open, { killedAfterMs: 2 * MINUTE_MS, givesWayAfterMs: MINUTE_MS });
    expect([outcomes, queue.ids]).toEqual([["waiting", "waiting", "waiting", "idle"], upTo(2000)]);
  });

  test("that turns slow in the middle of a round still gets all of it", async () => {
    const queue = await slowQueue(1600, "", 0);
    queue.onMessage = async () => {
      if (queue.ids.length === 400) queue.msEach = 1000;
    };
    expect((await queue.drain(queue.open, { killedAfterMs: MINUTE_MS })).at(-1)).toBe("idle");
    expect([...new Set(queue.ids)]).toEqual(upTo(1600));
  });

  test("gets its claim checks through repeated timeouts too", async () => {
    const options = "&max-message-bytes=600&claim-check-storage-uri=s3://claims";
    const queue = await slowQueue(1000, options, 100, "x".repeat(600));
    const outcomes = await queue.drain(queue.open, { killedAfterMs: MINUTE_MS });
    expect([outcomes, [...new Set(queue.ids)]]).toEqual([["timeout", "timeout", "timeout", "idle"], upTo(1000)]);
  });

  test("can be paused inside a round, and is resumed with nothing sent twice", async () => {
    const queue = await slowQueue(1000);
    queue.onMessage = async () => queue.ids.length === 300 && pause(queue.storage, "f");
    expect([await queue.invoke(queue.open), queue.ids.length < 350]).toEqual(["paused", true]);
    await resume(queue.storage, "f");
    expect([await queue.invoke(queue.open), queue.ids]).toEqual(["idle", upTo(1000)]);
  });

  test("goes on after an outage from where it was, in another process", async () => {
    const queue = await slowQueue(1000, "", 0);
    queue.onMessage = () => (queue.ids.length >= 80 ? Promise.reject(new Error("away")) : undefined);
    expect(await queue.invoke(queue.open)).toBe("unavailable");
    queue.onMessage = async () => {};
    expect([await queue.invoke(queue.open), queue.ids]).toEqual(["idle", upTo(1000)]);
  });

  test("does not skip what a replay sends again", async () => {
    const queue = await slowQueue(1000);
    await queue.invoke(queue.open, { givesWayAfterMs: MINUTE_MS });
    await resume(queue.storage, "f", { fromTs: 1n });
    queue.ids.length = 0;
    expect([await queue.invoke(queue.open), queue.ids]).toEqual(["idle", upTo(1000)]);
  });

  test("gets rounds of half a minute while it is slow, and full ones once it is quick again", async () => {
    const queue = await slowQueue(12_000, "&max-round-bytes=200000");
    queue.onMessage = async () => {
      if (queue.rounds.length === 5) queue.msEach = 1;
    };
    await queue.drain(queue.open, { givesWayAfterMs: MINUTE_MS });
    const [full, ...later] = queue.rounds;
    expect(full).toBeGreaterThan(2000);
    for (const count of later.slice(0, 4)) expect(Math.abs(count - 300)).toBeLessThan(15);
    expect(Math.max(...later)).toBeGreaterThan(full * 0.95);
    expect([queue.ids, queue.warnings]).toEqual([upTo(12_000), ["The sink is slow, so rounds are made smaller."]]);
    expect((await loadState(queue.storage, "f")).body.roundBytes).toBeUndefined();
  });
});

test.each([
  ["a quick full round sets no limit", undefined, 1e6, 1000, undefined],
  ["nor does a quick small one", undefined, 100, 20_000, undefined],
  ["a slow round sets one", undefined, 1e6, 300_000, 1e5],
  ["a small round leaves it alone", 1e5, 100, 50, 1e5],
  ["a quick full round raises it, but not at a stroke", 1e5, 1e5, 50, 4e5],
  ["it ends at the configured size", 4e5, 4e5, 0, undefined],
  ["one long DDL does not bring it to nothing", undefined, 100, 3_600_000, 4096],
])("the size of rounds: %s", (_, limit, bytes, spentMs, expected) => {
  expect(nextRoundBytes(limit, 1e6, { bytes, spentMs })).toBe(expected);
});
