/** A hive lake's tables as they were at a commit-ts. */
import { tsoMs } from "../../model/position.ts";
import type { Current, LakeTable } from "../../sinks/lake/history.ts";
import { loadPast, type Past, without } from "../../sinks/lake/past.ts";
import { afterShardLoads } from "../../sinks/lake/shards.ts";
import type { ObjectStore } from "../../stores/stores.ts";

export interface AttachedTable extends LakeTable {
  /** Why it has no `current` at the time that was asked for. */
  readonly absence?: string;
  /** Of an Iceberg table, which has no common checkpoint: its last commit-ts, and whether a load is replacing its rows. */
  readonly reachedTs?: string;
  readonly loading?: true | undefined;
}

export async function tableAt(store: ObjectStore, table: LakeTable, ts: bigint): Promise<AttachedTable> {
  const then = await currentAt(store, table, ts);
  return typeof then === "string" ? { ...table, current: undefined, absence: then } : { ...table, current: then };
}

async function currentAt(store: ObjectStore, table: LakeTable, ts: bigint): Promise<Current | string> {
  const past = await loadPast(store, table);
  const { version, current } = past[0] ?? table;
  // Earlier descriptions, if there were any, are from before the lake kept them.
  const rowsTs = BigInt(current?.spans[0]?.fromTs ?? 0);
  const firstTs = rowsTs > BigInt(version) ? rowsTs : BigInt(version);
  if (ts < firstTs && past.every(({ beforeTs }) => BigInt(beforeTs) > ts)) return notKept(table, firstTs);
  return readingAt(table, past, ts) ?? `${table.database}.${table.name} had been dropped or renamed at that time.`;
}

/** How the table was read at `ts`. For a time before it existed, that is how it was read first. */
export function readingAt(table: LakeTable, past: readonly Past[], ts: bigint): Current | undefined {
  const later = past.filter(({ beforeTs }) => BigInt(beforeTs) > ts);
  const then = (later[0] ?? table).current;
  if (!then) return undefined;
  const loads = later[0]?.shardLoads?.filter(({ endTs }) => BigInt(endTs) <= ts) ?? [];
  return without(
    afterShardLoads(then, loads),
    later.flatMap(({ hidden }) => hidden),
  );
}

export function notKept({ database, name }: Pick<LakeTable, "database" | "name">, firstTs: bigint): string {
  return `The lake keeps no state of ${database}.${name} as early as that. Its earliest is of ${timeOf(firstTs)}.`;
}

export function timeOf(ts: bigint): string {
  return `${new Date(tsoMs(ts)).toISOString()} (commit-ts ${ts})`;
}
