/**
 * A sink works in two steps. It first encodes a round, with no effect outside. Once the engine has stored and
 * committed that round, it publishes it: any number of times, from any process, with any later code or configuration.
 */

import type { Runtime } from "../base/runtime.ts";
import type { StaleMark } from "../model/stale.ts";
import type { DdlEvent, RowEvent, TableVersion } from "../schema/events.ts";
import type { TableName } from "../schema/table.ts";
import type { OpenObjectStore, ReadSecret } from "../stores/stores.ts";
import type { LineWriter } from "../transform/deferred/express.ts";
import type { LoadWriter } from "../transform/load-writer.ts";
import type { SplitPolicy, WHEN_PUBLISHING } from "../transform/split.ts";
import type { Adopter, LaneWork, NewShare, Part, Publishers } from "./shares.ts";

export type { Part };

/** `Plan` and `State` are plain JSON data, and each carries a format number. */
export interface Sink<Plan = unknown, State = unknown> {
  /** Stored with each round: only a sink of the same family can publish it. */
  readonly family: string;
  readonly splitPolicy: SplitPolicy | typeof WHEN_PUBLISHING;
  /** The format can tell an absent column from NULL. Otherwise a partial update is refused. */
  readonly takesPartialUpdates: boolean;
  /** It runs DDL and foreign keys, and so repeats what those do to rows without a record. */
  readonly runsDdl?: boolean;
  /** It has been told to make the tables that it lacks, and gives them no foreign keys. */
  readonly createsTables?: boolean;
  /** Rounds go on being committed while earlier ones wait to be published. */
  readonly buffersRounds: boolean;
  /** Encoding needs nothing that `publish` writes or keeps, so a round is built while the one before is published. */
  readonly encodesAhead?: boolean;
  /** Publishing is mostly waiting, so `run` goes on reading its input meanwhile. */
  readonly waitsOnServer?: boolean;
  /** It knows what it has had, and says if it is "behind". So it is given its last round again whenever work begins. */
  readonly keepsProgress?: boolean;
  /** Set where lanes can share its work. Its writers then have an `adopter`. */
  readonly laneWork?: LaneWork;

  /** Asks for a round even if nothing has changed, for work that comes with time. */
  wantsRound?(state: State, nowMs: number): boolean;
  /** Asked as a replay starts. Only for a sink that refuses a replay of what its tables have. */
  hasTables?(): Promise<boolean>;
  beginRound(round: NewRound<State>): Promise<RoundWriter<Plan, State>>;
  /** Called, at least once and in order, for each committed round before the next is committed or it is published. */
  archive?(round: StoredRound<Plan>): Promise<void>;
  /** Resolves as "flushed" only when all of the round is acknowledged. Throws `Stop` for what cannot succeed. */
  publish(round: StoredRound<Plan>, thresholdTs: bigint, bookmark: Bookmark): Promise<PublishResult>;
  close(): Promise<void>;
}

export type PublishResult =
  /** `lacking` are its tables that did not have the row of a partial update. They are marked stale. */
  | { outcome: "flushed"; lacking?: readonly TableName[] }
  /** Gave way when the bookmark said so. */
  | { outcome: "unfinished" }
  /** Asks for a new threshold above this transaction, and then for the round again. */
  | { outcome: "restart"; failedTs: bigint }
  /** It lacks earlier rounds, as after a restore from a backup. It asks for them from `fromRound` on, or else for `stop`. */
  | { outcome: "behind"; fromRound: number | undefined; stop: Error }
  /** Down for now, after the sink's own retries. */
  | { outcome: "unavailable"; reason: string };

/** How far a round has been published. It outlives the process, so a round too large for one invocation still ends. */
export interface Bookmark<Mark = unknown> {
  /** One that was given to `advance` for this round: the latest, or after a crash an earlier one. */
  readonly mark: Mark | undefined;
  /** Call it often, with plain JSON data that says what is acknowledged. `false` asks the sink to give way. */
  advance(mark: Mark): Promise<boolean>;
  /** For a mark that no longer holds. Not even a crash brings it back. */
  forget(): Promise<void>;
}

/** For publishing a round in one go, outside a changefeed. */
export const NO_BOOKMARK: Bookmark = { mark: undefined, advance: async () => true, forget: async () => {} };

export interface NewRound<State> extends NewShare {
  /** What the previous round's `finish` returned; `undefined` in a changefeed's first round, or after a replay. */
  readonly state: State | undefined;
  /** Set where the changefeed has been told to start afresh from this commit-ts. */
  readonly replayFromTs?: bigint | undefined;
  /** The round before went to a sink of another family, so whatever this one holds already has missed changes. */
  readonly followsOtherSink?: boolean;
}

/**
 * Takes events in delivery order. It keeps its memory bounded by handing finished bytes to `addPart` as it goes.
 * `row` may throw a `Refusal`, and must then have written nothing of that row. Anything may throw `Stop`.
 */
export interface RoundWriter<Plan, State> extends LoadWriter {
  /** The sink has been pointed at a place that has none of the earlier rounds. */
  readonly startsAfresh?: boolean;
  readonly adopter?: Adopter;
  /** Set where it can take finished lines in place of some of its rows. */
  readonly lineWriter?: LineWriter | undefined;
  /** `seq` is the row's place in its transaction, from 0. */
  row(event: RowEvent, seq: number): void;
  ddl(event: DdlEvent): void;
  /** A selector has hidden columns of a table, which may have no row for a long time. The version is a new commit-ts. */
  redefine?(table: TableVersion): void;
  /** Called before `finish`, with all of the changefeed's marks, in a round that has changed them. */
  stale?(marks: readonly StaleMark[]): void;
  /** Awaited every thousand rows or so, also inside a transaction, for work that cannot be done synchronously. */
  drain?(): Promise<void>;
  /** `checkpointTs` is the last commit-ts assigned, in this round or before; 0 if there has been none. */
  finish(checkpointTs: bigint): Promise<{ plan: Plan; state: State }>;
}

export interface StoredRound<Plan> {
  readonly changefeed: string;
  /** Changes when the changefeed is created anew or replayed from an earlier point. */
  readonly incarnation: string;
  /** Counts from 1 within an incarnation, without gaps. */
  readonly number: number;
  readonly checkpointTs: bigint;
  readonly plan: Plan;
  /** Set where the changefeed has more than one. */
  readonly lanes?: Publishers | undefined;
  read(part: Part): Promise<Buffer>;
}

export interface SinkEnvironment {
  readonly changefeed: string;
  readonly runtime: Runtime;
  readonly openStore: OpenObjectStore;
  readonly readSecret: ReadSecret;
  /** Fires shortly before a Lambda's deadline. */
  readonly signal?: AbortSignal;
}
