/**
 * Judges the changes that cannot simply take their place in order: late ones, snapshot rows and redriven ones.
 * Each is looked up among what the changefeed read earlier, to find its resends and whatever has outdated it.
 */

import { type Contents, SnapshotRanges, tableHash } from "../log/contents.ts";
import { Flag } from "../log/entries.ts";
import type { EntryReader } from "../log/entry-reader.ts";
import type { Shape } from "../model/change.ts";
import { comparePositions, type Position } from "../model/position.ts";
import type { Catalog } from "../schema/catalog.ts";
import { type DdlReach, reachOf } from "../schema/ddl/reach.ts";
import { type Epoch, earliestArrivalMs } from "./epoch.ts";
import { Claims, type Half } from "./halves.ts";
import { Identities } from "./identity.ts";
import { isDistinctive } from "./keys.ts";

export interface Verdict {
  duplicate: boolean;
  /** A later change, already delivered, has made this half obsolete. */
  readonly superseded: Record<Half, boolean>;
  /** Its table was altered after it. */
  altered: boolean;
  /** Part of what came after it has been swept, so nothing can be ruled out. */
  tooOld: boolean;
  /** A DDL that empties a table whose newer rows have been delivered. */
  wipesNewerRows: boolean;
}

interface Suspect extends Verdict {
  readonly entry: number;
  readonly position: Position | undefined;
  /** Orders it against changes that have no position. Infinity unless it was redriven. */
  readonly firstArrivalMs: number;
  readonly snapshot: boolean;
}

export class LateJudge {
  private readonly reader: EntryReader;
  private readonly catalog: Catalog;
  private readonly epoch: Epoch;
  private readonly released: Position | undefined;
  private readonly suspects = new Map<number, Suspect>();
  private readonly identities: Identities;
  private readonly snapshots = new SnapshotRanges();
  private readonly rowsByShape = new Map<Shape, Suspect[]>();
  private readonly wipes: { suspect: Suspect; reach: DdlReach }[] = [];
  private readonly tables = new Set<number>();
  private readonly claims: Claims;
  /** Built only once a later change turns up, which in an initial load is never. */
  private claimants: Map<string, { suspect: Suspect; half: Half }[]> | undefined;
  /** The lowest position that can matter; snapshot rows sort below every position. */
  private lowest: Position | undefined;
  private hasSnapshots = false;
  /** Changes without a position matter from this arrival on. */
  private earliestRedrivenMs = Number.POSITIVE_INFINITY;

  constructor(reader: EntryReader, suspects: readonly number[], catalog: Catalog, epoch: Epoch) {
    this.reader = reader;
    this.catalog = catalog;
    this.epoch = epoch;
    this.released = epoch.released;
    this.identities = new Identities(reader);
    this.claims = new Claims(catalog);
    for (const entry of suspects) this.addSuspect(entry);
  }

  /** Comes before all else. */
  async findWipes(): Promise<void> {
    for (const suspect of this.suspects.values()) {
      if (this.reader.entries.kind(suspect.entry) !== "ddl") continue;
      const reach = await reachOf(this.reader.ddl(suspect.entry));
      if (reach.wipes) this.wipes.push({ suspect, reach });
    }
  }

  verdict(entry: number): Verdict | undefined {
    return this.suspects.get(entry);
  }

  /** Whether a segment could hold anything that bears on a suspect. */
  concerns(contents: Contents): boolean {
    if (this.wipes.length === 0 && contents.tables?.every((table) => !this.tables.has(table))) return false;
    if (this.snapshots.overlaps(contents.snapshots) || contents.lastArrivalMs > this.earliestRedrivenMs) return true;
    if (!contents.lowest || !contents.highest || !this.released) return false;
    if (comparePositions(contents.lowest, this.released) > 0) return false;
    return this.hasSnapshots || (this.lowest !== undefined && comparePositions(contents.highest, this.lowest) >= 0);
  }

  /** Takes account of one entry that an earlier round read. */
  consider(earlier: EntryReader, entry: number): Promise<void> | undefined {
    const { entries } = earlier;
    if (!entries.isChange(entry) || entries.kind(entry) === "definition") return;
    const positioned = entries.has(entry, Flag.positioned);
    const snapshot = entries.has(entry, Flag.snapshot);
    if (positioned) {
      if (!this.released || entries.compareWith(entry, this.released) > 0) return;
      if (!this.hasSnapshots && (!this.lowest || entries.compareWith(entry, this.lowest) < 0)) return;
    } else if (!snapshot && entries.arrivalMs(entry) <= this.earliestRedrivenMs) {
      return;
    }

    const equal = this.suspects.get(this.identities.find(earlier, entry) ?? -1);
    // What is being redriven was never delivered, so its first copy neither repeats nor outdates anything.
    if (equal && this.reader.entries.has(equal.entry, Flag.redriven) && !this.wasRejected(equal)) return;
    if (equal && (positioned || snapshot) && isDistinctive(this.catalog, this.reader, equal.entry))
      equal.duplicate = true;
    if (snapshot) return;
    if (!entries.isRow(entry)) return this.considerDdl(earlier, entry);
    this.considerRow(earlier, entry);
    return undefined;
  }

  /** Nothing that arrived before this can bear on a suspect. */
  get earliestArrivalMs(): number {
    if (this.hasSnapshots) return Number.NEGATIVE_INFINITY;
    return Math.min(this.earliestRedrivenMs, this.lowest ? earliestArrivalMs(this.epoch, this.lowest) : Infinity);
  }

  /** Takes account of the log having been swept up to an arrival time. */
  sweptThrough(arrivalMs: number): void {
    for (const suspect of this.suspects.values()) {
      const { position, firstArrivalMs } = suspect;
      suspect.tooOld = (position ? earliestArrivalMs(this.epoch, position) : firstArrivalMs) <= arrivalMs;
    }
  }

  /** It was unreadable at first, so a readable copy in the log is one that the producer sent again. */
  private wasRejected(suspect: Suspect): boolean {
    return this.reader.entries.has(suspect.entry, Flag.reread);
  }

  private addSuspect(entry: number): void {
    const { reader } = this;
    const { entries } = reader;
    const position = entries.has(entry, Flag.positioned) ? entries.position(entry) : undefined;
    const snapshot = entries.has(entry, Flag.snapshot);
    const twin = this.identities.add(entry);
    const suspect: Suspect = {
      entry,
      position,
      firstArrivalMs: !position && entries.has(entry, Flag.redriven) ? entries.high(entry) : Number.POSITIVE_INFINITY,
      snapshot,
      duplicate: twin !== undefined && (snapshot || !!position) && isDistinctive(this.catalog, reader, entry),
      superseded: { delete: false, write: false },
      altered: false,
      tooOld: false,
      wipesNewerRows: false,
    };
    this.suspects.set(entry, suspect);
    this.hasSnapshots ||= snapshot;
    this.earliestRedrivenMs = Math.min(this.earliestRedrivenMs, suspect.firstArrivalMs);
    if (position && (!this.lowest || comparePositions(position, this.lowest) < 0)) this.lowest = position;

    if (entries.isRow(entry)) {
      const shape = reader.shape(entry);
      const rows = this.rowsByShape.get(shape);
      if (rows) rows.push(suspect);
      else this.addShape(shape, suspect);
      const { second } = reader.fields(entry);
      if (snapshot && second) this.snapshots.add(shape, second);
    }
  }

  private addShape(shape: Shape, first: Suspect): void {
    this.rowsByShape.set(shape, [first]);
    this.tables.add(tableHash(shape));
  }

  private considerRow(earlier: EntryReader, entry: number): void {
    const shape = earlier.shape(entry);
    for (const { suspect, reach } of this.wipes) {
      if (reach.empties(shape) && isLater(earlier, entry, "write", suspect, "delete")) suspect.wipesNewerRows = true;
    }
    this.claimants ??= this.collectClaims();
    const { first: before, second: after } = earlier.fields(entry);
    for (const [half, row] of [["delete", before] as const, ["write", after] as const]) {
      if (!row) continue;
      for (const value of this.claims.values("by", half, shape, row, before)) {
        const claimants = this.claimants.get(value);
        if (!claimants) continue;
        const outdated = claimants.filter((claimant) => isLater(earlier, entry, half, claimant.suspect, claimant.half));
        for (const claimant of outdated) claimant.suspect.superseded[claimant.half] = true;
        // A settled claim is dropped, so that a busy key is not gone through again for each later change.
        if (outdated.length > 0)
          this.claimants.set(
            value,
            claimants.filter((one) => !one.suspect.superseded[one.half]),
          );
      }
    }
  }

  private async considerDdl(earlier: EntryReader, entry: number): Promise<void> {
    const reach = await reachOf(earlier.ddl(entry));
    for (const [shape, rows] of this.rowsByShape) {
      if (!reach.touches(shape)) continue;
      for (const suspect of rows) {
        if (!isLater(earlier, entry, "delete", suspect, "write")) continue;
        suspect.altered = true;
        if (reach.empties(shape)) Object.assign(suspect.superseded, { delete: true, write: true });
      }
    }
  }

  private collectClaims(): Map<string, { suspect: Suspect; half: Half }[]> {
    const claimants = new Map<string, { suspect: Suspect; half: Half }[]>();
    for (const [shape, rows] of this.rowsByShape) {
      for (const suspect of rows) {
        if (suspect.duplicate) continue;
        const { first: before, second: after } = this.reader.fields(suspect.entry);
        for (const [half, row] of [["delete", before] as const, ["write", after] as const]) {
          for (const value of row ? this.claims.values("of", half, shape, row, before) : []) {
            const others = claimants.get(value);
            if (others) others.push({ suspect, half });
            else claimants.set(value, [{ suspect, half }]);
          }
        }
      }
    }
    return claimants;
  }
}

/** At one position, all deletes come before all writes. */
function isLater({ entries }: EntryReader, entry: number, half: Half, suspect: Suspect, suspectHalf: Half): boolean {
  if (!entries.has(entry, Flag.positioned)) {
    const arrivalMs = entries.has(entry, Flag.redriven) ? entries.high(entry) : entries.arrivalMs(entry);
    return arrivalMs > suspect.firstArrivalMs;
  }
  if (!suspect.position) return suspect.snapshot;
  const order = entries.compareWith(entry, suspect.position);
  return order > 0 || (order === 0 && half === "write" && suspectHalf === "delete");
}
