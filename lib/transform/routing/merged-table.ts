/** A merged table as the sink has it, and the layout of each of its shards. Work grows with the layouts, not the shards. */
import type { SourceName } from "../../schema/events.ts";
import type { Column, Table, TableName } from "../../schema/table.ts";
import { type Group, type Layout, unionOf } from "./union.ts";

export interface StoredMergedTable {
  readonly target: TableName;
  readonly source: SourceName;
  readonly table?: Table | undefined;
  readonly version: string;
  /** The columns that it was first given. */
  readonly firstColumns?: readonly Column[] | undefined;
  readonly respelt?: readonly string[];
  readonly groups: readonly { layout: Layout; isEmpty: boolean; shards: readonly string[] }[];
}

interface Members {
  readonly id: string;
  readonly layout: Layout;
  readonly isEmpty: boolean;
  readonly shards: Set<string>;
}

export class MergedTable {
  readonly target: TableName;
  readonly source: SourceName;
  /** Left out until the sink has been told of it. */
  table: Table | undefined;
  /** The commit-ts of the last change to `table`. */
  version: bigint;
  firstColumns: readonly Column[] | undefined;
  /** Shards whose older rows spell some value otherwise than their next ones will. */
  readonly respelt: Set<string>;
  private readonly groups = new Map<string, Members>();
  private readonly shards = new Map<string, Members>();

  constructor({ target, source, table, version, firstColumns, respelt, groups }: StoredMergedTable) {
    this.target = target;
    this.source = source;
    this.table = table;
    this.version = BigInt(version);
    this.firstColumns = firstColumns;
    this.respelt = new Set(respelt);
    for (const { layout, isEmpty, shards } of groups) for (const shard of shards) this.put(shard, layout, isEmpty);
  }

  toJSON(): StoredMergedTable {
    const { target, source, table, firstColumns } = this;
    const groups = [...this.groups.values()].map(({ layout, isEmpty, shards }) => {
      return { layout, isEmpty, shards: [...shards] };
    });
    return { target, source, table, version: String(this.version), firstColumns, respelt: [...this.respelt], groups };
  }

  layoutOf(shard: string): Layout | undefined {
    return this.shards.get(shard)?.layout;
  }

  mayHaveRowsOf(shard: string): boolean {
    return this.table !== undefined && this.shards.get(shard)?.isEmpty !== true;
  }

  /** Says whether that is news. */
  put(shard: string, layout: Layout, isEmpty: boolean): boolean {
    const id = JSON.stringify([layout, isEmpty]);
    if (this.shards.get(shard)?.id === id) return false;
    this.remove(shard);
    const group = this.groups.get(id) ?? { id, layout, isEmpty, shards: new Set() };
    this.groups.set(id, group);
    this.shards.set(shard, group);
    group.shards.add(shard);
    return true;
  }

  remove(shard: string): void {
    const group = this.shards.get(shard);
    this.shards.delete(shard);
    if (group?.shards.delete(shard) && group.shards.size === 0) this.groups.delete(group.id);
  }

  /** Those that may have rows, and that have a column of this kind. */
  shardsWith(isWanted: (column: Column) => boolean): string[] {
    return [...this.groups.values()].flatMap(({ layout, isEmpty, shards }) =>
      !isEmpty && layout.columns.some(isWanted) ? [...shards] : [],
    );
  }

  /** The names of the columns that some shard has, in lower case. */
  heldColumns(): Set<string> {
    const columns = [...this.groups.values()].flatMap(({ layout }) => layout.columns);
    return new Set(columns.map(({ name }) => name.toLowerCase()));
  }

  /** What holds the shards' rows now, with all columns that it has had so far. Throws a `Stop` if nothing does. */
  union(): Table | undefined {
    const groups = [...this.groups.values()].map(({ layout, isEmpty, shards: [shard = ""] }): Group => {
      return { layout, isEmpty, shard };
    });
    return groups.length > 0 ? unionOf(this.target, groups, this.table) : this.table;
  }
}
