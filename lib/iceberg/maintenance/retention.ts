/** Which snapshots a table keeps. A snapshot's age counts from when the next took its place. */
import type { Snapshot, SnapshotId, TableMetadata } from "../metadata.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
/** Beyond so many, only the last of each minute stays. Every commit writes all of them out again. */
const MOST_RECENT = 200;
/** Expiry takes a commit, so it waits until it has this many snapshots, or one has waited this long. */
const BATCH = 50;
const PATIENCE_MS = 30 * MINUTE_MS;

/** Another engine's compaction does not say which time of the source it shows, so it cannot stand for its hour. */
function isForeignRewrite({ summary }: Snapshot): boolean {
  return summary.operation === "replace" && !Object.keys(summary).some((key) => key.startsWith("tailrace."));
}

function lifetimes({ snapshots, refs }: TableMetadata, retentionMs: number) {
  const pinned = new Set(Object.values(refs).map((ref) => ref["snapshot-id"]));
  const isForeign = snapshots.map(isForeignRewrite);
  return snapshots.flatMap(({ "snapshot-id": id, "timestamp-ms": madeMs }, at) => {
    if (pinned.has(id)) return [];
    const replacedMs = snapshots[at + 1]?.["timestamp-ms"] ?? madeMs;
    const nextMs = isForeign[at]
      ? replacedMs
      : (snapshots[isForeign.indexOf(false, at + 1)]?.["timestamp-ms"] ?? Infinity);
    const isLastOfIts = (spanMs: number) => Math.floor(madeMs / spanMs) !== Math.floor(nextMs / spanMs);
    const isCrowdedOut = at < snapshots.length - MOST_RECENT && !isLastOfIts(MINUTE_MS);
    const keptMs = Math.min(retentionMs, isCrowdedOut ? 0 : isLastOfIts(HOUR_MS) ? retentionMs : HOUR_MS);
    return [{ id, endMs: replacedMs + keptMs }];
  });
}

/** Oldest first. */
export function outlived(metadata: TableMetadata, retentionMs: number, nowMs: number): SnapshotId[] {
  return lifetimes(metadata, retentionMs).flatMap(({ id, endMs }) => (endMs <= nowMs ? [id] : []));
}

export function expiryDueMs(metadata: TableMetadata, retentionMs: number): number {
  const ends = lifetimes(metadata, retentionMs).sort((a, b) => a.endMs - b.endMs);
  const never = Number.POSITIVE_INFINITY;
  return Math.min(
    (ends[0]?.endMs ?? never) + Math.min(PATIENCE_MS, retentionMs / 100),
    ends[BATCH - 1]?.endMs ?? never,
  );
}
