/** One invocation's hold on a changefeed's item. Each step is a conditional write, so a stale one changes nothing. */

import { isDeepStrictEqual } from "node:util";
import { Stop } from "../base/errors.ts";
import { sourcesOf } from "../config/sources.ts";
import type { Storage } from "../log/log.ts";
import type { TableName } from "../schema/table.ts";
import { addCounts } from "../transform/counts.ts";
import type { Outcomes } from "./build-round.ts";
import type { Round } from "./rounds.ts";
import {
  type ChangefeedState,
  loadState,
  Overtaken,
  raisedThreshold,
  type StateItem,
  saveState,
  updateState,
  withNextEpoch,
} from "./state.ts";

export class ChangefeedItem {
  private readonly storage: Storage;
  private item: StateItem;

  private constructor(storage: Storage, item: StateItem) {
    this.storage = storage;
    this.item = item;
  }

  /** Creates it for a changefeed that has not run yet. */
  static async load(storage: Storage, id: string): Promise<ChangefeedItem> {
    const item = (await loadState(storage, id)) ?? (await updateState(storage, id, (state) => state));
    return new ChangefeedItem(storage, item);
  }

  get state(): ChangefeedState {
    return this.item.body;
  }

  get isFlushed(): boolean {
    return this.state.flushed === this.state.enqueued;
  }

  /** Tells commands and the sweep, which do not have the configuration. */
  async noteSources(sources: readonly string[]): Promise<void> {
    if (!isDeepStrictEqual(sourcesOf(this.state), sources)) await this.save({ ...this.state, sources });
  }

  async commit({ number, key, manifest }: Round, outcomes: Outcomes): Promise<void> {
    const { channel, counts, staleTables, warning, endsEpoch } = outcomes;
    const { state } = this;
    await this.save({
      ...(endsEpoch ? withNextEpoch(state, channel) : state),
      enqueued: number,
      round: key,
      checkpointTs: manifest.checkpointTs,
      counts: addCounts(state.counts, counts),
      staleTables,
      keptMarks: undefined,
      former: undefined,
      lacking: undefined,
      accepted: undefined,
      warning,
    });
  }

  /** Says whether this view of the item is still good. */
  keepPlace(round: Round, mark: unknown, spentMs: number): Promise<boolean> {
    return this.whileNext(round, (state) => ({ ...state, bookmark: { round: round.number, mark, spentMs } }));
  }

  async markFlushed(round: Round, roundBytes: number | undefined, tables: readonly TableName[] = []): Promise<void> {
    const flushed = { flushed: round.number, flushedTs: round.manifest.checkpointTs, bookmark: undefined, roundBytes };
    const found = tables.map((table) => ({ table, sinceMs: this.storage.runtime.nowMs() }));
    const lacking = ({ lacking }: ChangefeedState) => (found.length > 0 ? [...(lacking ?? []), ...found] : lacking);
    if (!(await this.whileNext(round, (state) => ({ ...state, ...flushed, lacking: lacking(state) }))))
      throw new Overtaken();
  }

  /** Moves the threshold above a transaction that met a duplicate key. */
  async restart(failedTs: bigint): Promise<void> {
    const { state } = this;
    if (failedTs < BigInt(state.thresholdTs)) {
      throw new Stop(
        "sink-refused",
        `The transaction at commit-ts ${failedTs} met a duplicate key even with its updates split.`,
        "Bring the replica's rows and unique keys in line with the source, and resume.",
      );
    }
    const thresholdTs = raisedThreshold(this.storage, state, failedTs);
    await this.save({ ...state, thresholdTs, counts: addCounts(state.counts, { restarts: 1 }) });
    this.storage.runtime.log.warn("A duplicate key restarted the changefeed with a new threshold.", {
      changefeed: this.item.sort,
      failedTs: String(failedTs),
      thresholdTs,
    });
  }

  /** Has the rounds from this one on published again, below the threshold: a backup may hold some of their rows. */
  async rewind(number: number): Promise<void> {
    const { state, storage } = this;
    await this.save({
      ...state,
      flushed: number - 1,
      thresholdTs: raisedThreshold(storage, state, BigInt(state.checkpointTs)),
    });
    storage.runtime.log.warn(
      `The sink has lost changes, so rounds ${number} to ${state.enqueued} are published again.`,
      {
        changefeed: this.item.sort,
      },
    );
  }

  /** A stale invocation's reason may be stale too, so it is kept only if nothing has been written since. */
  async stop({ code, message, channel }: Stop): Promise<void> {
    const stop =
      channel === undefined ? { code, message } : { code, message: `In source ${channel}: ${message}`, channel };
    await this.trySave({ ...this.state, state: "stopped", stop });
  }

  /** Conditional on the round's number alone, so that a pause in between does not make anything be sent again. */
  private async whileNext(round: Round, change: (state: ChangefeedState) => ChangefeedState): Promise<boolean> {
    const isNext = (state: ChangefeedState) =>
      state.incarnation === round.incarnation && state.flushed === round.number - 1;
    if (isNext(this.state) && (await this.trySave(change(this.state)))) return true;
    await updateState(this.storage, this.item.sort, (state) => (isNext(state) ? change(state) : state));
    return false;
  }

  private async save(state: ChangefeedState): Promise<void> {
    if (!(await this.trySave(state))) throw new Overtaken();
  }

  private async trySave(state: ChangefeedState): Promise<boolean> {
    const saved = await saveState(this.storage, this.item.sort, this.item, state);
    if (saved) this.item = saved;
    return saved !== undefined;
  }
}
