/**
 * What a sink adds so that lanes can share its work. A lane is another process with the same configuration and no
 * state. It may die, run twice or answer late. Briefs, pieces, jobs and answers are data that `v8.serialize` can copy.
 */
import type { RowEvent, TableVersion } from "../schema/events.ts";
import type { LineWriter } from "../transform/deferred/express.ts";

/** Names a run of bytes in a stored round. A lane's objects have names, and the round's own have numbers. */
export type Part = readonly [object: number | string, offset: number, length: number];

/** The lane's side. */
export interface LaneWork<Brief = unknown, Piece = unknown, Job = unknown, Answer = unknown> {
  beginShare(round: NewShare, briefs: ReadonlyMap<TableVersion, Brief>): Promise<ShareWriter<Piece>>;
  publishShare(job: Job, round: SharedRound): Promise<Answer>;
}

export interface NewShare {
  /** The one reading of the clock that the round's output may depend on. */
  readonly nowMs: number;
  /** Takes ownership of finished bytes, to be stored with the round. */
  addPart(bytes: Buffer): Part;
}

/** Takes whole transactions, with one version of each table. */
export interface ShareWriter<Piece> {
  readonly lineWriter?: LineWriter | undefined;
  row(event: RowEvent, seq: number): void;
  drain(): Promise<void>;
  /** In the order in which the tables first came. */
  finish(): Encoded<Piece>[];
}

export interface Encoded<Piece = unknown> {
  readonly table: TableVersion;
  /** The commit-ts of its first row. */
  readonly firstTs: bigint;
  readonly piece: Piece;
}

/** The side of a round's writer. */
export interface Adopter<Brief = unknown, Piece = unknown> {
  /** What a lane must know of the sink's state, to encode the table's next rows. Asking changes nothing. */
  brief(table: TableVersion): Brief;
  /** Stands for a call of `row` for each row in the piece. */
  adopt(encoded: Encoded<Piece>): void;
}

export interface SharedRound {
  read(part: Part): Promise<Buffer>;
  /** If the round has been published without this lane, has it take back what nobody will name, and throws. */
  requireOpen(takeBack: () => Promise<void>): Promise<void>;
}

/** The side of `publish`. */
export interface Publishers<Job = unknown, Answer = unknown> {
  readonly count: number;
  /** How many lanes this much is worth. */
  sharesFor(bytes: number): number;
  /** A job that its lane fails to do is done in this process. None is still awaited when this throws. */
  run(jobs: readonly Job[]): Promise<Answer[]>;
}
