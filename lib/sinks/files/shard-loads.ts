/** The loads of merged tables' shards, as one round of a hive lake begins and ends them. A table can have thousands. */
import type { LoadEvent, ShardEdit } from "../../schema/events.ts";
import type { TableName } from "../../schema/table.ts";
import { FORMAT_WITH_SHARDS, type LakeTable } from "../lake/history.ts";
import { hiveFolder } from "../lake/layout.ts";
import { afterShardLoads, type ShardLoad } from "../lake/shards.ts";

interface Changes {
  /** By shard, whether its load is now open. */
  readonly open: Map<string, boolean>;
  /** By shard, its loads that have ended. */
  readonly ended: Map<string, readonly Omit<ShardLoad, "shard">[]>;
}

export class ShardLoads {
  private readonly byFolder = new Map<string, Changes>();

  concerns(table: TableName): boolean {
    return this.byFolder.size > 0 && this.byFolder.has(hiveFolder(table));
  }

  load({ phase, table, beginTs, commitTs, endless }: LoadEvent, shard: string): void {
    const { open, ended } = this.changesTo(table);
    open.set(shard, phase === "begin" && !endless);
    if (phase === "end")
      ended.set(shard, [...(ended.get(shard) ?? []), { beginTs: String(beginTs), endTs: String(commitTs) }]);
  }

  edit(table: TableName, edit: ShardEdit): void {
    if (edit.action === "assign") return;
    const { open, ended } = this.changesTo(table);
    const loads = ended.get(edit.name);
    open.set(edit.name, false);
    // Another shard may take the name within this round, and the load says nothing of its rows.
    ended.delete(edit.name);
    if (edit.action === "rename" && loads) ended.set(edit.to, loads);
  }

  /** Under the names that the shards have now. */
  endedIn(table: TableName): ShardLoad[] {
    const ended = this.byFolder.get(hiveFolder(table))?.ended ?? [];
    return [...ended].flatMap(([shard, loads]) => loads.map((load) => ({ shard, ...load })));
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
    return { ...rest, format: FORMAT_WITH_SHARDS, current: afterShardLoads(table.current, this.endedIn(table)) };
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
