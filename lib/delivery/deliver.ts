/**
 * The round protocol. A round is built and stored, committed by one conditional write ("enqueued"), published from
 * storage, and acknowledged by another ("flushed"). A crash anywhere leaves either nothing, or a round to publish again.
 */
import { damaged, Stop } from "../base/errors.ts";
import type { ChangefeedConfig, SourceConfig } from "../config/config.ts";
import { ChangeLog, type Storage } from "../log/log.ts";
import type { Rules } from "../rules/rules.ts";
import type { Sink } from "../sinks/sink.ts";
import { addCounts, type Counts, noCounts } from "../transform/counts.ts";
import { type Built, buildRound } from "./build-round.ts";
import type { FindFrontier, Frontier } from "./frontier.ts";
import { waitingSinceMs } from "./lag.ts";
import { indexQuarantine } from "./quarantine.ts";
import { indexedRoundKey, indexRound, loadRound, type Round } from "./rounds.ts";
import { type ChangefeedState, loadState, raisedThreshold, type StateItem, saveState, updateState } from "./state.ts";
import { WorkingTables } from "./working-tables.ts";

export interface DelivererOptions {
  readonly storage: Storage;
  readonly source: SourceConfig;
  readonly changefeed: ChangefeedConfig;
  readonly rules: Rules;
  readonly findFrontier: FindFrontier;
  /** Told of each round once it is committed. */
  readonly onEnqueued?: (built: Built) => void;
}

export interface Delivery {
  /**
   * "idle": everything is delivered. "waiting": changes are unripe or left for lack of time, so come back.
   * "unavailable": the sink is down for now. Otherwise the changefeed's own state.
   */
  readonly outcome: "idle" | "waiting" | "unavailable" | "paused" | "stopped";
  /** Why it is unavailable or stopped. */
  readonly reason?: string | undefined;
  readonly state: ChangefeedState;
  /** What this call added. A redrive can make some negative. */
  readonly counts: Counts;
  /** The age of the oldest record that the sink has not acknowledged. */
  readonly lagMs: number;
}

/** Someone else has written the changefeed's item, so this view of it is out of date. */
class Overtaken extends Error {}

/** Keep one for as long as the process lives: it remembers the last round and the catalog. One call at a time. */
export class Deliverer {
  private readonly options: DelivererOptions;
  private readonly storage: Storage;
  private readonly id: string;
  private readonly log: ChangeLog;
  private item!: StateItem;
  private counts = noCounts();
  private lastRound: Round | undefined;
  private working: { readonly after: string | undefined; readonly tables: WorkingTables } | undefined;

  constructor(options: DelivererOptions) {
    this.options = options;
    this.storage = options.storage;
    this.id = options.changefeed.id;
    this.log = new ChangeLog(options.storage);
  }

  /** Delivers what had arrived when it was called. `hasTime` is asked between rounds. */
  async deliver(sink: Sink, hasTime: () => boolean = () => true): Promise<Delivery> {
    this.counts = noCounts();
    for (;;) {
      this.item =
        (await loadState(this.storage, this.id)) ?? (await updateState(this.storage, this.id, (state) => state));
      const { state, stop } = this.item.body;
      if (state !== "running")
        return this.report(state, await waitingSinceMs(this.storage, this.item.body), stop?.message);
      try {
        return await this.run(sink, hasTime);
      } catch (error) {
        if (error instanceof Stop) await this.stop(error);
        else if (!(error instanceof Overtaken)) throw error;
      }
    }
  }

  private async run(sink: Sink, hasTime: () => boolean): Promise<Delivery> {
    let outage = await this.flush(sink, hasTime);
    let frontier: Frontier | undefined;
    let sinceMs = Number.POSITIVE_INFINITY;
    let more = true;
    while (more && hasTime() && (sink.buffersRounds || this.isFlushed())) {
      // One look at the stream serves a whole backlog.
      frontier ??= await this.options.findFrontier();
      ({ cutShort: more, waitingSinceMs: sinceMs } = await this.enqueue(sink, frontier));
      if (outage === undefined) outage = await this.flush(sink, hasTime);
      else await this.secure(sink);
    }

    if (more || !this.isFlushed()) sinceMs = await waitingSinceMs(this.storage, this.item.body);
    const waiting = more || !this.isFlushed() || sinceMs < Number.POSITIVE_INFINITY;
    if (frontier?.behind) sinceMs = Math.min(sinceMs, frontier.completeMs);
    return this.report(outage !== undefined ? "unavailable" : waiting ? "waiting" : "idle", sinceMs, outage);
  }

  private async enqueue(sink: Sink, frontier: Frontier) {
    const { storage, log, options } = this;
    const state = this.item.body;
    const last = state.round === undefined ? undefined : await this.round(state.round);
    const progress = last?.manifest.progress;
    const kept = this.working?.after === (state.round ?? state.incarnation) ? this.working.tables : undefined;
    const working = kept ?? (await WorkingTables.load(storage, options.rules, options.source, progress));
    this.working = undefined;

    const attempt = await buildRound({ ...options, log, sink, working, state, progress, frontier });
    if (attempt.built) {
      if (last && !this.isFlushed()) await indexRound(storage, last);
      await this.commit(attempt.built);
    }
    this.working = { after: this.item.body.round ?? state.incarnation, tables: working };
    return attempt;
  }

  private async commit(built: Built): Promise<void> {
    const { round, counts } = built;
    const state = this.item.body;
    await this.save({
      ...state,
      enqueued: round.number,
      round: round.key,
      checkpointTs: round.manifest.checkpointTs,
      counts: addCounts(state.counts, counts),
      epoch: state.newEpoch ? state.epoch + 1 : state.epoch,
      newEpoch: undefined,
    });
    this.lastRound = round;
    this.counts = addCounts(this.counts, counts);
    this.options.onEnqueued?.(built);
  }

  /** What must follow each commit, before the next: the item will then no longer name this round. */
  private async secure(sink: Sink): Promise<void> {
    if (this.isFlushed()) return;
    const round = await this.round(this.item.body.round as string);
    await indexQuarantine(this.storage, round);
    if (round.manifest.progress.family === sink.family) await sink.archive?.(round);
  }

  /** Publishes the rounds that are enqueued. Returns the reason if the sink is down. */
  private async flush(sink: Sink, hasTime: () => boolean): Promise<string | undefined> {
    await this.secure(sink);
    while (!this.isFlushed()) {
      const round = await this.nextToFlush();
      if (round.manifest.progress.family !== sink.family) throw otherFamily(round, sink);
      const result = await sink.publish(round, BigInt(this.item.body.thresholdTs));
      if (result.outcome === "unavailable") return result.reason;
      if (result.outcome === "restart") await this.restart(result.failedTs);
      else await this.acknowledge(round);
      if (!hasTime()) break;
    }
    return undefined;
  }

  private async nextToFlush(): Promise<Round> {
    const { incarnation, flushed, enqueued, round } = this.item.body;
    const key = flushed + 1 === enqueued ? round : await indexedRoundKey(this.storage, incarnation, flushed + 1);
    if (key === undefined) throw damaged(`Round ${flushed + 1} of changefeed ${this.id}`);
    return key === round ? this.round(key) : loadRound(this.storage, key);
  }

  /** Conditional on the round's number alone, so that a pause in between does not make it be sent again. */
  private async acknowledge({ incarnation, number, manifest, forgetParts }: Round): Promise<void> {
    forgetParts();
    const isNext = (state: ChangefeedState) => state.incarnation === incarnation && state.flushed === number - 1;
    const flushed = (state: ChangefeedState) => ({ ...state, flushed: number, flushedTs: manifest.checkpointTs });
    const saved = await saveState(this.storage, this.id, this.item, flushed(this.item.body));
    if (saved) {
      this.item = saved;
      return;
    }
    await updateState(this.storage, this.id, (state) => (isNext(state) ? flushed(state) : state));
    throw new Overtaken();
  }

  private async restart(failedTs: bigint): Promise<void> {
    const state = this.item.body;
    if (failedTs < BigInt(state.thresholdTs)) {
      throw new Stop(
        "sink-refused",
        `The transaction at commit-ts ${failedTs} met a duplicate key even with its updates split.`,
        "Bring the replica's rows and unique keys in line with the source, and resume.",
      );
    }
    const thresholdTs = raisedThreshold(this.storage, state, failedTs);
    await this.save({ ...state, thresholdTs, counts: addCounts(state.counts, { restarts: 1 }) });
    this.counts.restarts++;
    this.storage.runtime.log.warn("A duplicate key restarted the changefeed with a new threshold.", {
      changefeed: this.id,
      failedTs: String(failedTs),
      thresholdTs,
    });
  }

  /** A stale invocation's reason may be stale too, so it is kept only if nothing has been written since. */
  private async stop({ code, message }: Stop): Promise<void> {
    await saveState(this.storage, this.id, this.item, { ...this.item.body, state: "stopped", stop: { code, message } });
  }

  private async save(state: ChangefeedState): Promise<void> {
    const saved = await saveState(this.storage, this.id, this.item, state);
    if (!saved) throw new Overtaken();
    this.item = saved;
  }

  private async round(key: string): Promise<Round> {
    if (this.lastRound?.key !== key) this.lastRound = await loadRound(this.storage, key);
    return this.lastRound;
  }

  private isFlushed(): boolean {
    return this.item.body.flushed === this.item.body.enqueued;
  }

  private report(outcome: Delivery["outcome"], sinceMs: number, reason: string | undefined): Delivery {
    const lagMs = Math.max(0, this.storage.runtime.nowMs() - sinceMs);
    return { outcome, reason, state: this.item.body, counts: this.counts, lagMs };
  }
}

function otherFamily({ number, manifest }: Round, sink: Sink): Stop {
  return new Stop(
    "sink-conflict",
    `Round ${number} was encoded for a ${manifest.progress.family} sink, and the sink is now a ${sink.family} one.`,
    "Put the earlier sink-uri back and resume, or give the new sink a changefeed of its own.",
  );
}
