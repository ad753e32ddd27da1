/** An epoch is a stretch of the source's history in which positions only rise. A failover can end one. */

import { countWhile } from "../base/search.ts";
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import { comparePositions, type Position } from "../model/position.ts";
import { followGtid, type GtidTrail, showsOtherServer } from "./failover.ts";
import { CLOCK_SKEW_MS, type Stamp } from "./loads/rank.ts";
import type { Brink } from "./wrap.ts";

/** A binlog stamps a statement when it starts, so source times can run backwards by a transaction's length. */
const LONG_TRANSACTION_MS = 10 * 60_000;
const MAX_PERIODS = 48;
/** A round can span hours of backlog. As one period, its newest changes would seem as old as its first. */
const PERIOD_MS = 60_000;

export interface Epoch {
  /** Everything read at or below this has been dealt with; what is read above it is held. */
  readonly released?: Position | undefined;
  /** The earliest times known of the change at `released`. A read without a position is ranked by them. */
  readonly releasedTimes?: Omit<Stamp, "position"> | undefined;
  /** The same as `released` for snapshots, by arrival. Left out by format 1, which held none. */
  readonly snapshotsThroughMs?: number | undefined;
  readonly peak?: Peak | undefined;
  readonly gtids?: GtidTrail | undefined;
  readonly brink?: Brink | undefined;
  /** The numbers of binlog files, which outlast their brinks. */
  readonly wrappedFiles?: readonly number[] | undefined;
  /** Oldest first. Bounds how far back in the log a search for a position must go. */
  readonly periods: readonly Period[];
}

/** The highest position read, with its server and arrival, and the latest source time read. */
interface Peak {
  position: Position;
  serverId: number;
  arrivalMs: number;
  commitMs: number;
}

/** A stretch of arrivals: the highest position read by its end, and when its first change arrived. */
interface Period {
  readonly highest: Position;
  readonly sinceMs: number;
}

export const NEW_EPOCH: Epoch = { periods: [] };

/** Follows newly read changes up to a position reset. `count` is how many come before it. */
export function followPositions(
  changes: Window,
  fresh: readonly ChangeId[],
  epoch: Epoch,
): Pick<Epoch, "peak" | "gtids" | "periods"> & { count: number } {
  let peak = epoch.peak && { ...epoch.peak };
  const gtids = { ...epoch.gtids };
  let { periods } = epoch;
  let sinceMs: number | undefined;
  let periodEnd = 0;
  const endPeriod = () => {
    if (peak && sinceMs !== undefined) periods = addPeriod(periods, { highest: peak.position, sinceMs });
    sinceMs = undefined;
  };

  let count = 0;
  while (count < fresh.length) {
    const change = changes.at(fresh[count] as ChangeId);
    const { position, commitMs, arrivalMs } = change;
    if (!position || !change.takesEffect) {
      count = changes.runEnd(fresh, count);
      continue;
    }
    const rises = !peak || comparePositions(position, peak.position) >= 0;
    if (peak && !rises && isReset(change, peak)) break;
    if (showsOtherServer(gtids, change, rises)) break;
    followGtid(gtids, change, position, rises);
    if (sinceMs !== undefined && arrivalMs - sinceMs > PERIOD_MS) endPeriod();
    if (sinceMs === undefined) [sinceMs, periodEnd] = [arrivalMs, arrivedBy(changes, fresh, arrivalMs + PERIOD_MS)];
    peak ??= { position, serverId: 0, arrivalMs, commitMs };
    if (rises) {
      peak.position = position;
      peak.serverId = change.serverId;
      peak.arrivalMs = arrivalMs;
    }
    peak.commitMs = Math.max(peak.commitMs, commitMs);
    // Of a run that rises, only the last row has more to tell.
    const leads = rises && change.gtid === gtids.latest;
    count = Math.max(count + 1, leads ? changes.runEnd(fresh, count, periodEnd) - 1 : 0);
  }
  endPeriod();
  return { count, peak, gtids, periods };
}

/** How many of them, which are in the order of their arrivals. */
function arrivedBy(changes: Window, ids: readonly ChangeId[], ms: number): number {
  return countWhile(ids.length, (at) => changes.at(ids[at] as ChangeId).arrivalMs <= ms);
}

/** For a change below the peak: disorder and resends are older than the peak, and a reset is newer. */
function isReset({ hasTso, isRedriven, serverId, commitMs }: LoggedChange, peak: Peak): boolean {
  if (hasTso || isRedriven) return false;
  if (serverId !== 0 && peak.serverId !== 0 && serverId !== peak.serverId) return commitMs >= peak.commitMs;
  if (peak.commitMs === 0 || commitMs <= peak.commitMs + CLOCK_SKEW_MS) return false;
  return commitMs > peak.arrivalMs + CLOCK_SKEW_MS || commitMs > peak.commitMs + LONG_TRANSACTION_MS;
}

/** Old periods are merged so that each stays short beside its age. */
function addPeriod(periods: readonly Period[], period: Period): Period[] {
  const all = [...periods, period];
  if (all.length <= MAX_PERIODS) return all;
  const costs = all.slice(2).map((end, index) => {
    const start = (all[index] as Period).sinceMs;
    return (end.sinceMs - start) / (Math.abs(period.sinceMs - start) + 1);
  });
  const at = costs.indexOf(Math.min(...costs));
  const [older, newer] = all.slice(at) as [Period, Period];
  return all.toSpliced(at, 2, { highest: newer.highest, sinceMs: Math.min(older.sinceMs, newer.sinceMs) });
}

/** No change read so far at or above `position` arrived before this. */
export function earliestArrivalMs({ periods }: Epoch, position: Position): number {
  const relevant = periods.filter(({ highest }) => comparePositions(highest, position) >= 0);
  return Math.min(...relevant.map(({ sinceMs }) => sinceMs));
}
