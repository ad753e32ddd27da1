/** The loads of merged tables' shards, as one round of a hive lake begins and ends them. A table can have thousands. */
import type { LoadEvent, ShardEdit } from "../../schema/events.ts";
import type { TableName } from "../../schema/table.ts";
import { FORMAT_WITH_SHARDS, type LakeTable } from "../lake/history.ts";
import { hiveFolder } from "../lake/layout.ts";
import { withoutShard } from "../lake/shards.ts";

interface Changes {
  /** By shard, whether its load is now open. */
  readonly open: Map<string, boolean>;
  /** By shard, when the load that has ended began. */
  readonly ended: Map<string, bigint>;
}

export class ShardLoads {
  private readonly byFolder = new Map<string, Changes>();

  concerns(table: TableName): boolean {
    return this.byFolder.size > 0 && this.byFolder.has(hiveFolder(table));
  }

  load({ phase, table, beginTs, endless }: LoadEvent, shard: string): void {
    const { open, ended } = this.changesTo(table);
    open.set(shard, phase === "begin" && !endless);
    if (phase === "end") ended.set(shard, beginTs);
  }

  edit(table: TableName, edit: ShardEdit): void {
    if (edit.action === "assign") return;
    const { open, ended } = this.changesTo(table);
    const beginTs = ended.get(edit.name);
    open.set(edit.name, false);
    // Another shard may take the name within this round, and the load says nothing of its rows.
    ended.delete(edit.name);
    if (edit.action === "rename" && beginTs) ended.set(edit.to, beginTs);
  }

  /** How the table is described before the round's rows are out. */
  begun(table: LakeTable): LakeTable {
    const opened = [...this.changesTo(table).open].flatMap(([shard, isOpen]) => (isOpen ? shard : []));
    return withLoading(table, [...new Set([...(table.loadingShards ?? []), ...opened])]);
  }

  /** And after them. */
  ended(table: LakeTable): LakeTable {
    const { open, ended } = this.changesTo(table);
    const rest = withLoading(table, table.loadingShards?.filter((shard) => open.get(shard) !== false) ?? []);
    if (!table.current || ended.size === 0) return rest;
    const current = [...ended].reduce((left, [shard, ts]) => withoutShard(left, shard, String(ts)), table.current);
    return { ...rest, format: FORMAT_WITH_SHARDS, current };
  }

  private changesTo(table: TableName): Changes {
    const changes = this.byFolder.get(hiveFolder(table)) ?? { open: new Map(), ended: new Map() };
    this.byFolder.set(hiveFolder(table), changes);
    return changes;
  }
}

function withLoading(table: LakeTable, shards: readonly string[]): LakeTable {
  return { ...table, loadingShards: shards.length > 0 ? shards : undefined };
}
