/** What is found out about a change that could not simply take its place in order, and what follows from that. */

import type { LoggedChange } from "../../log/logged-change.ts";
import type { Image } from "../../model/change.ts";
import type { Catalog } from "../../schema/catalog.ts";
import type { Membership } from "../loads/assign.ts";
import { CLOCK_SKEW_MS, precedes, rankOf, STAMP_MS } from "../loads/rank.ts";
import { compareSending, isAtOdds } from "../statements.ts";
import type { Doubt } from "./doubts.ts";

export const TOO_OLD = "It is older than the retained log, so a newer change to the same row cannot be ruled out.";
export const SUPERSEDED = "It was superseded: a newer change to the same key had already been delivered.";
const OUTGROWN = "It arrived after its table was altered, and has a column that the table no longer has.";

export class Verdict {
  readonly change: LoggedChange;
  /** For a part of a snapshot. */
  readonly membership: Membership | undefined;
  duplicate: boolean;
  /** An equal change was read before it. */
  hasCopy = false;
  /** It equals a delivered change, but its table could have had both. */
  mayBeResend = false;
  /** A newer change, already delivered, has made it wrong to remove the old image, or to write the new one. */
  readonly superseded: Record<Image, boolean> = { before: false, after: false };
  /** What superseded it may have been another row, or has left out columns that it changed. */
  mayStillMatter = false;
  /** It and a delivered change to the same key share a position, and may have been made in either order. */
  unordered = false;
  /** It is newer than a delivered change whose offset is higher only because their binlog file wrapped. */
  pastWrap = false;
  /** Its binlog file wrapped, so the log's offsets do not show all that is newer and has been delivered. */
  behindWrap = false;
  /** Its table was altered after it. */
  altered = false;
  /** That dropped or renamed one of its columns. */
  lostColumn = false;
  /** That may have changed or removed the row that it writes. */
  rewritten = false;
  /** Part of what came after it has been swept, so nothing can be ruled out. */
  tooOld = false;
  /** A DDL that empties a table whose newer rows have been delivered. */
  wipesNewerRows = false;
  /** What may be wrong because it and a statement have passed each other. */
  tablesInDoubt: readonly Doubt[] | undefined;
  /** Newer changes of the tables that it refers to. What their foreign keys did, they did without it. */
  missedCascades: readonly LoggedChange[] | undefined;

  constructor(change: LoggedChange, membership: Membership | undefined) {
    this.change = change;
    this.membership = membership;
    this.duplicate = membership?.obsolete === true;
  }

  /** Whether an image of a delivered change came after one of this. At one position, old images come first. */
  isOlderThan(own: Image, delivered: LoggedChange, image: Image): boolean {
    const { change, membership } = this;
    if (membership) return !delivered.isSnapshot && !precedes(delivered, membership.rank);
    if (delivered.isSnapshot) {
      const rank = rankOf(delivered);
      if (rank.readAt && change.hasPosition) return precedes(change, rank);
      return change.commitMs > 0 ? change.commitMs < rank.startMs : change.firstArrivalMs < rank.arrivalMs;
    }
    if (!change.hasPosition) return !delivered.hasPosition && delivered.firstArrivalMs > change.firstArrivalMs;
    if (!delivered.hasPosition) return false;
    const order = (isAtOdds(change, delivered) && compareSending(delivered, change)) || delivered.compare(change);
    return order > 0 || (order === 0 && image === "after" && own === "before");
  }

  /** Whether only two clocks, which may differ, say that a snapshot row is newer; or only positions, against the clock. */
  isCloseTo(delivered: LoggedChange): boolean {
    const { load } = delivered;
    if (!load) return false;
    if (!load.readAt) return this.change.commitMs > load.readMs - CLOCK_SKEW_MS;
    return load.role !== "partial" && load.readMs > 0 && this.change.commitMs > load.readMs + STAMP_MS;
  }
}

export interface Obstacle {
  readonly reason: string;
  /** Set where it stands in the way of just one image of an update. */
  readonly image?: Image | undefined;
  /** The table is right without it. */
  readonly isHarmless?: boolean;
}

export function obstacleTo(verdict: Verdict, catalog: Catalog): Obstacle | undefined {
  if (verdict.tooOld) return { reason: TOO_OLD };
  const { before, after } = verdict.change.images();
  const deletes = before !== undefined && !verdict.superseded.before;
  const writes = after !== undefined && !verdict.superseded.after;
  const superseded = { reason: SUPERSEDED, isHarmless: !verdict.mayStillMatter };
  if (!deletes && !writes) return superseded;
  if (verdict.altered && hasUnknownColumns(verdict, catalog)) return { reason: OUTGROWN };
  if (before && !deletes) return { ...superseded, image: "before" };
  if (after && !writes) return { ...superseded, image: "after" };
  return undefined;
}

function hasUnknownColumns({ change: { shape }, lostColumn }: Verdict, catalog: Catalog): boolean {
  const table = catalog.get(shape.database, shape.table);
  // The row would be the first to tell of its table, and give it that column for good.
  if (!table) return lostColumn;
  const known = new Set(table.columns.map(({ name }) => name.toLowerCase()));
  return shape.columns.some(({ name }) => !known.has(name.toLowerCase()));
}
