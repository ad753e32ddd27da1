/** Edits to single shards' rows of a merged table. Files never change, so they are made as the rows are read. */
import type { ShardEdit } from "../../schema/events.ts";
import type { LakeType } from "../../schema/lake-types.ts";
import { columnFinder } from "../../schema/table.ts";
import { literal } from "./dialect.ts";
import type { Current, ShardSources, Shards, Source } from "./history.ts";

const NONE: Shards = { names: {}, columns: [] };
const isBefore = (a: string | undefined, b: string) => a !== undefined && BigInt(a) <= BigInt(b);

export function withShardEdit(current: Current, edit: ShardEdit, ts: string): Current {
  if (edit.action === "remove") return withoutShard(current, edit.name, ts);
  const { names, columns } = current.shards ?? NONE;
  if (edit.action === "rename") {
    const moved = columns.map(({ name, sources: { [edit.name]: own, ...others } }) => ({
      name,
      sources: own ? { ...others, [edit.to]: own } : others,
    }));
    return { ...current, shards: { names: renamed(names, edit.name, edit.to, ts), columns: moved } };
  }

  const sourcesOf = (column: string) => columnFinder(columns)(column)?.sources ?? {};
  const assigned = edit.assignments.map((assignment) => {
    const { name, type } = columnFinder(current.columns)(assignment.column) as Current["columns"][number];
    const own =
      "from" in assignment
        ? copied(current, assignment.from, sourcesOf(assignment.from)[edit.name] ?? [], ts)
        : [{ value: inFiles(assignment.value, type), type, beforeTs: ts }];
    return { name, sources: { ...sourcesOf(name), [edit.name]: own } };
  });
  const isAssigned = columnFinder(assigned);
  return { ...current, shards: { names, columns: [...columns.filter(({ name }) => !isAssigned(name)), ...assigned] } };
}

/** A shard's load that has ended. */
export interface ShardLoad {
  readonly shard: string;
  readonly beginTs: string;
  readonly endTs: string;
}

export function afterShardLoads(current: Current, loads: readonly ShardLoad[]): Current {
  return loads.reduce((left, { shard, beginTs }) => withoutShard(left, shard, beginTs), current);
}

/** No change of the shard below `ts` counts any more. */
function withoutShard(current: Current, shard: string, ts: string): Current {
  const { names, columns } = current.shards ?? NONE;
  const lasting = columns.map(({ name, sources: { [shard]: own = [], ...others } }) => {
    const kept = own.filter(({ beforeTs }) => !isBefore(beforeTs, ts));
    return { name, sources: kept.length > 0 ? { ...others, [shard]: kept } : others };
  });
  return { ...current, shards: { names: renamed(names, shard, null, ts), columns: lasting } };
}

function copied({ columns, spans }: Current, column: string, own: readonly Source[], ts: string): Source[] {
  const place = columns.indexOf(columnFinder(columns)(column) as Current["columns"][number]);
  const ownEnd = own.at(-1)?.beforeTs ?? "0";
  const common = (spans.at(-1)?.sources[place] ?? []).filter(({ beforeTs }) => !isBefore(beforeTs, ownEnd));
  return [...own, ...common.map((source) => ({ beforeTs: ts, ...source }))];
}

function renamed(names: ShardSources, from: string, to: string | null, ts: string): ShardSources {
  const result: Record<string, readonly Source[]> = { [from]: [], ...names };
  for (const [written, eras] of Object.entries(result)) {
    if (written !== from && !eras.some(({ value }) => value === from)) continue;
    const cut: Source[] = [];
    for (const era of [...eras, { value: written, type: "text" } as Source]) {
      const isTouched = era.value === from && !isBefore(ts, cut.at(-1)?.beforeTs ?? "0");
      const endsBefore = isBefore(era.beforeTs, ts);
      if (isTouched) cut.push({ ...era, value: to, beforeTs: endsBefore ? era.beforeTs : ts });
      if (!isTouched || !endsBefore) cut.push(era);
    }
    result[written] = cut.filter(({ value, beforeTs }, at) => beforeTs && value !== cut[at + 1]?.value);
  }
  return result;
}

function inFiles(value: string | null, type: LakeType): string | null {
  return value && type === "binary" ? Buffer.from(value, "latin1").toString("base64") : value;
}

/** `common` holds for the changes that `sources` says nothing of. Shards that were edited alike share one WHEN. */
export function byShardSql(
  sources: ShardSources,
  parts: { shard: string; ts: string; common: string; sqlOf(source: Source): string },
): string {
  const { shard, ts, common, sqlOf } = parts;
  const levels: Map<string, string[]>[] = [];
  for (const [name, eras] of Object.entries(sources)) {
    for (const [level, source] of eras.entries()) {
      const [groups = new Map<string, string[]>(), sql] = [levels[level], sqlOf(source)];
      levels[level] = groups.set(sql, groups.get(sql) ?? []);
      groups.get(sql)?.push(`WHEN ${literal(name)} THEN ${source.beforeTs}`);
    }
  }
  const whens = levels.flatMap((groups) =>
    [...groups].map(([sql, limits]) => `WHEN ${ts} < CASE ${shard} ${limits.join(" ")} END THEN ${sql}`),
  );
  return whens.length > 0 ? `CASE ${whens.join(" ")} ELSE ${common} END` : common;
}
