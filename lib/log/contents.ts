/** What a segment's item says about it, so that a search of the log can pass over most segments unread. */

import { hashText } from "../base/hash.ts";
import type { Shape } from "../model/change.ts";
import type { Position } from "../model/position.ts";
import { Cells, type Row } from "../model/row.ts";
import { tableId } from "../schema/table.ts";
import { type Entries, Flag } from "./entries.ts";

/** Keeps an item within one write unit or so. */
const MAX_LISTED_TABLES = 24;
const RANKED_BYTES = 6;

export interface Contents {
  readonly count: number;
  readonly bytes: number;
  readonly firstArrivalMs: number;
  readonly lastArrivalMs: number;
  /** Left out where no entry has a position. */
  readonly lowest?: Position | undefined;
  readonly highest?: Position | undefined;
  /** A hash of each table in it; left out where it could concern any table. */
  readonly tables?: readonly number[] | undefined;
  /** Left out where it has no snapshot rows. */
  readonly snapshots?: readonly SnapshotRange[] | "any" | undefined;
  /** Set where it has no streamed change. */
  readonly onlySnapshots?: true | undefined;
}

type SnapshotRange = [table: number, lowestRank: number, highestRank: number];

export function tableHash(shape: Pick<Shape, "database" | "table">): number {
  return hashText(tableId(shape.database, shape.table)) % 2 ** 32;
}

export function positionRange(entries: Entries, count: number): Pick<Contents, "lowest" | "highest"> {
  const { lowest, highest } = extremesOf(entries, count);
  return lowest < 0 ? {} : { lowest: entries.position(lowest), highest: entries.position(highest) };
}

/** The entries with the lowest and the highest position, or -1. */
function extremesOf(entries: Entries, count: number) {
  const found = { lowest: -1, highest: -1 };
  for (let entry = 0; entry < count; entry++) {
    if (!entries.has(entry, Flag.positioned)) continue;
    if (found.lowest < 0) found.lowest = found.highest = entry;
    else if (entries.compare(entry, found.highest) >= 0) found.highest = entry;
    else if (entries.compare(entry, found.lowest) < 0) found.lowest = entry;
  }
  return found;
}

export function tableHashes(shapes: readonly Shape[], hasDdl: boolean): number[] | undefined {
  return hasDdl || shapes.length > MAX_LISTED_TABLES ? undefined : [...new Set(shapes.map(tableHash))];
}

/**
 * A load walks each table in key order, and the key is nearly always the first column. So the ranges of different
 * segments hardly overlap, and looking for a resent row does not mean reading the whole load again.
 */
export class SnapshotRanges {
  private readonly ranges = new Map<Shape, SnapshotRange>();
  private readonly cells = new Cells();

  add(shape: Shape, row: Row): void {
    const rank = rankOf(this.cells.load(row));
    const range = this.ranges.get(shape);
    if (!range) this.ranges.set(shape, [tableHash(shape), rank, rank]);
    else if (rank < range[1]) range[1] = rank;
    else if (rank > range[2]) range[2] = rank;
  }

  overlaps(other: Contents["snapshots"]): boolean {
    if (!other || this.ranges.size === 0) return false;
    if (other === "any") return true;
    return [...this.ranges.values()].some(([table, low, high]) =>
      other.some((range) => range[0] === table && range[1] <= high && low <= range[2]),
    );
  }

  finish(): Contents["snapshots"] {
    if (this.ranges.size === 0) return undefined;
    return this.ranges.size > MAX_LISTED_TABLES ? "any" : [...this.ranges.values()];
  }
}

/** Rises with the first cell: its value if it is a count, else its first few bytes. Equal rows rank alike. */
function rankOf(cells: Cells): number {
  const start = cells.start(0);
  const end = cells.end(0);
  let count = 0;
  for (let at = start; at < end && count >= 0; at++) {
    const digit = (cells.bytes[at] as number) - 0x30;
    count = digit >= 0 && digit <= 9 ? count * 10 + digit : -1;
  }
  // Large ids are scaled down to what every store holds exactly.
  if (count >= 0) return count < 2 ** 50 ? count : 2 ** 50 + Math.floor(Math.min(count, 2 ** 64) / 2 ** 14);
  let rank = 0;
  for (let at = start; at < start + RANKED_BYTES; at++)
    rank = rank * 256 + (at < end ? (cells.bytes[at] as number) : 0);
  return rank;
}
