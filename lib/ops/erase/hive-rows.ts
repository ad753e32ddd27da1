/** A hive file's changes as the table's view reads them, by the descriptions that the table has had. */
import type { Value } from "../../model/row.ts";
import { SHARD_COLUMN } from "../../schema/events.ts";
import type { Current, LakeTable, Source } from "../../sinks/lake/history.ts";
import type { Past } from "../../sinks/lake/past.ts";
import type { HiveChange } from "./hive-change.ts";
import { latestNames, sourceAt, sourcesAt } from "./hive-names.ts";
import { type HeldChange, placeOf } from "./holder.ts";
import type { Subject } from "./subject.ts";

export interface Descriptions {
  readonly own: LakeTable;
  readonly past: readonly Past[];
  /** The table under whose prefix the file is. */
  readonly home: LakeTable;
}

type Layout = ReturnType<typeof layoutOf>;

export function* heldIn(changes: readonly HiveChange[], table: Descriptions, subject: Subject): Generator<HeldChange> {
  let names: readonly string[] | undefined;
  const layouts = new Map<Value, Layout>();
  for (const change of changes) {
    const { letter, ts, seq, values, old } = change;
    if (change.names !== names) layouts.clear();
    names = change.names;
    const shard = values[names.indexOf(SHARD_COLUMN)];
    const layout = layouts.get(shard) ?? layoutOf(change, changes, shard ?? "", table, subject);
    layouts.set(shard, layout);
    const row = layout.valuesOf(values);
    yield {
      ...placeOf(letter, ts, seq),
      names: layout.names,
      keyNames: layout.keyNames,
      before: letter === "D" ? row : old && layout.valuesOf(old),
      after: letter === "D" ? undefined : row,
      era: layout.era,
    };
  }
}

/** Every DDL ends a file, so its first change speaks for the others. `written` is the shard of a merged table. */
function layoutOf(
  { names, ts }: HiveChange,
  changes: readonly HiveChange[],
  written: string,
  table: Descriptions,
  subject: Subject,
) {
  const { own, past, home } = table;
  const then = (past.find(({ beforeTs }) => BigInt(beforeTs) > ts) ?? own).current;
  const inUse = new Map(sourcesAt(then, home.alias, ts).map(({ name, source }) => [source.field, name]));
  // A CSV file has every field that its table has ever had.
  const isIdle = (name: string, place: number) =>
    home.protocol === "csv" && !inUse.has(name) && changes.every(({ values }) => values[place] === null);
  const used = names.filter((field, place) => !isIdle(field, place));
  const latest = latestNames(
    [...past, own].flatMap(({ current }) => current ?? []),
    home.alias,
    ts,
  );
  const ofShard = shardSources(table, written, ts, subject);
  const isDropped = (field: string) => {
    const name = latest.get(field);
    if (name !== undefined) return ofShard.emptied.includes(name);
    return latest.size > 0 && inUse.has(field) && !subject.hidden.has(columnOf(home, field));
  };
  const present = subject.names.present(
    used.map((field) => columnOf(home, field)),
    used.map((field) => (isDropped(field) ? null : latest.get(field))),
  );
  const fields = used.map((field, at) => ({ name: present[at] as string, source: { field } }));
  const presentOf = (name: string) => fields.find(({ source }) => inUse.get(source.field) === name)?.name ?? name;
  const added = sourcesAt(own.current, home.alias, ts).filter(({ source }) => source.value);

  // The first of a name counts.
  const columns: { name: string; source: Partial<Source> }[] = [...ofShard.columns, ...fields, ...added];
  const called = columns.map(({ name }) => name);
  const readers = subject.names.columnsOf(called).map((column, at) => {
    const { field, value } = columns[at]?.source ?? {};
    const place = field === undefined ? -1 : names.indexOf(field);
    const isBase64 = column && subject.isBinary(column) && (home.protocol !== "parquet" || place < 0);
    return (values: readonly Value[]) => {
      const text = place < 0 ? value : values[place];
      return text && isBase64 ? Buffer.from(text, "base64").toString("latin1") : text;
    };
  });
  const key = then?.keys.find(({ beforeTs }) => !beforeTs || ts < BigInt(beforeTs));
  return {
    names: called,
    keyNames: key && keyNamesIn(key).map(presentOf),
    era: wipesOf(table, written).filter((wipeTs) => wipeTs <= ts).length,
    valuesOf: (values: readonly Value[]) => readers.map((read) => read(values)),
  };
}

/** What has been done to this shard's rows alone. One that has been emptied since keeps the name that it last had. */
function shardSources({ own, past }: Descriptions, written: string, ts: bigint, subject: Subject) {
  const all = [...past, own].flatMap(({ current }) => current?.shards ?? []);
  if (all.length === 0) return { columns: [], emptied: [] };
  const shard = all.flatMap(({ names }) => sourceAt(names[written], ts)?.value ?? []).at(-1) ?? written;
  const edited = (all.at(-1)?.columns ?? []).flatMap(({ name, sources }) => {
    const source = sourceAt(sources[shard], ts);
    return source ? { name: name.toLowerCase(), source } : [];
  });
  return {
    columns: [
      { name: SHARD_COLUMN, source: { value: subject.ownerAmong([written, shard]) } },
      ...edited.filter(({ source }) => source.field ?? source.value),
    ],
    // A column that the shard has dropped has no field in the view, and its values are still in the file.
    emptied: edited.flatMap(({ name, source }) => (source.field === undefined ? name : [])),
  };
}

/** When the table or the shard was emptied. After a load, a table's rows begin earlier than the description that says so. */
function wipesOf({ own, past }: Descriptions, shard: string): bigint[] {
  return [...past, own].flatMap(({ current }, at) => {
    const starts = [
      current?.spans[0]?.fromTs,
      current?.shards?.names[shard]?.find(({ value }) => value === null)?.beforeTs,
    ];
    return starts.flatMap((ts) => (ts && (at === 0 || ts === past[at - 1]?.beforeTs) ? BigInt(ts) : []));
  });
}

export function keyNamesIn({ columns }: Current["keys"][number]): string[] {
  return columns.flatMap((name) => (name === SHARD_COLUMN ? [] : name.toLowerCase()));
}

/** In lower case. */
export function columnOf({ fields }: LakeTable, field: string): string {
  return fields.find(({ name }) => name === field)?.column ?? field.toLowerCase();
}
