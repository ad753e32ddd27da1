/** Chooses the segments that a round reads, from their items alone, so that a backlog costs no more than a round. */
import pMap from "p-map";
import { type ChangeLog, OVERLAP, type SegmentInfo } from "../log/log.ts";
import type { Cursor, ShardCursors } from "./cursors.ts";

/** Each segment costs a request, so a round takes only about this many, however small they are. */
const MAX_SEGMENTS = 2048;
const BISECTIONS = 48;

export interface ShardPlan {
  readonly id: string;
  readonly cursors: ShardCursors;
  /** From the tail's segment on. Unless the shard ends there, the last reaches past `throughMs`. */
  readonly segments: SegmentInfo[];
}

export interface ReadPlan {
  readonly shards: readonly ShardPlan[];
  /** New records that arrived up to this time come to about `budgetBytes`. */
  readonly throughMs: number;
}

export async function planRead(
  log: ChangeLog,
  shards: readonly Pick<ShardPlan, "id" | "cursors">[],
  completeMs: number,
  budgetBytes: number,
): Promise<ReadPlan> {
  const plans = shards.map((shard) => ({ ...shard, segments: [] as SegmentInfo[] }));
  let throughMs = completeMs;
  let unfinished = plans;
  const hasMore = new Set(plans);
  for (let limit = Math.ceil(256 / (plans.length + 1)) + 8; unfinished.length > 0; limit *= 2) {
    const listPage = async (plan: (typeof plans)[number]) => {
      const from = plan.cursors.tail.segment + plan.segments.length;
      const page = await log.segments(plan.id, { from, limit });
      for (const segment of page) plan.segments.push(segment);
      if (page.length < limit) hasMore.delete(plan);
    };
    await pMap(unfinished, listPage, { concurrency: OVERLAP });
    throughMs = Math.min(completeMs, timeToFill(plans, budgetBytes));
    unfinished = [...hasMore].filter(({ cursors, segments }) => {
      const last = segments.at(-1) as SegmentInfo;
      return last.number < cursors.read.segment || last.lastArrivalMs <= throughMs;
    });
  }
  return { shards: plans, throughMs };
}

/** When the first unread entry of a segment at or after the cursor arrived. */
export function firstUnreadMs(segment: SegmentInfo, read: Cursor): number {
  return segment.number === read.segment ? (read.arrivalMs ?? segment.firstArrivalMs) : segment.firstArrivalMs;
}

/** Supposes that a segment's records arrived evenly. The exact cut is made once they are loaded. */
function timeToFill(plans: readonly ShardPlan[], budgetBytes: number): number {
  const spans = plans.flatMap(({ segments, cursors: { read } }) =>
    segments
      .filter((segment) => segment.number >= read.segment)
      .map((segment) => {
        const unread = segment.number === read.segment ? 1 - read.entry / segment.count : 1;
        const bytes = Math.max(segment.bytes * unread, budgetBytes / MAX_SEGMENTS);
        return { fromMs: firstUnreadMs(segment, read), toMs: segment.lastArrivalMs, bytes };
      }),
  );
  const bytesThrough = (ms: number) =>
    spans.reduce((sum, { fromMs, toMs, bytes }) => {
      if (ms >= toMs) return sum + bytes;
      return ms <= fromMs ? sum : sum + (bytes * (ms - fromMs)) / (toMs - fromMs);
    }, 0);

  let low = spans.reduce((ms, span) => Math.min(ms, span.fromMs), Number.POSITIVE_INFINITY);
  let high = spans.reduce((ms, span) => Math.max(ms, span.toMs), 0);
  if (bytesThrough(high) <= budgetBytes) return Number.POSITIVE_INFINITY;
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = (low + high) / 2;
    if (bytesThrough(middle) < budgetBytes) low = middle;
    else high = middle;
  }
  return high;
}
