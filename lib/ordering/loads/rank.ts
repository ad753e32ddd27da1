/**
 * Where rows that were read from a table stand among its streamed changes. That is the position at which they were
 * read, where the producer gives one. Otherwise they rank below whatever the stream has changed since the read began.
 */
import type { LoggedChange } from "../../log/logged-change.ts";
import type { LoadPart } from "../../model/change.ts";
import { comparePositions, type Position } from "../../model/position.ts";

/** How far the clocks of a producer and of its source are taken to differ. */
export const CLOCK_SKEW_MS = 60_000;
/** The same for two times that the source has stamped, perhaps in whole seconds. */
export const STAMP_MS = 1500;

export interface Rank {
  readAt?: Position | undefined;
  /** When the read began, by the producer's clock; 0 where unknown. */
  startMs: number;
  /** When the first word of it arrived. */
  arrivalMs: number;
  /** Nothing had been streamed, so no reset would show if a lower position were that of another server. */
  opensEpoch?: boolean | undefined;
  /** The highest change that has been placed before it. All below that precede it too, whenever they arrived. */
  seenThrough?: Position | undefined;
}

/** What ranking needs to know of a streamed change. */
export type Stamp = Pick<LoggedChange, "position" | "commitMs" | "firstArrivalMs">;

/** For any part of a snapshot, taken by itself. */
export function rankOf(change: LoggedChange): Rank {
  const { readAt, readMs } = change.load as LoadPart;
  return { readAt, startMs: readMs, arrivalMs: change.firstArrivalMs };
}

/** Whether the read is sure to have seen the change. */
export function precedes({ position, commitMs, firstArrivalMs }: Stamp, rank: Rank): boolean {
  const { readAt, seenThrough, startMs, arrivalMs, opensEpoch } = rank;
  if (position && readAt) return compareOffsets(position, readAt) < 0 && !(opensEpoch && commitMs > startMs + STAMP_MS);
  if (position && seenThrough && comparePositions(position, seenThrough) <= 0) return true;
  return firstArrivalMs < arrivalMs && (startMs === 0 || mayBeOlder({ commitMs }, startMs));
}

/** Without a position, that is wider than `precedes`: a change can arrive after a read that saw it. */
export function mayHaveSeen(rank: Rank, change: Stamp): boolean {
  return rank.readAt ? precedes(change, rank) : mayBeOlder(change, rank.startMs);
}

/** The same for a read that is long past, whose position may be that of another server. */
export function mayComeAfter(read: Rank | undefined, change: Stamp): read is Rank {
  return read !== undefined && change.commitMs <= read.startMs + CLOCK_SKEW_MS && mayHaveSeen(read, change);
}

/** Whether a change is no later than a read, if the two clocks agree. Either may count whole seconds. */
export function mayBeOlder({ commitMs }: Pick<Stamp, "commitMs">, readMs: number): boolean {
  return Math.floor(commitMs / 1000) * 1000 <= readMs;
}

/** A read's position has no step: it lies between two events. */
export function compareOffsets(a: Position, b: Position): number {
  return a.high - b.high || a.low - b.low;
}
