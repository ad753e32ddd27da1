/** Shows a search what the changefeed read in earlier rounds of this epoch. */

import pMap, { pMapIterable } from "p-map";
import { type ChangeLog, OVERLAP, type SegmentInfo } from "../log/log.ts";
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";
import { LateJudge, type Verdicts } from "../ordering/late/judge.ts";
import type { Membership } from "../ordering/loads/assign.ts";
import type { ShardPlan } from "./read-plan.ts";
import type { Reading } from "./reading.ts";
import type { RoundStart } from "./round-start.ts";

const SEGMENTS_IN_FLIGHT = 8;

interface Search {
  readonly scope: { readonly sinceMs: number; overlaps(info: SegmentInfo): boolean };
  consider(batch: ChangeBatch, from: ChangeId, to: ChangeId): Promise<void> | void;
  sweptThrough?(arrivalMs: number): void;
}

export async function judgeAgainstLog(
  start: RoundStart,
  reading: Reading,
  ids: readonly ChangeId[],
  memberships: ReadonlyMap<ChangeId, Membership> = new Map(),
): Promise<Verdicts> {
  if (ids.length === 0) return new Map();
  const judge = await LateJudge.of(reading.window, ids, memberships, start.working.tables, start.epoch);
  await searchHistory(start.log, reading.shards, judge);
  return judge.finish();
}

export async function searchHistory(log: ChangeLog, shards: readonly ShardPlan[], search: Search): Promise<void> {
  const { sinceMs } = search.scope;
  const relevantIn = async (shard: ShardPlan) => {
    const { start, read } = shard.cursors;
    const found: { shard: ShardPlan; info: SegmentInfo }[] = [];
    const to = read.entry > 0 ? read.segment : read.segment - 1;
    for await (const info of log.walk(shard.id, { from: start.segment, to, descending: true })) {
      if (info.lastArrivalMs < sinceMs) break;
      if (search.scope.overlaps(info)) found.push({ shard, info });
    }
    return found;
  };
  const relevant = (await pMap(shards, relevantIn, { concurrency: OVERLAP })).flat();

  const loaded = pMapIterable(relevant, async (one) => ({ ...one, segment: await loadUnlessSwept(log, one) }), {
    concurrency: SEGMENTS_IN_FLIGHT,
  });
  for await (const { shard, info, segment } of loaded) {
    if (!segment) continue;
    const { start, read } = shard.cursors;
    const end = info.number === read.segment ? read.entry : segment.count;
    await search.consider(segment, info.number === start.segment ? start.entry : 0, end);
  }

  // Asked last, since a sweep may have run meanwhile.
  const starts = new Map(shards.map(({ id, cursors }) => [id, cursors.start.segment]));
  const swept = (await log.shards()).filter(({ id, sweptThrough }) => sweptThrough >= (starts.get(id) ?? Infinity));
  if (swept.length > 0) search.sweptThrough?.(Math.max(...swept.map((shard) => shard.sweptArrivalMs)));
}

async function loadUnlessSwept(log: ChangeLog, { shard, info }: { shard: ShardPlan; info: SegmentInfo }) {
  try {
    return await log.load(info);
  } catch (error) {
    const current = (await log.shards()).find(({ id }) => id === shard.id);
    if (current && current.sweptThrough < info.number) throw error;
    return undefined;
  }
}
