/** Which column a hive file's field is part of, by the descriptions that the table has had. */
import type { Current, Source, Span } from "../../sinks/lake/history.ts";

const END_OF_TIME = 2n ** 64n;

export const covers = (span: Span, alias: string, ts: bigint) =>
  span.alias === alias && ts >= BigInt(span.fromTs) && (!span.beforeTs || ts < BigInt(span.beforeTs));

/** Names are in lower case. */
export function sourcesAt(current: Current | undefined, alias: string, ts: bigint) {
  const sources = current?.spans.find((span) => covers(span, alias, ts))?.sources ?? [];
  return (current?.columns ?? []).flatMap(({ name }, place) => {
    const source = sourceAt(sources[place], ts);
    return source ? { name: name.toLowerCase(), source } : [];
  });
}

export function sourceAt(sources: readonly Source[] | undefined, ts: bigint): Source | undefined {
  return sources?.find(({ beforeTs }) => !beforeTs || ts < BigInt(beforeTs));
}

/**
 * By field, the latest name of the column that it held at `ts`, unless that is gone. A description says nothing of the time
 * before a load or a TRUNCATE, so each leads to the next by the fields that were in use at that point. `currents` are oldest first.
 */
export function latestNames(currents: readonly Current[], alias: string, ts: bigint): Map<string | undefined, string> {
  const at = currents.findLastIndex(({ spans }) => spans.some((span) => covers(span, alias, ts)));
  const current = currents[at];
  if (!current) return new Map();
  const [end, rest] = [current.spans.at(-1) as Span, currents.slice(at + 1)];
  const start = rest[0]?.spans[0];
  const later = start?.alias === end.alias ? latestNames(rest, start.alias, BigInt(start.fromTs)) : undefined;
  const lastFields = new Map(
    sourcesAt(current, end.alias, END_OF_TIME).map(({ name, source }) => [name, source.field]),
  );
  // A load can bring a column in another type, and so in a new field.
  const known = new Set(lastFields.values());
  const retyped = [...(later ?? [])].flatMap(([field, name]) => (known.has(field) ? [] : name));
  return new Map(
    sourcesAt(current, alias, ts).flatMap(({ name, source: { field } }) => {
      const kept = later?.size && !retyped.includes(name) ? undefined : name;
      const found = later?.get(lastFields.get(name)) ?? kept;
      return field === undefined || found === undefined ? [] : [[field, found]];
    }),
  );
}
