/** Finds the load that each part of a snapshot belongs to. */
import type { ChangeBatch, ChangeId, LoggedChange } from "../../log/logged-change.ts";
import type { LoadPart, Shape } from "../../model/change.ts";
import type { Epoch } from "../epoch.ts";
import type { LedgerEntry, LoadLedger } from "./ledger.ts";
import { addPart, type Load, mayOverlap, relate } from "./load.ts";
import { CLOCK_SKEW_MS, compareOffsets, precedes, type Rank, rankOf, STAMP_MS } from "./rank.ts";

export interface Membership {
  readonly rank: Rank;
  /** Left out for a row that was read by itself, as in an incremental snapshot. */
  readonly load?: Load;
  /** A later load has taken its place. */
  readonly obsolete?: boolean;
  /** Its load was already complete, so an equal row is a resend even in a table without a key. */
  readonly isRepeat?: boolean;
}

export interface Assigning {
  readonly ledger: LoadLedger;
  readonly epoch: Epoch;
  /** What earlier rounds have released. */
  readonly earlier: Pick<Epoch, "released" | "releasedTimes">;
  /** The operator has said that no load is of a whole table. */
  readonly partialLoads: boolean;
  /** Another connector writes to the table too, so no load of it is the whole. */
  isShared(shape: Shape): boolean;
  /** False for what will be filtered out, which must leave no trace. */
  isWanted(change: LoggedChange): boolean;
}

/** The loads are moved by what is read of them, but enter the ledger only when sinks are told of them. */
export function assignLoads(
  changes: ChangeBatch,
  ids: readonly ChangeId[],
  context: Assigning,
): Map<ChangeId, Membership> {
  const { ledger } = context;
  const memberships = new Map<ChangeId, Membership>();
  const latest = new Map<LedgerEntry, Load>();
  for (const id of ids) {
    const change = changes.at(id);
    const part = change.load;
    if (!part || !(change.isRow || change.kind === "load-marker") || !context.isWanted(change)) continue;
    const entry = ledger.ofShape(change.shape);
    const previous = latest.get(entry) ?? entry.load;
    const relation = previous ? relate(previous, part) : "next";

    if (part.role === "partial" || context.partialLoads || change.isRedriven) {
      const obsolete = relation === "earlier" && previous?.told?.closed === true && !previous.doubtful;
      memberships.set(id, { rank: trusted(rankOf(change), context.epoch), obsolete });
    } else if (relation === "earlier") {
      memberships.set(id, { rank: rankOf(change), obsolete: true });
    } else {
      const load = relation === "same" ? (previous as Load) : newLoad(change, previous, context);
      load.doubtful ||= context.isShared(change.shape);
      const wasEnded = load.ended === true;
      addPart(load, part);
      latest.set(entry, load);
      ledger.revision++;
      memberships.set(id, { rank: load, load, isRepeat: wasEnded && (load.repeated || load.told?.closed) === true });
    }
  }
  return memberships;
}

function newLoad(change: LoggedChange, previous: Load | undefined, { epoch, earlier }: Assigning): Load {
  const part = change.load as LoadPart;
  const doubtful = previous !== undefined && mayOverlap(previous, part);
  const rank = trusted(rankOf(change), epoch, true);
  const followsReset = part.readAt !== undefined && rank.readAt === undefined;
  const opensEpoch = part.readMs > 0 && epoch.periods.every(({ sinceMs }) => sinceMs > rank.arrivalMs);
  const ranking = { ...rank, opensEpoch, seenThrough: seenAmong(earlier, rank) };
  return { ...ranking, lastMs: part.readMs, serverId: epoch.peak?.serverId, followsReset, doubtful };
}

/** A change that precedes a read takes all lower ones out with it, also those that arrived after the read began. */
function seenAmong({ released, releasedTimes }: Assigning["earlier"], rank: Rank): Rank["seenThrough"] {
  if (rank.readAt || !releasedTimes) return undefined;
  return precedes({ ...releasedTimes, position: released }, rank) ? released : undefined;
}

/**
 * A read that is later than every change, and yet lower, was made on another server: its position says nothing.
 * Within what clocks may differ by, the highest change must also have arrived before the read was made.
 */
export function trusted(rank: Rank, { peak }: Epoch, isWhole = false): Rank {
  if (!peak?.commitMs || !rank.readAt || compareOffsets(rank.readAt, peak.position) >= 0) return rank;
  const hadArrived = isWhole && peak.arrivalMs < Math.min(rank.arrivalMs, rank.startMs);
  return rank.startMs > peak.commitMs + (hadArrived ? STAMP_MS : CLOCK_SKEW_MS) ? { ...rank, readAt: undefined } : rank;
}
