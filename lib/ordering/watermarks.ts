/** TiCDC orders only within a table, so time alone does not show that a commit-ts is complete. Its watermarks do. */
import { comparePositions, type Position } from "../model/position.ts";
import type { Shard } from "../stores/stores.ts";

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

/** The watermarks that still bind, by shard. A closed shard's stands in for its children until they have their own. */
export function bindingWatermarks(
  watermarks: ReadonlyMap<string, ShardWatermark>,
  shards: readonly Shard[],
  completeMs: number,
): Map<string, Position> {
  const childrenOf = (parent: string) => shards.filter(({ parents }) => parents.includes(parent));
  const isSucceeded = (id: string): boolean => {
    const children = childrenOf(id);
    return children.length > 0 && children.every((child) => watermarks.has(child.id) || isSucceeded(child.id));
  };
  const binding = [...watermarks].filter(
    ([id, { arrivalMs }]) => arrivalMs >= completeMs - STALE_AFTER_MS && !isSucceeded(id),
  );
  return new Map(binding.map(([id, { position }]) => [id, position]));
}
