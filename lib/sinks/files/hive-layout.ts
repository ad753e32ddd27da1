/** The hive layout: one prefix for each table, `dt=` partitions, and nothing but rows under them. */
import { isDeepStrictEqual } from "node:util";
import { type DdlEvent, DdlType } from "../../schema/events.ts";
import type { Table, TableName } from "../../schema/table.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { carriedOver, type Evolution, evolved, FORMAT, type LakeTable } from "../lake/history.ts";
import { MICROS_SUFFIX, VIEW_REVISION, VIEW_SUFFIX } from "../lake/latest-sql.ts";
import { hiveFolder } from "../lake/layout.ts";
import type { NewRound } from "../sink.ts";
import { descriptionKey, loadDescriptions } from "./descriptions.ts";
import type { Footing } from "./footing.ts";
import { extensionOf, type FileFormat } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import type { Layout } from "./plan.ts";
import { conflict } from "./publish.ts";

interface Stored {
  readonly tables: readonly LakeTable[];
  readonly glueDatabase: string | undefined;
  /** The revision of the views in Glue. */
  readonly views?: number;
}

/** Glue's 255 characters for a name, less a number and a suffix. */
const MAX_STEM_LENGTH = 240;
const namesOf = (alias: string) => [alias, alias + VIEW_SUFFIX, alias + MICROS_SUFFIX];

export async function hiveLayout(
  config: FileSinkConfig,
  format: FileFormat,
  { addPart }: NewRound<unknown>,
  date: string,
  { state, foundTs = 0n }: Footing,
  store: ObjectStore,
): Promise<Layout> {
  const { glueDatabase, protocol } = config;
  // A lake that was there before goes on from its own descriptions, or values would land in the wrong fields.
  const stored: Stored = (state?.tables as Stored | undefined) ?? { tables: await loadDescriptions(store), glueDatabase: undefined };
  const theirs = state ? [] : stored.tables;
  const other = theirs.find((table) => table.protocol !== protocol);
  if (other) throw conflict(descriptionKey(other));
  // A round that was left half published has described its tables, and not raised the checkpoint.
  const theirTs = theirs.reduce((ts, { version }) => (BigInt(version) > ts ? BigInt(version) : ts), foundTs);
  const tables = new Map(stored.tables.map((table) => [hiveFolder(table), table]));
  const aliases = new Set(stored.tables.flatMap(({ alias }) => namesOf(alias)));
  const isInGlue = glueDatabase === stored.glueDatabase && (!glueDatabase || stored.views === VIEW_REVISION);
  const changed = new Set(isInGlue ? [] : tables.keys());
  const published = new Map(tables);
  let fileCount = 0;

  function following(ts: bigint): string {
    if (ts <= theirTs) throw conflict(`changes up to commit-ts ${theirTs}`);
    return String(ts);
  }

  function lakeTable({ database, name }: TableName, ts: string): LakeTable {
    const folder = hiveFolder({ database, name });
    const known = tables.get(folder);
    return (
      known ?? {
        format: FORMAT,
        database,
        name,
        alias: newAlias(database, name),
        protocol,
        firstDate: date,
        version: ts,
        fields: [],
      }
    );
  }

  function newAlias(database: string, name: string): string {
    const stem = `${database}_${name}`.toLowerCase().replace(/[^a-z0-9_]/g, "_").slice(0, MAX_STEM_LENGTH);
    let alias = stem;
    for (let count = 2; namesOf(alias).some((name) => aliases.has(name)); count++) alias = `${stem}_${count}`;
    for (const name of namesOf(alias)) aliases.add(name);
    return alias;
  }

  function put(table: LakeTable): LakeTable {
    const folder = hiveFolder(table);
    const known = tables.get(folder);
    // A description replaces only a lower version, and not every change brings a commit-ts of its own.
    const lowest = BigInt(published.get(folder)?.version ?? -1) + 1n;
    const version = BigInt(table.version) < lowest ? String(lowest) : table.version;
    // As it will be once stored and restored.
    const next: LakeTable = JSON.parse(JSON.stringify({ ...table, version }));
    if (known && isDeepStrictEqual(known, { ...next, version: known.version })) return known;
    tables.set(folder, next);
    changed.add(folder);
    return next;
  }

  function evolve(lake: LakeTable, table: Table, evolution: Evolution): LakeTable {
    const next = put(evolved(lake, table, evolution));
    const spans = next.current?.spans ?? [];
    // Its view reads the files that it had under earlier names in the same way.
    if (next.micros && spans.length > 1)
      for (const former of tables.values())
        if (spans.some(({ alias }) => alias === former.alias)) put({ ...former, micros: true });
    return next;
  }

  const retire = (table: LakeTable, ts: string) => put({ ...table, version: ts, current: undefined });

  function ddl({ type, subject, after, renamedFrom, renamedColumns = {}, replacedColumns, commitTs }: DdlEvent): void {
    const ts = following(commitTs);
    if (type === DdlType.dropDatabase)
      for (const table of tables.values()) if (table.database === subject.database) retire(table, ts);
    const old = tables.get(hiveFolder(renamedFrom ?? subject));
    if (subject.name === "" || after?.view || (!old && !after)) return;
    let { current } = old ?? {};
    if (type === DdlType.dropTable || type === DdlType.truncateTable) current = undefined;
    if (renamedFrom && old) {
      current &&= carriedOver(current, ts);
      retire(old, ts);
    }
    const target = lakeTable(subject, ts);
    const next = { ...target, version: ts, current, micros: target.micros ?? old?.micros };
    if (after) evolve(next, after, { ts, renamed: renamedColumns, replaced: replacedColumns });
    else put(next);
  }

  return {
    ddl,
    series(table, firstTs) {
      const ts = following(firstTs);
      const lake = evolve(lakeTable(table.table, ts), table.table, { ts });
      return {
        open: format.builders(table, lake.fields),
        nextKey: (fileTs) => `${hiveFolder(lake)}/dt=${date}/${fileTs}-${++fileCount}.${extensionOf(config)}`,
      };
    },
    finish() {
      const descriptions = [...changed].map((folder) => {
        const table = tables.get(folder) as LakeTable;
        return { key: descriptionKey(table), parts: [addPart(Buffer.from(JSON.stringify(table)))] };
      });
      return { schemas: [], descriptions, tables: { tables: [...tables.values()], glueDatabase, views: VIEW_REVISION } satisfies Stored };
    },
  };
}
