/** The `deliver` function's work, in the process that also fills the log. */

import pLimit from "p-limit";
import type { ChangefeedConfig, SourceConfig } from "../../config/config.ts";
import { Deliverer, type Delivery } from "../../delivery/deliver.ts";
import { Crew } from "../../delivery/lanes/crew.ts";
import { heldBytesIn } from "../../delivery/progress.ts";
import { loadState, newState, saveState, updateState } from "../../delivery/state.ts";
import type { Storage } from "../../log/log.ts";
import { withSource } from "../../model/channel.ts";
import { resume } from "../../ops/control.ts";
import { erasureFollower, type Occasion } from "../../ops/erase/follow.ts";
import { finishTakingOut } from "../../ops/take-out.ts";
import { compileRules } from "../../rules/compile.ts";
import type { KnownSinkConfig } from "../../sinks/kinds.ts";
import { openSink } from "../../sinks/open.ts";
import type { Tally } from "../../transform/output.ts";
import type { Threads } from "../lanes/threads.ts";
import { sinkEnvironment } from "../runtime.ts";

/** Each try has its own retries, of a few seconds. */
const TRIES_WHILE_UNAVAILABLE = 3;
/** For a sink that waits on a server, in rounds: how far reading may be ahead, and the least that is worth a call. */
const ROUNDS_AHEAD = 8;
const SMALLEST_ROUND = 1 / 3;

export interface FeedJob {
  readonly storage: Storage;
  readonly changefeed: ChangefeedConfig<KnownSinkConfig>;
  readonly thresholdTs: bigint | undefined;
  /** Left out where there is one lane. */
  readonly threads?: Threads | undefined;
  /** The storage outlives the run. */
  readonly durable: boolean;
}

export interface JobResult {
  readonly delivery: Delivery;
  /** What this run delivered, by table. */
  readonly tallies: ReadonlyMap<string, Tally>;
  /** Of several sources, those that could not be read. */
  readonly failures?: ReadonlyMap<string, Error>;
}

export interface FeedInput {
  /** Every record that arrived before this is in the log. */
  completeMs(): number;
  /** Throws if the stored state cannot be gone on from. */
  checkState?(): Promise<void>;
}

/** `sources` are those of the changefeed's that this run reads. */
export async function openLocalFeed(job: FeedJob, sources: readonly SourceConfig[], input: FeedInput) {
  const [{ storage, changefeed, durable }, { completeMs, checkState }] = [job, input];
  const environment = sinkEnvironment(changefeed.id, storage.runtime, { durable });
  const rules = await compileRules(changefeed.rules, { log: storage.runtime.log, readSecret: environment.readSecret });
  await finishTakingOut(storage, changefeed.id);
  if (durable) await checkState?.();
  const sink = await openSink(changefeed, environment);
  await start(job);
  const followErasures = erasureFollower({ ...environment, storage, sources, changefeed, rules });
  const tallies = new Map<string, Tally>();
  const { maxRoundBytes } = changefeed;
  let [rounds, unreadBytes, heldBytes] = [0, 0, 0];
  let isServerIdle = true;
  /** As it was when the delivery under way was asked for, so that reading on does not change where its rounds end. */
  let frontierMs = 0;
  /** Settles once the full rounds so far are published, with a delivery if one has ended the run. */
  let ending: Promise<Delivery | undefined> = Promise.resolve(undefined);

  const deliverer = new Deliverer({
    storage,
    changefeed,
    rules,
    crew: job.threads && new Crew(job.threads),
    inputs: sources.map((source) => ({ source, findFrontier: async () => ({ completeMs: frontierMs }) })),
    onEnqueued(built) {
      rounds++;
      heldBytes = heldBytesIn(built.round.manifest.progress);
      for (const { table, ...counts } of built.tallies) {
        const name = withSource(built.channel.source, `${table.database}.${table.name}`);
        const tally = tallies.get(name) ?? { insert: 0, update: 0, delete: 0 };
        for (const kind of ["insert", "update", "delete"] as const) tally[kind] += counts[kind];
        tallies.set(name, tally);
      }
    },
  });

  /** Captures run side by side, and a deliverer takes one call at a time. */
  const inTurn = pLimit(1);

  async function deliver(throughMs: number, hasTime?: () => boolean): Promise<Delivery> {
    frontierMs = throughMs;
    for (let tries = 1; ; tries++) {
      const delivery = await deliverer.deliver(sink, hasTime);
      if (delivery.outcome !== "unavailable" || tries === TRIES_WHILE_UNAVAILABLE) return delivery;
      if (sink.buffersRounds && hasTime) return delivery;
    }
  }

  /** Gives a delivery that ends the run, unless an earlier one has. */
  function deliverInTurn(maxRounds: number): Promise<Delivery | undefined> {
    const [earlier, throughMs] = [ending, completeMs()];
    ending = inTurn(async () => {
      const [ended, before] = [await earlier, rounds];
      const delivery = ended ?? (await deliver(throughMs, () => rounds - before < maxRounds));
      return isHalted(delivery) || (delivery.outcome === "unavailable" && !sink.buffersRounds) ? delivery : undefined;
    });
    // A failure surfaces with the next call.
    ending.catch(() => {});
    return ending;
  }

  /** A second would take the small remainder, and make small files. */
  async function deliverOneRound(): Promise<Delivery | undefined> {
    if (unreadBytes < Math.max(maxRoundBytes, heldBytes)) return undefined;
    unreadBytes -= Math.max(maxRoundBytes, heldBytes);
    const earlier = ending;
    const delivering = deliverInTurn(1);
    // Lanes would be idle while the input is read, and this thread while they encode.
    return job.threads ? earlier : delivering;
  }

  /** An idle server is given what there is. Meanwhile a backlog grows, whose rounds are built while it works. */
  async function keepServerBusy(): Promise<Delivery | undefined> {
    if (!isServerIdle && unreadBytes < ROUNDS_AHEAD * Math.max(maxRoundBytes, heldBytes)) return undefined;
    const ended = await ending;
    if (ended || !isServerIdle || unreadBytes < Math.max(maxRoundBytes * SMALLEST_ROUND, heldBytes)) return ended;
    [unreadBytes, isServerIdle] = [0, false];
    const idle = () => {
      isServerIdle = true;
    };
    deliverInTurn(Number.POSITIVE_INFINITY).then(idle, idle);
    return undefined;
  }

  return {
    rules,
    readSecret: environment.readSecret,
    tallies,
    logged(bytes: number): void {
      unreadBytes += bytes;
    },
    /** Returns a delivery that ends the run. Where the sink waits on a server, that may be an earlier one. */
    deliverIfFull: sink.waitsOnServer ? keepServerBusy : deliverOneRound,
    deliverAll(): Promise<Delivery> {
      unreadBytes = 0;
      const earlier = ending;
      return inTurn(async () => (await earlier) ?? deliver(completeMs()));
    },
    async followErasures(delivery: Delivery, occasion: Occasion): Promise<void> {
      if (durable) await followErasures(delivery, occasion);
    },
    async close(): Promise<void> {
      await Promise.allSettled([ending]);
      deliverer.warnOfIdleRules();
      await sink.close();
    },
  };
}

export type LocalFeed = Awaited<ReturnType<typeof openLocalFeed>>;

export function isHalted({ outcome }: Delivery): boolean {
  return outcome === "stopped" || outcome === "paused";
}

/** Running again is how a stopped changefeed is resumed here. A rerun after a kill is no restart. */
async function start({ storage, changefeed: { id }, thresholdTs }: FeedJob): Promise<void> {
  const state = (await loadState(storage, id))?.body.state;
  if (!state) await saveState(storage, id, undefined, newState(storage, thresholdTs));
  else if (state === "stopped") await resume(storage, id, { thresholdTs });
  else if (thresholdTs !== undefined)
    await updateState(storage, id, (old) => ({ ...old, thresholdTs: String(thresholdTs) }));
}
