/** Runs the real engine through one seeded history, over stores in memory and a clock that the seed moves. */
import assert from "node:assert/strict";
import { Deliverer } from "../../lib/delivery/deliver.ts";
import { streamFrontier } from "../../lib/delivery/frontier.ts";
import { Ingester } from "../../lib/delivery/ingest.ts";
import { loadState } from "../../lib/delivery/state.ts";
import { ENTRY_BYTES } from "../../lib/log/entries.ts";
import { resume } from "../../lib/ops/control.ts";
import { sweep } from "../../lib/ops/sweep.ts";
import { compileRules } from "../../lib/rules/compile.ts";
import { changefeedFromOptions, DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { openSink as openFileSink } from "../../lib/sinks/files/sink.ts";
import { openSink as openQueueSink } from "../../lib/sinks/queue/sink.ts";
import { memoryItems, memoryObjects } from "../../lib/stores/memory.ts";
import { seeded } from "../support/random.ts";
import { START_MS } from "../support/records.ts";
import { Fault, faulty, Invocation } from "./faults.ts";
import { checkPromises } from "./promises.ts";
import { watchedLake, watchedQueue } from "./readers.ts";
import { SETTLE_MS, scenario } from "./scenario.ts";
import { checkSilence } from "./silence.ts";
import { EMPTY_READ_MS, modelStream } from "./stream.ts";

const ID = "feed";
const LAMBDA_LIFETIME_MS = 15 * 60_000;
const CALLS_TO_DRAIN = 8;
const log = { info() {}, warn() {} };
const settings = { sink: { "column-selectors": [{ matcher: ["*.*"], columns: ["*", "!secret"] }] } };
const variants = (uri, options) =>
  options.flatMap((option) =>
    [500, 3000, 1 << 20].map((bytes) =>
      changefeedFromOptions(ID, `${uri}&${option}&max-round-bytes=${bytes}`, settings),
    ),
  );
/** A deployment can change between any two invocations. */
const CONFIGS = {
  files: variants("file:///lake?protocol=csv&include-commit-ts=true", ["output-field-header=true", "file-size=1024"]),
  queue: variants("stdout://?protocol=canal-json&enable-tidb-extension=true&include-seq=true", [
    "content-compatible=true",
    "content-compatible=false",
  ]),
};
const rules = await compileRules(CONFIGS.files[0].rules, { log, readSecret: async () => "" });

/** Throws if a promise is broken. Gives all that the sink was sent, which the same seed always repeats. */
export async function simulate(seed) {
  const random = seeded(seed);
  const story = scenario(random);
  const { habits, timeline } = story;
  const source = {
    ...DEFAULT_SOURCE,
    settleMs: SETTLE_MS,
    schemaSql: story.schemaSql,
    debezium: { decimalHandling: "string" },
  };
  const family = random.chance(0.7) ? "files" : "queue";
  const watched = family === "files" ? watchedLake(seeded(-seed)) : watchedQueue();
  let nowMs = START_MS;
  const clock = { nowMs: () => nowMs, oldestMs: START_MS - 2 * EMPTY_READ_MS };
  const stream = modelStream(random, habits.watermarks ? 2 : random.between(1, 3), clock);
  const [objects, items] = [memoryObjects(() => nowMs), memoryItems()];
  let faultRate = random.pick([0, 0.004, 0.015, 0.04]);
  let [processes, frozen, warm] = [0, [], undefined];

  function newProcess() {
    const process = { name: ++processes, ids: 0 };
    const current = () => process.invocation;
    const runtime = {
      nowMs: () => nowMs,
      sleep: async () => {},
      uniqueId: () => `${process.name}x${++process.ids}`,
      log,
    };
    return Object.assign(process, {
      current,
      storage: { objects: faulty(objects, current), items: faulty(items, current), runtime },
    });
  }

  function newDeliverer() {
    const process = newProcess();
    const { storage, current } = process;
    const changefeed = random.pick(CONFIGS[family]);
    const env = { changefeed: ID, runtime: storage.runtime, openStore: () => faulty(watched.store, current) };
    const sink =
      family === "files"
        ? openFileSink(changefeed.sink, env)
        : openQueueSink(changefeed.sink, env, async () =>
            current().brokerIsDown ? Promise.reject(new Fault()) : watched.broker(current),
          );
    const peeks = stream.source(() => current().random.chance(current().rate * 4));
    let heldBytes = Number.POSITIVE_INFINITY;
    function onEnqueued({ counts, round }) {
      assert(
        (counts.records - 1) * ENTRY_BYTES <=
          Math.max(changefeed.maxRoundBytes, round.number === process.last + 1 ? heldBytes : 1e4),
        "a round read too much",
      );
      [heldBytes, process.last] = [round.manifest.progress.heldBytes, round.number];
    }
    const deliverer = new Deliverer({
      storage,
      source,
      changefeed,
      rules,
      findFrontier: streamFrontier(storage, faulty(peeks, current)),
      onEnqueued,
    });
    return Object.assign(process, { deliver: () => deliverer.deliver(sink) });
  }

  async function invoke(process, work) {
    process.invocation = Object.assign(new Invocation(random.below(2 ** 31), faultRate), { startedMs: nowMs });
    const outcome = await process.invocation.start(work);
    if (outcome === "frozen") frozen.push(process.invocation);
    return outcome;
  }

  async function ingest(shard) {
    const { batch, to } = stream.nextBatch(shard, faultRate > 0);
    const process = newProcess();
    await invoke(process, async () => {
      await new Ingester(process.storage, source).ingest(shard.id, batch);
      // Lambda takes any success at its word, however late.
      shard.polled = Math.max(shard.polled, to);
    });
  }

  async function deliver() {
    const process = warm && random.chance(0.85) ? warm : newDeliverer();
    let delivery;
    const outcome = await invoke(process, async () => {
      delivery = await process.deliver();
    });
    warm = outcome === "done" ? process : undefined;
    if (outcome !== "done" || delivery.outcome !== "stopped") return outcome === "done" && delivery.outcome;
    assert(
      habits.failover && delivery.state.stop.code === "position-reset" && delivery.state.epoch === 0,
      `stopped: ${delivery.reason}`,
    );
    await resume({ ...newProcess().storage, objects, items }, ID, { newEpoch: true });
  }

  async function wake(rate) {
    frozen = frozen.filter(({ startedMs }) => nowMs - startedMs < LAMBDA_LIFETIME_MS);
    const [invocation] = frozen.splice(random.below(frozen.length), 1);
    if ((await invocation?.wake(rate)) === "frozen") frozen.push(invocation);
  }

  function sweepLog() {
    const process = newProcess();
    return invoke(process, () => sweep(process.storage, { changefeeds: [ID], logRetentionMs: 0 }));
  }

  for (let next = 0; next < timeline.length; ) {
    // An outage of ingest longer than the log's retention is left out: what is late after it is rightly too old.
    const isIngested = stream.shards.every(({ polled, records }) => polled === records.length);
    const isQuiet = timeline[next].ms - nowMs > 60_000 && isIngested && random.chance(0.5);
    nowMs = isQuiet ? timeline[next].ms - 1 : nowMs + random.between(1, 6000);
    for (; timeline[next]?.ms <= nowMs; next++) stream.put(timeline[next]);
    nowMs++;
    if (habits.reshards && random.chance(0.15)) stream.reshard();
    if (isQuiet || random.chance(0.02)) await sweepLog();
    for (const shard of stream.shards)
      if (shard.polled < shard.records.length && random.chance(0.7)) await ingest(shard);
    if (random.chance(0.6)) await deliver();
    if (random.chance(0.25)) await wake(faultRate);
  }

  faultRate = 0;
  for (const shard of stream.shards) if (shard.polled < shard.records.length) await ingest(shard);
  for (let calls = 0; (await deliver()) !== "idle"; calls++) {
    assert(calls < CALLS_TO_DRAIN, "the tail does not drain");
    nowMs += SETTLE_MS;
  }
  while (frozen.length > 0) await wake(0);
  checkPromises(story, watched, (await loadState({ items }, ID)).body);
  await checkSilence({ stream, objects, sweepLog }, (ms) => {
    [nowMs, warm] = [nowMs + ms, undefined];
    return deliver();
  });
  return watched.texts();
}
