/**
 * Keeps a merged table in step with its shards. A change to one takes up to three steps: the table is widened, that
 * shard's rows are edited, and what no shard needs any more is dropped.
 */
import { isDeepStrictEqual } from "node:util";
import { createTableSql } from "../../schema/create-table.ts";
import { DdlType, type ShardEdit, type TableDdl, tableVersion } from "../../schema/events.ts";
import { columnFinder, type Table, type TableName } from "../../schema/table.ts";
import { assignmentsFor } from "./assignments.ts";
import { claim } from "./check.ts";
import { alterSql, shardSql } from "./merged-sql.ts";
import type { MergedTable } from "./merged-table.ts";
import { type RouterParts, type Stamp, send } from "./parts.ts";
import { markAssigned, markIfForgotten, markIfRespelt, noteRespelt } from "./shard-marks.ts";
import { type Layout, layoutOf, withKey } from "./union.ts";

/** A shard's visible definition from here on, and what a statement has said of the change. */
interface Definition extends Pick<TableDdl, "before" | "renamedColumns" | "replacedColumns"> {
  readonly after: Table;
}

export class Merging {
  private readonly parts: RouterParts;

  constructor(parts: RouterParts) {
    this.parts = parts;
  }

  /** For a shard that is new, or is about to have rows. */
  define(after: Table, stamp: Stamp): void {
    const { into } = this.shardOf(after);
    // Those that a dump has told of come along, so that the table is made once.
    this.reshape(into, into.table ? [{ after }] : [...this.knownShards(into), { after }], stamp);
  }

  /** For any statement but a rename. */
  follow(ddl: TableDdl, stamp: Stamp): void {
    const { type, subject, before, after } = ddl;
    const { into, name } = this.shardOf(subject);
    if (before && !into.layoutOf(name)) this.define(before, stamp);
    if (type === DdlType.dropTable) {
      this.leave(subject, stamp);
      return;
    }
    if (type === DdlType.truncateTable) this.edit(into, { name, action: "remove" }, stamp);
    if (after && before) this.reshape(into, [{ ...ddl, after }], stamp);
    else if (after) this.define(after, stamp);
  }

  /** Removes a shard with its rows. */
  leave(source: TableName, stamp: Stamp): void {
    const { into, name } = this.shardOf(source);
    if (!into.table) this.reshape(into, this.knownShards(into), stamp);
    const columns = into.layoutOf(name)?.columns ?? [];
    this.edit(into, { name, action: "remove" }, stamp);
    this.parts.tables.targets.release(source);
    const union = into.union();
    // Without any shard it stays as it is, empty.
    if (union && into.heldColumns().size > 0) this.alter(into, this.without(columns, union, into), stamp);
  }

  /** Both names are shards of one table. */
  rename(from: TableName, to: TableName, stamp: Stamp): void {
    const { targets, catalog } = this.parts.tables;
    const [{ into, name }, renamed] = [this.shardOf(from), this.shardOf(to).name];
    if (!into.table) this.reshape(into, this.knownShards(into), stamp);
    const layout = into.layoutOf(name);
    this.edit(into, { name, action: "rename", to: renamed }, stamp);
    if (layout) into.put(renamed, layout, catalog.emptyTables.get(to) !== undefined);
    markIfRespelt(this.parts, into, name, to);
    this.parts.replay.shardMoved(to, this.parts.clock.last);
    targets.release(from);
  }

  /** A selector has hidden columns, most likely in all shards at once. */
  reselect(source: TableName, stamp: Stamp): void {
    const { into } = this.shardOf(source);
    if (into.table) this.reshape(into, this.knownShards(into), stamp, true);
  }

  private reshape(into: MergedTable, definitions: readonly Definition[], stamp: Stamp, hides = false): void {
    const { catalog, targets } = this.parts.tables;
    const changes = definitions.flatMap((definition) => {
      const { name } = this.shardOf(definition.after);
      const [had, layout] = [into.layoutOf(name), layoutOf(definition.after)];
      const isEmpty = catalog.emptyTables.get(definition.after) !== undefined;
      if (!had && !isEmpty) markIfForgotten(this.parts, into, layout, definition.after);
      const isNews = into.put(name, layout, isEmpty);
      return isNews || definition.before ? { ...definition, name, had, isEmpty } : [];
    });
    if (changes.length === 0) return;
    targets.revision++;

    const union = into.union() as Table;
    noteRespelt(this.parts, into, union, changes);
    const formerColumns = changes.flatMap(({ had }) => had?.columns ?? []);
    const kept = this.without(formerColumns, union, into);
    const edits = changes.flatMap(({ had, name, isEmpty, ...change }): ShardEdit | [] => {
      const assignments = had && !isEmpty && into.table ? assignmentsFor({ ...change, had }, union, kept) : [];
      markAssigned(this.parts, change.after, assignments);
      markIfRespelt(this.parts, into, name, change.after);
      return assignments?.length ? { name, action: "assign", assignments } : [];
    });
    if (edits.length > 0) this.alter(into, unconstrained(union, into.table as Table), stamp);
    for (const edit of edits) this.edit(into, edit, stamp);
    if (hides && this.parts.writer.redefine) this.redefine(into, kept, stamp);
    else this.alter(into, kept, stamp);
  }

  /** After a replay, shards that have not been met may have any column. */
  private without(columns: Layout["columns"], table: Table, into: MergedTable): Table {
    if (this.parts.isReplay) return table;
    const held = into.heldColumns();
    const isGone = columnFinder(columns.filter(({ name }) => !held.has(name.toLowerCase())));
    return { ...table, columns: table.columns.filter(({ name }) => !isGone(name)) };
  }

  private alter(into: MergedTable, table: Table, stamp: Stamp): void {
    const { table: before, target: subject, source } = into;
    const after: Table = JSON.parse(JSON.stringify(table));
    const ddl = before ? alterSql(before, after) : { type: DdlType.createTable, sql: createTableSql(after) };
    if (!ddl) return;
    into.version = send(this.parts, { ...ddl, subject, source, before, after }, stamp);
    into.table = after;
    into.firstColumns ??= after.columns;
  }

  /** With no statement, which would name what is hidden. */
  private redefine(into: MergedTable, table: Table, stamp: Stamp): void {
    into.table = JSON.parse(JSON.stringify(table));
    into.version = stamp();
    this.parts.writer.redefine?.({ ...tableVersion(into.table as Table, into.version), source: into.source });
  }

  private edit({ target: subject, source, table }: MergedTable, shard: ShardEdit, stamp: Stamp): void {
    if (!table && !this.parts.isReplay) return;
    const sql = shardSql(subject, shard, table);
    send(this.parts, { type: DdlType.other, subject, source, sql, shard, before: table, after: table }, stamp);
  }

  private knownShards({ target }: MergedTable): Definition[] {
    const { tables, rules } = this.parts;
    return tables.targets.claimsTo(target).flatMap(({ source }) => {
      const table = tables.catalog.entry(source)?.table;
      return table ? { after: rules.select(table).table } : [];
    });
  }

  private shardOf(source: TableName): { into: MergedTable; name: string } {
    const { tables, rules } = this.parts;
    const target = claim(source, tables, rules);
    return { into: tables.targets.mergedInto(target) as MergedTable, name: target.shard as string };
  }
}

/** With only the keys that it has had, since a new one need not hold until the shard's rows have been edited. */
function unconstrained(union: Table, previous: Table): Table {
  const indexes = previous.indexes.filter((index) => union.indexes.includes(index));
  const keepsKey = isDeepStrictEqual(union.primaryKey, previous.primaryKey);
  return withKey({ ...union, indexes }, keepsKey ? union.primaryKey : []);
}
