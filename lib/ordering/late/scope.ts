/**
 * How much of the log can bear on the changes being judged, so that the rest is not read.
 * For a late change, that is what was released at or above its position, and the snapshots since. For a snapshot row,
 * it is what follows its read, and the snapshot rows near it. For a redriven change without a position, it is what has
 * arrived since it first did.
 */
import { type Contents, SnapshotRanges, tableHash } from "../../log/contents.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import { comparePositions, type Position, UNNUMBERED } from "../../model/position.ts";
import { type Epoch, earliestArrivalMs } from "../epoch.ts";
import { CLOCK_SKEW_MS } from "../loads/rank.ts";
import type { Verdict } from "./verdict.ts";

export class Scope {
  private readonly epoch: Epoch;
  /** Left out where any table can matter. */
  private readonly tables: ReadonlySet<number> | undefined;
  private readonly nearRows = new SnapshotRanges();
  private nearRowsSinceMs = Number.POSITIVE_INFINITY;
  private hasStreamed = false;
  private lowest: Position | undefined;
  /** All streamed changes that arrived from then on are within it. */
  private streamSinceMs = Number.POSITIVE_INFINITY;

  constructor(epoch: Epoch, shapes: readonly Pick<Shape, "database" | "table">[] | "any") {
    this.epoch = epoch;
    this.tables = shapes === "any" ? undefined : new Set(shapes.map(tableHash));
  }

  add({ change, membership }: Verdict): void {
    const rank = membership?.rank;
    const place = rank?.readAt ?? change.position;
    // From the start of its event, since steps do not always tell the order within one.
    const position = place && { ...place, step: UNNUMBERED };
    if (position && (!this.lowest || comparePositions(position, this.lowest) < 0)) this.lowest = position;
    if (!rank) {
      this.hasStreamed = true;
      if (!position) this.streamSinceMs = Math.min(this.streamSinceMs, change.firstArrivalMs);
      return;
    }

    const beganMs = Math.min(rank.arrivalMs, rank.startMs ? rank.startMs - CLOCK_SKEW_MS : Infinity);
    if (!position) this.streamSinceMs = Math.min(this.streamSinceMs, beganMs);
    const row = change.isRow ? change.images().after : undefined;
    if (row) this.nearRows.add(change.shape, row);
    this.nearRowsSinceMs = Math.min(this.nearRowsSinceMs, membership?.load ? rank.arrivalMs : beganMs);
  }

  /** Nothing that arrived before this is within it. */
  get sinceMs(): number {
    const { lowest, epoch } = this;
    return Math.min(this.streamSinceMs, this.nearRowsSinceMs, lowest ? earliestArrivalMs(epoch, lowest) : Infinity);
  }

  /** Nothing that arrived before this can have outdated `change`. */
  newerSinceMs(change: LoggedChange): number {
    const { position } = change;
    if (position) return earliestArrivalMs(this.epoch, position);
    if (!change.isRedriven) return Number.POSITIVE_INFINITY;
    const readAt = change.load?.readAt;
    return readAt ? earliestArrivalMs(this.epoch, { ...readAt, step: UNNUMBERED }) : change.firstArrivalMs;
  }

  overlaps(contents: Contents): boolean {
    const { tables, lowest } = this;
    const { released } = this.epoch;
    if (tables && contents.tables?.every((table) => !tables.has(table))) return false;
    if (contents.snapshots && (this.hasStreamed || this.nearRows.overlaps(contents.snapshots))) return true;
    if (contents.lastArrivalMs >= this.streamSinceMs && !contents.onlySnapshots) return true;
    if (!contents.lowest || !contents.highest || !released || !lowest) return false;
    return comparePositions(contents.lowest, released) <= 0 && comparePositions(contents.highest, lowest) >= 0;
  }

  includes(earlier: LoggedChange): boolean {
    const { released, snapshotsThroughMs = Infinity } = this.epoch;
    if (!earlier.isRow && earlier.kind !== "ddl" && earlier.kind !== "notice") return false;
    if (earlier.isSnapshot) return earlier.isRow && earlier.arrivalMs <= snapshotsThroughMs;
    if (earlier.hasPosition && (!released || earlier.compareWith(released) > 0)) return false;
    if (earlier.arrivalMs >= this.streamSinceMs) return true;
    return earlier.hasPosition && this.lowest !== undefined && earlier.compareWith(this.lowest) >= 0;
  }
}
