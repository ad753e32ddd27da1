/** A changefeed's one item. Every step of its life is one conditional write to it; bulky state is in its last round. */

import { requireFormat, type StopCode } from "../base/errors.ts";
import type { Storage } from "../log/log.ts";
import { type Channel, channelName, DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import { tsoAt } from "../model/position.ts";
import type { StaleMark } from "../model/stale.ts";
import type { Item } from "../stores/stores.ts";
import { type Counts, noCounts } from "../transform/counts.ts";

const FORMAT = 1;
const PARTITION = "changefeeds";
const FLUSHING: readonly (keyof ChangefeedState)[] = ["flushed", "flushedTs", "bookmark"];

/** Timestamps are TSOs in decimal, since they pass 2^53. */
export interface ChangefeedState {
  readonly format: number;
  /** Changes when the changefeed is replayed from an earlier point. */
  readonly incarnation: string;
  readonly state: "running" | "paused" | "stopped";
  /** `channel` names the one whose round could not be built. */
  readonly stop?: { readonly code: StopCode; readonly message: string; readonly channel?: string } | undefined;
  /** Those that it read when it last ran. Left out for the default source alone. */
  readonly sources?: readonly string[] | undefined;
  readonly thresholdTs: string;
  /** Set by `resume --from`, and then used in place of the configured `start-ts`. */
  readonly startTs?: string | undefined;
  /** Count position resets: the default source's, and those of other channels by name. */
  readonly epoch: number;
  readonly otherEpochs?: readonly (readonly [channel: string, epoch: number])[] | undefined;
  /** Asks a channel's next round to end its epoch. `true` stands for the default source. */
  readonly newEpoch?: boolean | string | undefined;
  /** The number of the last round committed, its key, and the last commit-ts assigned by then. */
  readonly enqueued: number;
  readonly round?: string | undefined;
  readonly checkpointTs: string;
  /** The number of the last round that the sink has acknowledged, and its checkpoint. */
  readonly flushed: number;
  readonly flushedTs: string;
  /** How far the sink has come with the next round, and the time that took. */
  readonly bookmark?: { readonly round: number; readonly mark: unknown; readonly spentMs: number } | undefined;
  /** A lower `max-round-bytes`, while the sink is too slow for the configured one. */
  readonly roundBytes?: number | undefined;
  readonly counts: Counts;
  /** How many of the `filtered` were discarded from quarantine. */
  readonly discarded?: number | undefined;
  /** How many tables are marked. The marks are stored with the catalog. */
  readonly staleTables?: number | undefined;
  /** Marks from before `startTs`, which a replay will not find again. The first round takes them over. */
  readonly keptMarks?: readonly Omit<StaleMark, "reason">[] | undefined;
  /** What `resume --from` has left behind, until the first round commits. */
  readonly former?: Former | undefined;
  /** Tables, as the sink names them, in which it has found a row missing. The next round marks them. */
  readonly lacking?: readonly Pick<StaleMark, "table" | "sinceMs">[] | undefined;
  /** Lists of table patterns, whose marks the next round clears: in all sources, or in one. */
  readonly accepted?: readonly (readonly string[] | { source: string; patterns: readonly string[] })[] | undefined;
  /** What is wrong with the stream as a whole. */
  readonly warning?: string | undefined;
}

export type StateItem = Item<ChangefeedState>;

/** Someone else has written the item, so this view of it is out of date. */
export class Overtaken extends Error {}

/** What was known of the sink's tables before a replay. It still holds if the replay goes on with those tables. */
interface Former {
  readonly incarnation: string;
  readonly tablesKey: string;
  readonly reachedTs: string;
  /** The marks that are not among `keptMarks`. */
  readonly laterMarks?: ChangefeedState["keptMarks"];
}

export function newState({ runtime }: Storage, thresholdTs = tsoAt(runtime.nowMs())): ChangefeedState {
  return {
    format: FORMAT,
    incarnation: runtime.uniqueId(),
    state: "running",
    thresholdTs: String(thresholdTs),
    epoch: 0,
    enqueued: 0,
    checkpointTs: "0",
    flushed: 0,
    flushedTs: "0",
    counts: noCounts(),
  };
}

/** Whether a replay starts beyond all that was delivered before it, and so finds nothing again. */
export function repeatsNothing({ former, startTs }: Pick<ChangefeedState, "former" | "startTs">): boolean {
  return former !== undefined && BigInt(startTs ?? 0) > BigInt(former.reachedTs);
}

export function epochOf(state: ChangefeedState, channel: Partial<Channel>): number {
  const name = channelName(channel);
  return name === DEFAULT_SOURCE_NAME ? state.epoch : (new Map(state.otherEpochs).get(name) ?? 0);
}

export function isAskedToEndEpoch({ newEpoch }: ChangefeedState, channel: Partial<Channel>): boolean {
  return (newEpoch === true ? DEFAULT_SOURCE_NAME : newEpoch) === channelName(channel);
}

export function withNextEpoch(state: ChangefeedState, channel: Channel): ChangefeedState {
  const [name, epoch] = [channelName(channel), epochOf(state, channel) + 1];
  return {
    ...state,
    ...(name === DEFAULT_SOURCE_NAME ? { epoch } : { otherEpochs: [...new Map(state.otherEpochs).set(name, epoch)] }),
    newEpoch: isAskedToEndEpoch(state, channel) ? undefined : state.newEpoch,
  };
}

/** The present, but never lower than before, nor at or below `above`. */
export function raisedThreshold({ runtime }: Storage, state: ChangefeedState, above = 0n): string {
  const candidates = [tsoAt(runtime.nowMs()), BigInt(state.thresholdTs), above + 1n];
  return String(candidates.reduce((highest, tso) => (tso > highest ? tso : highest)));
}

/** Publishing can also raise the threshold, find rows lacking and make rounds smaller, all of which shape the next round. */
export function differsOnlyInFlushing(before: ChangefeedState, after: ChangefeedState): boolean {
  const fields = Object.keys({ ...before, ...after }) as (keyof ChangefeedState)[];
  return fields.every((field) => before[field] === after[field] || FLUSHING.includes(field));
}

export async function loadState({ items }: Storage, id: string): Promise<StateItem | undefined> {
  const item = await items.get<ChangefeedState>({ partition: PARTITION, sort: id });
  return item && checked(item);
}

export async function loadStates({ items }: Storage): Promise<StateItem[]> {
  return (await items.query<ChangefeedState>(PARTITION)).map(checked);
}

/** Gives `undefined` if anyone has written since `current` was read: a stale invocation can change nothing. */
export async function saveState(
  { items, runtime }: Storage,
  id: string,
  current: StateItem | undefined,
  body: ChangefeedState,
): Promise<StateItem | undefined> {
  const item = { partition: PARTITION, sort: id, revision: runtime.uniqueId(), body };
  return (await items.put(item, current?.revision)) === "written" ? item : undefined;
}

/** Applies `change` to the latest state until that is written. Returning the state as it is writes nothing. */
export async function updateState(
  storage: Storage,
  id: string,
  change: (state: ChangefeedState) => ChangefeedState,
  known?: StateItem,
): Promise<StateItem> {
  for (let current = known ?? (await loadState(storage, id)); ; current = await loadState(storage, id)) {
    const next = change(current?.body ?? newState(storage));
    const saved = next === current?.body ? current : await saveState(storage, id, current, next);
    if (saved) return saved;
  }
}

function checked(item: StateItem): StateItem {
  requireFormat(`The item of changefeed ${item.sort}`, item.body.format, FORMAT);
  return item;
}
