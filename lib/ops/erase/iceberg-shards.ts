/** Gives an earlier version of a row in a merged Iceberg table the names that its shard and its columns have now. */
import type { Value } from "../../model/row.ts";
import { SHARD_COLUMN } from "../../schema/events.ts";
import type { ShardRename } from "../../sinks/iceberg/properties.ts";
import type { Subject } from "./subject.ts";

export interface NamedRow {
  readonly names: readonly string[];
  readonly values: readonly Value[];
}

export class ShardRenames {
  private readonly all: readonly ShardRename[];
  private readonly subject: Subject;
  /** By shard, the places of its renames in `all`. */
  private readonly places = new Map<string, number[]>();
  private readonly widened = new WeakMap<readonly string[], Map<string, readonly string[]>>();

  constructor(all: readonly ShardRename[], subject: Subject) {
    this.all = all;
    this.subject = subject;
    for (const [at, { shard }] of all.entries()) if (!this.places.get(shard)?.push(at)) this.places.set(shard, [at]);
  }

  /** `isLater` says whether a rename came after the row was written. */
  follow(row: NamedRow, isLater: (rename: ShardRename) => boolean): NamedRow {
    const cell = row.names.indexOf(SHARD_COLUMN);
    const written = row.values[cell];
    if (typeof written !== "string" || !this.places.has(written)) return row;
    const since = this.since(written, isLater);
    const shard = this.subject.ownerAmong([written, ...since.flatMap(({ to }) => to ?? [])]);
    const moved = { names: row.names, values: row.values.with(cell, shard) };
    return since.reduce<NamedRow>((earlier, { columns = [] }) => this.moved(earlier, columns), moved);
  }

  private since(written: string, isLater: (rename: ShardRename) => boolean): ShardRename[] {
    const since: ShardRename[] = [];
    for (let [shard, last] = [written, -1]; ; ) {
      const next = this.places.get(shard)?.find((at) => at > last && isLater(this.all[at] as ShardRename));
      const rename = this.all[next ?? -1];
      if (!rename) return since;
      since.push(rename);
      [shard, last] = [rename.to ?? shard, next as number];
    }
  }

  /** A value also stays under its old name, which a condition may use. */
  private moved(row: NamedRow, columns: NonNullable<ShardRename["columns"]>): NamedRow {
    const values = [...row.values];
    let { names } = row;
    for (const [from, to] of columns) {
      names = this.including(names, to.toLowerCase());
      values[names.indexOf(to.toLowerCase())] = row.values[row.names.indexOf(from.toLowerCase())];
    }
    return { names, values };
  }

  /** Rows that share their names must share the list. */
  private including(names: readonly string[], name: string): readonly string[] {
    if (names.includes(name)) return names;
    const known = this.widened.get(names) ?? new Map<string, readonly string[]>();
    const list = known.get(name) ?? [...names, name];
    this.widened.set(names, known.set(name, list));
    return list;
  }
}
