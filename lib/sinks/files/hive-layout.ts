/** The hive layout: one prefix for each table, `dt=` partitions, and nothing but rows under them. */
import { type DdlEvent, DdlType, type ShardEdit } from "../../schema/events.ts";
import type { Table, TableName } from "../../schema/table.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { carriedOver, type Evolution, evolved, FORMAT_WITH_SHARDS, type LakeTable, since } from "../lake/history.ts";
import { VIEW_REVISION } from "../lake/latest-sql.ts";
import { hiveFolder } from "../lake/layout.ts";
import { withShardEdit } from "../lake/shards.ts";
import type { NewRound } from "../sink.ts";
import { conflict } from "./conflicts.ts";
import { descriptionKey, loadDescriptions } from "./descriptions.ts";
import type { Footing } from "./footing.ts";
import { extensionOf, type FileFormat } from "./formats.ts";
import { HivePast } from "./hive-past.ts";
import { HiveTables } from "./hive-tables.ts";
import type { FileSinkConfig } from "./options.ts";
import type { Layout } from "./plan.ts";
import { ShardLoads } from "./shard-loads.ts";

interface Stored {
  readonly tables: readonly LakeTable[];
  readonly glueDatabase?: string | undefined;
  /** The revision of the views in Glue. */
  readonly views?: number;
}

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
  const theirs = state ? [] : await loadDescriptions(store);
  const other = theirs.find((table) => table.protocol !== protocol);
  if (other) throw conflict(descriptionKey(other));
  // A round that was left half published has described its tables, and not raised the checkpoint.
  const theirTs = theirs.reduce((ts, { version }) => (BigInt(version) > ts ? BigInt(version) : ts), foundTs);

  const stored = (state?.tables ?? { tables: theirs }) as Stored;
  const isInGlue = glueDatabase === stored.glueDatabase && (!glueDatabase || stored.views === VIEW_REVISION);
  const tables = new HiveTables(stored.tables, !isInGlue);
  /** By folder, when each load that has ended began. */
  const loaded = new Map<string, bigint | undefined>();
  /** The folders in which a load has begun, and not ended. */
  const loading = new Set<string>();
  const shardLoads = new ShardLoads();
  const past = new HivePast(stored.tables, shardLoads);
  let [fileCount, lastTs] = [0, "0"];

  function following(ts: bigint): string {
    if (ts <= theirTs) throw conflict(`changes up to commit-ts ${theirTs}`);
    lastTs = String(ts);
    return lastTs;
  }

  const described = (table: TableName, version: string) =>
    tables.get(table) ?? tables.blank(table, { protocol, firstDate: date, version });

  function retire(table: LakeTable, version: string): void {
    loading.delete(hiveFolder(table));
    put({ ...table, version, current: undefined, loading: undefined }, version, true);
  }

  function afterLoad(table: LakeTable): LakeTable {
    const beginTs = loaded.get(hiveFolder(table));
    return beginTs && table.current ? { ...table, current: since(table.current, beginTs) } : table;
  }

  function put(table: LakeTable, ts: string, isDdl: boolean): LakeTable {
    const next = tables.put(table);
    past.note(afterLoad(next), ts, isDdl);
    return next;
  }

  function evolve(lake: LakeTable, table: Table, evolution: Evolution): LakeTable {
    const next = put(evolved(lake, table, evolution), evolution.ts, evolution.renamed !== undefined);
    const spans = next.current?.spans ?? [];
    // Its view reads the files that it had under earlier names in the same way.
    if (next.micros && spans.length > 1)
      for (const former of tables.all())
        if (spans.some(({ alias }) => alias === former.alias)) tables.put({ ...former, micros: true });
    return next;
  }

  function ddl({ type, subject, after, renamedFrom, renamedColumns = {}, replacedColumns, commitTs }: DdlEvent): void {
    const ts = following(commitTs);
    if (type === DdlType.dropDatabase)
      for (const table of tables.all()) if (table.database === subject.database) retire(table, ts);
    if (renamedFrom) loaded.set(hiveFolder(subject), loaded.get(hiveFolder(renamedFrom)));
    const old = tables.get(renamedFrom ?? subject);
    if (subject.name === "" || after?.view || (!old && !after)) return;
    let { current } = old ?? {};
    if (type === DdlType.dropTable || type === DdlType.truncateTable) {
      current = undefined;
      loading.delete(hiveFolder(subject));
    }
    if (renamedFrom && old) {
      current &&= carriedOver(current, ts);
      retire(old, ts);
    }
    const target = described(subject, ts);
    const next = {
      ...target,
      version: ts,
      current,
      micros: target.micros ?? old?.micros,
      loading: current && target.loading,
    };
    if (after) evolve(next, after, { ts, renamed: renamedColumns, replaced: replacedColumns });
    else put(next, ts, true);
  }

  function editShard(table: TableName, edit: ShardEdit, ts: string): void {
    const lake = tables.get(table);
    if (lake?.current)
      put(
        { ...lake, format: FORMAT_WITH_SHARDS, version: ts, current: withShardEdit(lake.current, edit, ts) },
        ts,
        true,
      );
    // Only now, since the description that was superseded has the shard under its old name.
    shardLoads.edit(table, edit);
  }

  const changedFiles = () =>
    tables
      .takeChanged()
      .map((table) => ({ key: descriptionKey(table), parts: [addPart(Buffer.from(JSON.stringify(table)))] }));

  return {
    ddl: (event) => (event.shard ? editShard(event.subject, event.shard, following(event.commitTs)) : ddl(event)),
    fieldsOf: ({ table }) =>
      evolved(tables.get(table) ?? { protocol, alias: "", fields: [] }, table, { ts: lastTs }).fields,
    series(table, firstTs) {
      const ts = following(firstTs);
      const lake = evolve(described(table.table, ts), table.table, { ts });
      return {
        open: format.builders(table, lake.fields),
        nextKey: (fileTs) => `${hiveFolder(lake)}/dt=${date}/${fileTs}-${++fileCount}.${extensionOf(config)}`,
      };
    },
    redefine({ table, version }) {
      const lake = tables.get(table);
      if (lake?.current) evolve(lake, table, { ts: following(version) });
    },
    load(event) {
      const { phase, table, shard, commitTs, beginTs, endless } = event;
      const ts = following(commitTs);
      if (shard !== undefined) return shardLoads.load(event, shard);
      if (phase === "begin" && !endless) loading.add(hiveFolder(table));
      else loading.delete(hiveFolder(table));
      if (phase !== "end") return;
      loaded.set(hiveFolder(table), beginTs);
      const lake = tables.get(table);
      if (lake) past.note(afterLoad(lake), ts, true);
    },
    finish() {
      for (const table of loading.size > 0 ? tables.all() : [])
        if (loading.has(hiveFolder(table))) tables.put({ ...table, loading: true });
      const merged = () => tables.all().filter((table) => shardLoads.concerns(table));
      for (const table of merged()) tables.put(shardLoads.begun(table));
      const descriptions = changedFiles();
      for (const table of loaded.size > 0 ? tables.all() : [])
        if (loaded.has(hiveFolder(table)))
          tables.put({ ...afterLoad(table), loading: loading.has(hiveFolder(table)) || undefined });
      for (const table of merged()) put(shardLoads.ended(table), lastTs, true);
      const schemas = past.finish().map(([key, body]) => ({ key, parts: [addPart(body)] }));
      const state = { tables: tables.all(), glueDatabase, views: VIEW_REVISION } satisfies Stored;
      return { schemas, descriptions, loaded: changedFiles(), tables: state };
    },
  };
}
