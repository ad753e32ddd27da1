/**
 * Removes what no changefeed needs any more. Its work follows what it removes, and not what is kept.
 * Any step can be interrupted, repeated, or run twice at once.
 */
import { baseShard, type Cursors, cursorsIn, isSideShard, reads } from "../delivery/cursors.ts";
import { waitingSinceMs } from "../delivery/lag.ts";
import { channelIn, progressOf } from "../delivery/progress.ts";
import { loadRound } from "../delivery/rounds.ts";
import { loadState } from "../delivery/state.ts";
import { ChangeLog, type LoggedShard, type SegmentInfo, type Storage, sortKey, sourceKey } from "../log/log.ts";
import { type Owner, sweepQuarantine, sweepRounds } from "./sweep-rounds.ts";

const SWEEP_EVERY_MS = 10 * 60_000;
/** Longer than any invocation lives, so nothing is taken from under a writer that is about to commit it. */
const MIN_AGE_MS = 60 * 60_000;
/** Of one shard in one sweep. */
const MAX_SEGMENTS = 20_000;

export interface SweepOptions {
  /** Every changefeed that is configured to read the source. One that is paused, stopped or yet to start holds the log too. */
  readonly changefeeds: readonly string[];
  readonly logRetentionMs: number;
  /** The shards that the stream still has, if it can tell. Others are forgotten once they are swept to their end. */
  readonly listShards?: (() => Promise<readonly { readonly id: string }[] | undefined>) | undefined;
  readonly hasTime?: () => boolean;
}

interface Reader extends Owner {
  readonly cursors: Cursors | undefined;
}

/** True for one caller every few minutes, who should then `collectOversized` and `sweep` the view's source. */
export async function claimSweep(storage: Storage): Promise<boolean> {
  const { items, runtime } = storage;
  const key = { partition: sourceKey(storage, "source"), sort: "swept" };
  const last = await items.get<{ atMs: number }>(key);
  if (last && Math.abs(runtime.nowMs() - last.body.atMs) < SWEEP_EVERY_MS) return false;
  const claim = { ...key, revision: runtime.uniqueId(), body: { format: 1, atMs: runtime.nowMs() } };
  return (await items.put(claim, last?.revision)) === "written";
}

/** Of the source that `storage` is a view of. Returns how many objects it removed. */
export async function sweep(storage: Storage, options: SweepOptions): Promise<number> {
  const { changefeeds, logRetentionMs, listShards, hasTime = () => true } = options;
  const log = new ChangeLog(storage);
  const retentionMs = Math.max(logRetentionMs, MIN_AGE_MS);
  const beforeMs = storage.runtime.nowMs() - retentionMs;
  // Shards come first, so that each is known to have been there when the readers and the stream were looked at.
  const shards = await log.shards();
  const readers = await Promise.all(changefeeds.map((id) => loadReader(storage, id)));
  const listed = await listShards?.();
  const inStream = listed && new Set(listed.map(({ id }) => id));

  // What a changefeed has yet to read may be late, and must then be judged against what came before it.
  const waiting = await Promise.all(readers.flatMap(({ state }) => (state ? waitingSinceMs(storage, state) : [])));
  const logBeforeMs = Math.min(beforeMs, ...waiting.map((sinceMs) => sinceMs - retentionMs));
  let removed = 0;
  for (const shard of shards) {
    if (!hasTime()) return removed;
    const tails = readers
      .filter(({ state }) => !state || reads(state.incarnation, shard.id))
      .map(({ cursors }) => cursorsIn(shard, cursors).tail.segment);
    const expired = isSideShard(shard.id) ? tails.length === 0 : inStream?.has(baseShard(shard.id)) === false;
    removed += await sweepShard(storage, shard, Math.min(...tails) - 1, logBeforeMs, expired);
  }
  for (const reader of readers) {
    if (!hasTime()) return removed;
    removed += (await sweepRounds(storage, reader, beforeMs)) + (await sweepQuarantine(storage, reader, beforeMs));
  }
  return removed;
}

async function loadReader(storage: Storage, id: string): Promise<Reader> {
  const state = (await loadState(storage, id))?.body;
  try {
    const round = state?.round === undefined ? undefined : await loadRound(storage, state.round);
    const progress = progressOf(round?.manifest.progress, channelIn(storage));
    return { id, state, cursors: progress?.cursors, tablesKey: progress?.tablesKey ?? state?.former?.tablesKey };
  } catch (error) {
    // The changefeed may have gone on since, and another sweep removed that round.
    if ((await loadState(storage, id))?.body.round === state?.round) throw error;
    return loadReader(storage, id);
  }
}

async function sweepShard(storage: Storage, shard: LoggedShard, passed: number, beforeMs: number, expired: boolean) {
  const log = new ChangeLog(storage);
  const head = await log.head(shard.id);
  const spent: SegmentInfo[] = [];
  const to = Number.isFinite(passed) ? passed : undefined;
  for await (const info of log.walk(shard.id, { to })) {
    if (info.writtenMs >= beforeMs || spent.length === MAX_SEGMENTS) break;
    spent.push(info);
  }
  const last = spent.at(-1);
  if (!head || !last) return 0;
  // An idle shard has only its checkpoint left, and asking for one object costs a twelfth of a listing.
  const isIdle = spent.length === 1 && shard.sweptThrough === head.number && !expired;
  if ((isIdle && !(await storage.objects.get(head.key))) || !(await log.markSwept(shard.id, last))) return 0;

  // Going by name takes the orphans of lost races along with the segments.
  const end = `${log.prefixOf(shard.id)}${sortKey(last.number + 1)}`;
  const keys: string[] = [];
  for await (const { key } of storage.objects.list(log.prefixOf(shard.id))) {
    if (key >= end) break;
    keys.push(key);
  }
  await storage.objects.delete(keys);
  // The newest item stays, since it is the shard's checkpoint.
  await log.forget(
    shard.id,
    spent.filter(({ number }) => number < head.number),
  );
  if (expired && last.number === head.number) await log.forgetShard(shard.id, head);
  return keys.length;
}
