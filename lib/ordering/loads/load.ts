/** A load is one read of one whole table. Its records do not name it, so it is told by their positions and times. */
import type { LoadPart } from "../../model/change.ts";
import { CLOCK_SKEW_MS, compareOffsets, type Rank } from "./rank.ts";

/** Without markers, this long a silence is taken to part two loads. */
const SILENCE_MS = 10 * 60_000;

/** Plain JSON data, stored with the catalog. */
export interface Load extends Rank {
  /** When its latest part was read. */
  lastMs: number;
  /** When its marked beginning was read. */
  beginMs?: number;
  /** When its own marked end was read. */
  endMs?: number;
  /** The serial of that end. The markers of a later load have higher ones. */
  endSerial?: number | undefined;
  /** The server whose positions `readAt` can be compared with. */
  serverId?: number | undefined;
  /** It was read on a server whose positions are lower than those streamed so far. */
  followsReset?: boolean;
  /** Its marked end has been read. */
  ended?: boolean;
  /** Rows have been read after that. */
  straggled?: boolean;
  /** A marker has come twice, so its rows may have too. */
  repeated?: boolean;
  /** It cannot be told from its neighbours, or changes that follow it went out first. Its end removes no row. */
  doubtful?: boolean;
  /** What sinks have been told of it. */
  told?: { readonly beginTs: string; readonly first: boolean; closed?: boolean };
}

/** Whether a part belongs to the table's latest load, opens the next, or is left over from an earlier one. */
export function relate(load: Load, part: LoadPart): "same" | "next" | "earlier" {
  const { role, readAt, readMs } = part;
  const order = readAt && load.readAt ? compareOffsets(readAt, load.readAt) : 0;
  if (order > 0) return "next";
  // After a failover, a later load has a lower position. Only a partial one is timed by another clock.
  if (order < 0) return readMs > load.lastMs + (role === "partial" ? CLOCK_SKEW_MS : 0) ? "next" : "earlier";

  if (role !== "within" && followsEnd(load, part)) return "next";
  if (role === "begin" && load.beginMs !== undefined) {
    return readMs > load.beginMs ? "next" : readMs < load.beginMs ? "earlier" : "same";
  }
  if (load.ended && readMs > load.lastMs && (role === "begin" || !readAt || !load.readAt)) return "next";
  if (readAt) return relateToEnd(load, role, readMs);
  if (load.beginMs !== undefined) return readMs < load.beginMs ? "earlier" : "same";
  return readMs > load.lastMs + SILENCE_MS ? "next" : "same";
}

/** Two snapshots of a quiet source share their position, and a table's only row marks no beginning. */
function relateToEnd({ endMs }: Load, role: LoadPart["role"], readMs: number): "same" | "next" | "earlier" {
  if (endMs === undefined) return "same";
  if (readMs > endMs + CLOCK_SKEW_MS) return "next";
  if (!role.startsWith("end")) return "same";
  return readMs > endMs ? "next" : readMs < endMs ? "earlier" : "same";
}

/** Whether some rows of the load that `part` opens may have been taken for rows of the one before. */
export function mayOverlap(previous: Load, part: LoadPart): boolean {
  const { role, readAt, readMs } = part;
  if (readAt && previous.readAt && compareOffsets(readAt, previous.readAt) !== 0) return false;
  // A row of the next load can also arrive ahead of this one's end.
  const outlastsEnd = previous.straggled === true || previous.lastMs > (previous.endMs ?? Infinity);
  if (role === "begin") return previous.lastMs >= readMs && (!previous.ended || outlastsEnd);
  const isClose = readMs < previous.lastMs + CLOCK_SKEW_MS;
  if (followsEnd(previous, part)) return previous.straggled === true && isClose;
  return !previous.ended || isClose;
}

function followsEnd({ endSerial = Infinity }: Load, { serial = 0 }: LoadPart): boolean {
  return serial > endSerial;
}

export function addPart(load: Load, { role, readMs, serial }: LoadPart): void {
  if (role === "begin") {
    load.repeated ||= load.beginMs !== undefined;
    load.beginMs = readMs;
  } else if (role === "within") {
    load.straggled ||= load.ended === true;
  } else {
    load.repeated ||= load.ended === true;
    load.ended = true;
    load.endMs = readMs;
    load.endSerial = serial;
  }
  load.startMs = Math.min(load.startMs, readMs);
  load.lastMs = Math.max(load.lastMs, readMs);
}
