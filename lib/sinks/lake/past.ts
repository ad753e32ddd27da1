/**
 * How a hive table's files were read before a DDL or a load changed that. Each description that is superseded leaves
 * one file, named for the commit-ts at which it stopped holding. It began where the one before it ends.
 */
import pMap from "p-map";
import { requireFormat } from "../../base/errors.ts";
import { loadObject, OVERLAP } from "../../log/log.ts";
import type { TableName } from "../../schema/table.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { type Current, digestOf, type LakeTable } from "./history.ts";
import { hiveFolder } from "./layout.ts";
import type { ShardLoad } from "./shards.ts";

const FORMAT = 1;
const TSO_DIGITS = 20;

export interface Past extends Pick<LakeTable, "format" | "version" | "current"> {
  readonly beforeTs: string;
  /** Digests of the columns that were hidden at that point. They stay out of every earlier view too. */
  readonly hidden: readonly number[];
  /** Those that had ended by then, and that `current` does not show. A file for each would be thousands. */
  readonly shardLoads?: readonly ShardLoad[] | undefined;
}

const prefixOf = (table: TableName) => `_history/${hiveFolder(table)}/`;

export function pastFile(
  table: LakeTable,
  beforeTs: string,
  hidden: readonly number[],
  loads: readonly ShardLoad[],
): { key: string; body: Buffer } {
  const current = table.current && without(table.current, hidden);
  const shardLoads = loads.length > 0 ? loads : undefined;
  const past: Past = { format: FORMAT, version: table.version, beforeTs, current, hidden, shardLoads };
  return {
    key: `${prefixOf(table)}${beforeTs.padStart(TSO_DIGITS, "0")}.json`,
    body: Buffer.from(JSON.stringify(past)),
  };
}

/** Oldest first. */
export function loadPast(store: ObjectStore, table: TableName): Promise<Past[]> {
  const load = async ({ key }: { key: string }) => {
    const past: Past = JSON.parse((await loadObject(store, key)).toString());
    requireFormat(key, past.format, FORMAT);
    return past;
  };
  return pMap(store.list(prefixOf(table)), load, { concurrency: OVERLAP });
}

export function without(current: Current, hidden: readonly number[]): Current {
  const isShown = ({ name }: { name: string }) => !hidden.includes(digestOf(name));
  const shown = current.columns.map(isShown);
  return {
    ...current,
    columns: current.columns.filter((_, place) => shown[place]),
    spans: current.spans.map((span) => ({ ...span, sources: span.sources.filter((_, place) => shown[place]) })),
    shards: current.shards && { ...current.shards, columns: current.shards.columns.filter(isShown) },
  };
}
