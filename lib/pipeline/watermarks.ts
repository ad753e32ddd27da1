/** TiCDC orders only within a table, so time alone does not show that a commit-ts is complete. Its watermarks do. */
import { comparePositions, type Position } from "../change/position.ts";

/** TiCDC sends one every second. A shard that has gone this long without is no longer waited for. */
const STALE_AFTER_MS = 5 * 60_000;

export interface ShardWatermark {
  readonly position: Position;
  readonly arrivalMs: number;
}

export function raiseWatermark(current: ShardWatermark | undefined, next: ShardWatermark): ShardWatermark {
  const lower = current && comparePositions(next.position, current.position) < 0;
  return lower ? { position: current.position, arrivalMs: next.arrivalMs } : next;
}

export function isFresh(watermark: ShardWatermark | undefined, completeMs: number): watermark is ShardWatermark {
  return watermark !== undefined && watermark.arrivalMs >= completeMs - STALE_AFTER_MS;
}

export function sortedPositions(watermarks: readonly ShardWatermark[]): Position[] {
  return watermarks.map(({ position }) => position).sort(comparePositions);
}
