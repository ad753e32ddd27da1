/** The `deliver` function's work, in the process that also fills the log. */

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
import { Pacer } from "./pacer.ts";

/** Each try has its own retries, of a few seconds. */
const TRIES_WHILE_UNAVAILABLE = 3;
/** A call builds its later rounds while it publishes the earlier, so a server is kept busiest by a backlog. */
const ROUNDS_AHEAD_OF_SERVER = 8;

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
  const pacer = new Pacer({
    maxRoundBytes: changefeed.maxRoundBytes,
    completeMs,
    deliver,
    endsRun: (delivery) => isHalted(delivery) || (delivery.outcome === "unavailable" && !sink.buffersRounds),
  });
  let frontierMs = 0;

  const deliverer = new Deliverer({
    storage,
    changefeed,
    rules,
    crew: job.threads && new Crew(job.threads),
    inputs: sources.map((source) => ({ source, findFrontier: async () => ({ completeMs: frontierMs }) })),
    onEnqueued(built) {
      pacer.committed(heldBytesIn(built.round.manifest.progress));
      for (const { table, ...counts } of built.tallies) {
        const name = withSource(built.channel.source, `${table.database}.${table.name}`);
        const tally = tallies.get(name) ?? { insert: 0, update: 0, delete: 0 };
        for (const kind of ["insert", "update", "delete"] as const) tally[kind] += counts[kind];
        tallies.set(name, tally);
      }
    },
  });

  async function deliver(throughMs: number, holdsFullRound?: () => boolean): Promise<Delivery> {
    frontierMs = throughMs;
    for (let tries = 1; ; tries++) {
      const delivery = await deliverer.deliver(sink, holdsFullRound);
      if (delivery.outcome !== "unavailable" || tries === TRIES_WHILE_UNAVAILABLE) return delivery;
      // The last call will try again.
      if (sink.buffersRounds && holdsFullRound) return delivery;
    }
  }

  return {
    rules,
    readSecret: environment.readSecret,
    tallies,
    logged: (bytes: number) => pacer.logged(bytes),
    /** Gives a delivery that ends the run. An input that can go quiet is not read ahead, or it would hide that. */
    deliverIfFull(mayGoQuiet = true): Promise<Delivery | undefined> {
      if (mayGoQuiet) return pacer.offer();
      if (sink.waitsOnServer) return pacer.offer(ROUNDS_AHEAD_OF_SERVER);
      // Lanes would be idle while the input is read, and this thread while they encode.
      return pacer.offer(job.threads ? 1 : undefined);
    },
    deliverAll: () => pacer.deliverAll(),
    async followErasures(delivery: Delivery, occasion: Occasion): Promise<void> {
      if (durable) await followErasures(delivery, occasion);
    },
    async close(): Promise<void> {
      await pacer.settled();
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
