/**
 * A place in the source's history. Each part is an integer that a double holds exactly.
 * Decoders use the constructor: V8 keeps reshaping a literal whose numbers are now small and now large.
 */
export class Position {
  /** A binlog's file number, or the milliseconds of a TSO. */
  readonly high: number;
  /** The offset in that file, or the TSO's logical counter. */
  readonly low: number;
  /** The change's place among those that share `high` and `low`, or UNNUMBERED where the producer gives none. */
  readonly step: number;

  constructor(high: number, low: number, step: number) {
    this.high = high;
    this.low = low;
    this.step = step;
  }
}

export const UNNUMBERED = -1;

const LOGICAL_BITS = 18n;

export function comparePositions(a: Position, b: Position): number {
  return a.high - b.high || a.low - b.low || a.step - b.step;
}

/** A TSO is TiDB's timestamp, `(unix ms << 18) + logical`. Commit-ts, versions and thresholds are all TSOs. */
export function tsoAt(unixMs: number, logical = 0): bigint {
  return (BigInt(Math.floor(unixMs)) << LOGICAL_BITS) + BigInt(logical);
}

export function tsoMs(tso: bigint): number {
  return Number(tso >> LOGICAL_BITS);
}

export function tsoPosition(tso: bigint, step = UNNUMBERED): Position {
  return new Position(tsoMs(tso), Number(BigInt.asUintN(Number(LOGICAL_BITS), tso)), step);
}
