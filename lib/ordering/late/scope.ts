/**
 * How much of the log can bear on the changes being judged, so that the rest is not read.
 * For a late change, that is what was released at or above its position. For a snapshot row, which ranks below every
 * position, it is all that was released, and the snapshot rows near it. For a redriven change without a position,
 * it is what has arrived since it first did.
 */
import { type Contents, SnapshotRanges, tableHash } from "../../log/contents.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import { comparePositions, type Position } from "../../model/position.ts";
import { type Epoch, earliestArrivalMs } from "../epoch.ts";

export class Scope {
  private readonly epoch: Epoch;
  /** Left out where any table can matter. */
  private readonly tables: ReadonlySet<number> | undefined;
  private readonly snapshots = new SnapshotRanges();
  private hasSnapshots = false;
  private lowest: Position | undefined;
  private earliestRedrivenMs = Number.POSITIVE_INFINITY;

  constructor(epoch: Epoch, shapes: readonly Shape[] | "any") {
    this.epoch = epoch;
    this.tables = shapes === "any" ? undefined : new Set(shapes.map(tableHash));
  }

  add(change: LoggedChange): void {
    this.earliestRedrivenMs = Math.min(this.earliestRedrivenMs, redrivenSinceMs(change));
    if (change.hasPosition && (!this.lowest || change.compareWith(this.lowest) < 0)) this.lowest = change.position;
    const row = change.isSnapshot ? change.images().after : undefined;
    if (row) this.snapshots.add(change.shape, row);
    this.hasSnapshots ||= change.isSnapshot;
  }

  /** Nothing that arrived before this is within it. */
  get sinceMs(): number {
    if (this.hasSnapshots) return Number.NEGATIVE_INFINITY;
    return Math.min(this.earliestRedrivenMs, this.lowest ? earliestArrivalMs(this.epoch, this.lowest) : Infinity);
  }

  /** Nothing that arrived before this can have outdated `change`. */
  newerSinceMs(change: LoggedChange): number {
    const { position } = change;
    return position ? earliestArrivalMs(this.epoch, position) : redrivenSinceMs(change);
  }

  overlaps(contents: Contents): boolean {
    const { tables, lowest } = this;
    const { released } = this.epoch;
    if (tables && contents.tables?.every((table) => !tables.has(table))) return false;
    if (this.snapshots.overlaps(contents.snapshots) || contents.lastArrivalMs > this.earliestRedrivenMs) return true;
    if (!contents.lowest || !contents.highest || !released) return false;
    if (comparePositions(contents.lowest, released) > 0) return false;
    return this.hasSnapshots || (lowest !== undefined && comparePositions(contents.highest, lowest) >= 0);
  }

  includes(earlier: LoggedChange): boolean {
    const { released } = this.epoch;
    if (!earlier.takesEffect || earlier.kind === "definition") return false;
    if (!earlier.hasPosition) return earlier.isSnapshot || earlier.arrivalMs > this.earliestRedrivenMs;
    if (!released || earlier.compareWith(released) > 0) return false;
    return this.hasSnapshots || (this.lowest !== undefined && earlier.compareWith(this.lowest) >= 0);
  }
}

function redrivenSinceMs(change: LoggedChange): number {
  return change.isRedriven && !change.hasPosition ? change.firstArrivalMs : Number.POSITIVE_INFINITY;
}
