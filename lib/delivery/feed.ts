/** A changefeed as one invocation works on it: its item, its sink, and its rounds in storage. */
import { damaged, Stop } from "../base/errors.ts";
import { MemoryBudget } from "../base/memory-budget.ts";
import type { ChangefeedConfig } from "../config/config.ts";
import { type ChangeLog, type Storage, storageOf } from "../log/log.ts";
import { NEW_EPOCH } from "../ordering/epoch.ts";
import type { Rules } from "../rules/rules.ts";
import type { TableName } from "../schema/table.ts";
import type { PublishResult, Sink } from "../sinks/sink.ts";
import { addCounts, noCounts } from "../transform/counts.ts";
import { RoundBookmark } from "./bookmark.ts";
import type { Outcomes } from "./build-round.ts";
import { Catalogs } from "./catalogs.ts";
import type { ChangefeedItem } from "./item.ts";
import type { Crew } from "./lanes/crew.ts";
import { heldBytesIn, progressOf } from "./progress.ts";
import { indexQuarantine } from "./quarantine.ts";
import { nextRoundBytes } from "./round-size.ts";
import type { RoundStart } from "./round-start.ts";
import { indexedRoundKey, indexRound, loadRound, oldestIndexedRound, type Round } from "./rounds.ts";
import { Overtaken } from "./state.ts";
import type { Connectors, Turn } from "./turns.ts";

/** A round of the default size and its output, with room to spare. */
const ROUND_MEMORY_BYTES = 112 << 20;

export interface FeedOptions {
  readonly storage: Storage;
  readonly changefeed: ChangefeedConfig;
  readonly rules: Rules;
  /** Left out where there is one lane. */
  readonly crew?: Crew | undefined;
  readonly roundMemoryBytes?: number;
  /** Told of each round once it is committed. */
  readonly onEnqueued?: (
    committed: Pick<Outcomes, "channel" | "counts" | "tallies"> & { readonly round: Round },
  ) => void;
}

/** What a process keeps between invocations, to spare reading it again. */
export interface Remembered {
  readonly log: ChangeLog;
  readonly connectors: Connectors;
  round?: Round;
  working?: { readonly after: string; readonly catalogs: Catalogs } | undefined;
}

export class Feed {
  readonly item: ChangefeedItem;
  readonly sink: Sink;
  /** What has been committed through this object. */
  counts = noCounts();
  private readonly options: FeedOptions;
  private readonly remembered: Remembered;

  constructor(options: FeedOptions, remembered: Remembered, item: ChangefeedItem, sink: Sink) {
    this.options = options;
    this.remembered = remembered;
    this.item = item;
    this.sink = sink;
  }

  get takesRound(): boolean {
    return this.sink.buffersRounds || this.item.isFlushed;
  }

  /** A slow sink gains nothing by it, and resizes each round. A huge transaction needs the memory for itself. */
  get mayBuildAhead(): boolean {
    const heldBytes = heldBytesIn(this.remembered.round?.manifest.progress);
    const isUsual = this.item.state.roundBytes === undefined && heldBytes <= this.options.changefeed.maxRoundBytes;
    return this.sink.encodesAhead === true && !this.item.isFlushed && isUsual;
  }

  async startRound({ source, channel, frontier }: Turn): Promise<RoundStart> {
    const { options, remembered, sink } = this;
    const { changefeed } = options;
    const { state } = this.item;
    const allProgress = (await this.lastRound())?.manifest.progress;
    const progress = progressOf(allProgress, channel);
    const kept = remembered.working?.after === (state.round ?? state.incarnation) ? remembered.working : undefined;
    // The round moves the catalogs, which are good afterwards only if it reaches `endRound`.
    remembered.working = undefined;
    const storage = storageOf(options.storage, source.name);
    const catalogs = kept?.catalogs ?? (await Catalogs.load(storage, progress?.tablesKey, state, options.rules, sink));
    const working = catalogs.of(source.name);
    working.rejoin(frontier);
    working.tables.turnTo(channel.connector);
    await working.open(source, progress?.dumpDigest, storage.runtime.log);
    return {
      ...{ channel, storage, source, changefeed, sink, state, progress, allProgress, working, catalogs, frontier },
      log: remembered.log.of(source.name),
      rules: working.rules,
      crew: options.crew,
      epoch: progress?.epoch ?? NEW_EPOCH,
      memory: new MemoryBudget(options.roundMemoryBytes ?? ROUND_MEMORY_BYTES),
    };
  }

  endRound({ catalogs }: RoundStart): void {
    const { round, incarnation } = this.item.state;
    this.remembered.working = { after: round ?? incarnation, catalogs };
  }

  async commit(round: Round, outcomes: Outcomes): Promise<void> {
    const { channel, counts, tallies } = outcomes;
    const needed = this.item.isFlushed && !this.sink.keepsProgress ? undefined : await this.lastRound();
    if (needed && !needed.manifest.emptied) await indexRound(this.options.storage, needed);
    await this.item.commit(round, outcomes);
    this.remembered.round = round;
    this.counts = addCounts(this.counts, counts);
    this.options.onEnqueued?.({ round, channel, counts, tallies });
    await this.completeCommit();
  }

  /** Lists the last round's quarantine and archives it. That must precede the next commit, also after a crash. */
  async completeCommit(): Promise<void> {
    const round = this.item.isFlushed ? undefined : await this.lastRound();
    if (!round) return;
    await indexQuarantine(this.options.storage, round);
    if (round.manifest.progress.family === this.sink.family) await this.sink.archive?.(round);
  }

  async nextToFlush(): Promise<Round> {
    const { storage, changefeed } = this.options;
    const { incarnation, flushed, enqueued, round: last } = this.item.state;
    const key = flushed + 1 === enqueued ? last : await indexedRoundKey(storage, incarnation, flushed + 1);
    if (key === undefined) throw damaged(`Round ${flushed + 1} of changefeed ${changefeed.id}`);
    const round = key === last ? ((await this.lastRound()) as Round) : await loadRound(storage, key);
    if (round.manifest.progress.family !== this.sink.family) throw otherFamily(round, this.sink);
    return round;
  }

  /** Goes on from the round's bookmark, and leaves it where the sink stopped. */
  async publish(round: Round, hasTime: () => boolean): Promise<PublishResult & { spentMs: number }> {
    const bookmark = new RoundBookmark(this.item, round, this.options.storage.runtime, hasTime);
    const lanes = this.options.crew?.publishers({ ...this.options, sink: this.sink }, round);
    const result = await this.sink.publish(
      lanes ? { ...round, lanes } : round,
      BigInt(this.item.state.thresholdTs),
      bookmark,
    );
    if (result.outcome === "flushed") return { ...result, spentMs: bookmark.spentMs };
    await bookmark.save();
    if (bookmark.isOvertaken) throw new Overtaken();
    return { ...result, spentMs: bookmark.spentMs };
  }

  async markFlushed(round: Round, spentMs: number, lacking?: readonly TableName[]): Promise<void> {
    const { changefeed, storage } = this.options;
    const limit = this.item.state.roundBytes;
    const bytes = round.manifest.logBytes;
    const next = bytes ? nextRoundBytes(limit, changefeed.maxRoundBytes, { bytes, spentMs }) : limit;
    if (next !== undefined && limit === undefined)
      storage.runtime.log.warn("The sink is slow, so rounds are made smaller.", { changefeed: changefeed.id, spentMs });
    round.forgetParts();
    await this.item.markFlushed(round, next, lacking);
  }

  async restart(failedTs: bigint): Promise<void> {
    await this.item.restart(failedTs);
    this.counts.restarts++;
  }

  async roundToRecheck(): Promise<Round | undefined> {
    const round = this.sink.keepsProgress && this.item.isFlushed ? await this.lastRound() : undefined;
    return round?.manifest.progress.family === this.sink.family && !round.manifest.emptied ? round : undefined;
  }

  /** Goes back to the oldest round that the sink asks for and the sweep has left. If that is not enough, it will ask again. */
  async rewind(refused: Round, { fromRound, stop }: Extract<PublishResult, { outcome: "behind" }>): Promise<void> {
    const oldest = fromRound && (await oldestIndexedRound(this.options.storage, refused.incarnation, fromRound));
    if (!oldest || oldest >= refused.number) throw stop;
    await this.item.rewind(oldest);
  }

  private async lastRound(): Promise<Round | undefined> {
    const { remembered } = this;
    const key = this.item.state.round;
    if (key === undefined) return undefined;
    if (remembered.round?.key !== key) remembered.round = await loadRound(this.options.storage, key);
    return remembered.round;
  }
}

function otherFamily({ number, manifest }: Round, sink: Sink): Stop {
  return new Stop(
    "sink-conflict",
    `Round ${number} was encoded for a ${manifest.progress.family} sink, and the sink is now a ${sink.family} one.`,
    "Put the earlier sink-uri back and resume, or give the new sink a changefeed of its own.",
  );
}
